"""Machine code without numba: a small language that writes LLVM's, a compiler with a cache, and threads to run it."""
