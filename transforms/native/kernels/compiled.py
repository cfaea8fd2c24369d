"""A kernel as the compiler gives it and the cache keeps it. Reading one back needs no Numba."""

from typing import NamedTuple


class Compiled(NamedTuple):
    name: str
    symbol: str
    argument_kinds: list[str]  # "int", "float", or the dtype of an array.
    object_code: bytes
