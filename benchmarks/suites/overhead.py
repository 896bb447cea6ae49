"""Tiny tensors, where the call costs more than the arithmetic."""

from types import ModuleType
from typing import Any

from .case import operator
from .data import labels, normal


def backward(torch: ModuleType, x: Any) -> object:
    leaf = x.detach().requires_grad_()
    return torch.autograd.grad((leaf * leaf).tanh().sum(), leaf)


CALLS = {
    "a + b": lambda torch, x: x + x,
    "a * 2.0": lambda torch, x: x * 2.0,
    "exp": lambda torch, x: x.exp(),
    "sum(dim)": lambda torch, x: x.sum(-1),
    "a @ b": lambda torch, x: x @ x,
    "view": lambda torch, x: x.view(-1, 4),
    "transpose": lambda torch, x: x.transpose(1, 3),
    "x[0]": lambda torch, x: x[0],
    "x[:, :, 1:]": lambda torch, x: x[:, :, 1:],
    "squeeze()": lambda torch, x: x.squeeze(),
    "squeeze((0, 1))": lambda torch, x: x.squeeze((0, 1)),
    "isnan": lambda torch, x: torch.isnan(x),
    "triu": lambda torch, x: torch.triu(x),
    "nonzero": lambda torch, x: torch.nonzero(x),
    "cat": lambda torch, x: torch.cat([x, x]),
    "zeros": lambda torch, x: torch.zeros(4, 4),
}

CASES = [
    *(operator(name, lambda: normal(1, 1, 4, 4), call) for name, call in CALLS.items()),
    operator("bincount", lambda: labels(5, 16), lambda torch, x: torch.bincount(x)),
    operator("backward", lambda: normal(4, 4), backward),
]
