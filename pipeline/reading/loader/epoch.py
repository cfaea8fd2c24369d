"""Which rows make up each batch of an epoch. Every rank works out the same plan, and takes its own part."""

import numbers
from dataclasses import dataclass

import numpy as np

from pipeline.reading.loader.padding import KERNELS
from transforms.errors import ConfigError
from transforms.native.loader import kernels


@dataclass(frozen=True)
class Sampling:
    batch_size: int | None
    max_tokens: int | None
    seed: int | None
    epoch: int
    group_by_length: bool
    rank: int
    world_size: int

    def __post_init__(self) -> None:
        require_at_least(1, batch_size=self.batch_size, max_tokens=self.max_tokens, world_size=self.world_size)
        require_at_least(0, seed=self.seed, epoch=self.epoch, rank=self.rank)
        if not self.batch_size and not self.max_tokens:
            raise ConfigError("give batch_size, max_tokens or both.")
        if self.rank >= self.world_size:
            raise ConfigError(f"rank {self.rank} needs a world_size above it, not {self.world_size}.")


@dataclass(frozen=True)
class EpochPlan:
    """One rank's batches: each is `order[start:end]`. Places from `first_filler` on repeat earlier rows."""

    order: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    first_filler: int


def require_at_least(least: int, **values: object) -> None:
    for name, value in values.items():
        if value is not None and (not isinstance(value, numbers.Integral) or int(value) < least):
            raise ConfigError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def plan_epoch(widths: np.ndarray, sampling: Sampling) -> EpochPlan:
    """`widths` is indexed by row, then id column."""
    rows = len(widths)
    random = None if sampling.seed is None else np.random.default_rng([sampling.seed, sampling.epoch])
    order = random.permutation(rows) if random else np.arange(rows)
    if sampling.group_by_length and rows:
        order = order[np.argsort(_length_keys(widths)[order], kind="stable")]
    bounds = _evened(_cut(widths, order, sampling), sampling.world_size)
    # Whole steps are shuffled, so the ranks work on rows of like length at the same time and none waits for another.
    steps = (len(bounds) - 1) // sampling.world_size
    step_order = random.permutation(steps) if random else np.arange(steps)
    own = step_order * sampling.world_size + sampling.rank
    if bounds[-1] > rows:
        order = np.resize(order, bounds[-1])
    return EpochPlan(order, starts=bounds[own], ends=bounds[own + 1], first_filler=rows)


def _length_keys(widths: np.ndarray) -> np.ndarray:
    """Keys that sort rows of like width together."""
    keys = widths[:, 0] if widths.shape[1] == 1 else _hilbert_places(widths)
    return keys.astype(np.min_scalar_type(keys.max()))  # NumPy sorts 16-bit keys in linear time.


def _hilbert_places(points: np.ndarray) -> np.ndarray:
    """Each point's place along a Hilbert curve, by Skilling's method. Neighbours on it are near in every column."""
    bits = int(points.max()).bit_length()
    axes = list(points.T.astype(np.min_scalar_type(points.max()), order="C"))
    for bit in range(bits - 1, 0, -1):
        below = (1 << bit) - 1
        for axis in axes:
            inverted = (axis >> bit & 1) * below
            exchanged = (axes[0] ^ axis) & (below ^ inverted)
            axes[0] ^= inverted | exchanged
            axis ^= exchanged
    places, parity = np.zeros(len(points), np.uint64), np.zeros_like(axes[0])
    for bit in reversed(range(bits)):
        for axis in axes:
            parity ^= axis >> bit & 1
            places <<= 1
            places |= parity
    return places


def _cut(widths: np.ndarray, order: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Where in `order` each batch starts, and where the last ends."""
    rows, columns = widths.shape
    if not sampling.max_tokens or not rows:
        return np.append(np.arange(0, rows, sampling.batch_size), rows)
    longest = widths.sum(axis=1).max()
    if longest > sampling.max_tokens:
        raise ConfigError(f"max_tokens is {sampling.max_tokens}, but one row needs {longest}. Give at least that.")
    most_rows, most_tokens = int(sampling.batch_size or rows), int(sampling.max_tokens)
    bounds, widest = np.zeros(rows + 1, np.int64), np.zeros(columns, np.int32)
    count = kernels(KERNELS).cut_batches(widths[order], rows, columns, most_rows, most_tokens, widest, bounds[1:])
    return bounds[: count + 1]


def _evened(bounds: np.ndarray, world_size: int) -> np.ndarray:
    """Bounds that give every rank as many batches: the largest are halved, and only single rows need a filler."""
    batches = len(bounds) - 1
    for _ in range(-batches % world_size):
        sizes = np.diff(bounds)
        last_largest = len(sizes) - 1 - np.argmax(sizes[::-1])
        if sizes[last_largest] == 1:
            bounds = np.append(bounds, bounds[-1] + 1)
        else:
            bounds = np.insert(bounds, last_largest + 1, bounds[last_largest] + sizes[last_largest] // 2)
    return bounds
