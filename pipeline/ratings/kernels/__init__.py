"""Numba source for reading ratings. Reach it through `transforms.native.loader.kernels`."""
