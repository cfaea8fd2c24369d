"""The local file system."""

import contextlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from pipeline.storage.base import Entry
from pipeline.storage.checksum import checksum


class LocalStore:
    def stat(self, url: str) -> Entry | None:
        try:
            status = os.stat(url)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        return Entry(url, status.st_size, f"{status.st_ino}-{status.st_mtime_ns}-{status.st_ctime_ns}")

    def children(self, folder: str) -> tuple[list[Entry], list[str]]:
        if not os.path.isdir(folder):
            return [], []
        found = list(os.scandir(folder))
        # A broken link is listed, so that reading it fails instead of its rows going missing.
        files = [self.stat(child.path) or Entry(child.path, 0, "") for child in found if not child.is_dir()]
        return files, [child.path for child in found if child.is_dir()]

    def content_key(self, entry: Entry) -> str:
        with self.open(entry) as file:
            return checksum(file)

    def open(self, entry: Entry) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(entry.url))

    def read(self, url: str) -> bytes:
        return Path(url).read_bytes()

    def write(self, url: str, data: bytes) -> None:
        draft = _draft_beside(url)
        try:
            draft.write_bytes(data)
            self.move_in(draft, url)
        finally:
            draft.unlink(missing_ok=True)

    def scratch(self, folder: str) -> Path:
        os.makedirs(folder, exist_ok=True)
        return Path(folder)

    def move_in(self, draft: Path, url: str) -> None:
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        os.makedirs(os.path.dirname(url), exist_ok=True)
        draft.replace(url)

    def link(self, source: str, target: str) -> None:
        draft = _draft_beside(source)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            try:
                os.link(source, draft)
            except OSError:  # Some file systems have no hard links.
                shutil.copyfile(source, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self, urls: Iterable[str]) -> None:
        folders = set()
        for url in urls:
            Path(url).unlink(missing_ok=True)
            folders.add(os.path.dirname(url))
        for folder in sorted(folders, reverse=True):  # As in an object store, a folder goes with its last file.
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def _draft_beside(url: str) -> Path:
    path = Path(url)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".draft-{uuid.uuid4().hex}")
