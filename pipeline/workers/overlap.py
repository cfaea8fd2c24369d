"""Counts the sources and references that occur in more than one split."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xxhash

from pipeline.storage import Entry
from pipeline.workers.hash_files import passes
from transforms.prepare import Prepared

KIND = "texts"


def records(prepared: Prepared, splits: Mapping[str, np.ndarray | None]) -> list[np.ndarray]:
    """A record of each text's hash and its split's. `splits` gives each one's rows of the valid batch, or all."""
    checked, found = prepared.checked, []
    for name in ("src", "ref"):
        if name in checked.texts:
            hashes, present = checked.texts[name].hashes()[prepared.rows], checked.has(name)[prepared.rows]
            for split, rows in splits.items():
                ordered = np.sort(hashes[present] if rows is None else hashes[rows][present[rows]])
                distinct = ordered[np.diff(ordered, prepend=~ordered[:1]) != 0]
                found.append(np.zeros((len(distinct), 3), np.uint64))
                found[-1][:, 0], found[-1][:, 1] = distinct, xxhash.xxh64_intdigest(split.encode())
    return found


def count(files: Sequence[dict[str, Any]], places: Mapping[str, Entry], remote: bool) -> int:
    total = 0
    for parts in passes([file for file in files if file["kind"] == KIND], places, remote):
        found = np.concatenate(parts)
        order = np.argsort(found[:, 0])
        texts, splits = found[:, 0][order], found[:, 1][order]
        total += len(np.unique(texts[1:][(texts[1:] == texts[:-1]) & (splits[1:] != splits[:-1])]))
    return total
