"""Counts the sources and references that occur in more than one split."""

from collections.abc import Mapping, Sequence

import numpy as np
import xxhash

from pipeline.format.receipts import StagedFile
from pipeline.storage import Entry
from pipeline.workers.hash_files import by_range
from transforms.rows.prepared import Prepared

KIND = "texts"


def records(prepared: Prepared, splits: Mapping[str, np.ndarray | None]) -> list[np.ndarray]:
    """A record of each text's hash and its split's. `splits` gives each one's rows of the valid batch, or all."""
    checked, found = prepared.checked, []
    for name in ("src", "ref"):
        if name in checked.texts:
            hashes, present = checked.texts[name].hashes()[prepared.rows], checked.has(name)[prepared.rows]
            for split, rows in splits.items():
                distinct = _distinct(hashes[present] if rows is None else hashes[rows][present[rows]])
                found.append(np.zeros((len(distinct), 3), np.uint64))
                found[-1][:, 0], found[-1][:, 1] = distinct, xxhash.xxh64_intdigest(split.encode())
    return found


def count(files: Sequence[StagedFile], places: Mapping[str, Entry], remote: bool) -> int:
    total = 0
    for parts in by_range([file for file in files if file["kind"] == KIND], places, remote):
        found = np.concatenate(parts)
        order = np.argsort(found[:, 0])
        texts, splits = found[:, 0][order], found[:, 1][order]
        changes_split = (texts[1:] == texts[:-1]) & (splits[1:] != splits[:-1])
        total += len(np.unique(texts[1:][changes_split]))
    return total


def _distinct(hashes: np.ndarray) -> np.ndarray:
    """Several times as fast as `np.unique`."""
    ordered, is_new = np.sort(hashes), np.ones(len(hashes), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]
