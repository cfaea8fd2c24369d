"""Work that is put off until it is needed, then done once however many threads ask."""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def once(make: Callable[[], T]) -> Callable[[], T]:
    lock, made = threading.Lock(), list[T]()

    def get() -> T:
        with lock:
            if not made:
                made.append(make())
        return made[0]

    return get


def temporary_folder() -> Path:
    """A folder that lasts as long as the process, for files that are read lazily."""
    folder = Path(tempfile.mkdtemp(prefix="tercet-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
