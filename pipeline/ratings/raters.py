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


def describe_raters(parts: Sequence[Ratings], is_standardized: bool, account: RatingsEntry) -> None:
    """`is_standardized` is whether each rater's scale is taken out, so that it does no harm."""
    raters = _sums_by_rater(parts) if parts else {}
    if not any(rater for _, rater in raters):
        return
    entries = [RaterEntry(lp=lp, rater=rater, score=summarize_scores(sums)) for (lp, rater), sums in raters.items()]
    account["raters"], each = entries, list(raters.values())
    unlike, rest = on_other_scales([Scored(sums, IN_A_SYSTEM) for sums in each])
    if unlike and not is_standardized:
        for place in unlike:
            entries[place]["warned"] = [OTHER_SCALE]
        names = listing([f"{entries[place]['lp']} {entries[place]['rater'] or '(none)'}".strip() for place in unlike])
        told = unlike_scores(f"the rater{'s' if unlike[1:] else ''} {names}", merged(each[at] for at in unlike), rest)
        account["warnings"].append(f"{told} --standardize rater evens that out.")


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
