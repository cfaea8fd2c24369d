"""Decimal commas and thousands separators in scores that come as text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.sources.source import How
from transforms.errors import ConfigError
from transforms.fields import SCORES, candidates

# Patterns are matched against bytes, since a damaged cell need not be UTF-8.
_SPACERS = r" |'|\xc2\xa0|\xe2\x80\xaf"
_EXPONENT = r"([eE][-+]?\d+)?"
_THOUSANDS = {"point": f",|{_SPACERS}", "comma": rf"\.|{_SPACERS}"}
_GROUPED = {
    "point": rf"[1-9]\d{{0,2}}(({_THOUSANDS['point']})\d{{3}})+(\.\d*)?",
    "comma": rf"[1-9]\d{{0,2}}(({_THOUSANDS['comma']})\d{{3}})+(,\d*)?",
}
_COMMA = rf"\d*,\d+{_EXPONENT}"
_STYLES = {
    "point": rf"\d*\.\d+{_EXPONENT}",
    "comma": _COMMA,
    "sure comma": rf"(0\d*|\d{{4,}})?,\d+{_EXPONENT}|\d+,(\d\d?|\d{{4,}}){_EXPONENT}|\d+,\d+[eE][-+]?\d+",
    "thousands": rf"[1-9]\d{{0,2}}((,\d{{3}})+(,\d{{3}}|\.\d+)|((\.|{_SPACERS})\d{{3}})+,\d+)",
}


class DecimalHow(TypedDict, total=False):
    """Empty for aligned text without a file of scores."""

    decimal: str | None  # "point" or "comma", or None if in doubt.
    thousands_separators: bool  # They are removed, because the user has named the decimal mark.
    decimal_doubt: str


def score_columns(names: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    found = candidates(names, chosen)
    return sorted({column for name in SCORES for column in found[name]})


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values.view(pa.binary()), rf"^\s*[-+]?({pattern})\s*$")


@dataclass
class DecimalSurvey:
    """Learns from a file's scores which decimal mark it uses."""

    chosen: str | None
    examples: dict[str, str] = field(default_factory=dict)  # By style: its first value, and where.

    def see(self, scores: pa.Array, lines: np.ndarray) -> None:
        if self.chosen:
            return
        text = scores.buffers()[2].to_pybytes()
        for style, pattern in _STYLES.items():
            mark = b"." if style == "point" else b","
            if style not in self.examples and mark in text:
                rows = pc.indices_nonzero(_matches(scores, pattern))
                if len(rows):
                    row = rows[0].as_py()
                    self.examples[style] = f"{scores[row].as_py()!r} on line {lines[row]}"

    def how(self, comma_is_likely: bool = False) -> DecimalHow:
        """A doubt is kept, not raised, because it matters only to a build that needs the scores."""
        seen = self.examples
        if self.chosen:
            return {"decimal": self.chosen, "thousands_separators": True}
        if "thousands" in seen:
            doubt = f"the score {seen['thousands']} has a thousands separator"
        elif "comma" not in seen:
            return {"decimal": "point"}
        elif "point" in seen:
            doubt = f"its scores have both a comma ({seen['comma']}) and a point ({seen['point']})"
        elif "sure comma" in seen or comma_is_likely:
            return {"decimal": "comma"}
        else:
            doubt = f"the comma in the score {seen['comma']} could mark decimals or thousands"
        return {"decimal": None, "decimal_doubt": doubt}


def require_clear_scores(how: How, needed: Collection[str]) -> None:
    if "decimal_doubt" in how and any(name in needed for name in SCORES):
        raise ConfigError(f"{how['decimal_doubt']}. Name the decimal mark with --decimal point|comma.")


def with_decimal_points(scores: pa.Array, how: DecimalHow) -> pa.Array:
    """The scores with a point for decimals and nothing between thousands. What is no number stays as it is."""
    mark = how["decimal"]
    if mark and how.get("thousands_separators"):
        scores = _rewrite(scores, _GROUPED[mark], _THOUSANDS[mark], "")
    if mark == "comma":
        scores = _rewrite(scores, _COMMA, ",", ".")
    return scores


def _rewrite(scores: pa.Array, number: str, old: str, new: str) -> pa.Array:
    raw = scores.view(pa.binary())
    return pc.if_else(_matches(raw, number), pc.replace_substring_regex(raw, old, new), raw).view(pa.string())
