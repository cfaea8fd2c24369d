"""From the inputs as given to the sources to read."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pipeline.options import Input
from pipeline.paths import Match, expand, files_under
from pipeline.sources import FILE_TYPES, aligned, extension_of, type_of, wmt
from pipeline.sources.base import Dialect, File, Source
from transforms.errors import ConfigError, listing, suggestion

# What tools keep beside their data, under an extension that data could have.
SIDE_FILES = frozenset(["dataset_dict.json", "dataset_info.json", "dataset_infos.json", "state.json", "manifest.json"])
MAGIC = {b"PAR1": "parquet", b"ARRO": "arrow", b"\xff\xff\xff\xff": "arrow"}


@dataclass
class Discovery:
    sources: list[Source] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def discover(inputs: tuple[Input, ...], out: str | None) -> Discovery:
    found, pairs = Discovery(), set[str]()
    for spec in inputs:
        dialect = Dialect(spec.header, spec.quoting, spec.encoding, spec.separator, spec.decimal)
        sources = [source for path in spec.paths for source in _at_path(path, spec, out, found.notes)]
        pairs |= {str(source.constants["lp"]) for source in sources if source.aligned}
        unique: dict[str, Source] = {}
        for source in [*sources, *(_aligned(spec, out) if spec.hyp else ())]:
            if unique.setdefault(source.file.entry.url, source) is not source:
                found.notes.append(f"{source.name} is given more than once, and is read once.")
        found.sources += [
            dataclasses.replace(
                source,
                dialect=dialect,
                columns=spec.column,
                constants={**source.constants, **spec.constant},
                split=spec.split,
            )
            for source in unique.values()
        ]
    for pair in {pair for spec in inputs for pair in spec.reference} - pairs:
        hint = suggestion(pair, sorted(pairs)) if pairs else "It is for WMT folders, and no input is one."
        raise ConfigError(f"--reference names the pair {pair!r}, which is not among the inputs. {hint}")
    return found


def _at_path(path: str, spec: Input, out: str | None, notes: list[str]) -> list[Source]:
    sources, others = [], list[str]()
    matches = expand(path, spec.base, out)
    for match in matches:
        files = {"": match.file} if match.file else files_under(match, out)
        if not match.file and wmt.is_wmt_folder(files):
            systems, remarks = wmt.sources(files, spec.reference)
            sources += [dataclasses.replace(one, constants={**one.constants, **match.captured}) for one in systems]
            notes += remarks
            continue
        for file in files.values():
            if file_type := _file_type(file, spec, is_named=bool(match.file)):
                sources.append(Source(file, file_type, constants=match.captured))
            elif match.file and match.name == path:
                raise ConfigError(
                    f"the name of {path} does not tell its type. Give --file-type ({', '.join(FILE_TYPES)}), "
                    "or use --src and --hyp for line-aligned text. Save a workbook as CSV."
                )
            else:
                others.append(file.name)
    unknown = f"not read, as their names do not tell their type (see --file-type): {listing(others)}."
    if not sources:
        raise ConfigError(f"{path} holds no data files." + f" These were {unknown}" * bool(others))
    notes += [f"Files in {path} were {unknown}"] * bool(others)
    return sources


def _file_type(file: File, spec: Input, is_named: bool) -> str | None:
    """`is_named` is for a file that a path or glob names, rather than one that lies in a folder."""
    if not is_named and file.name.rpartition("/")[2] in SIDE_FILES:
        return None
    known = spec.file_type or type_of(file.name) or ("tsv" if is_named and extension_of(file.name) == "txt" else None)
    if known or not file.entry.size:
        return known
    with file.open() as stored:
        return MAGIC.get(stored.read(4))


def _aligned(spec: Input, out: str | None) -> Iterator[Source]:
    def files(*paths: str) -> list[Match]:
        matches = [match for path in paths for match in expand(path, spec.base, out)]
        for match in matches:
            if not match.file:
                raise ConfigError(f"{match.name} is a folder, but line-aligned text needs files.")
        return matches

    hyps, scores = files(*spec.hyp), files(*spec.score)
    if scores and len(scores) != len(hyps):
        raise ConfigError(f"--score needs one file for each hyp file, but there are {len(scores)} and {len(hyps)}.")
    shared = {name: files(path) for name, path in (("src", spec.src), ("ref", spec.ref)) if path}
    systems = aligned.system_names([hyp.name for hyp in hyps])
    for index, (hyp, system) in enumerate(zip(hyps, systems, strict=True)):
        partners = {name: _partner(name, matches, hyp) for name, matches in shared.items()}
        if scores:
            partners["score"] = _partner("score", scores if scores[0].captured else [scores[index]], hyp)
        captured = {name: value for match in (*partners.values(), hyp) for name, value in match.captured.items()}
        partner_files: Mapping[str, File] = {name: match.file for name, match in partners.items() if match.file}
        assert hyp.file
        yield Source(hyp.file, "aligned", partner_files, constants={"system": system, **captured})


def _partner(role: str, matches: list[Match], hyp: Match) -> Match:
    """The one file whose `{name}` parts agree with the hyp file's."""
    fitting = [
        one for one in matches if all(hyp.captured.get(key, value) == value for key, value in one.captured.items())
    ]
    if len(fitting) != 1:
        names = listing([match.name for match in fitting]) or "none"
        raise ConfigError(f"--{role} must give exactly one file for {hyp.name}, but it gives {names}.")
    return fitting[0]
