"""The stream of random bits, its seed and its state, which are those of PyTorch 2.13 on a CPU."""

from __future__ import annotations

import functools
import math
import os

import numpy as np

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.attributes import CPU, DeviceLike, require_cpu
from ..core.tensor import Array, Tensor, wrap
from ..kernels import Kernel
from ..kernels.generator import generated
from ..kernels.parts import in_parts

__all__ = ["Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]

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

    def clone_state(self) -> Generator:
        """A new generator at the same position in the same stream."""
        return Generator().set_state(self.get_state())

    def _words(self, count: int, *, wide: bool) -> Array:
        """Random 32-bit words, or 64-bit ones."""
        return _joined(_words(self._twister, 2 * count)) if wide else _words(self._twister, count)

    def _uniform(self, count: int, *, wide: bool) -> Array:
        """Numbers in [0, 1), as float64 or as float32."""
        return _fractions(_words(self._twister, count * (1 + wide)), wide)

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
        blocks = np.concatenate([whole, self._uniform(16, wide=wide)]) if ragged else whole
        numbers = in_parts(_box_muller, blocks.reshape(-1, 2, 8), whole=2).ravel()
        return np.concatenate([numbers[: count - 16], numbers[-16:]]) if ragged else numbers


@Kernel("random.words", lambda twister, count: 2 * count, takes=None, deferrable=True).with_twin
def _words(twister: np.random.MT19937, count: int) -> Array:
    return twister.random_raw(count)


@generated
def _fractions(words: Array, wide: bool) -> Array:
    """The low 24 or 53 bits, as a fraction. Each step is exact."""
    if not wide:
        return (words & 0xFFFFFF).astype(np.int32).astype(np.float32) * 2.0**-24
    return (words[::2] & 0x1FFFFF).astype(np.int32) * 2.0**-21 + words[1::2] * 2.0**-53


def _joined(halves: Array) -> Array:
    return halves[::2].astype(np.uint64) << 32 | halves[1::2]


def _box_muller(blocks: Array) -> Array:
    radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, :1])), 2 * math.pi * blocks[:, 1:]
    return np.concatenate([radius * np.cos(angle), radius * np.sin(angle)], 1)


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
