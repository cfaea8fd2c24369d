"""Choices made by a hash of a row's text, so that they stay put as data grows: its split and its input format."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from transforms.arrays.ragged import Ragged
from transforms.options import fraction, pairs

DEFAULT_SPLIT = "train"
FORMAT_SEED = 1


def split_name(value: Any) -> str:
    # `datasets` sets the pattern and reserves "all"; the rejects have a folder beside the splits.
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z0-9]\w{0,99}", value, re.ASCII):
        raise ValueError(f"a split's name must be letters, digits and underscores, not {value!r}.")
    if value.lower() in ("all", "rejects"):
        raise ValueError(f"a split cannot be called {value!r}.")
    return value


def parse_fractions(value: Any) -> dict[str, float]:
    if isinstance(value, str) and "=" not in value:
        raise ValueError(f"expected shares by name, such as train=0.9,validation=0.1, not {value!r}.")
    shares = {
        split_name(name): fraction(share)
        for name, share in pairs(value.split(",") if isinstance(value, str) else value).items()
    }
    if shares and not math.isclose(sum(shares.values()), 1, abs_tol=1e-6):
        raise ValueError(f"the shares add up to {sum(shares.values()):g}, not to 1.")
    return shares


def assign_splits(hashes: np.ndarray, shares: Mapping[str, float]) -> np.ndarray:
    """Each row's place in `shares`. The splits divide the range of hashes in the order given."""
    return np.searchsorted(np.cumsum(list(shares.values()))[:-1], (hashes >> np.uint64(11)) / 2.0**53, "right")


def chained_hashes(columns: Sequence[tuple[Ragged, np.ndarray | None]], seed: int) -> np.ndarray:
    """One hash of each row's values, each seeding the next. A column comes with a mask of the rows that have it."""
    hashes = np.full(len(columns[0][0]), seed, np.uint64)
    for values, present in columns:
        updated = values.hashes(hashes)
        hashes = updated if present is None else np.where(present, updated, hashes + np.uint64(1))
    return hashes


def assign_formats(hashes: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each row, one of the formats that `allowed` marks for it. That is indexed by format, then row."""
    turn = (hashes % np.maximum(allowed.sum(axis=0), 1).astype(np.uint64)).astype(np.int64)
    return (allowed.cumsum(axis=0) > turn).argmax(axis=0)
