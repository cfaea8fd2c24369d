"""The inner loops, in Numba. Reach them through `loader.kernels`; only `constants` and `compiled` are imported."""
