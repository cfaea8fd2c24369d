"""Numba kernels, and the loader that compiles, caches and links them."""
