"""Expands a user's path: a file, a folder, or a glob whose `{name}` parts become columns."""

import fnmatch
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pipeline.sources.base import File
from pipeline.storage import absolute, is_remote, real, store_for
from transforms.errors import ConfigError

# Dot files, editors' locks, and what Spark, Hadoop and archivers leave beside data.
HIDDEN = re.compile(
    r"\..*|~\$.*|.*_\$folder\$|_[A-Z_]+|__pycache__"
    r"|_(temporary|logs|delta_log|metadata|common_metadata|spark_metadata|started_.*|committed_.*)",
    re.DOTALL,
)
CAPTURE = re.compile(r"\{([A-Za-z_]\w*)\}", re.ASCII)
WILDCARD = re.compile(rf"[*?]|\[.+\]|{CAPTURE.pattern}", re.ASCII)


@dataclass(frozen=True)
class Match:
    name: str  # As the user would write it.
    url: str
    file: File | None  # None for a folder.
    captured: Mapping[str, str]


def expand(path: str, base: str, out: str | None) -> list[Match]:
    """What the path stands for, sorted by name. One that exists is never taken as a glob."""
    url = absolute(path, base)
    if out and f"{real(url)}/".startswith(f"{real(out)}/"):
        raise ConfigError(f"input {path} lies inside OUT, where the build could replace it. Choose another OUT.")
    if entry := store_for(url).stat(url):
        return [Match(path, url, File(path, entry), {})]
    if os.path.isdir(url) or (is_remote(url) and any(store_for(url).children(url))):
        return [Match(path, url, None, {})]
    parts = path.rstrip("/").split("/")
    where = f" (a recipe's paths start from its folder, {base})" if base else ""
    fixed = next((index for index, part in enumerate(parts) if WILDCARD.search(part)), None)
    if fixed is None:
        why = "is not a regular file: pipes cannot be read twice" if os.path.exists(url) else "does not exist"
        raise ConfigError(f"input {path} {why}{where}.")
    root = "/".join(parts[:fixed]) + "/" * (fixed > 0)
    start = Match(root, absolute(root or ".", base), None, {})
    matches = {match.url: match for match in _glob(start, parts[fixed:], out, frozenset())}
    if not matches:
        raise ConfigError(f"no file matches {path}{where}.")
    return sorted(matches.values(), key=lambda match: match.name)


def files_under(folder: Match, out: str | None) -> dict[str, File]:
    """The files in a folder and below it, sorted, by their path within it."""
    start = len(_joined(folder.name, ""))
    found = (match.file for match in _glob(folder, ["**", "*"], out, frozenset()) if match.file)
    return {file.name[start:]: file for file in sorted(found, key=lambda file: file.name)}


def _glob(folder: Match, parts: list[str], out: str | None, above: frozenset[str]) -> Iterator[Match]:
    here = real(folder.url)
    if here in above or (out and here == real(out)):
        return
    children = list(_children(folder))
    if parts[0] == "**":
        for child in children:
            if not child.file and not _is_hidden(child):
                yield from _glob(child, parts, out, above | {here})
        parts = parts[1:] or ["*"]
    pattern = _compile(parts[0])
    for child in children:
        found = pattern.fullmatch(child.url.rpartition("/")[2])
        if not found or (_is_hidden(child) and parts[0][:1] not in "._"):
            continue
        captured = found.groupdict()
        if any(folder.captured.get(name, value) != value for name, value in captured.items()):
            continue
        child = Match(child.name, child.url, child.file, {**folder.captured, **captured})
        if len(parts) == 1:
            yield child
        elif not child.file:
            yield from _glob(child, parts[1:], out, above | {here})


def _children(folder: Match) -> Iterator[Match]:
    files, folders = store_for(folder.url).children(folder.url)
    for url, entry in [*((entry.url, entry) for entry in files), *((url, None) for url in folders)]:
        name = _joined(folder.name, url.rpartition("/")[2])
        yield Match(name, url, File(name, entry) if entry else None, folder.captured)


def _joined(folder: str, name: str) -> str:
    return folder + name if not folder or folder.endswith("/") else f"{folder}/{name}"


def _is_hidden(match: Match) -> bool:
    return bool(HIDDEN.fullmatch(match.url.rpartition("/")[2]))


def _compile(part: str) -> re.Pattern[str]:
    pieces, seen = [], set()
    for index, piece in enumerate(CAPTURE.split(part)):
        if index % 2 == 0:
            # One at a time, because fnmatch would make a star atomic, and then a capture could not take from it.
            stars = (re.sub(r"\\[Zz]$", "", fnmatch.translate(text)) for text in piece.split("*"))
            pieces.append(".*".join(stars))
        else:
            pieces.append(f"(?P={piece})" if piece in seen else f"(?P<{piece}>.+?)")
            seen.add(piece)
    return re.compile("".join(pieces), re.DOTALL)
