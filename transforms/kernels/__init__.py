"""Numba source for the inner loops. Reach it through `transforms.native.kernels`; only `constants` is imported."""
