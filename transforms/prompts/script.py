"""What all rows of a prompt share: a sequence of literal text, placeholders and special tokens."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import Ragged, arrow_of, numpy_of, repeat_text
from transforms.prompts.wording import Placeholder


class Marker(NamedTuple):
    id: int


Piece = str | Placeholder | Marker


class Strip(NamedTuple):
    """Characters to remove from one end of some neighbouring pieces, taken as one string."""

    places: range  # From that end inwards.
    characters: str


class Trigger(NamedTuple):
    """A string that the chat template does not print as it is, if it stands in these pieces."""

    places: range
    text: str


@dataclass(frozen=True)
class Script:
    pieces: tuple[Piece, ...]
    answer_start: int  # The first piece after the prompt.
    opening: tuple[int, ...] = ()  # Ids before the string, where a marker would be part of it.
    strips: tuple[Strip, ...] = ()
    triggers: tuple[Trigger, ...] = ()

    def fill(self, values: Mapping[str, Ragged], rows: np.ndarray | None, count: int) -> list[pa.Array]:
        """Each piece's text in each of the `count` rows. A marker has none."""
        texts = []
        for piece in self.pieces:
            if isinstance(piece, Placeholder):
                texts.append(values[piece.key].take(rows).to_arrow().view(pa.large_string()))
            else:
                texts.append(repeat_text(piece if isinstance(piece, str) else "", count).cast(pa.large_string()))
        for places, characters in self.strips:
            trim = pc.utf8_ltrim if places.step > 0 else pc.utf8_rtrim
            at_the_end = np.ones(count, bool)
            for place in places:
                if isinstance(self.pieces[place], Marker) or not at_the_end.any():
                    break
                texts[place] = pc.if_else(arrow_of(at_the_end), trim(texts[place], characters), texts[place])
                at_the_end &= numpy_of(pc.binary_length(texts[place])) == 0
        return texts


def joined(texts: list[pa.Array]) -> Ragged:
    nothing = repeat_text("", 1).cast(pa.large_string())[0]
    return Ragged.from_arrow(pc.binary_join_element_wise(*texts, nothing))
