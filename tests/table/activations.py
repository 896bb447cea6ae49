"""Activations, at the top level and in `nn.functional`."""

import numpy as np
from scipy import special

import rushlight

from . import F, kw, row

X = F(2, 3, low=-7, high=7)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * (np.exp(x) - 1))


def leaky_relu(x, slope=0.01):
    return np.where(x > 0, x, slope * x)


def gelu(x, approximate="none"):
    if approximate == "none":
        return x * special.ndtr(x)
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.log(1 + np.exp(beta * x)) / beta)


def on_a_clone(name):
    return lambda x, *args: getattr(rushlight.nn.functional, name)(x.clone(), *args)


WITH_AN_IN_PLACE_NAME = [
    ("relu", lambda x: np.maximum(x, 0), [X], [F()]),
    ("selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772), [X]),
    ("celu", lambda x, alpha=1: alpha * elu(x / alpha), [X], [X, 2.0]),
    ("rrelu", lambda x, lower=1 / 8, upper=1 / 3: leaky_relu(x, (lower + upper) / 2), [X], [X, 0.2, 0.6]),
    ("threshold", lambda x, limit, value: np.where(x > limit, x, value), [X, 0.5, -3]),
    ("elu", elu, [X], [X, 0.3]),
    ("leaky_relu", leaky_relu, [X], [X, -2.0]),
    ("hardtanh", lambda x, low=-1, high=1: np.clip(x, low, high), [X], [X, -3, 4]),
]
for name, reference, *samples in WITH_AN_IN_PLACE_NAME:
    row(f"nn.functional.{name}", reference, *samples)
    row(f"nn.functional.{name}_", reference, samples[0], call=on_a_clone(f"{name}_"))
    if hasattr(rushlight, name):
        row(name, reference, *samples)

row("prelu", lambda x, w: leaky_relu(x, w[:, None]), [F(2, 3, 2), F(3)], [F(2, 3), F(1)])
row("hardshrink", lambda x, lambd=0.5: x * (abs(x) > lambd), [X], [X, 3.0])

for name, reference, *samples in [
    ("gelu", gelu, [X], [F()], [X, kw(approximate="tanh")]),
    ("silu", lambda x: x * special.expit(x), [X]),
    ("mish", lambda x: x * np.tanh(softplus(x)), [X]),
    ("relu6", lambda x: np.clip(x, 0, 6), [X]),
    ("hardsigmoid", lambda x: np.interp(x, [-3, 3], [0, 1]), [X]),
    ("hardswish", lambda x: x * np.interp(x, [-3, 3], [0, 1]), [X]),
    ("softplus", softplus, [X], [X, 2.0, 3.0]),
    ("logsigmoid", special.log_expit, [X]),
    ("softshrink", lambda x, lambd=0.5: x - np.clip(x, -lambd, lambd), [X], [X, 3.0]),
    ("softsign", lambda x: x / (1 + abs(x)), [X]),
    ("tanhshrink", lambda x: x - np.tanh(x), [X]),
    ("tanh", np.tanh, [X]),
    ("sigmoid", special.expit, [X]),
    ("glu", lambda x, dim=-1: np.split(x, 2, dim)[0] * special.expit(np.split(x, 2, dim)[1]), [F(3, 4)], [X, 0]),
    ("softmax", special.softmax, [X, 0]),
    ("softmin", lambda x, dim: special.softmax(-x, dim), [X, -1]),
    ("log_softmax", special.log_softmax, [X, 1]),
]:
    row(f"nn.functional.{name}", reference, *samples)
row("nn.functional.gumbel_softmax", lambda x, **_: x, [X], [X, kw(hard=True)], random=True)
