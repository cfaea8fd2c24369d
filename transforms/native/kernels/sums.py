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
    # Of the log lengths of the translations (x) and their sources (y), where neither is empty.
    compared: float = 0
    x: float = 0
    y: float = 0
    xx: float = 0
    yy: float = 0
    xy: float = 0
    # Of the scores.
    scored: float = 0
    positive: float = 0
    negative: float = 0
    log_sizes: float = 0  # The base 2 logarithms of those that are not zero, without their signs.
    total: float = 0
    squares: float = 0
    least: float = math.inf  # These two come last, since they alone are not added.
    most: float = -math.inf


WIDTH = len(Sums._fields)
ROWS, TRUNCATED, TOKENS, UNKNOWN, SEEN, EMPTY, SRC_COPIES, REF_COPIES, COMPARED, X, Y, XX, YY, XY = range(14)
SCORED, POSITIVE, NEGATIVE, LOG_SIZES, TOTAL, SQUARES, LEAST, MOST = range(14, WIDTH)

# What `find_slips` writes for each group.
OFFSET, FIRST, LAST, SLIP_WIDTH = range(4)
