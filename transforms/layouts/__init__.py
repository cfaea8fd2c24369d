"""The layouts: which segments a row has, what stands around them, and how a long row is cut.

Code outside this package asks a `Layout` for what it needs, and never tests which one it has.
"""

from transforms.fields import FORMAT_TEXTS
from transforms.layouts import truncation
from transforms.layouts.base import Layout
from transforms.layouts.bleurt import BleurtLayout
from transforms.layouts.joined import JoinedLayout
from transforms.layouts.metricx import MetricXLayout
from transforms.layouts.prompt import PROMPT, PromptLayout
from transforms.layouts.separate import SeparateLayout

XLMR, MT5, REMBERT = "FacebookAI/xlm-roberta-base", "google/mt5-xl", "google/rembert"

_HYP_FIRST = {name: FORMAT_TEXTS[name] for name in ("src-ref", "src", "ref")}
_METRICX23 = {name: FORMAT_TEXTS[name] for name in ("ref", "src")}
_METRICX24 = {"src-ref": ("src", "hyp", "ref"), "src": ("src", "hyp"), "ref": ("src", "hyp", "ref")}

LAYOUTS: dict[str, Layout] = {
    layout.name: layout
    for layout in (
        JoinedLayout("unite", XLMR, 512, "sentencepiece", _HYP_FIRST, truncation.LIKE_UNITE),
        JoinedLayout("comet", XLMR, 512, "transformers", _HYP_FIRST, truncation.LIKE_COMET),
        SeparateLayout("separate", XLMR, 512, "transformers", _HYP_FIRST),
        MetricXLayout("metricx23", MT5, 1024, "transformers", _METRICX23),
        MetricXLayout("metricx24", MT5, 1536, "transformers", _METRICX24),
        BleurtLayout("bleurt", REMBERT, 512, "sentencepiece", {"ref": ("ref", "hyp")}, truncation.LIKE_BLEURT),
        PromptLayout(PROMPT, "", 2048, "transformers", {PROMPT: ("prompt", "answer")}),
    )
}
