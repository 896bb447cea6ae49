"""Activations."""

from ..ops import activation


class ActivationMethods:
    hardshrink = activation.hardshrink
    prelu = activation.prelu
    relu = activation.relu
    relu_ = activation.relu_
