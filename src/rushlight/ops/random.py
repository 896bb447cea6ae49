"""Random numbers. A seed gives the numbers that PyTorch 2.13 gives on a CPU, so each primitive follows its draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from ..core import dtypes
from ..core.arguments import Dims, as_int, require_tensor
from ..core.dispatch import write
from ..core.forms import require_writable
from ..core.primitive import DRAW, Primitive, primitive
from ..core.tensor import Array, Shape, Tensor
from ..kernels import Kernel
from ..kernels.strides import inverse, memory_order
from .create import Options, OutOptions, chosen_dtype, create, finish, on_device_of, shape_argument
from .generator import Generator, default_generator
from .like import MemoryFormat, empty_like
from .pointwise import as_real
from .spellings import also_named

__all__ = ["rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm"]


def draw(
    name: str, op: Primitive, shape: Shape, dtype: dtypes.dtype, options: OutOptions | Options,
    generator: Generator | None, *parameters: object,
) -> Tensor:  # fmt: skip
    """`create` for a primitive that takes a generator."""
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"{name}: generator must be a rushlight.Generator, not {type(generator).__name__}")
    if dtype._category < dtypes.FLOATING and (op is uniform_p or op is normal_p):
        raise NotImplementedError(f"{name}: cannot draw {dtype}; use a floating dtype, or randint")
    return create(name, op, shape, dtype, options, generator or default_generator, *parameters)


def draw_like(
    name: str, op: Primitive, x: Tensor, dtype: dtypes.dtype, generator: Generator | None, *parameters: object
) -> Tensor:
    """Random numbers in the shape of a tensor, drawn in the order of its memory."""
    shape = x._data.shape
    if x._data.flags.c_contiguous:
        return draw(name, op, shape, dtype, on_device_of(x), generator, *parameters)
    order = memory_order(shape, x._data.strides)
    numbers = draw(name, op, tuple(shape[dim] for dim in order), dtype, on_device_of(x), generator, *parameters)
    return numbers.permute(inverse(order))


def _refill(name: str, op: Primitive, x: Tensor, generator: Generator | None, *parameters: object) -> Tensor:
    require_writable(name, x)
    write(x, draw_like(name, op, x, x.dtype, generator, *parameters))
    return x


@primitive(DRAW)
def uniform_p(shape: Shape, dtype: dtypes.dtype, generator: Generator, low: float, high: float) -> Array:
    real = dtype.to_real()._numpy
    numbers = generator._uniform(math.prod(shape) * (1 + dtype.is_complex), wide=real.itemsize == 8)
    if (low, high) != (0, 1):
        start, end = np.array([low, high], numbers.dtype)
        numbers = numbers.astype(np.float64) * (end - start) + start  # PyTorch fuses the multiply and add
    numbers = numbers.astype(real, copy=False)
    if (low, high) != (0, 1) or real.itemsize == 2:
        numbers[numbers == real.type(high)] = low  # rounding must not reach the open end
    return numbers.view(dtype._numpy).reshape(shape)


@primitive(DRAW)
def normal_p(
    shape: Shape, dtype: dtypes.dtype, generator: Generator, mean: float, std: float, in_blocks: bool
) -> Array:
    real, parts = dtype.to_real()._numpy, 1 + dtype.is_complex
    count = math.prod(shape) * parts
    in_blocks &= count >= 16
    numbers = generator._normal_in_blocks(count, real) if in_blocks else generator._normal_one_by_one(count)
    if (mean, std, parts) != (0, 1, 1):
        numbers = numbers * (std / math.sqrt(parts)) + mean
    return numbers.astype(real, copy=False).view(dtype._numpy).reshape(shape)


@primitive(DRAW)
def randint_p(shape: Shape, dtype: dtypes.dtype, generator: Generator, start: int, span: int, wide: bool) -> Array:
    words = generator._words(math.prod(shape), wide=wide)
    numbers = words.view(np.int64) if span == 1 << 64 else (words % np.uint64(span)).view(np.int64) + start
    return numbers.astype(dtype._numpy, copy=False).reshape(shape)


@primitive(DRAW)
def randperm_p(shape: Shape, dtype: dtypes.dtype, generator: Generator) -> Array:
    """Each row is a permutation."""
    out, n = np.empty(shape, dtype._numpy), shape[-1]
    for row in out.reshape(-1, n) if n else ():
        row[:] = _shuffled(generator._words(n - 1, wide=False) % np.arange(n, 1, -1, dtype=np.uint64))
    return out


@Kernel("random.shuffled", 100, takes=None, deferrable=True).with_twin
def _shuffled(ahead: Array) -> list[int]:
    order = list(range(len(ahead) + 1))
    for i, distance in enumerate(ahead.tolist()):
        order[i], order[i + distance] = order[i + distance], order[i]
    return order


def checked_std(name: str, std: float) -> float:
    if not (number := as_real(name, "std", std)) >= 0:
        raise RuntimeError(f"{name}: std is {std}; pass 0 or more")
    return number


def rand(
    *sizes: Dims, size: Dims | None = None, generator: Generator | None = None, **options: Unpack[OutOptions]
) -> Tensor:
    """Numbers drawn uniformly from [0, 1)."""
    shape, dtype = shape_argument("rand", sizes, size), chosen_dtype("rand", dtypes.get_default_dtype(), options)
    return draw("rand", uniform_p, shape, dtype, options, generator, 0, 1)


def randn(
    *sizes: Dims, size: Dims | None = None, generator: Generator | None = None, **options: Unpack[OutOptions]
) -> Tensor:
    """Numbers drawn from the standard normal distribution."""
    shape, dtype = shape_argument("randn", sizes, size), chosen_dtype("randn", dtypes.get_default_dtype(), options)
    return draw("randn", normal_p, shape, dtype, options, generator, 0, 1, True)


def randint(
    *args: int | Sequence[int], low: int | None = None, high: int | None = None, size: Sequence[int] | None = None,
    generator: Generator | None = None, **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """`randint(low=0, high, size)`: integers drawn uniformly from `low` up to but not including `high`."""
    given = [*args, *[value for value in (low, high, size) if value is not None]]
    if len(given) not in (2, 3) or not isinstance(given[-1], Sequence) or (low is not None and args):
        raise TypeError("randint: call it as randint(high, size) or randint(low, high, size), with a tuple for size")
    start, end = (as_int("randint", "each bound", bound) for bound in [0, *given[:-1]][-2:])
    shape, dtype = shape_argument("randint", (), given[-1]), chosen_dtype("randint", dtypes.int64, options)
    return draw("randint", randint_p, shape, dtype, options, generator, *_range("randint", dtype, start, end))


def _range(name: str, dtype: dtypes.dtype, start: int, end: int, wide: bool | None = None) -> tuple[int, int, bool]:
    """The parameters of `randint_p`."""
    lowest, highest = _exact_integers(dtype)
    if not lowest <= start < end <= highest + 1:
        raise RuntimeError(f"{name}: cannot draw {dtype} from [{start}, {end}); pass low < high, both within its range")
    return start, end - start, end - start >= 1 << 28 if wide is None else wide


def _exact_integers(dtype: dtypes.dtype) -> tuple[int, int]:
    """The range in which a dtype holds every integer."""
    if dtype._category == dtypes.INTEGER:
        return dtypes.iinfo(dtype).min, dtypes.iinfo(dtype).max
    return (0, 1) if dtype is dtypes.bool_ else (-int(2 / dtypes.finfo(dtype).eps), int(2 / dtypes.finfo(dtype).eps))


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """The integers from 0 to `n - 1`, shuffled."""
    n, dtype = as_int("randperm", "n", n), chosen_dtype("randperm", dtypes.int64, options)
    if not 0 <= n <= _exact_integers(dtype)[1] + 1:
        raise RuntimeError(f"randperm: cannot shuffle {n} numbers of {dtype}; pass an n from 0 to what it can count")
    return draw("randperm", randperm_p, (n,), dtype, options, generator)


@also_named(**{"from": "a", "to": "b"})
def uniform_(input: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers drawn uniformly from [a, b)."""
    low, high = as_real("uniform_", "a", a), as_real("uniform_", "b", b)
    if not (low <= high and math.isfinite(high - low)):
        raise RuntimeError(f"uniform_: [{low}, {high}) is no range; pass finite bounds, the lower one first")
    return _refill("uniform_", uniform_p, input, generator, low, high)


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers drawn from a normal distribution."""
    mean, std = as_real("normal_", "mean", mean), checked_std("normal_", std)
    return _refill("normal_", normal_p, input, generator, mean, std, input.is_contiguous())


def random_(input: Tensor, *bounds: int | None, generator: Generator | None = None, **named: int | None) -> Tensor:
    """`random_(from=0, to=None)`: fill with integers below `to`, or else up to the last that the dtype can count to."""
    given = dict(zip(("from", "to") if len(bounds) > 1 or "to" in named else ("to",), bounds))
    if len(given) < len(bounds) or not named.keys() <= {"from", "to"} - given.keys():
        raise TypeError("random_: call it as random_(), random_(to) or random_(from, to)")
    given |= named
    start, to = as_int("random_", "from", given.get("from", 0)), given.get("to")
    end = _exact_integers(input.dtype)[1] + 1 if to is None else as_int("random_", "to", to)
    parameters = _range("random_", input.dtype, start, end, None if given else input.dtype.itemsize == 8)
    return _refill("random_", randint_p, input, generator, *parameters)


def _blank(name: str, x: Tensor, format: MemoryFormat, options: Options) -> Tensor:
    dtype = chosen_dtype(name, require_tensor(name, x).dtype, options)
    return empty_like(x, dtype=dtype, device=options.get("device"), memory_format=format)


def rand_like(
    input: Tensor, *, generator: Generator | None = None, memory_format: MemoryFormat = None,
    **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """`rand` in the shape, dtype and dim order of `input`."""
    return finish(
        "rand_like", uniform_(_blank("rand_like", input, memory_format, options), generator=generator), options
    )


def randn_like(
    input: Tensor, *, generator: Generator | None = None, memory_format: MemoryFormat = None,
    **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """`randn` in the shape, dtype and dim order of `input`."""
    return finish(
        "randn_like", normal_(_blank("randn_like", input, memory_format, options), generator=generator), options
    )


def randint_like(
    input: Tensor, *bounds: int, low: int | None = None, high: int | None = None, generator: Generator | None = None,
    memory_format: MemoryFormat = None, **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """`randint_like(input, low=0, high)`: `randint` in the shape, dtype and dim order of `input`."""
    name, given = "randint_like", [*bounds, *[bound for bound in (low, high) if bound is not None]]
    if len(given) not in (1, 2) or (low is not None and (bounds or high is None)):
        raise TypeError(f"{name}: call it as {name}(input, high) or {name}(input, low, high)")
    start, end = (as_int(name, "each bound", bound) for bound in [0, *given][-2:])
    blank = _blank(name, input, memory_format, options)
    return finish(name, _refill(name, randint_p, blank, generator, *_range(name, blank.dtype, start, end)), options)
