"""Each rater's scores, as they were given."""

from collections.abc import Sequence

import numpy as np

from pipeline.format.manifest import RaterEntry, RatingsEntry
from pipeline.ratings.frames import Names
from pipeline.ratings.labels import Ratings
from transforms.arrays.ragged import arrow_of, numpy_of
from transforms.errors import listing
from transforms.rows.groups import Sums, group_kernels, merged, new_table
from transforms.rows.scales import IN_A_SYSTEM, OTHER_SCALE, Scored, on_other_scales, summarize_scores, unlike_scores


def describe_raters(parts: Sequence[Ratings], standardize: str | None, account: RatingsEntry) -> None:
    raters = _sums_by_rater(parts) if parts else {}
    if not any(rater for _, rater in raters):
        return
    account["raters"] = []
    # Scales that `standardize` takes out do no harm.
    compared: dict[str, list[tuple[RaterEntry, Sums]]] = {}
    for (lp, rater), sums in raters.items():
        account["raters"].append(RaterEntry(lp=lp, rater=rater, score=summarize_scores(sums)))
        if standardize != "rater":
            compared.setdefault(lp if standardize == "lp" else "", []).append((account["raters"][-1], sums))
    for own in compared.values():
        account["warnings"] += _warn_of_scales(own)


def _warn_of_scales(raters: Sequence[tuple[RaterEntry, Sums]]) -> list[str]:
    places, rest = on_other_scales([Scored(sums, IN_A_SYSTEM) for _, sums in raters])
    if not places:
        return []
    unlike = [raters[place] for place in places]
    for entry, _ in unlike:
        entry["warned"] = [OTHER_SCALE]
    names = listing([f"{entry['lp']} {entry['rater'] or '(none)'}".strip() for entry, _ in unlike])
    whose = f"the raters {names}" if len(unlike) > 1 else f"the rater {names}"
    return [f"{unlike_scores(whose, merged(sums for _, sums in unlike), rest)} --standardize rater evens that out."]


def _sums_by_rater(parts: Sequence[Ratings]) -> dict[tuple[str, str], Sums]:
    """By language pair and rater, in the order of their names."""
    pairs = Names.stacked([part.lp for part in parts]).in_one_case()
    raters = Names.stacked([part.rater for part in parts]).in_one_case()
    groups = arrow_of(pairs.codes.astype(np.int64) * len(raters.values) + raters.codes).dictionary_encode()
    of_rating, table = numpy_of(groups.indices).astype(np.int64), new_table(len(groups.dictionary))
    scores = np.concatenate([part.score for part in parts], dtype=np.float64)
    group_kernels().add_scores(of_rating, len(scores), scores, table)
    pair_codes, rater_codes = np.divmod(numpy_of(groups.dictionary), len(raters.values))
    own_pairs, own_raters = pairs.values.take(arrow_of(pair_codes)), raters.values.take(arrow_of(rater_codes))
    names = zip(own_pairs.to_pylist(), own_raters.to_pylist(), strict=True)
    return dict(sorted(zip(names, map(Sums._make, table.tolist()), strict=True)))
