"""Where in its text each id comes from."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from transforms.arrays.ragged import Ragged

# From valid texts to rows with two numbers for each id: its start and its end, in code points.
Locate = Callable[[Ragged], Ragged]


def from_pairs(rows: Iterable[Sequence[tuple[int, int]]]) -> Ragged:
    """The libraries' offsets in the form that `Locate` gives."""
    return Ragged.from_lists([list(itertools.chain.from_iterable(pairs)) for pairs in rows])
