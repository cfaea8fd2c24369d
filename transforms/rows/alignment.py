"""Tells whether translations belong to their sources and references, by their lengths."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import arrow_of, numpy_of, offsets_of
from transforms.fields import HYP_INDEX, REF_INDEX
from transforms.native.kernels.sums import OFFSET, REF_MOMENTS, SLIP_WIDTH, SRC_MOMENTS, Moments
from transforms.rows.columns import flat_column
from transforms.rows.groups import Groups, Sums, group_kernels
from transforms.rows.validate import Checked

# Lengths are compared as logarithms, so that a few runaway outputs do not decide the result, and in whole 32nds of a
# doubling, so that their sums do not depend on the order of adding.
LOG_SCALE = 32
LOG_LENGTHS = np.round(np.log2(np.arange(1 << 14) + 8) * LOG_SCALE).astype(np.int32)
MIN_ROWS, MIN_SPREAD = 50, LOG_SCALE // 4
# Of WMT22, WMT23 and MLQE-PE's systems, the aligned ones reach 0.73 or more, and the two that are not 0.50 or less.
ALIGNED_CORRELATION = 0.62
MOMENTS = {"src": SRC_MOMENTS, "ref": REF_MOMENTS}
COMPARISONS = (("hyp", "src"), ("hyp", "ref"), ("ref", "src"))  # The last only tells which of the three has slipped.


class Stretch(NamedTuple):
    """Rows of a batch in which a text fits the `other` text of the row that lies `offset` rows on in its series."""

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


def length_correlation(sums: Sums, other: str) -> float | None:
    """That of translations with this other text. None where those are too few, or too even in length, to tell."""
    n, x, y, xx, yy, xy = sums[MOMENTS[other] :][: len(Moments._fields)]
    spread_x, spread_y = n * xx - x**2, n * yy - y**2
    if n < MIN_ROWS or spread_y < (n * MIN_SPREAD) ** 2:
        return None
    return (n * xy - x * y) / (spread_x * spread_y) ** 0.5 if spread_x > 0 else 0.0


def series_of(groups: Groups, valid: pa.RecordBatch) -> np.ndarray:
    """A number from 0 for each row. Within a group, each candidate and each reference runs as a series of its own."""
    series = groups.of_row
    for name in (HYP_INDEX, REF_INDEX):
        if (column := flat_column(valid, name)) is not None:
            indexes = numpy_of(column.dictionary_encode("encode").indices)
            series = numpy_of(arrow_of(series.astype(np.int64) * len(valid) + indexes).dictionary_encode().indices)
    return series


def slipped_stretches(series: np.ndarray, lengths: Mapping[str, np.ndarray]) -> list[Stretch]:
    """`lengths` are `log_lengths`."""
    bounds, scratch = offsets_of(np.bincount(series)), np.empty((3, len(series)), np.int32)
    count = len(bounds) - 1
    order = np.argsort(series.astype(np.min_scalar_type(count)), kind="stable")  # A radix sort, up to 16 bits.

    def between(text: str, other: str) -> Iterator[Stretch]:
        if text in lengths and other in lengths:
            found = np.zeros((count, SLIP_WIDTH), np.int64)
            group_kernels().find_slips(order, bounds, count, lengths[text], lengths[other], *scratch, found)
            yield from (Stretch(text, other, *slip) for slip in found[found[:, OFFSET] != 0].tolist())

    stretches = [stretch for texts in COMPARISONS[:-1] for stretch in between(*texts)]
    if slipped := {series[stretch.first] for stretch in stretches}:
        stretches += [stretch for stretch in between(*COMPARISONS[-1]) if series[stretch.first] in slipped]
    return stretches
