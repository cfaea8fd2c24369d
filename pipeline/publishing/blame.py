"""A build's rejects by the file to mend. For aligned text, that need not be the input's own."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.format.manifest import InputEntry
from pipeline.format.places import place_of_reject, reject_name
from transforms.rows.causes import Example


@dataclass
class BlamedCause:
    rows: int
    example: Example
    place: str  # The example's.


@dataclass(frozen=True)
class BlamedFile:
    name: str
    causes: list[BlamedCause]  # In the order of their first rows.

    @property
    def rows(self) -> int:
        return sum(cause.rows for cause in self.causes)


def blamed_files(inputs: Iterable[InputEntry]) -> list[BlamedFile]:
    """In the order of the inputs. A source that several systems share has the rejects of them all."""
    files: dict[str, dict[tuple[str, str | None], BlamedCause]] = {}
    for one in inputs:
        for cause in one.get("causes", []):
            example = cause["first"]
            place = place_of_reject(one, example)
            causes, key = files.setdefault(place.file, {}), (example["reason"], example["column"])
            causes.setdefault(key, BlamedCause(0, example, reject_name(place, example))).rows += cause["rows"]
    return [BlamedFile(name, list(causes.values())) for name, causes in files.items()]
