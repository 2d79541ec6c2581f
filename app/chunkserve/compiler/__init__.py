"""Compiles, caches and loads kernels. No other folder may touch the internals of Numba or LLVM."""
