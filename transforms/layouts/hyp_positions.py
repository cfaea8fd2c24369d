"""Finds the translation's segment in assembled rows, and where in the translation each of its ids comes from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from transforms.arrays.frame import Frame
from transforms.arrays.ragged import Ragged
from transforms.encoders.positions import Locate
from transforms.errors import TercetError
from transforms.layouts.assembler import Assembled, Texts

# For the given rows or all, the positions of the segment's ids before truncation, without those of its frame.
FindPositions = Callable[[Texts, np.ndarray | None, Assembled], Ragged]


@dataclass(frozen=True)
class HypSegment:
    """The translation's segment, for one layout and input format."""

    index: int  # Among the segments. If they have columns of their own, it is the first.
    frame: Frame  # Around all the segments.
    find_positions: FindPositions

    def ids_before(self, assembled: Assembled) -> np.ndarray:
        return assembled.kept[: self.index].sum(axis=0)

    def positions(self, texts: Texts, rows: np.ndarray | None, assembled: Assembled) -> Ragged:
        """A start and an end for each id that the segment keeps. Those of the frame are 0."""
        found = self.find_positions(texts, rows, assembled)
        counts = 2 * (assembled.framed[self.index] - self.frame.sizes[self.index])
        if (found.lengths < counts).any():
            raise TercetError("the tokenizer gave a translation fewer offsets than ids.")
        opening, closing = ((0, 0) * len(markers) for markers in self.frame.markers[self.index])
        return Frame(((opening, closing),)).join(found.values, found.offsets, counts, 2 * assembled.kept[self.index])


def hyp_by_itself(locate: Locate) -> FindPositions:
    return lambda texts, rows, _: locate(texts["hyp"].take(rows))
