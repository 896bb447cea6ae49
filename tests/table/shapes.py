import numpy as np

import rushlight as torch

from . import B, C, F, N, kw, row


def assigned(x, key, value):
    x = x * 1
    x[key] = value
    return x


def strided(x, size, stride, offset):
    return np.lib.stride_tricks.as_strided(x.ravel()[offset:], size, [8 * step for step in stride])


for name in "reshape", "Tensor.view":
    row(name, np.reshape, [F(2, 6), (3, -1)], [F(), (1, 1)])
for name in "Tensor.reshape_as", "Tensor.view_as":
    row(name, lambda x, other: x.reshape(other.shape), [F(2, 3), np.zeros(6, int)])
for name in "broadcast_to", "Tensor.expand":
    row(name, np.broadcast_to, [F(3, 1), (2, 3, 2)])
row("Tensor.expand_as", lambda x, other: np.broadcast_to(x, other.shape), [F(3), np.zeros((2, 3), int)])
row("flatten", lambda x, start=0: x.reshape(*x.shape[:start], -1), [F(2, 3)], [F(2, 3, 2), 1])
row("ravel", np.ravel, [F(2, 3)])
row("permute", np.transpose, [F(2, 3, 2), (2, 0, 1)])
row("transpose", np.swapaxes, [F(2, 3, 2), 0, -1])
row("movedim", np.moveaxis, [F(2, 3, 2), 0, -1], [F(2, 3, 2), (0, 1), (2, 0)])
row("t", np.transpose, [F(2, 3)], [F(3)])
row("Tensor.T", np.transpose, [F(2, 3)])
row("Tensor.mT", lambda x: x.mT, [F(2, 3, 2)])

row("select", lambda x, dim, index: x.take(index, dim), [F(2, 3), 1, -1])
row("narrow", lambda x, dim, start, n: x.take(range(start, start + n), dim), [F(2, 4), 1, 1, 2])
row("unbind", lambda x, dim=0: tuple(np.moveaxis(x, dim, 0)), [F(2, 3)], [F(2, 3), 1])
row("diagonal", np.diagonal, [F(3, 4)], [F(3, 2, 3), 1, 2, 0])
row("as_strided", strided, [F(8), (3, 2), (2, 1), 1], [F(2, 3), (3, 3), (1, 1), 0])

KEYS = (
    1,
    slice(1, None, 2),
    (None, ..., 0),
    N(4, high=3),
    (slice(None), N(2, 2, high=4)),
    (N(2, 1, high=3), N(3, high=4)),
)
row("Tensor.__getitem__", lambda x, key: x[key], *[[F(3, 4), key] for key in KEYS])
row(
    "Tensor.__getitem__", lambda x, key: x[key], [F(2, 2), np.eye(2, dtype=bool)], meta=False,
    call=lambda x, _: x[torch.eye(2) > 0],
)  # fmt: skip
row(
    "Tensor.__setitem__", assigned,
    [F(3, 4), 1, F(4)], [F(3, 4), (..., slice(1, 3)), F()], [F(3, 4), np.array([2, 0]), F(2, 4)], [F(3), B(3), F()],
    call=lambda x, key, value: assigned(x + 0 * sum(t.sum() for t in (key, value) if torch.is_tensor(t)), key, value),
)  # fmt: skip

row("cat", np.concatenate, [[F(2, 3), F(1, 3)]], [[F(2, 1), C(2, 2), F(2, 1)], 1])
row("stack", np.stack, [[F(2), F(2), F(2)]], [[F(2, 3), F(2, 3)], -1])

row("clone", np.copy, [F(2, 3)])
row("detach", np.copy, [F(2, 3)], order=0)
row("Tensor.contiguous", np.copy, [F(2, 3)])
row("Tensor.cpu", np.copy, [F(2, 3)], meta=False)
row("Tensor.to", lambda x, dtype: x.astype(complex), [F(3), torch.complex128], [N(3), kw(dtype=torch.complex128)])
row("Tensor.type", lambda x, _: x.astype(complex), [F(3), torch.complex128], [F(3), "torch.ComplexDoubleTensor"])
row("Tensor.type_as", lambda x, other: x.astype(other.dtype), [F(3), C(1)])
CASTS = {"bool": "?", "byte": "B", "char": "b", "short": "h", "int": "i", "long": "l", "half": "e", "float": "f"}
for name, code in {**CASTS, "double": "d", "cfloat": "F", "cdouble": "D", "bfloat16": "bfloat16"}.items():
    row(f"Tensor.{name}", lambda x, code=code: x.astype(code), [N(2, 3)])
row("Tensor.copy_", lambda x, y: x * 0 + y, [F(2, 3), F(3)], call=lambda x, y: (x + y).copy_(y))
row("fill_", np.full_like, [F(2, 3), 1.5], [F(2), F()], call=lambda x, value: (x + value).fill_(value))
row("zero_", np.zeros_like, [F(2, 3)], call=lambda x: x.clone().zero_())
