"""Choices made by a hash of a row's text, so that they stay put as data grows: its split and its input format."""

from collections.abc import Mapping, Sequence

import numpy as np

from transforms.arrays.ragged import Ragged

DEFAULT_SPLIT = "train"
FORMAT_SEED = 1


def assign_splits(hashes: np.ndarray, shares: Mapping[str, float]) -> np.ndarray:
    """Each row's place in `shares`. The splits divide the range of hashes in the order given."""
    bounds = np.cumsum(list(shares.values()))[:-1]
    fractions = (hashes >> np.uint64(11)) / 2.0**53  # A float64 holds 53 bits.
    return np.searchsorted(bounds, fractions, "right")


def chained_hashes(columns: Sequence[tuple[Ragged, np.ndarray | None]], seed: int) -> np.ndarray:
    """One hash of each row's values, each seeding the next. A column comes with a mask of the rows that have it."""
    hashes = np.full(len(columns[0][0]), seed, np.uint64)
    for values, present in columns:
        updated = values.hashes(hashes)
        hashes = updated if present is None else np.where(present, updated, hashes + np.uint64(1))
    return hashes


def assign_formats(hashes: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each row, one of the formats that `allowed` marks for it. That is indexed by format, then row."""
    choices = np.maximum(allowed.sum(axis=0), 1).astype(np.uint64)
    turn = (hashes % choices).astype(np.int64)
    return (allowed.cumsum(axis=0) > turn).argmax(axis=0)
