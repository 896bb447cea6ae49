"""Activations."""

from typing import TYPE_CHECKING

from ._deferred import DeferredOperators

if TYPE_CHECKING:
    from ..ops import activation
else:
    activation = DeferredOperators("activation")


class ActivationMethods:
    hardshrink = activation.hardshrink
    prelu = activation.prelu
    relu = activation.relu
    relu_ = activation.relu_
