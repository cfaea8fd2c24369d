"""The options that decide what a row becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from transforms.encoders.legacy_metadata import LEVELS
from transforms.encoders.loading import ENGINES, Tokenizer, find_tokenizer
from transforms.errors import ConfigError
from transforms.fields import FORMAT_TEXTS, MODE_LABELS
from transforms.layouts import LAYOUTS
from transforms.options import Declared, choice, count, flag, option, text
from transforms.rows.splits import parse_fractions

MIXED = "mixed"


@dataclass(frozen=True)
class Recipe(Declared):
    """Once made, it holds the layout's defaults for whatever was not given."""

    layout: str = choice("unite", LAYOUTS, "how the texts become ids")
    tokenizer: str = option(
        None,
        text,
        "NAME",
        "hub name (NAME@REVISION pins it), model folder, .model, tokenizer.json, SentencePiece options JSON or "
        "Ludwig metadata JSON (default: the layout's own)",
    )
    engine: str | None = choice(None, ENGINES, "whose ids to give, where a model ships both (default: the layout's)")
    feature: str | None = option(None, text, "NAME", "the feature of Ludwig metadata (default: the only one)")
    level: str | None = choice(None, LEVELS, "the level of a Ludwig feature (default: word)")
    input_format: str = choice(
        None, [*FORMAT_TEXTS, MIXED], "which texts go with the translation (default: src-ref; ref for metricx23)"
    )
    mode: str = choice("inference", MODE_LABELS, "train needs score; eval also needs lp, segment_id and raw_score")
    max_len: int = option(None, count(1), "N", "the most ids in a row (default: the layout's own)")
    truncation: str = choice(
        "layout", ["layout", "balanced", "reject"], "cut long rows as the layout does, evenly, or not at all"
    )
    keep_text: bool = flag("keep the texts beside the ids")
    split: Mapping[str, float] = option(
        {}, parse_fractions, "NAME=SHARE,...", "divide rows by a hash of their source (default: all in train)"
    )
    split_by: str | None = option(None, text, "COLUMN", "keep rows with equal values of this column in one split")

    def __post_init__(self) -> None:
        super().__post_init__()
        layout = LAYOUTS[self.layout]
        defaults = {"tokenizer": layout.tokenizer, "max_len": layout.max_len, "input_format": layout.formats[0]}
        for name, default in defaults.items():
            object.__setattr__(self, name, getattr(self, name) or default)
        if self.input_format not in (*layout.formats, MIXED):
            raise ConfigError(f"layout {self.layout} takes --input-format {' or '.join(layout.formats)}, or mixed.")
        if self.split_by and not self.split:
            raise ConfigError("--split-by needs --split, such as --split train=0.9,validation=0.1.")

    @property
    def formats(self) -> tuple[str, ...]:
        """The input formats that its rows can have."""
        return LAYOUTS[self.layout].formats if self.input_format == MIXED else (self.input_format,)

    @property
    def texts(self) -> tuple[str, ...]:
        """The texts that some row may be made from."""
        return FORMAT_TEXTS.get(self.input_format, FORMAT_TEXTS["src-ref"])

    @property
    def labels(self) -> tuple[str, ...]:
        return MODE_LABELS[self.mode]

    @property
    def required(self) -> tuple[str, ...]:
        """The fields without which an input cannot be used."""
        return (*(("hyp",) if self.input_format == MIXED else self.texts), *self.labels)

    def find_tokenizer(self) -> Tokenizer:
        layout = LAYOUTS[self.layout]
        found = find_tokenizer(self.tokenizer, self.engine, self.feature, self.level, True, layout.engine)
        return replace(found, as_metricx=layout.as_metricx)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}
