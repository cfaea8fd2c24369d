"""How a build differs from the dataset that was there before it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar, cast

from pipeline.format.manifest import InputEntry, Manifest
from transforms.options import flag_name

Value = TypeVar("Value")
NONE = "none"
OWN_OPTIONS = ("file_type", "split", "candidates", "all_references", "labels")  # Of an input.


class Difference(NamedTuple, Generic[Value]):
    name: str
    before: Value
    now: Value


@dataclass(frozen=True)
class Changes:
    """Only what differs."""

    counts: list[Difference[int]]
    options: list[Difference[str]]
    input_options: dict[Difference[str], list[str]]  # With the inputs that it is true of.
    files: dict[str, list[str]]  # By what has happened to them.
    remark: str | None  # Where all of those are empty.


def changes(before: Manifest, now: Manifest) -> Changes:
    counts = _differences(_counts(before), _counts(now), 0)
    old_options, new_options = _options(before), _options(now)
    # An option that one version lacks has not been changed by anyone.
    options = [one for one in _differences(old_options, new_options, "") if one.before and one.now]
    input_options: dict[Difference[str], list[str]] = {}
    for old, new in _same_inputs(before, now):
        for difference in _input_differences(old, new):
            input_options.setdefault(difference, []).append(new["name"])
    files = _files(before, now)
    remark = None if counts or options or input_options or files else _remark(before, now)
    return Changes(counts, options, input_options, files, remark)


def _remark(before: Manifest, now: Manifest) -> str:
    if before["splits"] == now["splits"]:
        return "Nothing changed."
    old, new = ([one["name"] for one in manifest["inputs"]] for manifest in (before, now))
    if old != new:
        return "The same inputs are in another order."
    if before["code"] != now["code"]:
        return "The counts are the same, but the shards differ. tercet or one of its libraries has changed."
    return "The counts are the same, but the shards differ."


def _differences(before: Mapping[str, Value], now: Mapping[str, Value], absent: Value) -> list[Difference[Value]]:
    pairs = (Difference(name, before.get(name, absent), now.get(name, absent)) for name in {**now, **before})
    return [pair for pair in pairs if pair.before != pair.now]


def _counts(manifest: Manifest) -> dict[str, int]:
    totals = cast(dict[str, int], manifest["counts"])
    splits = {f"split {name}": split["rows"] for name, split in manifest["splits"].items()}
    reasons = {f"rejected as {name}": rows for name, rows in manifest["reasons"].items()}
    return totals | splits | reasons


def _options(manifest: Manifest) -> dict[str, str]:
    options = {flag_name(name): _option_text(value) for name, value in manifest["recipe"].items()}
    return options | {"tokenizer hash": manifest["tokenizer"]["hash"][:12], "tercet": manifest["tercet_version"]}


def _option_text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        value = ",".join(f"{name}={share:g}" for name, share in value.items())
    return NONE if value is None or value == "" else str(value)


def _same_inputs(before: Manifest, now: Manifest) -> Iterator[tuple[InputEntry, InputEntry]]:
    """Those of one name that may differ. A file that is in several inputs is matched in order."""
    earlier: dict[str, list[InputEntry]] = {}
    for one in before["inputs"]:
        earlier.setdefault(one["name"], []).append(one)
    for new in now["inputs"]:
        if earlier.get(new["name"]):
            old = earlier[new["name"]].pop(0)
            if old.get("key") != new.get("key") or old.get("aligned_with") != new.get("aligned_with"):
                yield old, new


def _input_differences(old: InputEntry, new: InputEntry) -> list[Difference[str]]:
    # What a survey finds also changes with a file's content.
    with_survey = old.get("content") == new.get("content")
    return _differences(_how_read(old, with_survey), _how_read(new, with_survey), NONE)


def _how_read(one: InputEntry, with_survey: bool) -> dict[str, str]:
    choices = {name.replace("_", " "): one.get(name) for name in OWN_OPTIONS}
    choices |= {f"column for {field}": name for field, name in one.get("columns", {}).items()}
    choices |= {f"constant {name}": value for name, value in one.get("constants", {}).items()}
    choices |= {f"{role} file": name for role, name in one.get("aligned_with", {}).items()}
    choices |= {f"reference {pair}".strip(): name for pair, name in one.get("references", {}).items()}
    if with_survey:
        for name, value in one.get("read_as", {}).items():
            choices[name.replace("_", " ")] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {name: _option_text(value) for name, value in choices.items()}


def _files(before: Manifest, now: Manifest) -> dict[str, list[str]]:
    old, new = _contents(before), _contents(now)
    skipped = {one["name"] for one in now["skipped"]}
    # A skipped input's own files are not read either, and have not gone anywhere.
    unread = skipped | {name for one in before["inputs"] if one["name"] in skipped for name in _contents_of(one)}
    files = {
        "Files added": [name for name in new if name not in old],
        "Files changed": [name for name in new if new[name] and old.get(name) and old[name] != new[name]],
        "Files removed": [name for name in old if name not in new and name not in unread],
        "Files now skipped": [name for name in old if name in skipped],
        "Changed, or aligned to a file that has": _changed_together(before, now),
    }
    return {what: names for what, names in files.items() if names}


def _changed_together(before: Manifest, now: Manifest) -> list[str]:
    """Release 0.1.0 kept one hash for all the files of aligned text."""
    pairs = ((old, new) for old, new in _same_inputs(before, now) if old.get("aligned_with") and "contents" not in old)
    return [new["name"] for old, new in pairs if old["content"] != new.get("content")]


def _contents(manifest: Manifest) -> dict[str, str | None]:
    """The hash of each file that was read, if it is known."""
    contents = {name: content for one in manifest["inputs"] for name, content in _contents_of(one).items()}
    if "ratings" in manifest:
        contents = {file["name"]: file.get("content") for file in manifest["ratings"]["files"]} | contents
    return contents


def _contents_of(one: InputEntry) -> Mapping[str, str | None]:
    if aligned := one.get("aligned_with"):
        return one.get("contents") or dict.fromkeys([one["name"], *aligned.values()])
    return {one["name"]: one.get("content")}
