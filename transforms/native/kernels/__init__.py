"""Numba source for the inner loops. Reach it through `transforms.native.loader.kernels`; only `constants` is imported."""
