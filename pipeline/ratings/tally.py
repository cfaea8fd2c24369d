"""The account of a build's ratings."""

import numpy as np

from pipeline.format.manifest import RatingCounts, RatingsEntry
from pipeline.ratings.frames import Names
from transforms.errors import listing

MOST_SYSTEMS = 10


def new_account() -> RatingsEntry:
    counts = RatingCounts(read=0, used=0, control=0, superseded=0, unmatched=0, rejected=0)
    return RatingsEntry(counts=counts, files=[], examples=[], notes=[], warnings=[], failures=[])


def count(account: RatingsEntry, **masks: np.ndarray) -> None:
    """Each keyword is one of the counts, and marks the ratings that belong to it."""
    for name, mask in masks.items():
        number = int(np.count_nonzero(mask))
        account["counts"][name] += number  # type: ignore[literal-required]
        account["counts"]["read"] += number


def systems_of(lp: Names, system: Names) -> str:
    """These rows' systems with their pairs, those with the most rows first, for a message."""
    both = lp.codes.astype(np.int64) * len(system.values) + system.codes
    _, first_rows, counts = np.unique(both, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    names = [f"{lp.at(first_rows[at])} {system.at(first_rows[at])} ({counts[at]:,})".strip() for at in order]
    return listing(names, MOST_SYSTEMS)
