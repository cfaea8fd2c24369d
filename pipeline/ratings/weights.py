"""What an error costs, by its severity and category."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.ratings.frames import Names
from pipeline.ratings.grouping import group

NON_TRANSLATION = "non-translation"
# By the name that `--weights` knows each line by.
DEFAULT_WEIGHTS = {
    "no-error": 0.0,
    "neutral": 0.0,
    "hotw-test": 0.0,
    NON_TRANSLATION: 25.0,
    "source issue": 0.0,
    "reinterpretation": 0.0,
    "minor/fluency/punctuation": 0.1,
    "minor": 1.0,
    "major": 5.0,
    "critical": 5.0,
}
HARMLESS_SEVERITIES = ("no-error", "neutral", "hotw-test")
WITHOUT_SPAN = (*HARMLESS_SEVERITIES, "source issue", "reinterpretation")


@dataclass(frozen=True)
class Weighed:
    """For each error."""

    weights: np.ndarray  # NaN if no line applies.
    has_span: np.ndarray
    is_chosen: np.ndarray  # Whether the user gave its line.
    lines: frozenset[str]  # Those that apply to some error.


def weigh(severities: Names, categories: Names, chosen: Mapping[str, float]) -> Weighed:
    table, kinds = DEFAULT_WEIGHTS | dict(chosen), group(severities.codes, categories.codes)
    lines = [_line(severities.at(row), categories.at(row), table) for row in kinds.first_rows.tolist()]
    return Weighed(
        weights=np.array([table.get(line, np.nan) for line in lines])[kinds.of_row],
        has_span=np.array([line not in WITHOUT_SPAN for line in lines], bool)[kinds.of_row],
        is_chosen=np.array([line in chosen for line in lines], bool)[kinds.of_row],
        lines=frozenset(lines),
    )


def _line(severity: str, category: str, table: Mapping[str, float]) -> str:
    """The name of the first line that applies. It is not in the table if none does."""
    severity, category = severity.strip().casefold(), category.strip().casefold()
    if severity in HARMLESS_SEVERITIES:
        return severity
    if category.startswith(NON_TRANSLATION):
        return NON_TRANSLATION
    if category == "source issue":
        return category
    if "reinterpretation" in category:
        return "reinterpretation"
    line = f"{severity}/{category}"
    while line not in table and "/" in line:
        line = line.rpartition("/")[0]
    return line
