"""Tells from the range of segment ids that ratings are off by one, or are of another test set."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.ratings.files import RatingFiles
from pipeline.ratings.frames import Names
from pipeline.ratings.grouping import Groups, group
from pipeline.ratings.labels import NONE
from pipeline.ratings.records import PLACEHOLDER
from pipeline.ratings.scans import Translations
from transforms.errors import ConfigError
from transforms.rows.json_cells import numbers_of


@np.errstate(invalid="ignore")
def check_numbering(
    rows: Translations,
    systems: Groups,
    is_whole: np.ndarray,
    files: RatingFiles,
    own_system: np.ndarray,
    is_current: np.ndarray,
) -> None:
    """`systems` groups the input's rows, and `own_system` gives each rating's group, or NONE.

    `is_whole` marks the rows of aligned text, which unlike a table must have every segment of its test set.
    """
    records = files.records
    lowest, highest = _id_ranges(rows.segment, systems)
    pairs = group(rows.lp.codes[systems.first_rows])
    first_ids, last_ids = pairs.least(lowest), -pairs.least(-highest)
    counted = np.flatnonzero((own_system != NONE) & (is_current | (records.role == PLACEHOLDER))).astype(np.int32)
    pair_of = pairs.of_row[own_system[counted]]
    # Files can come from different hands, so each is judged by itself.
    parts = group(files.file[counted], pair_of)
    for row, low, high in zip(parts.first_rows.tolist(), *_id_ranges(records.segment[counted], parts), strict=True):
        first, last = first_ids[pair_of[row]], last_ids[pair_of[row]]
        if (high == last + 1 and low > first) or (low == first - 1 and high < last):
            where = f" of {records.lp.at(counted[row])}" if records.lp.at(counted[row]) else ""
            raise ConfigError(
                f"{files.sources[files.file[counted[row]]].name} rates the segments {low:.0f} to {high:.0f}{where}, "
                f"but the input has {first:.0f} to {last:.0f}, so the lines are off by one. Lines of text count from 0."
            )
    _check_blocks(is_whole[systems.first_rows], highest, files, own_system)


def _check_blocks(is_whole: np.ndarray, last_ids: np.ndarray, files: RatingFiles, own_system: np.ndarray) -> None:
    """A file with a line for every segment must have as many for a system as that system has."""
    counted = np.flatnonzero((own_system != NONE) & files.each([kind.is_positional for kind in files.kinds]))
    blocks = group(files.file[counted], own_system[counted])
    rows, lines = counted[blocks.first_rows], blocks.sums()
    for row, count in zip(rows.tolist(), lines.tolist(), strict=True):
        segments = last_ids[own_system[row]] + 1
        if count < segments or (count > segments and is_whole[own_system[row]]):
            raise ConfigError(
                f"{files.sources[files.file[row]].name} has {count:,} lines for system {files.records.system.at(row)}, "
                f"but the input's segments run from 0 to {segments - 1:,.0f}. The lines are off by "
                f"{abs(count - segments):,.0f}, or the ratings are of another test set."
            )


def _id_ranges(segments: Names, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """Each group's lowest and highest id. They are NaN if one is no whole number, with which no comparison holds."""
    is_number = pc.match_substring_regex(segments.values, r"^-?\d{1,15}$")
    digits = pc.if_else(is_number, segments.values, pa.nulls(len(is_number), pa.string()))
    ids = numbers_of(digits.cast(pa.float64()))[segments.codes]
    return groups.least(ids), -groups.least(np.negative(ids, out=ids))
