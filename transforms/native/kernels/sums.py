"""What is added up for a group of rows. A kernel's table has a row of these for each group. This imports no Numba."""

import math
from typing import NamedTuple


class Sums(NamedTuple):
    rows: float = 0
    truncated: float = 0
    tokens: float = 0
    unknown: float = 0
    # Of the rows whose texts were seen. A user's own pipeline need not keep them.
    seen: float = 0
    empty: float = 0
    src_copies: float = 0
    ref_copies: float = 0
    untranslated: float = 0  # References that equal their sources.
    # The `Moments` of translations with their sources, and with their references.
    src_n: float = 0
    src_x: float = 0
    src_y: float = 0
    src_xx: float = 0
    src_yy: float = 0
    src_xy: float = 0
    ref_n: float = 0
    ref_x: float = 0
    ref_y: float = 0
    ref_xx: float = 0
    ref_yy: float = 0
    ref_xy: float = 0
    # Of the scores.
    scored: float = 0
    positive: float = 0
    negative: float = 0
    log_sizes: float = 0  # The base 2 logarithms of those that are not zero, without their signs.
    total: float = 0
    squares: float = 0
    least: float = math.inf  # These two come last, since they alone are not added.
    most: float = -math.inf


class Moments(NamedTuple):
    """Of the log lengths of two texts, where neither is empty."""

    n: float
    x: float
    y: float
    xx: float
    yy: float
    xy: float


WIDTH = len(Sums._fields)
ROWS, TRUNCATED, TOKENS, UNKNOWN, SEEN, EMPTY, SRC_COPIES, REF_COPIES, UNTRANSLATED = range(9)
SRC_MOMENTS, REF_MOMENTS = Sums._fields.index("src_n"), Sums._fields.index("ref_n")
SCORED, POSITIVE, NEGATIVE, LOG_SIZES, TOTAL, SQUARES, LEAST, MOST = range(Sums._fields.index("scored"), WIDTH)

# What `find_slips` writes for each group.
OFFSET, FIRST, LAST, SLIP_WIDTH = range(4)
