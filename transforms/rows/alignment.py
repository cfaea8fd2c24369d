"""Tells whether translations belong to their sources, by how well the lengths of the two correlate."""

from collections.abc import Mapping

import numpy as np

# Lengths are compared as logarithms, so that a few runaway outputs do not decide the result, and in whole 32nds of a
# doubling, so that their sums do not depend on the order of adding.
LOG_SCALE = 32
LOG_LENGTHS = np.round(np.log2(np.arange(1 << 14) + 8) * LOG_SCALE)
MIN_ROWS, MIN_SPREAD = 50, LOG_SCALE // 4
# Of WMT22, WMT23 and MLQE-PE's systems, the aligned ones reach 0.73 or more, and the two that are not 0.50 or less.
ALIGNED_CORRELATION = 0.62


def moments(hyp_bytes: np.ndarray, other_bytes: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's part in the sums that `length_correlation` needs."""
    present = (hyp_bytes > 0) & (other_bytes > 0)
    x, y = (LOG_LENGTHS.take(size, mode="clip") * present for size in (hyp_bytes, other_bytes))
    return {"n": present, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}


def length_correlation(sums: Mapping[str, int]) -> float | None:
    """None where the sources are too few, or too even in length, to tell."""
    n = sums["n"]
    spread_x, spread_y = n * sums["xx"] - sums["x"] ** 2, n * sums["yy"] - sums["y"] ** 2
    if n < MIN_ROWS or spread_y < (n * MIN_SPREAD) ** 2:
        return None
    return (n * sums["xy"] - sums["x"] * sums["y"]) / (spread_x * spread_y) ** 0.5 if spread_x else 0.0
