"""The score files of google-research/mt-metrics-eval, as its `data.py` reads them.

A line is a system and a score, split at whitespace. A system's lines are its segments in order, with no gap. Higher is
better. A file's name ends in its references, joined by dots, or in `src` for none.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import InputEntry
from pipeline.reading.scores.systems import reference_names, system_means, with_keys
from pipeline.reading.scores.translations import ScoredSplit, place_of, run_starts
from transforms.arrays.ragged import numpy_of
from transforms.errors import ConfigError
from transforms.recipe import Recipe

WORD = re.compile(r"\w[\w.+\[\]-]*")  # Safe as a part of a path.
NAMES_REFERENCES = re.compile(r".+-(all|ref[\w.]*)")
NO_GAPS = "mt-metrics-eval needs a score for every segment of every system"


def score_files(split: ScoredSplit, table: pa.Table, name: str) -> dict[str, pa.Table]:
    """The lines of each file, by its path in a test set's folder."""
    if not WORD.fullmatch(name):
        raise ConfigError(f"--name must be letters, digits, dots and hyphens, since it names files, not {name!r}.")
    _require_no_gaps(split, table)
    keyed = with_keys(split, table)
    means, files = system_means(split, keyed), {}
    for lp in means["lp"].unique().to_pylist():
        if not WORD.fullmatch(lp):
            raise ConfigError(
                f"mt-metrics-eval files scores by language pair, and {lp!r} is none. Build with --constant lp=en-de "
                "or the like."
            )
        pair = keyed.filter(pc.equal(keyed["lp"], lp))
        inputs = [split.inputs[number] for number in pair["input"].unique().to_pylist()]
        stem = f"metric-scores/{lp}/{_with_references(name, split, inputs)}"
        files[f"{stem}.seg.score"] = _lines(split, _in_blocks(pair, lp))
        files[f"{stem}.sys.score"] = _lines(split, means.filter(pc.equal(means["lp"], lp)).sort_by("system"))
    return files


def _require_no_gaps(split: ScoredSplit, table: pa.Table) -> None:
    manifest = split.manifest
    if any("candidates" in one for one in split.inputs):
        raise ConfigError("mt-metrics-eval has one translation for each segment, and this dataset has --candidates.")
    if manifest["skipped"]:
        raise ConfigError(f"{NO_GAPS}, but the build skipped {manifest['skipped'][0]['message']}")
    if not split.is_whole:
        held = np.bincount(numpy_of(table["input"].combine_chunks()), minlength=len(split.inputs))
        for one, count in zip(split.inputs, held, strict=True):
            counts = one["counts"]
            if not one.get("split") or counts["rejected"] or counts["unrated"]:
                raise ConfigError(f"{NO_GAPS}, but split {split.name!r} has only {count:,} of {one['name']}.")
    missing = table.filter(table["score"].is_null())
    if len(missing):
        first = missing.slice(0, 1).to_pylist()[0]
        is_aligned = split.inputs[first["input"]].get("file_type") == "aligned"
        place = f"line {first['origin_row'] + 1} of {first['origin_file']}" if is_aligned else place_of(missing, 0)
        raise ConfigError(f"{NO_GAPS}, but {place} has none: {first['reason']} ({len(missing):,} in all).")


def _in_blocks(pair: pa.Table, lp: str) -> pa.Table:
    """One pair's translations by system and segment. Every system must have every number, from 0 or from 1."""
    try:
        pair = pair.append_column("number", pair["segment_id"].cast(pa.int64()))
    except pa.ArrowInvalid as error:
        raise ConfigError(f"mt-metrics-eval needs segment_id to be a line's number: {error}") from error
    pair = pair.sort_by([("system", "ascending"), ("number", "ascending")])
    numbers = numpy_of(pair["number"].combine_chunks())
    first, last = min(numbers.min(), 1), numbers.max()
    starts = np.flatnonzero(run_starts(pair, ["system"]))
    for start, own in zip(starts.tolist(), np.split(numbers, starts[1:]), strict=True):
        system = pair["system"][start].as_py()
        if system.split() != [system]:
            raise ConfigError(f"mt-metrics-eval cannot read the system name {system!r}, since it splits at spaces.")
        if (np.diff(own) == 0).any():
            raise ConfigError(f"{system} has several segments of one number in {lp}. Build each test set by itself.")
        in_step = int(np.count_nonzero(own == np.arange(first, first + len(own))))
        if first + in_step <= last:
            raise ConfigError(f"{NO_GAPS}, but {system} has none for segment {first + in_step} of {lp}.")
    return pair


def _with_references(name: str, split: ScoredSplit, inputs: list[InputEntry]) -> str:
    if "ref" not in Recipe.of(split.manifest["recipe"]).texts:
        return f"{name.removesuffix('-src')}-src"
    if NAMES_REFERENCES.fullmatch(name):
        return name
    used = {_references_of(one) for one in inputs}
    if len(used) > 1 or None in used:
        raise ConfigError(
            "mt-metrics-eval names a file after its reference, whose name the dataset does not know. "
            f"Add it to the metric's, as in --name {name}-refA."
        )
    return f"{name}-{used.pop()}"


def _references_of(one: InputEntry) -> str | None:
    if not one.get("aligned_with"):
        return None
    names = reference_names(one)
    if not all(name and re.fullmatch(r"\w+", name) for name in names):
        return None
    return ".".join(sorted(filter(None, names))) or "src"


def _lines(split: ScoredSplit, scored: pa.Table) -> pa.Table:
    scores = pc.subtract(0.0, scored["score"]) if split.lower_is_better else scored["score"]
    return pa.table({"system": scored["system"], "score": scores})
