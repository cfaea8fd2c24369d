"""Where people should look for a record, in words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pipeline.format.manifest import InputDescription

OF_EACH_CANDIDATE = ("hyp", "score", "tags")  # Of aligned text. Its other files have a line for each source.
_ROLES = {"spans": "tags"}  # The files of aligned text that are not named for their columns.


class Place(NamedTuple):
    file: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file


def reference_role(index: int) -> str:
    """The role of one of the reference files of aligned text."""
    return f"ref{index}" if index else "ref"


def lines_per_source(one: InputDescription) -> int:
    candidates = one.get("candidates")
    return candidates if isinstance(candidates, int) else 1


def record_name(file: object, origin_row: object) -> str:
    """Not `file:number`, in which people expect a line."""
    return f"{file}, record {origin_row}"


def place_in(one: InputDescription, role: str | None, line: int | None) -> Place:
    """Where a field of the record on this line stands. For aligned text, that is a file of its own."""
    file = one.get("aligned_with", {}).get(role or "")
    if file is None or line is None:
        return Place(one["name"], line)
    return Place(file, line if role in OF_EACH_CANDIDATE else (line - 1) // lines_per_source(one) + 1)


def place_of_reject(one: InputDescription, reject: Mapping[str, Any]) -> Place:
    """Where the value that it was rejected for stands."""
    column = reject["column"]
    role = reference_role(reject.get("ref_index") or 0) if column == "ref" else _ROLES.get(column, column)
    return place_in(one, role, reject["line"])


def reject_name(place: Place, reject: Mapping[str, Any]) -> str:
    """The place, with the record's number, which `inspect --origin` takes."""
    number, origin = reject["origin_row"], reject["origin_file"]
    if number is None:
        return str(place)
    if not place.line:
        return record_name(place.file, number)
    return f"{place} (record {number})" if place.file == origin else f"{place} (record {number} of {origin})"
