"""The columns `hyp_offsets` and `label_ids`: where each id of a translation comes from, and how wrong it is."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import Ragged, arrow_of, numpy_of, strings_of
from transforms.native.loader import kernels

HYP_OFFSETS, LABEL_IDS = "hyp_offsets", "label_ids"
OFFSETS, LABELS = pa.list_(pa.list_(pa.int32(), 2)), pa.list_(pa.int8())
SEVERITIES = ("minor", "major", "critical")  # Their labels count from 1.
OUTSIDE = -100  # The label of an id that is not the translation's. PyTorch's losses ignore it.


def offsets_array(positions: Ragged) -> pa.Array:
    """Rows of starts and ends, in turn, as OFFSETS."""
    pairs = pa.FixedSizeListArray.from_arrays(arrow_of(positions.flat), 2)
    bounds = arrow_of((positions.offsets - positions.offsets[0]) // 2).cast(pa.int32())
    return pa.ListArray.from_arrays(bounds, pairs)


def severity_levels(spans: pa.StructArray) -> np.ndarray:
    """The label that each span gives its tokens."""
    ranks = pc.index_in(spans.field("severity"), strings_of(SEVERITIES))
    return np.where(numpy_of(ranks.is_valid()), numpy_of(ranks) + 1, 0).astype(np.int8)


def label_ids(spans: pa.ListArray, positions: Ragged, ids: Ragged, ids_before: np.ndarray) -> Ragged:
    """A label for each of `ids`. In each row, the ids that have `positions` follow `ids_before` others.

    The spans lie within their texts.
    """
    items = spans.values
    starts, ends = numpy_of(items.field("start")), numpy_of(items.field("end"))
    levels = severity_levels(items)
    span_offsets = numpy_of(spans.offsets).astype(np.int64)
    labels = Ragged(np.full(len(ids.flat), OUTSIDE, np.int8), ids.offsets - ids.offsets[0])
    scratch = np.empty(2 * int(ends.max(initial=0)), np.int32)
    kernels("transforms.native.kernels.labels").label_tokens(
        *(positions.values, positions.offsets, starts, ends, levels, span_offsets, len(ids)),
        *(scratch, labels.offsets[:-1] + ids_before, labels.values),
    )
    return labels
