"""What a check of groups finds."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.publishing.groups import Group
from transforms.errors import listing

MOST_FILES = 3


class Suspicion(NamedTuple):
    groups: Sequence[Group]
    message: str


def rows_of(name: str, groups: Sequence[Group]) -> str:
    """For a message: the name of a pair or system, if it has one, and the files that these of its rows are in."""
    files = listing(list(dict.fromkeys(group.input["name"] for group in groups)), MOST_FILES)
    return f"{name} in {files}" if name else files


def file_of(group: Group, text: str) -> str:
    """The file that holds this text of its rows, or with several references, the files."""
    aligned = group.input.get("aligned_with", {})
    return " or ".join(file for role, file in aligned.items() if role.startswith(text)) or group.input["name"]
