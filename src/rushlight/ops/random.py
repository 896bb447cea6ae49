"""Random numbers. A seed gives the numbers that PyTorch 2.13 gives on a CPU, so every recipe here follows its draws."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import Dims, as_int, require_tensor
from ..core.dispatch import out_of_memory, state, write
from ..core.forms import require_writable
from ..core.primitive import quiet
from ..core.tensor import Array, Shape, Tensor, wrap
from ..kernels.strides import inverse, memory_order
from .create import Options, OutOptions, chosen_dtype, finish, shape_argument
from .generator import Generator, default_generator
from .like import MemoryFormat, empty_like
from .pointwise import as_real
from .spellings import also_named

__all__ = ["rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm"]

Recipe = Callable[[Generator, int], Array]  # draws so many numbers, as a vector


def draw(name: str, shape: Shape, generator: Generator | None, recipe: Recipe) -> Tensor:
    """Random numbers in a shape. Each running vmap decides whether its examples get the same ones."""
    source = default_generator if generator is None else generator
    if not isinstance(source, Generator):
        raise TypeError(f"{name}: generator must be a rushlight.Generator, not {type(source).__name__}")

    def plain(shape: Shape) -> Tensor:
        try:
            return wrap(quiet().run(recipe, source, math.prod(shape)).reshape(shape))
        except (MemoryError, ValueError) as error:
            raise out_of_memory(name, error) from None

    sample = plain
    for hook in state.random_hooks:
        sample = functools.partial(hook, name, sample)
    return sample(shape)


def _parts_of(name: str, dtype: dtypes.dtype) -> tuple[np.dtype, int]:
    if dtype._category < dtypes.FLOATING:
        raise NotImplementedError(f"{name}: cannot draw {dtype}; use a floating dtype, or randint")
    return dtype.to_real()._numpy, 1 + dtype.is_complex


def _uniform(name: str, dtype: dtypes.dtype, low: float, high: float) -> Recipe:
    real, parts = _parts_of(name, dtype)
    wide = real == np.float64

    def recipe(generator: Generator, count: int) -> Array:
        numbers = generator._uniform(count * parts, wide=wide)
        if (low, high) != (0, 1):
            start, end = np.array([low, high], real).astype(numbers.dtype)
            numbers = numbers.astype(np.float64) * (end - start) + start  # PyTorch fuses the multiply and add
        numbers = numbers.astype(real, copy=False)
        if (low, high) != (0, 1) or real.itemsize == 2:
            numbers[numbers == real.type(high)] = low  # rounding must not reach the open end
        return numbers.view(dtype._numpy)

    return recipe


def normal_recipe(name: str, dtype: dtypes.dtype, mean: float, std: float, contiguous: bool = True) -> Recipe:
    real, parts = _parts_of(name, dtype)
    if not std >= 0:
        raise RuntimeError(f"{name}: std is {std}; pass 0 or more")

    def recipe(generator: Generator, count: int) -> Array:
        count *= parts
        in_blocks = count >= 16 and contiguous
        numbers = generator._normal_in_blocks(count, real) if in_blocks else generator._normal_one_by_one(count)
        if (mean, std, parts) != (0, 1, 1):
            numbers = numbers * (std / math.sqrt(parts)) + mean
        return numbers.astype(real, copy=False).view(dtype._numpy)

    return recipe


def rand(
    *sizes: Dims, size: Dims | None = None, generator: Generator | None = None, **options: Unpack[OutOptions]
) -> Tensor:
    """Numbers drawn uniformly from [0, 1)."""
    recipe = _uniform("rand", chosen_dtype("rand", dtypes.get_default_dtype(), options), 0, 1)
    return finish("rand", draw("rand", shape_argument("rand", sizes, size), generator, recipe), options)


def randn(
    *sizes: Dims, size: Dims | None = None, generator: Generator | None = None, **options: Unpack[OutOptions]
) -> Tensor:
    """Numbers drawn from the standard normal distribution."""
    recipe = normal_recipe("randn", chosen_dtype("randn", dtypes.get_default_dtype(), options), 0, 1)
    return finish("randn", draw("randn", shape_argument("randn", sizes, size), generator, recipe), options)


def randint(
    *args: int | Sequence[int], low: int | None = None, high: int | None = None, size: Sequence[int] | None = None,
    generator: Generator | None = None, **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """`randint(low=0, high, size)`: integers drawn uniformly from `low` up to but not including `high`."""
    given = [*args, *[value for value in (low, high, size) if value is not None]]
    if len(given) not in (2, 3) or not isinstance(given[-1], Sequence) or (low is not None and args):
        raise TypeError("randint: call it as randint(high, size) or randint(low, high, size), with a tuple for size")
    start, end = (as_int("randint", "each bound", bound) for bound in [0, *given[:-1]][-2:])
    recipe = _integers("randint", chosen_dtype("randint", dtypes.int64, options), start, end)
    return finish("randint", draw("randint", shape_argument("randint", (), given[-1]), generator, recipe), options)


def _integers(name: str, dtype: dtypes.dtype, start: int, end: int, wide: bool | None = None) -> Recipe:
    lowest, highest = _exact_integers(dtype)
    if not lowest <= start < end <= highest + 1:
        raise RuntimeError(f"{name}: cannot draw {dtype} from [{start}, {end}); pass low < high, both within its range")
    span = end - start

    def recipe(generator: Generator, count: int) -> Array:
        words = generator._words(count, wide=span >= 1 << 28 if wide is None else wide)
        numbers = words.view(np.int64) if span == 1 << 64 else (words % np.uint64(span)).view(np.int64) + start
        return numbers.astype(dtype._numpy, copy=False)

    return recipe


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

    def recipe(generator: Generator, count: int) -> Array:
        out = np.empty(count, dtype._numpy)
        for start in range(0, count, n or 1):  # vmap may ask for several
            ahead = generator._words(n - 1, wide=False) % np.arange(n, 1, -1, dtype=np.uint64)
            out[start : start + n] = kernels.random.shuffled(ahead) if kernels.repays(100 * n) else _shuffled(ahead)
        return out

    return finish("randperm", draw("randperm", (n,), generator, recipe), options)


def _shuffled(ahead: Array) -> list[int]:
    order = list(range(len(ahead) + 1))
    for i, distance in enumerate(ahead.tolist()):
        order[i], order[i + distance] = order[i + distance], order[i]
    return order


def draw_like(name: str, x: Tensor, generator: Generator | None, recipe: Recipe) -> Tensor:
    """Random numbers in the shape of a tensor, drawn in the order of its memory."""
    if x._data.flags.c_contiguous:
        return draw(name, x._data.shape, generator, recipe)
    order = memory_order(x._data.shape, x._data.strides)
    return draw(name, tuple(x.shape[dim] for dim in order), generator, recipe).permute(inverse(order))


def fill_randomly(name: str, x: Tensor, generator: Generator | None, recipe: Recipe) -> Tensor:
    require_writable(name, x)
    write(x, draw_like(name, x, generator, recipe))
    return x


@also_named(**{"from": "a", "to": "b"})
def uniform_(input: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers drawn uniformly from [a, b)."""
    low, high = as_real("uniform_", "a", a), as_real("uniform_", "b", b)
    if not (low <= high and math.isfinite(high - low)):
        raise RuntimeError(f"uniform_: [{low}, {high}) is no range; pass finite bounds, the lower one first")
    return fill_randomly("uniform_", input, generator, _uniform("uniform_", input.dtype, low, high))


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers drawn from a normal distribution."""
    mean, std = as_real("normal_", "mean", mean), as_real("normal_", "std", std)
    recipe = normal_recipe("normal_", input.dtype, mean, std, input.is_contiguous())
    return fill_randomly("normal_", input, generator, recipe)


def random_(input: Tensor, *bounds: int | None, generator: Generator | None = None, **named: int | None) -> Tensor:
    """`random_(from=0, to=None)`: fill with integers below `to`, or else up to the last that the dtype can count to."""
    given = dict(zip(("from", "to") if len(bounds) > 1 or "to" in named else ("to",), bounds))
    if len(given) < len(bounds) or not named.keys() <= {"from", "to"} - given.keys():
        raise TypeError("random_: call it as random_(), random_(to) or random_(from, to)")
    given |= named
    start, to = as_int("random_", "from", given.get("from", 0)), given.get("to")
    end = _exact_integers(input.dtype)[1] + 1 if to is None else as_int("random_", "to", to)
    recipe = _integers("random_", input.dtype, start, end, None if given else input.dtype.itemsize == 8)
    return fill_randomly("random_", input, generator, recipe)


def _blank(name: str, x: Tensor, format: MemoryFormat, options: Options) -> Tensor:
    return empty_like(x, dtype=chosen_dtype(name, require_tensor(name, x).dtype, options), memory_format=format)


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
    return finish(name, fill_randomly(name, blank, generator, _integers(name, blank.dtype, start, end)), options)
