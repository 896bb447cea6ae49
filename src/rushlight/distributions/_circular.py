# ruff: noqa: RUF012
"""Distributions over angles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.attributes import CPU
from ..core.tensor import Tensor
from ..ops.convert import as_tensor
from ..ops.random import randint
from ..special import i0e, i1e
from . import constraints
from ._continuous import LOG_TAU
from .distribution import Distribution
from .utils import broadcast_all

__all__ = ["VonMises"]


class VonMises(Distribution):
    """An angle from -pi to pi that gathers around `loc`. Its density and variance need the `scipy` extra."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real

    def __init__(self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        """The direction of the mean point on the unit circle."""
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        """How far the mean point lies inside the unit circle."""
        return 1 - i1e(self.concentration) / i0e(self.concentration)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        source = np.random.default_rng(int(randint(1 << 62, (), device=CPU)))
        loc, concentration = (x.detach().double().numpy() for x in (self.loc, self.concentration))
        angles = source.vonmises(loc, concentration, self._extended_shape(sample_shape))
        return as_tensor((angles + np.pi) % (2 * np.pi) - np.pi, self.loc.dtype, device=CPU)

    def log_prob(self, value: Tensor) -> Tensor:
        half_chord = ((self._checked(value) - self.loc) / 2).sin()  # 1 - cos would round small angles away
        return -2 * self.concentration * half_chord.square() - LOG_TAU - i0e(self.concentration).log()
