"""Numba source for the text readers. Reach it through `transforms.native.loader.kernels`; only `constants` is imported.

Every kernel is given a window: `data[:end]` is whole lines, so `data[end - 1]` is a line feed, and `PADDING` more bytes
can be read. No scan passes a line feed without comparing its place with `end`, which keeps every read in bounds.
"""
