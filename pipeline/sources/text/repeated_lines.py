"""Reads a file's lines in step with those of other files, which may have several for each of its own."""

import numpy as np
import pyarrow as pa

from pipeline.sources.source import BATCH_BYTES
from pipeline.sources.text.cells import peek_lines, take_lines
from pipeline.sources.text.window import Window
from transforms.arrays.ragged import Ragged, arrow_of
from transforms.rows.records import MAX_BATCH_ROWS


class Lines:
    def __init__(self, window: Window) -> None:
        self._window = window

    def ready(self) -> int:
        """How many can be taken now; 0 at the end of the file."""
        if not self._window.end:
            return 0
        self._peeked = peek_lines(self._window)
        return len(self._peeked)

    def take(self, count: int) -> pa.Array:
        return take_lines(self._window, self._peeked, count).strings(0)


class RepeatedLines:
    """Gives each line so many times."""

    def __init__(self, window: Window, times: int) -> None:
        self._lines, self._times = Lines(window), times
        self._held, self._given = pa.nulls(0, pa.string()), 0

    def ready(self) -> int:
        if self._given == len(self._held) * self._times:
            count = self._lines.ready()
            if not count:
                return 0
            self._held, self._given = self._lines.take(count), 0
        rows = self._rows(min(len(self._held) * self._times - self._given, MAX_BATCH_ROWS))
        ends = np.cumsum(Ragged.from_arrow(self._held).lengths[rows])
        return max(int(np.searchsorted(ends, BATCH_BYTES, "right")), 1)

    def take(self, count: int) -> pa.Array:
        rows = self._rows(count)
        self._given += count
        return self._held.take(arrow_of(rows))

    def _rows(self, count: int) -> np.ndarray:
        return np.arange(self._given, self._given + count) // self._times
