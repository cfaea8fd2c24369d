"""Tells whether translations belong to their sources and references, by their lengths."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from transforms.arrays.ragged import offsets_of
from transforms.native.kernels.sums import OFFSET, SLIP_WIDTH
from transforms.rows.groups import Groups, Sums, group_kernels
from transforms.rows.validate import Checked

# Lengths are compared as logarithms, so that a few runaway outputs do not decide the result, and in whole 32nds of a
# doubling, so that their sums do not depend on the order of adding.
LOG_SCALE = 32
LOG_LENGTHS = np.round(np.log2(np.arange(1 << 14) + 8) * LOG_SCALE).astype(np.int32)
MIN_ROWS, MIN_SPREAD = 50, LOG_SCALE // 4
# Of WMT22, WMT23 and MLQE-PE's systems, the aligned ones reach 0.73 or more, and the two that are not 0.50 or less.
ALIGNED_CORRELATION = 0.62
COMPARISONS = (("hyp", "src"), ("hyp", "ref"), ("ref", "src"))  # The last only tells which of the three has slipped.


class Stretch(NamedTuple):
    """Rows of a batch in which a text fits the `other` text of the row that lies `offset` rows on in its group."""

    group: int
    text: str
    other: str
    offset: int
    first: int
    last: int


def log_lengths(checked: Checked, records: np.ndarray) -> dict[str, np.ndarray]:
    """Those of each text in these records, with 0 where it is null, empty or blank."""
    lengths = {}
    for name, texts in checked.texts.items():
        logs = LOG_LENGTHS.take(texts.lengths, mode="clip")
        if (lacking := checked.blank_hyps if name == "hyp" else checked.lacking.get(name)) is not None:
            logs[lacking] = 0
        lengths[name] = logs[records]
    return lengths


def length_correlation(sums: Sums) -> float | None:
    """None where the sources are too few, or too even in length, to tell."""
    n = sums.compared
    spread_x, spread_y = n * sums.xx - sums.x**2, n * sums.yy - sums.y**2
    if n < MIN_ROWS or spread_y < (n * MIN_SPREAD) ** 2:
        return None
    return (n * sums.xy - sums.x * sums.y) / (spread_x * spread_y) ** 0.5 if spread_x > 0 else 0.0


def slipped_stretches(groups: Groups, lengths: Mapping[str, np.ndarray]) -> list[Stretch]:
    """`lengths` are `log_lengths`."""
    count, rows = len(groups.names), len(groups.of_row)
    order = np.argsort(groups.of_row.astype(np.min_scalar_type(count)), kind="stable")  # A radix sort, up to 16 bits.
    bounds, scratch = offsets_of(np.bincount(groups.of_row, minlength=count)), np.empty((3, rows), np.int32)

    def between(text: str, other: str) -> Iterator[Stretch]:
        if text in lengths and other in lengths:
            found = np.zeros((count, SLIP_WIDTH), np.int64)
            group_kernels().find_slips(order, bounds, count, lengths[text], lengths[other], *scratch, found)
            for group in np.flatnonzero(found[:, OFFSET]).tolist():
                yield Stretch(group, text, other, *found[group].tolist())

    stretches = [stretch for texts in COMPARISONS[:-1] for stretch in between(*texts)]
    return [*stretches, *between(*COMPARISONS[-1])] if stretches else []
