"""The folders in which WMT and mt-metrics-eval publish sources, references and system outputs."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from pipeline.format.places import reference_role
from pipeline.sources.compression import COMPRESSED_SUFFIX
from pipeline.sources.source import ALL_REFERENCES, ANY_PAIR, File, Source
from transforms.errors import ConfigError

_LP = r"(?P<lp>[^./]+-[^./]+)"
_TEST_SET = rf"(?P<test_set>[^/]+?)\.{_LP}"
OUTPUT_NAME = re.compile(rf"{_TEST_SET}\.hyp\.(?P<name>[^/]+)\.[^./]+")
_PATTERNS = [
    # Until WMT23.
    ("src", re.compile(rf"sources/{_TEST_SET}\.src\.[^./]+")),
    ("ref", re.compile(rf"references/{_TEST_SET}\.ref\.(?P<name>[^/]+)\.[^./]+")),
    ("hyp", re.compile(rf"system-outputs/{OUTPUT_NAME.pattern}")),
    # WMT24 and mt-metrics-eval.
    ("src", re.compile(rf"sources/{_LP}\.txt")),
    ("ref", re.compile(rf"references/{_LP}\.(?P<name>[^/]+)\.txt")),
    ("hyp", re.compile(rf"system-outputs/{_LP}/(?P<name>[^/]+)\.txt")),
    ("docs", re.compile(rf"documents/{_LP}\.docs")),
]
_FOLDERS = ("sources/", "references/", "system-outputs/")
_MOST_NAMED = 5

_Pair = dict[str, dict[str, File]]  # One test set's files for one language pair, by field and name.


def is_wmt_folder(files: Mapping[str, File]) -> bool:
    return all(any(path.startswith(folder) for path in files) for folder in ("sources/", "system-outputs/"))


def folders_below(files: Mapping[str, File]) -> list[str]:
    """The paths of the WMT folders among these files, each with a last slash."""
    tops = [
        {path.rpartition(f"/{folder}")[0] + "/" for path in files if f"/{folder}" in path}
        for folder in ("sources/", "system-outputs/")
    ]
    return sorted(tops[0] & tops[1])


def reference_name(path: str) -> str | None:
    """What mt-metrics-eval calls the reference in a file that has one of WMT's names. It has `refA` for WMT23's `A`."""
    in_folder = "references/" + COMPRESSED_SUFFIX.sub("", path).rpartition("/")[2]
    for _, pattern in _PATTERNS:
        if match := pattern.fullmatch(in_folder):
            name = match["name"]
            return f"ref{name}" if len(name) == 1 else name
    return None


def sources(files: Mapping[str, File], references: Mapping[str, str]) -> tuple[list[Source], list[str]]:
    """A source for each system output, and notes on what was chosen and left out. `files` is by relative path."""
    pairs, unknown = _sort_into_pairs(files)
    if ANY_PAIR in references:
        references = {lp: references[ANY_PAIR] for (lp, _), pair in pairs.items() if pair["ref"]} | dict(references)
    _check_references(references, pairs)
    found: list[Source] = []
    notes = []
    lps_by_choice = defaultdict(list)
    for (lp, _), pair in sorted(pairs.items()):
        if not (pair["src"] and pair["hyp"]):
            names = ", ".join(file.name for named in pair.values() for file in named.values())
            notes.append(f"Not read, since {lp} has no {'system output' if pair['src'] else 'source'}: {names}.")
            continue
        aligned = {"src": pair["src"][""]}
        if pair["docs"]:
            aligned["docs"] = pair["docs"][""]
        choice, serving = "No reference", {}
        takes_all = bool(pair["ref"]) and references.get(lp) == ALL_REFERENCES
        if takes_all:
            in_order = sorted(pair["ref"])
            aligned |= {reference_role(index): pair["ref"][name] for index, name in enumerate(in_order)}
            choice, serving = f"References {', '.join(in_order)}", {lp: ALL_REFERENCES}
        elif pair["ref"]:
            chosen = references[lp] if references.get(lp) in pair["ref"] else min(pair["ref"])
            aligned["ref"], serving = pair["ref"][chosen], {lp: chosen}
            others = ", ".join(sorted(pair["ref"].keys() - {chosen}))
            choice = f"Reference {chosen}"
            if others:
                choice += f" (not {others}; --reference LP=NAME chooses)"
        lps_by_choice[choice].append(lp)
        for name in sorted(pair["hyp"].keys() & pair["ref"].keys()):
            if takes_all or name == serving[lp]:
                notes.append(f"{lp} {name} is a system and the reference, so its rows compare it with itself.")
        found += [
            Source(
                file,
                "aligned",
                aligned,
                constants={"lp": lp, "system": system},
                references=serving,
                has_all_references=takes_all,
            )
            for system, file in pair["hyp"].items()
        ]
    if not found:
        raise ConfigError(
            "no file in system-outputs/ has a match in sources/. Name them sources/LP.txt and "
            "system-outputs/LP/SYSTEM.txt, or SET.LP.src.LANGUAGE and SET.LP.hyp.SYSTEM.LANGUAGE; "
            "or give the files with --src, --hyp and --ref."
        )
    choices = [f"{choice} for {', '.join(lps)}." for choice, lps in lps_by_choice.items()]
    return sorted(found, key=lambda source: source.name), choices + notes + _unknown_notes(unknown)


def _sort_into_pairs(files: Mapping[str, File]) -> tuple[dict[tuple[str, str], _Pair], list[str]]:
    pairs: dict[tuple[str, str], _Pair] = defaultdict(lambda: {"src": {}, "ref": {}, "hyp": {}, "docs": {}})
    unknown = []
    for path, file in sorted(files.items()):
        for field, pattern in _PATTERNS:
            if match := pattern.fullmatch(COMPRESSED_SUFFIX.sub("", path)):
                parts = match.groupdict()
                pair = pairs[parts["lp"], parts.get("test_set", "")]
                first = pair[field].setdefault(parts.get("name", ""), file)
                if first is not file:
                    raise ConfigError(f"{first.name} and {file.name} are the same {field} file by name. Remove one.")
                break
        else:
            unknown.append(path)
    return pairs, unknown


def _check_references(references: Mapping[str, str], pairs: Mapping[tuple[str, str], _Pair]) -> None:
    known: dict[str, set[str]] = defaultdict(set)
    for (lp, _), pair in pairs.items():
        known[lp].update(pair["ref"])
    for lp, name in references.items():
        if lp in known and name not in {*known[lp], ALL_REFERENCES}:  # Another folder may hold the other pairs.
            raise ConfigError(
                f"--reference names {name!r} for {lp}, whose references are: {', '.join(sorted(known[lp])) or 'none'}."
            )


def _unknown_notes(paths: list[str]) -> list[str]:
    """Each file in WMT's three folders is named. Beside them there can be thousands of score files."""
    inside = [path for path in paths if path.startswith(_FOLDERS)]
    outside = [path for path in paths if not path.startswith(_FOLDERS)]
    if len(outside) > _MOST_NAMED:
        folders = Counter(path.partition("/")[0] for path in outside if "/" in path)
        outside = [path for path in outside if "/" not in path]
        outside += [f"{folder}/ ({count:,} files)" for folder, count in folders.items()]
    return [f"Not read, since no WMT naming pattern fits: {', '.join(inside + outside)}."] if paths else []
