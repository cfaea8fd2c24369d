"""Each system's mean, over the segments that all the systems of its language pair have a score for."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import InputEntry
from pipeline.reading.scores.translations import ScoredSplit, place_of
from pipeline.sources.wmt import reference_name
from transforms.arrays.ragged import repeat_text, strings_of
from transforms.errors import ConfigError
from transforms.recipe import Recipe

SYSTEM = ["lp", "system"]
SEGMENT = ["lp", "test_set", "doc", "segment_id"]


def with_keys(split: ScoredSplit, table: pa.Table) -> pa.Table:
    """The translations with every column of SYSTEM and SEGMENT. Only one without a score can have a null there."""
    for name in ("system", "segment_id"):
        advice = f"Build it again with --column {name}=NAME, or export --to segments."
        if name not in table.column_names:
            raise ConfigError(f"the dataset has no column {name!r}, so systems cannot be compared. {advice}")
        lacking = table.filter(pc.and_(table[name].is_null(), table["score"].is_valid()))
        if len(lacking):
            raise ConfigError(f"{place_of(lacking, 0)} has no {name}, so systems cannot be compared. {advice}")
    for name in ("lp", "doc"):
        if name in table.column_names:
            filled = pc.if_else(table["score"].is_valid(), table[name].fill_null(""), table[name])
            table = table.drop_columns(name).append_column(name, filled)
        else:
            table = table.append_column(name, repeat_text("", len(table)))
    return table.append_column("test_set", _test_sets(split).take(table["input"]))


def own_references(split: ScoredSplit) -> dict[int, str]:
    """By input, the human translations that were scored against themselves, and so would come first."""
    if "ref" not in Recipe.of(split.manifest["recipe"]).texts:
        return {}
    found = {}
    for number, one in enumerate(split.inputs):
        system = one.get("constants", {}).get("system")
        if system and system in reference_names(one):
            found[number] = one["name"]
    return found


def reference_names(one: InputEntry) -> list[str | None]:
    """None for a file that does not have one of WMT's names."""
    return [reference_name(path) for role, path in (one.get("aligned_with") or {}).items() if role.startswith("ref")]


def system_means(split: ScoredSplit, keyed: pa.Table) -> pa.Table:
    """`lp`, `system`, `score` and `segments`, with each pair's best system first."""
    segments = _segment_scores(keyed)
    systems = keyed.select(SYSTEM).drop_null().group_by(SYSTEM).aggregate([])
    in_pair = systems.group_by("lp").aggregate([("system", "count")])
    having = segments.group_by(SEGMENT).aggregate([([], "count_all")]).join(in_pair, "lp")
    common = having.filter(pc.equal(having["count_all"], having["system_count"])).select(SEGMENT)
    if lacking := set(in_pair["lp"].to_pylist()) - set(common["lp"].unique().to_pylist()):
        raise ConfigError(
            f"no segment has a score from every system of {min(lacking) or 'the dataset'}, so their means cannot be "
            "compared. Build it without the systems that lack most, or export --to segments."
        )
    # The same order of addition for every system and run, so that equal scores give equal means.
    shared = segments.join(common, SEGMENT, join_type="left semi").sort_by("first")
    means = shared.group_by(SYSTEM, use_threads=False).aggregate([("score", "mean"), ("score", "count")])
    means = means.rename_columns({"score_mean": "score", "score_count": "segments"})
    best_first = "ascending" if split.lower_is_better else "descending"
    order = [("lp", "ascending"), ("score", best_first), ("system", "ascending")]
    return means.select([*SYSTEM, "score", "segments"]).sort_by(order)


def _segment_scores(keyed: pa.Table) -> pa.Table:
    """One for each system and segment: that of its translation, or the mean of its candidates'."""
    scored = keyed.filter(keyed["score"].is_valid())
    measures = [("score", "mean"), ("row", "min"), ("row", "max"), ("row", "count")]
    if "hyp_index" in scored.column_names:
        measures.append(("hyp_index", "count_distinct"))
    segments = scored.group_by(["system", *SEGMENT], use_threads=False).aggregate(measures)
    expected = 1
    if "hyp_index" in scored.column_names:
        expected = pc.max_element_wise(segments["hyp_index_count_distinct"], 1)
    repeated = segments.filter(pc.greater(segments["row_count"], expected))
    if len(repeated):
        first = repeated.slice(0, 1).to_pylist()[0]
        both = scored.filter(pc.is_in(scored["row"], pa.array([first["row_min"], first["row_max"]])))
        raise ConfigError(
            f"{place_of(both, 0)} and {place_of(both, 1)} are both segment {first['segment_id']} of system "
            f"{first['system']!r}. Tell them apart with a column lp or doc, or export --to segments."
        )
    return segments.rename_columns({"score_mean": "score", "row_min": "first"})


def _test_sets(split: ScoredSplit) -> pa.Array:
    """Aligned text numbers its lines anew in each file. If a system has several, their sources tell them apart."""
    aligned = [one for one in split.inputs if one.get("aligned_with")]
    files = Counter((one["constants"].get("lp"), one["constants"].get("system")) for one in aligned)
    divided = {lp for (lp, _), count in files.items() if count > 1}
    names = []
    for one in split.inputs:
        partners = one.get("aligned_with")
        if partners and one["constants"].get("lp") in divided:
            names.append(partners.get("src") or partners["ref"])
        else:
            names.append("")
    return strings_of(names)
