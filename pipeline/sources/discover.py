"""From the inputs as given to the sources to read."""

import dataclasses
import string
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from pipeline.format.places import reference_role
from pipeline.sources.file_types import choosing
from pipeline.sources.finder import Finder, Listings
from pipeline.sources.matches import Match
from pipeline.sources.options import Input
from pipeline.sources.paths import rating_sources, sources_at_paths
from pipeline.sources.source import ALL_REFERENCES, ANY_PAIR, Dialect, File, Source
from pipeline.sources.stored.splits import with_stored_splits
from pipeline.sources.system_names import system_names
from transforms.errors import ConfigError, listing, suggestion
from transforms.options import texts


@dataclass
class Discovery:
    sources: list[Source] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    listings: Listings | None = None  # Of tar archives, to keep for the next build.


def discover(inputs: tuple[Input, ...], out: str | None, divided: Collection[str] = ()) -> Discovery:
    """`divided` are the splits that `--split` names."""
    found, finder, picked_out = Discovery(), Finder(out), True
    rating_lists: dict[str, tuple[Source, ...]] = {}  # Inputs that name the same files are rated together.
    for spec in inputs:
        dialect = Dialect(spec.header, spec.quoting, spec.encoding, spec.separator, spec.decimal)
        ratings = _rating_files(spec, finder, len(rating_lists), found.notes)
        listed = repr([(one.file.entry.url, one.dialect.sheet, one.columns) for one in ratings])
        ratings = rating_lists.setdefault(listed, ratings)
        # Ratings may lie in the folder of what they rate.
        rating_urls = {one.file.entry.url for one in ratings}
        sources, picks_out_splits = sources_at_paths(spec, finder, found.notes, rating_urls)
        picked_out &= picks_out_splits
        if spec.hyp:
            sources += _aligned(spec, finder)
        sources = [source for source in sources if source.file.entry.url not in rating_urls]
        if not sources:
            raise ConfigError("--ratings names the input itself. Give the translations that they rate as the input.")
        takes_all = spec.reference.get(ANY_PAIR) == ALL_REFERENCES
        named_references = {} if takes_all else spec.reference
        sources = [
            dataclasses.replace(
                source,
                dialect=dialect,
                columns=spec.column,
                constants={**source.constants, **spec.constant},
                split=spec.split,
                given_type=spec.file_type,
                references=source.references if source.aligned else named_references,
                candidates=spec.candidates,
                has_all_references=source.has_all_references if source.aligned else takes_all,
                ratings=ratings,
            )
            for source in _each_once(sources, found.notes)
        ]
        sources = choosing.with_own_options(sources, spec)
        found.sources += [dataclasses.replace(one, number=at) for at, one in enumerate(sources, len(found.sources))]
    if all(source.aligned for source in found.sources):  # Otherwise only a survey can tell what the inputs are.
        require_known_pairs((pair for spec in inputs for pair in spec.reference), found.sources)
    found.sources = with_stored_splits(found.sources, divided, picked_out, found.notes)
    found.notes += finder.notes()
    found.notes += [f"{url} is read at commit {commit}." for url, commit in finder.commits.items()]
    found.listings = finder.new_listings()
    return found


def require_known_pairs(named: Iterable[str], sources: Iterable[Source], in_xml: Iterable[str] = ()) -> None:
    """Where no input is an MQM file, the pairs that `--reference` names must be those of a WMT test set."""
    known = {pair for source in sources if source.aligned for pair in source.references}.union(in_xml)
    for pair in named:
        if not known:
            raise ConfigError("--reference is for MQM files and WMT test sets with references, and no input is one.")
        if pair not in {*known, ANY_PAIR}:
            hint = suggestion(pair, sorted(known))
            raise ConfigError(f"--reference names the pair {pair!r}, which is not among the inputs. {hint}")


def _rating_files(spec: Input, finder: Finder, number: int, notes: list[str]) -> tuple[Source, ...]:
    dialect = Dialect(quoting=spec.quoting, encoding=spec.encoding, decimal=spec.decimal)
    sources = [
        dataclasses.replace(source, dialect=dialect, columns=spec.column, number=number)
        for source in rating_sources(spec, finder, notes)
    ]
    return tuple(choosing.rating_sheets(_each_once(sources, notes), spec))


def _each_once(sources: list[Source], notes: list[str]) -> list[Source]:
    """Of the ways to one file, the first that goes through no link is kept, or else the first.

    Stores of content, such as the hub's cache, link equal files to one. Those of another pair or system are other rows.
    """
    by_url: dict[str, Source] = {}
    by_files: dict[object, dict[object, list[Source]]] = {}
    for source in sources:
        first = by_url.setdefault(source.file.entry.url, source)
        files = tuple(file.identity() for file in first.files)
        rows = first.constants.get("lp"), first.constants.get("system"), first.stored_split
        by_files.setdefault(files, {}).setdefault(rows if any(rows) else None, []).append(source)
    for ways in by_files.values():
        if None in ways and len(ways) > 1:  # `latest -> system=v2` does not stand for another system.
            unnamed = ways.pop(None)
            next(iter(ways.values())).extend(unnamed)
    kept, repeats = set[int](), []
    for same in (same for ways in by_files.values() for same in ways.values()):
        chosen = same[0] if len(same) == 1 else min(same, key=lambda source: source.file.is_linked())
        kept.add(id(chosen))
        repeats += [_repeat(source, chosen) for source in same if source is not chosen]
    if repeats:
        notes.append(f"Read once, though reached more than once: {listing(repeats)}.")
    return [source for source in sources if id(source) in kept]


def _repeat(source: Source, kept: Source) -> str:
    return source.name if source.name == kept.name else f"{source.name} (as {kept.name})"


def _aligned(spec: Input, finder: Finder) -> Iterator[Source]:
    def files(*paths: str) -> list[Match]:
        matches = [match for path in paths for match in finder.expand(path, spec.base)]
        for match in matches:
            if not match.file:
                raise ConfigError(f"{match.name} is a folder, but line-aligned text needs files.")
        return matches

    hyps = files(*spec.hyp)
    labels = {name: files(*paths) for name, paths in (("score", spec.score), ("tags", spec.tags)) if paths}
    for name, own in labels.items():
        if len(own) != len(hyps):
            raise ConfigError(f"--{name} needs one file for each hyp file, but there are {len(own)} and {len(hyps)}.")
    references = texts(spec.ref or ())
    shared = {"src": files(spec.src)} if spec.src else {}
    shared |= {reference_role(index): files(path) for index, path in enumerate(references)}
    # `latest/hyp.txt` and the `v2/hyp.txt` that it leads to are one system.
    places = [(hyp.file.identity(), hyp.base_name) for hyp in hyps if hyp.file]
    names = dict(zip(places, (hyp.name for hyp in hyps), strict=True))
    systems = system_names([names[place] for place in places])
    for index, (hyp, system) in enumerate(zip(hyps, systems, strict=True)):
        partners = {name: _partner(name, matches, hyp) for name, matches in shared.items()}
        for name, own in labels.items():
            # Without `{name}` parts to match by, they go with the hyp files in order.
            partners[name] = _partner(name, own if own[0].captured else [own[index]], hyp)
        captured = {name: value for match in (*partners.values(), hyp) for name, value in match.captured.items()}
        partner_files: Mapping[str, File] = {name: match.file for name, match in partners.items() if match.file}
        assert hyp.file
        constants = {"system": system, **captured}
        yield Source(hyp.file, "aligned", partner_files, constants=constants, has_all_references=len(references) > 1)


def _partner(role: str, matches: list[Match], hyp: Match) -> Match:
    """The one file whose `{name}` parts agree with the hyp file's."""

    def agrees(match: Match) -> bool:
        return all(hyp.captured.get(name, value) == value for name, value in match.captured.items())

    fitting = [match for match in matches if agrees(match)]
    if len(fitting) != 1:
        names = listing([match.name for match in fitting]) or "none"
        raise ConfigError(
            f"--{role.rstrip(string.digits)} must give exactly one file for {hyp.name}, but it gives {names}."
        )
    return fitting[0]
