"""Kernels over whole texts: checking, hashing and interning them."""

import numpy as np

from transforms.native.kernels import utf8
from transforms.native.kernels.arguments import Bytes, Int64s, UInt64s
from transforms.native.kernels.constants import BLANK, FINE, NOT_UTF8
from transforms.native.kernels.toolkit import copy, helper, kernel, load32, load64, prefetch

U = np.uint64
P1, P2, P3 = U(0x9E3779B185EBCA87), U(0xC2B2AE3D27D4EB4F), U(0x165667B19E3779F9)
P4, P5 = U(0x85EBCA77C2B2AE63), U(0x27D4EB2F165667C5)
LOOK_AHEAD = 8


@kernel
def inspect_texts(data: Bytes, offsets: Int64s, count: int, findings: Bytes) -> int:
    """Write FINE, NOT_UTF8 or BLANK for each text, and return how many are not fine."""
    # One vectorized pass usually clears them all: valid as a whole, and no character straddles two texts.
    all_valid = utf8.is_valid(data, offsets[0], offsets[count])
    for row in range(count):
        if offsets[row] < offsets[count] and utf8.is_continuation(data[offsets[row]]):
            all_valid = False
    flawed = 0
    for row in range(count):
        at, end = offsets[row], offsets[row + 1]
        finding = BLANK if all_valid or utf8.is_valid(data, at, end) else NOT_UTF8
        while finding == BLANK and at < end:
            point, at = utf8.decode(data, at)
            if not utf8.is_space(point):
                finding = FINE
        findings[row] = finding
        flawed += finding != FINE
    return flawed


@helper
def _rotate(value: np.uint64, bits: int) -> np.uint64:
    return value << U(bits) | value >> U(64 - bits)


@helper
def _round(state: np.uint64, lane: np.uint64) -> np.uint64:
    return _rotate(state + lane * P2, 31) * P1


@helper
def _xxh64(data: Bytes, start: int, end: int, seed: np.uint64) -> np.uint64:
    at, state = start, seed + P5
    if end - at >= 32:
        a, b, c, d = seed + P1 + P2, seed + P2, seed, seed - P1
        while end - at >= 32:
            a, b = _round(a, load64(data, at)), _round(b, load64(data, at + 8))
            c, d = _round(c, load64(data, at + 16)), _round(d, load64(data, at + 24))
            at += 32
        state = _rotate(a, 1) + _rotate(b, 7) + _rotate(c, 12) + _rotate(d, 18)
        for lane in (a, b, c, d):
            state = (state ^ _round(U(0), lane)) * P1 + P4
    state += U(end - start)
    while end - at >= 8:
        state = _rotate(state ^ _round(U(0), load64(data, at)), 27) * P1 + P4
        at += 8
    if end - at >= 4:
        state = _rotate(state ^ load32(data, at) * P1, 23) * P2 + P3
        at += 4
    while at < end:
        state = _rotate(state ^ U(data[at]) * P5, 11) * P1
        at += 1
    state = (state ^ state >> U(33)) * P2
    state = (state ^ state >> U(29)) * P3
    return state ^ state >> U(32)


@kernel
def hash_texts(data: Bytes, offsets: Int64s, count: int, hashes: UInt64s) -> int:
    """Replace each of `hashes` with the XXH64 of its text, seeded by the old value."""
    for row in range(count):
        hashes[row] = _xxh64(data, offsets[row], offsets[row + 1], hashes[row])
    return 0


@helper
def equal(left: Bytes, left_at: int, right: Bytes, right_at: int, size: int) -> bool:
    difference = U(0)
    if size < 8:
        for index in range(size):
            difference |= U(left[left_at + index] ^ right[right_at + index])
    else:
        index = 0
        while index < size - 8 and not difference:
            difference = load64(left, left_at + index) ^ load64(right, right_at + index)
            index += 8
        difference |= load64(left, left_at + size - 8) ^ load64(right, right_at + size - 8)
    return not difference


@kernel
def intern(
    slots: Int64s,
    slot_count: int,
    store: Bytes,
    store_offsets: Int64s,
    known: int,
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    count: int,
    entries: Int64s,
) -> int:
    """Give each text its entry in the store, appending those it lacks. Returns the new number of entries.

    A slot holds a hash's upper half and an entry plus one. The caller leaves room for every text to be new.
    """
    mask = slot_count - 1
    for row in range(count):
        entries[row] = np.int64(_xxh64(data, starts[row], ends[row], U(0)))
    for row in range(count):
        prefetch(slots, entries[min(row + LOOK_AHEAD, count - 1)] & mask)
        slot, tag = entries[row] & mask, entries[row] >> 32 << 32
        size = ends[row] - starts[row]
        while slots[slot]:
            entry = (slots[slot] & 0xFFFFFFFF) - 1
            if slots[slot] >> 32 << 32 == tag:
                at = store_offsets[entry]
                if store_offsets[entry + 1] - at == size and equal(store, at, data, starts[row], size):
                    break
            slot = (slot + 1) & mask
        else:
            entry = known
            known += 1
            slots[slot] = tag | known
            copy(store, store_offsets[entry], data, starts[row], size)
            store_offsets[known] = store_offsets[entry] + size
        entries[row] = entry
    return known
