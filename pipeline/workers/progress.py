"""The progress bar of a build that runs in this process."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Progress = Callable[[float], object]  # Told how many more bytes of input are done.


@contextlib.contextmanager
def progress_bar(total_bytes: float, wanted: bool) -> Iterator[Progress]:
    if not wanted or not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(bar_format=layout, desc="building", leave=False, total=total_bytes + 1) as bar:
        yield lambda size: bar.update(min(size, bar.total - bar.n))
