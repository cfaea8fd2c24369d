"""Numba source for the inner loops. Reach it through `loader.kernels`; only `constants` is imported."""
