"""How a tensor would be spread over ranks. Packages describe their plans with these as they are imported."""

from __future__ import annotations

import dataclasses


class Placement:
    """The base of the placements."""

    def is_shard(self, dim: int | None = None) -> bool:
        """Whether each rank has a part, along `dim` if that is given."""
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicate(self) -> bool:
        """Whether each rank has the whole."""
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        """Whether each rank has one term."""
        return isinstance(self, Partial)


@dataclasses.dataclass(frozen=True)
class Shard(Placement):
    """Each rank has a part along one dim."""

    dim: int


@dataclasses.dataclass(frozen=True)
class Replicate(Placement):
    """Each rank has the whole."""


@dataclasses.dataclass(frozen=True)
class Partial(Placement):
    """Each rank has one term of a reduction."""

    reduce_op: str = "sum"
