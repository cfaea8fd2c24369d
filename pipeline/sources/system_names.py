"""Names the systems of line-aligned text after their files."""

import re
from collections import Counter

from pipeline.sources.compression import COMPRESSED_SUFFIX
from pipeline.sources.wmt import OUTPUT_NAME

_EXTENSION = re.compile(r"(?<=[^/])\.[A-Za-z]\w*$")  # The ".1" of "model-4.1" is not one.


def system_names(hyp_paths: list[str]) -> list[str]:
    """Each file's name without its extension, or as much more of its path as tells it from the others."""
    choices = {path: _possible_names(path) for path in hyp_paths}
    while True:
        uses = Counter(names[0] for names in choices.values())
        clashing = [names for names in choices.values() if uses[names[0]] > 1 and len(names) > 1]
        if not clashing:
            return [choices[path][0] for path in hyp_paths]
        for names in clashing:
            del names[0]


def _possible_names(path: str) -> list[str]:
    parts = COMPRESSED_SUFFIX.sub("", path).split("/")
    names = []
    if published := OUTPUT_NAME.fullmatch(parts[-1]):
        names.append(published["name"])
    for start in reversed(range(len(parts))):
        tail = "/".join(parts[start:])
        names += [_EXTENSION.sub("", tail), tail]
    return [*names, path]
