"""What can be asked of a layout. The answers given here are those of one that has a single column of ids."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from transforms.arrays.texts import text_chunks
from transforms.encoders.base import Encoder, FixedRows, Template
from transforms.encoders.loading import Tokenizer
from transforms.encoders.memo import TextMemo, Tokenize
from transforms.encoders.positions import Locate
from transforms.errors import ConfigError
from transforms.layouts.assembler import INPUT_IDS, Assembles
from transforms.layouts.hyp_positions import FindPositions, HypSegment, hyp_by_itself
from transforms.prompts.wording import Wording


@dataclass(frozen=True)
class Request:
    """What an assembler is made for."""

    input_format: str
    encoder: Encoder  # From the layout's `adapt_encoder`.
    memo: TextMemo  # Around the layout's `text_tokenizer`, and shared between input formats.
    max_len: int
    balanced: bool  # Whether segments that share a row are cut evenly, and not by the layout's own rule.
    later_opening: int | None  # Replaces the markers, if any, that open a row's second and later segments.
    wording: Wording


@dataclass(frozen=True)
class Layout(ABC):
    name: str
    tokenizer: str
    max_len: int
    engine: str  # The one that the metric's own code uses.
    # By input format, the default first. A text that the format lacks stands for an empty segment.
    segments: Mapping[str, tuple[str, ...]]
    takes_prompt: ClassVar[bool] = False  # If so, the prompt says which fields are needed, and no segment is one.

    @abstractmethod
    def assembler(self, request: Request) -> Assembles:
        """Raises `ConfigError` if the encoder or `max_len` cannot serve the layout."""

    def hyp_segment(self, input_format: str, encoder: Encoder, assembler: Assembles) -> HypSegment:
        """Raises `ConfigError` if the encoder has no offsets."""
        if encoder.locate is None:
            raise ConfigError(
                f"--offsets and --token-labels need to know where in a text each id comes from, and {encoder.name} "
                "does not say. Use a tokenizer that the tokenizers or the sentencepiece library runs."
            )
        find_positions = self._find_positions(input_format, encoder, encoder.locate)
        return HypSegment(self.segments[input_format].index("hyp"), assembler.frame, find_positions)

    def _find_positions(self, input_format: str, encoder: Encoder, locate: Locate) -> FindPositions:
        return hyp_by_itself(locate)

    @property
    def formats(self) -> tuple[str, ...]:
        return tuple(self.segments)

    @property
    def default_holds_all_formats(self) -> bool:
        """Whether `--input-format all` has nothing to add to a row of the default format."""
        return len(self.formats) == 1

    def adapt_tokenizer(self, tokenizer: Tokenizer) -> Tokenizer:
        """The tokenizer as the metric's own code runs it."""
        return tokenizer

    def adapt_encoder(self, encoder: Encoder) -> Encoder:
        """The same, for one that is already loaded."""
        return encoder

    def text_tokenizer(self, encoder: Encoder) -> Tokenize:
        """What gives a text the ids that it has in this layout."""
        return encoder.tokenize

    def uncut_ids(self, encoder: Encoder, text: str, is_last: bool) -> list[int]:
        """The ids of one segment's text, without its frame."""
        return self.text_tokenizer(encoder)(next(text_chunks([text]))).flat.tolist()

    def id_columns(self, texts: tuple[str, ...]) -> list[str]:
        """The names of the columns that hold ids, in a dataset of these texts. The translation is in the first."""
        return [INPUT_IDS]

    def stored_padding(self, fixed_rows: FixedRows | None) -> FixedRows | None:
        """The width and side to which stored rows are padded, if they are, given the encoder's `fixed_rows`."""
        return None

    def token_type_separator(self, of_encoder: int | None) -> int | None:
        """The id after which a row's `token_type_ids` are 1, if it has any, given the encoder's."""
        return None

    def split_row(self, row: Mapping[str, Any], input_format: str, padded_on_left: bool) -> list[list[int]]:
        """The ids of each segment of a stored row."""
        bounds = itertools.accumulate(row["segment_lengths"], initial=0)
        return [row[INPUT_IDS][start:end] for start, end in itertools.pairwise(bounds)]

    def notes(self, encoder: Encoder) -> list[str]:
        """What the user should be told about using this encoder."""
        return []

    def _template_of(self, encoder: Encoder) -> Template:
        if encoder.template is None:
            raise self._lacks(encoder, "a start and an end token")
        return encoder.template

    def _lacks(self, encoder: Encoder, markers: str) -> ConfigError:
        return ConfigError(f"layout {self.name} needs markers that {encoder.name} lacks: it does not have {markers}.")

    def _require_room(self, request: Request, least_len: int) -> None:
        if request.max_len < least_len:
            raise ConfigError(
                f"--max-len {request.max_len} leaves no room for text: layout {self.name} with input format "
                f"{request.input_format} needs at least {least_len}."
            )
