"""The loader's kernels. `transforms.native.loader` compiles and loads them."""
