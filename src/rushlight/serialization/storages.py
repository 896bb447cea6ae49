"""A checkpoint's pickle holds no tensor data. It refers to storages, which the format keeps beside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from ..compat.storage_types import StorageType
from ..core import dtypes
from ..core.attributes import device
from ..core.tensor import Array, wrap
from ..storage import TypedStorage, UntypedStorage
from .errors import CheckpointError, Damaged, not_the_file

MapLocation: TypeAlias = Callable[[UntypedStorage, str], object] | device | str | Mapping[str, str] | None


def text(value: object) -> str:
    """Python 2's strings are read as bytes if the caller asks for that, the format's own among them."""
    if not isinstance(value, (str, bytes)):
        raise Damaged(f"it has a {type(value).__name__} where a name belongs")
    return value if isinstance(value, str) else value.decode("latin1")


def dtype_of(kind: object) -> dtypes.dtype:
    if not isinstance(kind, StorageType) and kind is not UntypedStorage:
        raise Damaged("a storage is of no known type")
    return getattr(kind, "dtype", dtypes.uint8)


class Reference(NamedTuple):
    kind: object
    key: str
    location: str
    length: int
    window: object  # in the oldest files, a storage can be part of another

    @staticmethod
    def parse(reference: object) -> Reference | None:
        """None for the source of a model's class, which the legacy format keeps in the same way."""
        match reference:
            case ("module" | b"module", _, *_):
                return None
            case (_, kind, key, location, int(length), *window) if length >= 0:
                return Reference(kind, text(key), text(location), length, window[0] if window else None)
        raise Damaged("a tensor refers to its memory in an unknown way")


class Storages:
    """Answers a pickle's references. All references to one key share one block of memory."""

    def __init__(self, fetch: Callable[[str, int, dtypes.dtype], Array], map_location: MapLocation) -> None:
        self.fetch, self.map_location = fetch, map_location
        self.by_key: dict[str, UntypedStorage] = {}

    def __call__(self, given: object) -> object:
        if (reference := Reference.parse(given)) is None:
            return given[1]  # type: ignore[index]  # the class
        key, dtype = reference.key, dtype_of(reference.kind)
        if key not in self.by_key:
            memory = self.fetch(key, reference.length * dtype.itemsize, dtype)
            self.by_key[key] = located(memory, reference.location, self.map_location)
        storage = TypedStorage(wrap_storage=self.by_key[key], dtype=dtype)
        match reference.window:
            case (_, int(start), int(length)):
                return part_of(storage, start, length)
        return storage


def part_of(storage: TypedStorage, start: int, length: int) -> TypedStorage:
    part = storage.untyped()._bytes.narrow(0, start * storage.element_size(), length * storage.element_size())
    return TypedStorage(wrap_storage=UntypedStorage._over(part), dtype=storage.dtype)


def located(memory: Array, location: str, map_location: MapLocation) -> UntypedStorage:
    """The storage that `map_location` makes of some bytes that were saved from `location`."""
    storage = UntypedStorage._over(wrap(memory))
    if map_location is None:
        return storage
    with not_the_file():
        if not callable(map_location):
            target = map_location.get(location, "cpu") if isinstance(map_location, Mapping) else map_location
            if device(target).type not in ("cpu", "meta"):
                raise CheckpointError(f'load: map_location sends {location} to {target}; use "cpu" or "meta"')
            return storage.to(device=target)
        if (placed := map_location(storage, location)) is None:
            return storage
        if not isinstance(placed, (TypedStorage, UntypedStorage)) or placed.nbytes() != len(memory):
            error = RuntimeError if isinstance(placed, (TypedStorage, UntypedStorage)) else TypeError
            raise error(f"load: map_location returned {placed!r}; return a storage of {len(memory)} bytes, or None")
        return placed.untyped()
