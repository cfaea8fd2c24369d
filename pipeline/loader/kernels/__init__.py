"""The loader's kernels. `transforms.native` compiles and loads them."""
