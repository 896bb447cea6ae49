"""Hypothesis strategies for tensors of any shape, strides, offset and dtype.

Hypothesis draws the geometry and a seed, and NumPy makes the values from that seed, so large tensors cost no more
to draw than small ones.
"""

from typing import NamedTuple

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import rushlight

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEXES]


def numpy_dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def random_values(shape, dtype, seed=0, density=0.5):
    """An array in which about `density` of the cells are nonzero, many of them with values at the dtype's edges."""
    rng, dtype = np.random.default_rng(seed), numpy_dtype(dtype)
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype.name
        return random_values((*shape, 2), part, seed, 1 - (1 - density) ** 0.5).view(dtype)[..., 0]
    if dtype.kind == "b":
        zeros, others = [False], [True]
    elif dtype.kind in "iu":
        limits = np.iinfo(dtype)
        zeros, others = [0], [limits.max, limits.min or limits.max // 2 + 1, *range(1, 8)]
    else:
        limits = ml_dtypes.finfo(dtype)
        edges = [np.nan, np.inf, float(limits.max), float(limits.smallest_subnormal), 1.0, 2.5]
        zeros, others = [0.0, -0.0], edges + [-edge for edge in edges]
    zeros, others = (rng.choice(np.array(choices, dtype), shape) for choices in (zeros, others))
    return np.where(rng.random(shape) < density, others, zeros)


class Strided(NamedTuple):
    """A view into a flat `storage`, with strides and offset in elements."""

    storage: np.ndarray
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def array(self):
        """The view as a NumPy array."""
        size = self.storage.itemsize
        return np.ndarray(
            self.shape, self.storage.dtype, self.storage, self.offset * size, [step * size for step in self.strides]
        )

    def tensor(self, library=rushlight):
        """The view as a tensor of rushlight or of PyTorch, over the same memory."""
        flat = library.from_numpy(self.storage.view(np.uint8)).view(getattr(library, self.storage.dtype.name))
        return flat.as_strided(self.shape, self.strides, self.offset)

    def copy(self):
        return self._replace(storage=self.storage.copy())


def shapes(min_dims=0, max_dims=4, min_side=0, max_side=6):
    """Shapes, with sides of 1 often and of 0 seldom."""
    sides = st.sampled_from([*range(max(min_side, 1), max_side + 1)] * 3 + [max(min_side, 1)] * 3 + [min_side])
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(tuple)


@st.composite
def strided(draw, shape=None, dtype=DTYPES, expanded=True, values=None):
    """A `Strided` that is contiguous, or permuted, stepped, padded and, if allowed, expanded.

    `shape` is a tuple or a strategy, and `dtype` a name or a list of them. `values(length, dtype, seed)` fills the
    storage, which has spare cells after the view and often before it.
    """
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    dtype = dtype if isinstance(dtype, str) else draw(st.sampled_from(dtype))
    plain = draw(st.integers(0, 3)) == 0
    order = range(len(shape)) if plain else draw(st.permutations(range(len(shape))))
    strides, length = [0] * len(shape), 1
    for dim in reversed(order):
        step = 1 if plain else draw(st.sampled_from([1, 1, 1, 1, 2, 3, 0 if expanded else 1]))
        padding = 0 if plain else draw(st.sampled_from([0, 0, 0, 1]))
        strides[dim] = length * step
        length *= max(shape[dim] * step + padding, 1)
    offset, seed = draw(st.integers(0, 3)), draw(st.integers(0, 1 << 16))
    length += offset + 2
    if values is None:
        storage = random_values((length,), dtype, seed, draw(st.sampled_from([0.5, 0.9, 0.02, 1.0, 0.0])))
    else:
        storage = values(length, dtype, seed)
    return Strided(storage, shape, tuple(strides), offset)


def tensors(*args, **kwargs):
    """The tensors of `strided`."""
    return strided(*args, **kwargs).map(Strided.tensor)


def layouts(array):
    """Arrays equal to `array`, which has at least one dim, by the name of how they lie in memory."""

    def placed(into):
        into[...] = array
        return into

    *outer, last = array.shape
    result = {
        "contiguous": array.copy(),
        "reversed dims": np.array(array, order="F"),
        "padded": placed(np.ones((*outer, last + 3), array.dtype)[..., 1:-2]),
        "stepped": placed(np.ones((*outer, 2 * last), array.dtype)[..., ::2]),
        "unaligned": placed(np.ones(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)),
    }
    if array.ndim > 2:
        result["transposed"] = array.mT.copy().mT
    return result


def assert_identical(actual, expected, note=""):
    """The same shape, dtype and bits, so NaN equals NaN and 0.0 differs from -0.0."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), note
    same = actual.tobytes() == expected.tobytes()  # outside the assert, or pytest would diff megabytes
    assert same, f"{note}\n{actual!r}\n!=\n{expected!r}"
