"""The layouts: which segments a row has, in which order, and how a long one is cut."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from transforms.fields import FORMAT_TEXTS

XLMR, MT5 = "FacebookAI/xlm-roberta-base", "google/mt5-xl"


@dataclass(frozen=True)
class Layout:
    tokenizer: str
    max_len: int
    engine: str  # The one that the metric's own code uses.
    # By input format, the default first. A text that the format lacks stands for an empty segment.
    segments: Mapping[str, tuple[str, ...]]
    labels: Mapping[str, str] = field(default_factory=dict)  # If given, these stand before the texts, as text.
    joint: bool = True  # One column of ids for all segments, or one each.
    segment_margin: int | None = None  # If given, each segment by itself is cut to `max_len` less this.
    row_margin: int = 0  # A joint row is cut to `max_len` less this.
    unite_rule: bool = False  # A long joint row is cut by UniTE's rule, or else at its tail.
    as_metricx: bool = False  # The transformers engine follows release 4.30.2, which MetricX pins.

    @property
    def formats(self) -> tuple[str, ...]:
        return tuple(self.segments)


_HYP_FIRST = {name: FORMAT_TEXTS[name] for name in ("src-ref", "src", "ref")}
_METRICX_LABELS = {"hyp": "candidate:", "src": "source:", "ref": "reference:"}
_METRICX23 = {name: FORMAT_TEXTS[name] for name in ("ref", "src")}
_METRICX24 = {"src-ref": ("src", "hyp", "ref"), "src": ("src", "hyp"), "ref": ("src", "hyp", "ref")}

LAYOUTS = {
    "unite": Layout(XLMR, 512, "sentencepiece", _HYP_FIRST, unite_rule=True),
    "comet": Layout(XLMR, 512, "transformers", _HYP_FIRST, segment_margin=2),
    "separate": Layout(XLMR, 512, "transformers", _HYP_FIRST, joint=False, segment_margin=2),
    "metricx23": Layout(MT5, 1024, "transformers", _METRICX23, _METRICX_LABELS, row_margin=1, as_metricx=True),
    "metricx24": Layout(MT5, 1536, "transformers", _METRICX24, _METRICX_LABELS, row_margin=1, as_metricx=True),
}


def id_columns(layout: str, texts: tuple[str, ...]) -> list[str]:
    """The names of the columns that hold ids."""
    return ["input_ids"] if LAYOUTS[layout].joint else [f"{text}_input_ids" for text in texts]
