"""A model's scores as users give them: an array, a `.npy` file, or a number a line."""

import io
import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.storage import absolute, store_for
from transforms.errors import ConfigError
from transforms.rows.validate import usable_scores


def is_path(scores: Any) -> bool:
    return isinstance(scores, str | os.PathLike)


def checked_scores(scores: Any, split: str, rows: int) -> np.ndarray:
    """One finite float64 for each row."""
    values = _read(os.fspath(scores)) if is_path(scores) else _numbers(scores)
    if len(values) != rows:
        raise ConfigError(
            f"there are {len(values):,} scores, but split {split!r} has {rows:,} rows. Give one for each row, in "
            "the split's order, and none for a reject."
        )
    wrong = np.flatnonzero(~np.isfinite(values))
    if len(wrong):
        raise ConfigError(
            f"the score of row {wrong[0]} is {values[wrong[0]]}, not a finite number "
            f"({len(wrong):,} of the {rows:,} scores are not)."
        )
    return values


def _numbers(scores: Any) -> np.ndarray:
    try:
        values = np.asarray(scores)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ConfigError(f"the scores are not an array of numbers: {error}") from error
    if values.dtype.kind not in "fiu":
        raise ConfigError(f"the scores must be numbers, not values of the type {values.dtype.name}.")
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise ConfigError(f"the scores have the shape {values.shape}. Give one number for each row.")
    return values.astype(np.float64).reshape(-1)


def _read(path: str) -> np.ndarray:
    url = absolute(path)
    if not store_for(url).stat(url):
        raise ConfigError(f"there is no file of scores at {path}.")
    content = store_for(url).read(url)
    try:
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            return _numbers(np.load(io.BytesIO(content), allow_pickle=False))
        text = content.decode("utf-8-sig").rstrip()
    except (ValueError, EOFError) as error:
        raise ConfigError(f"{path} is neither a .npy file of numbers nor UTF-8 text: {error}") from error
    if not text:
        return np.zeros(0)
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    values, is_usable = usable_scores(lines)
    if not is_usable.all():
        first = int(is_usable.argmin())
        raise ConfigError(f"line {first + 1} of {path} is not a finite number: {lines[first].as_py()[:60]!r}.")
    return values
