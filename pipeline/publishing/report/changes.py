"""How a build differs from the dataset that was there before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

from pipeline.format.manifest import Manifest
from transforms.options import flag_name

Value = TypeVar("Value")


@dataclass(frozen=True)
class Changes:
    """Only what differs. A tuple is a name, its value before, and its value now."""

    counts: list[tuple[str, int, int]]
    options: list[tuple[str, str, str]]
    inputs: dict[str, list[str]]  # By "added", "changed" and "removed".
    same_shards: bool


def changes(before: Manifest, now: Manifest) -> Changes:
    old, new = _contents(before), _contents(now)
    inputs = {
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and old[name] != new[name]],
        "removed": [name for name in old if name not in new],
    }
    return Changes(
        counts=_differences(_counts(before), _counts(now), 0),
        options=_differences(_options(before), _options(now), "none"),
        inputs={what: names for what, names in inputs.items() if names},
        same_shards=before["splits"] == now["splits"],
    )


def _differences(
    before: Mapping[str, Value], now: Mapping[str, Value], absent: Value
) -> list[tuple[str, Value, Value]]:
    differences = []
    for name in {**now, **before}:
        old, new = before.get(name, absent), now.get(name, absent)
        if old != new:
            differences.append((name, old, new))
    return differences


def _contents(manifest: Manifest) -> dict[str, str | None]:
    return {one["name"]: one.get("content") for one in manifest["inputs"]}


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
    return str(value or "none")
