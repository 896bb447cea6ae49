"""The members of `backends`."""

import contextlib
import importlib
from collections.abc import Iterator


@contextlib.contextmanager
def _flags(*args: object, **flags: object) -> Iterator[None]:
    """A block that computes as any other does."""
    yield


def get_cpu_capability() -> str:
    """The widest vectors of this CPU: "AVX512", "AVX2" or "DEFAULT"."""
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    return "AVX512" if features.get("AVX512_SKX") else "AVX2" if features.get("AVX2") else "DEFAULT"
