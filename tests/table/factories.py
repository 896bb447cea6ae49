import numpy as np

import rushlight as torch

from . import F, N, kw, row

DOUBLE = kw(dtype=torch.float64)


def sized(size, **_):
    return np.zeros(size)


def second_sized(_, size):
    return np.zeros(size)


row("zeros", sized, [(2, 3), DOUBLE])
row("ones", lambda size, dtype: np.ones(size), [(2, 3), DOUBLE])
row("full", np.full, [(2, 3), 7])
row("eye", lambda n, m, dtype: np.eye(n, m), [2, 3, DOUBLE])
row("arange", np.arange, [5], [1, 10, 3])
row("range", lambda a, b, step: np.float32(np.arange(a, b + step / 2, step)), [1, 4, 1], [1, 0, -0.25])
row("linspace", lambda *args, dtype: np.linspace(*args), [0, 1, 5, DOUBLE])
row("tensor", np.array, [[[1, 2], [3, 4]]], [True])
row("as_tensor", np.asarray, [[1, 2]], [F(3)], meta=False)
row("zeros_like", np.zeros_like, [F(2, 3)])
row("ones_like", np.ones_like, [N(2, 3)])
row("full_like", np.full_like, [F(2, 3), 7])
row("Tensor.new_zeros", second_sized, [F(2), (3, 1)])
row("Tensor.new_ones", lambda x, size: np.ones(size), [F(2), (3, 1)])
row("Tensor.new_full", lambda x, size, value: np.full(size, value, x.dtype), [F(2), (3, 1), 7])
row("Tensor.new_tensor", lambda x, data: np.array(data, x.dtype), [F(2), [1, 2]])

for name in "empty", "rand", "randn":
    row(name, sized, [(2, 3), DOUBLE], random=True)
for name in "empty_like", "rand_like", "randn_like", "Tensor.uniform_", "Tensor.normal_":
    row(name, np.zeros_like, [F(2, 3)], random=True)
row("Tensor.new_empty", second_sized, [F(2), (3, 1)], random=True)
row("randint", lambda high, size: np.zeros(size, int), [5, (2, 3)], random=True)
row("randperm", np.arange, [5], random=True)
row("logspace", lambda *args, dtype: np.logspace(*args), [0, 2, 5, DOUBLE])
row("scalar_tensor", np.float32, [3])
row("asarray", np.asarray, [[1, 2]], [F(3)], meta=False)
row("frombuffer", lambda data, dtype: np.frombuffer(data, np.int16), [b"abcd", kw(dtype=torch.int16)], meta=False)
row("fill", np.full_like, [F(2, 3), 1.5], [F(2), F()])
row("empty_strided", lambda size, _, dtype: np.zeros(size), [(2, 3), (1, 2), DOUBLE], random=True)
row("empty_permuted", lambda size, _, dtype: np.zeros(size), [(2, 3), (1, 0), DOUBLE], random=True)
row("Tensor.new_empty_strided", lambda x, size, _: np.zeros(size), [F(2), (2, 3), (1, 2)], random=True)
