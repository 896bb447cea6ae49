"""Random numbers. A seed gives the numbers that PyTorch 2.13 gives on a CPU, so every recipe here follows its draws."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import Dims, as_int, as_number, require_tensor
from ..core.attributes import CPU, DeviceLike, preserve_format, require_cpu
from ..core.dispatch import out_of_memory, state, write
from ..core.forms import require_writable
from ..core.primitive import quiet
from ..core.tensor import Array, Shape, Tensor, wrap
from ..kernels.strides import inverse, memory_order
from .create import Options, OutOptions, chosen_dtype, finish, shape_argument
from .like import empty_like

__all__ = [
    "Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "rand", "rand_like", "randint",
    "randn", "randn_like", "randperm", "seed", "set_rng_state",
]  # fmt: skip

_DEFAULT_SEED = 67280421310721
_STATE = np.dtype(  # the layout of PyTorch's generator state
    {
        "names": ["seed", "left", "seeded", "next", "words", "spare", "has_spare"],
        "formats": ["<u8", "<i4", "<i4", "<u8", "(624,)<u8", "<f8", "<i4"],
        "offsets": [0, 8, 12, 16, 24, 5024, 5040],
        "itemsize": 5056,
    }
)


class Generator:
    """A stream of random numbers: the Mersenne Twister."""

    __module__ = "rushlight"
    device = CPU

    def __init__(self, device: DeviceLike = "cpu") -> None:
        require_cpu("Generator", device)
        self._seed = _DEFAULT_SEED
        self._spare_normal: float | None = None

    @functools.cached_property
    def _twister(self) -> np.random.MT19937:
        """Made on the first draw, since importing `numpy.random` would slow every start."""
        twister = np.random.MT19937(0)
        twister.state = np.random.RandomState(self._seed & 0xFFFFFFFF).get_state(legacy=False)  # type: ignore[assignment]
        return twister

    def manual_seed(self, seed: int) -> Generator:
        """Start the stream anew from a seed."""
        if isinstance(seed, bool) or not hasattr(seed, "__index__") or not -(1 << 63) <= int(seed) < 1 << 64:
            raise RuntimeError(f"manual_seed: got {seed!r}; pass an integer that fits in 64 bits")
        self._seed, self._spare_normal = int(seed) % (1 << 64), None
        vars(self).pop("_twister", None)
        return self

    def seed(self) -> int:
        """Start the stream anew from an unpredictable seed, and return that."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The position in the stream, as bytes that `set_state` takes, here and in PyTorch."""
        twister, record = self._twister.state["state"], np.zeros(1, _STATE)
        record["seed"], record["seeded"], record["words"] = self._seed, 1, twister["key"]
        record["next"], record["left"] = twister["pos"], 625 - twister["pos"]
        record["spare"], record["has_spare"] = self._spare_normal or 0, self._spare_normal is not None
        return wrap(record.view(np.uint8))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go to a position that `get_state` gave."""
        if require_tensor("set_state", new_state).dtype is not dtypes.uint8:
            raise TypeError(f"set_state: got {new_state.dtype}; pass the uint8 tensor that get_state returned")
        given = new_state.numpy().tobytes()
        record = np.frombuffer(given if len(given) == _STATE.itemsize else bytes(_STATE.itemsize), _STATE)[0]
        if not record["seeded"] or not 0 < record["left"] <= 625:
            raise RuntimeError(f"set_state: these {len(given)} bytes are no state; pass what get_state returned")
        words, position = record["words"].astype(np.uint32), 625 - int(record["left"])
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": position}}
        self._seed, self._spare_normal = int(record["seed"]), float(record["spare"]) if record["has_spare"] else None
        return self

    def _words(self, count: int, *, wide: bool) -> Array:
        """Random 32-bit words, or 64-bit ones, as uint64."""
        if not wide:
            return self._twister.random_raw(count)
        halves = self._twister.random_raw(2 * count)
        return halves[::2] << 32 | halves[1::2]

    def _uniform(self, count: int, *, wide: bool) -> Array:
        """Numbers in [0, 1), as float64 or as float32."""
        bits, dtype = (53, np.float64) if wide else (24, np.float32)
        return (self._words(count, wide=wide) & (1 << bits) - 1).astype(dtype) * dtype(2.0**-bits)

    def _normal_one_by_one(self, count: int) -> Array:
        """Box-Muller in float64. Each pair of uniforms gives two numbers, and an odd one waits for the next call."""
        spare = [] if self._spare_normal is None else [self._spare_normal]
        pairs = self._uniform((count - len(spare) + 1) // 2 * 2, wide=True).reshape(-1, 2)
        radius, angle = np.sqrt(-2 * np.log1p(-pairs[:, 1])), 2 * math.pi * pairs[:, 0]
        numbers = np.concatenate([spare, np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()])
        self._spare_normal = float(numbers[count]) if len(numbers) > count else None
        return numbers[:count]

    def _normal_in_blocks(self, count: int, dtype: np.dtype) -> Array:
        """Box-Muller on blocks of 16 uniforms. A ragged end is a fresh block that overlaps the last whole one."""
        wide, ragged = dtype == np.float64, count % 16
        whole = self._uniform(count - ragged if dtype.itemsize == 2 else count, wide=wide)[: count - ragged]
        blocks = np.concatenate([whole, self._uniform(16 if ragged else 0, wide=wide)]).reshape(-1, 2, 8)
        radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, 0])), 2 * math.pi * blocks[:, 1]
        numbers = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()
        return np.concatenate([numbers[: count - 16], numbers[-16:]]) if ragged else numbers


default_generator = Generator().manual_seed(int.from_bytes(os.urandom(8)))


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, and return it."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Seed the default generator unpredictably, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed of the default generator."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the default generator."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Restore the default generator to a state from `get_rng_state`."""
    default_generator.set_state(new_state)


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
    dtype = chosen_dtype("randint", dtypes.int64, options)
    lowest, highest = _exact_integers(dtype)
    if not lowest <= start < end <= highest + 1:
        raise RuntimeError(
            f"randint: cannot draw {dtype} from [{start}, {end}); pass low < high, both within its range"
        )

    def recipe(generator: Generator, count: int) -> Array:
        words = generator._words(count, wide=end - start >= 1 << 28)
        return ((words % np.uint64(end - start)).view(np.int64) + start).astype(dtype._numpy, copy=False)

    return finish("randint", draw("randint", shape_argument("randint", (), given[-1]), generator, recipe), options)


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
            order, ahead = list(range(n)), generator._words(n - 1, wide=False) % np.arange(n, 1, -1, dtype=np.uint64)
            for i, distance in enumerate(ahead.tolist()):
                order[i], order[i + distance] = order[i + distance], order[i]
            out[start : start + n] = order
        return out

    return finish("randperm", draw("randperm", (n,), generator, recipe), options)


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


def uniform_(input: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers drawn uniformly from [a, b)."""
    low, high = as_number("uniform_", "a", a).real, as_number("uniform_", "b", b).real
    if not (low <= high and math.isfinite(high - low)):
        raise RuntimeError(f"uniform_: [{low}, {high}) is no range; pass finite bounds, the lower one first")
    return fill_randomly("uniform_", input, generator, _uniform("uniform_", input.dtype, low, high))


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers drawn from a normal distribution."""
    mean, std = as_number("normal_", "mean", mean).real, as_number("normal_", "std", std).real
    recipe = normal_recipe("normal_", input.dtype, mean, std, input.is_contiguous())
    return fill_randomly("normal_", input, generator, recipe)


def _blank(name: str, x: Tensor, format: attributes.memory_format, options: Options) -> Tensor:
    return empty_like(x, dtype=chosen_dtype(name, require_tensor(name, x).dtype, options), memory_format=format)


def rand_like(
    input: Tensor, *, generator: Generator | None = None, memory_format: attributes.memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """`rand` in the shape, dtype and dim order of `input`."""
    return finish(
        "rand_like", uniform_(_blank("rand_like", input, memory_format, options), generator=generator), options
    )


def randn_like(
    input: Tensor, *, generator: Generator | None = None, memory_format: attributes.memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """`randn` in the shape, dtype and dim order of `input`."""
    return finish(
        "randn_like", normal_(_blank("randn_like", input, memory_format, options), generator=generator), options
    )
