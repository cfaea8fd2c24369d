"""Expands a user's path: a file, a folder, or a glob whose `{name}` parts become columns."""

import fnmatch
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pipeline.format.workspace import Workspace
from pipeline.sources.source import File
from pipeline.storage import absolute, is_remote, real, store_for
from transforms.errors import ConfigError, InputError, listing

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

    @property
    def base_name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass
class Finder:
    """Looks for inputs. It passes over OUT, and any other dataset that a path does not name."""

    out: str | None
    datasets: dict[str, None] = field(default_factory=dict)  # The names of those passed over, in order.

    def expand(self, path: str, base: str) -> list[Match]:
        """What the path stands for, sorted by name. One that exists is never taken as a glob."""
        url = absolute(path, base)
        if self.out and f"{real(url)}/".startswith(f"{real(self.out)}/"):
            raise ConfigError(f"input {path} lies inside OUT, where the build could replace it. Choose another OUT.")
        if entry := store_for(url).stat(url):
            return [Match(path, url, File(path, entry), {})]
        if os.path.isdir(url) or (is_remote(url) and any(store_for(url).children(url))):
            return [Match(path, url, None, {})]
        _refuse_dangling(path, url)
        parts = path.rstrip("/").split("/")
        where = f" (a recipe's paths start from its folder, {base})" if base else ""
        fixed = next((index for index, part in enumerate(parts) if WILDCARD.search(part)), None)
        if fixed is None:
            why = "is not a regular file: pipes cannot be read twice" if os.path.exists(url) else "does not exist"
            raise ConfigError(f"input {path} {why}{where}.")
        root = "".join(f"{part}/" for part in parts[:fixed])
        start = Match(root, absolute(root or ".", base), None, {})
        matches = {match.url: match for match in self._glob(start, parts[fixed:], frozenset())}
        if not matches:
            raise ConfigError(" ".join([f"no file matches {path}{where}.", *self.notes()]))
        return sorted(matches.values(), key=lambda match: match.name)

    def files_under(self, folder: Match, is_named: bool) -> dict[str, File]:
        """The files in a folder and below it, sorted, by their path within it. `is_named` is not for a glob's match."""
        start = len(_joined(folder.name, ""))
        found = (match.file for match in self._glob(folder, ["**", "*"], frozenset(), is_named) if match.file)
        return {file.name[start:]: file for file in sorted(found, key=lambda file: file.name)}

    def notes(self) -> list[str]:
        names = listing(list(self.datasets))
        return [f"Not read, as tercet built them (name one as an input to read it): {names}."] if names else []

    def _glob(self, folder: Match, parts: list[str], above: frozenset[str], is_named: bool = True) -> Iterator[Match]:
        here = real(folder.url)
        if here in above or (self.out and here == real(self.out)):
            return
        children = list(_children(folder))
        # A glob such as `datasets/*/train` does ask for what is in them.
        is_wanted = is_named or not WILDCARD.search(parts[0])
        if not is_wanted and Workspace(folder.url).is_dataset([child.base_name for child in children]):
            self.datasets[folder.name] = None
            return
        if parts[0] == "**":
            for child in children:
                if not _is_hidden(child) and _is_folder(child):
                    yield from self._glob(child, parts, above | {here}, is_named=False)
            parts = parts[1:] or ["*"]
        pattern = _compile(parts[0])
        for child in children:
            found = pattern.fullmatch(child.base_name)
            if not found or (_is_hidden(child) and parts[0][:1] not in "._"):
                continue
            captured = found.groupdict()
            if any(folder.captured.get(name, value) != value for name, value in captured.items()):
                continue
            child = Match(child.name, child.url, child.file, {**folder.captured, **captured})
            is_folder = _is_folder(child)
            if len(parts) == 1:
                yield child
            elif is_folder:
                yield from self._glob(child, parts[1:], above | {here}, is_named=False)


def _is_folder(match: Match) -> bool:
    if match.file and not match.file.entry.tag:
        _refuse_dangling(match.name, match.url)
    return not match.file


def _refuse_dangling(name: str, url: str) -> None:
    """Nothing tells how many rows it used to lead to."""
    if os.path.islink(url) and not os.path.exists(url):
        raise InputError(
            f"{name} is a link to {os.readlink(url)}, which does not exist. Restore that, or remove the link."
        )


def _children(folder: Match) -> Iterator[Match]:
    files, folders = store_for(folder.url).children(folder.url)

    def name_of(url: str) -> str:
        return _joined(folder.name, url.rpartition("/")[2])

    for entry in files:
        name = name_of(entry.url)
        yield Match(name, entry.url, File(name, entry), folder.captured)
    for url in folders:
        yield Match(name_of(url), url, None, folder.captured)


def _joined(folder: str, name: str) -> str:
    return folder + name if not folder or folder.endswith("/") else f"{folder}/{name}"


def _is_hidden(match: Match) -> bool:
    return bool(HIDDEN.fullmatch(match.base_name))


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
