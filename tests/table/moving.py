"""Splits, joins, repeats, diagonals, gathers and scatters."""

import itertools

import numpy as np

from . import C, F, N, kw, row

MASK = np.array([[True, False, True], [False, False, True]])
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "mean": np.mean, "amax": np.max, "amin": np.min}


def split(x, sizes, dim=0):
    cuts = range(sizes, x.shape[dim], sizes) if isinstance(sizes, int) else np.cumsum(sizes)[:-1]
    return np.split(x, list(cuts), dim)


def unfold(x, dim, size, step):
    return np.lib.stride_tricks.sliding_window_view(x, size, dim).take(range(0, x.shape[dim] - size + 1, step), dim)


def with_cells(view):
    def reference(x, src, *args):
        view(result := x.copy(), *args)[...] = src
        return result

    return reference


def block_diag(a, b):
    return np.block([[a, np.zeros((len(a), len(b)))], [np.zeros((1, a.shape[1])), b[None]]])


def scatter(x, dim, index, src, reduce=None, include_self=True):
    result, arrivals = x.copy(), {}
    for place in np.ndindex(index.shape):
        cell = (*place[:dim], index[place], *place[dim + 1 :])
        arrivals.setdefault(cell, [x[cell]] * include_self).append(src[place] if np.ndim(src) else src)
    for cell, values in arrivals.items():
        result[cell] = REDUCTIONS[reduce](values) if reduce else values[-1]
    return result


def into_slices(x, dim, index, source, *args, **kwargs):
    spread = np.broadcast_to(index.reshape(-1, *[1] * (x.ndim - 1 - dim)), source.shape)
    return scatter(x, dim, spread, source, *args, **kwargs)


def index_put(x, indices, values, accumulate=False):
    np.add.at(x, indices, values) if accumulate else x.__setitem__(indices, values)
    return x


for name in "split", "Tensor.split", "split_copy":
    row(name, split, [F(5, 2), 2], [F(2, 4), [1, 3], 1])
for name in "split_with_sizes", "split_with_sizes_copy":
    row(name, split, [F(2, 4), [1, 0, 3], -1])
row("chunk", lambda x, n: split(x, -(-len(x) // n)), [F(5), 4], [F(6, 2), 3])
row("tensor_split", np.array_split, [F(5), 3], [F(2, 4), [1, 3], 1])
for name in "hsplit", "vsplit", "dsplit":
    row(name, getattr(np, name), [F(2, 2, 4), 2], [F(2, 2, 2), [1]])
for name in "hstack", "vstack", "dstack", "column_stack":
    row(name, getattr(np, name), [[F(2), F(2)]], [[F(2, 3), F(2, 3)]])
for name in "atleast_1d", "atleast_2d", "atleast_3d":
    row(name, getattr(np, name), [F()], [F(2), F(2, 3)])
row("block_diag", block_diag, [F(2, 2), F(3)])
row("broadcast_tensors", np.broadcast_arrays, [F(2, 1), F(3)])
row("meshgrid", np.meshgrid, [F(2), F(3), kw(indexing="ij")], [F(2), F(3), F(1), kw(indexing="xy")])
row("cartesian_prod", lambda *vectors: np.array(list(itertools.product(*vectors))), [F(2), F(3)])
row("combinations", lambda x, r: np.array(list(itertools.combinations(x, r))), [F(4), 2])

row("flip", np.flip, [F(2, 3), (0, -1)], [F(3), 0])
row("fliplr", np.fliplr, [F(2, 3)])
row("flipud", np.flipud, [F(2, 3)])
row("Tensor.__reversed__", np.flipud, [F(2, 3)])
row("rot90", np.rot90, *[[F(2, 3), k] for k in range(4)], [F(2, 3, 2), -1, (2, 0)])
row("roll", np.roll, [F(2, 3), 1], [F(2, 3), (1, -4), (0, 1)])
row("Tensor.repeat", np.tile, [F(2, 3), (2, 1, 2)], [F(), (3,)])
row("tile", np.tile, [F(2, 3), (2,)])
row("repeat_interleave", np.repeat, [F(2, 3), 2], [F(2, 3), 2, 0])
row("repeat_interleave", np.repeat, [F(2, 3), np.array([2, 0, 1]), 1], meta=False)
row(
    "constant_pad_nd",
    lambda x, pad, value: np.pad(x[:, 1:], [(1, 0), (0, 2)], constant_values=value),
    [F(2, 3), (-1, 2, 1, 0), 7],
)
row("Tensor.unfold", unfold, [F(2, 5), 1, 3, 1], [F(6, 2), 0, 2, 3])
row("unfold_copy", unfold, [F(5), 0, 3, 2])
row("unflatten", lambda x, dim, sizes: x.reshape(2, *sizes), [F(2, 6), 1, (2, -1)])
row("swapaxes", np.swapaxes, [F(2, 3), 0, 1])
row("adjoint", lambda x: x.mT.conj(), [C(2, 2, 3)])
row("Tensor.H", lambda x: x.T.conj(), [C(2, 3)])

row("diag", np.diag, [F(3)], [F(2), -1], [F(3, 4), 1])
row("diagflat", np.diagflat, [F(2, 2), 1])
row("diag_embed", lambda x, k=0: np.stack([np.diag(each, k) for each in x]), [F(2, 3)], [F(2, 2), 1])
row("trace", np.trace, [F(3, 4)], [N(2, 2)])
row(
    "Tensor.fill_diagonal_", lambda x, *args: np.fill_diagonal(x, *args) or x, [F(3, 3, 3), 7], [F(7, 2), 7, True],
    call=lambda x, *args: x.clone().fill_diagonal_(*args),
)  # fmt: skip

for name, view, sample in [
    ("alias", np.asarray, [F(3)]),
    ("as_strided", lambda x, size, stride: x.reshape(size), [F(6), (2, 3), (3, 1)]),
    ("diagonal", np.diagonal, [F(3, 3), 1]),
    ("expand", np.broadcast_to, [F(3), (2, 3)]),
    ("narrow", lambda x, dim, start, length: x[start : start + length], [F(4), 0, 1, 2]),
    ("permute", np.transpose, [F(2, 3), (1, 0)]),
    ("select", lambda x, dim, index: x[index], [F(2, 3), 0, 1]),
    ("slice", lambda x, dim, *bounds: x[slice(*bounds)], [F(5), 0, 1, 5, 2]),
    ("t", np.transpose, [F(2, 3)]),
    ("transpose", np.swapaxes, [F(2, 3), 0, 1]),
    ("unbind", tuple, [F(2, 3)]),
    ("unsqueeze", np.expand_dims, [F(2), 0]),
    ("view", np.reshape, [F(2, 3), (6,)]),
    ("view_as_complex", lambda x: x @ [1, 1j], [F(3, 2)]),
    ("view_as_real", lambda z: np.stack([z.real, z.imag], -1), [C(3)]),
]:
    row(f"{name}_copy", view, sample)
row("detach_copy", np.asarray, [F(3)], order=0)
row("select_scatter", with_cells(lambda x, dim, index: x[:, index]), [F(2, 3), F(2), 1, -1])
row("slice_scatter", with_cells(lambda x, dim, *bounds: x[slice(*bounds)]), [F(5), F(2), 0, 1, 5, 2])
row("diagonal_scatter", with_cells(lambda x: x.reshape(-1)[::4]), [F(3, 3), F(3)])
row("as_strided_scatter", with_cells(lambda x, size, stride: x[::2]), [F(6), F(3), (3,), (2,)])

row("gather", lambda x, dim, i: np.take_along_axis(x[: len(i)], i, dim), [F(3, 5), 1, N(2, 4)])
row("take_along_dim", np.take_along_axis, [F(3, 5), N(1, 2), 1], [F(2, 3), N(4), None])
row("index_select", lambda x, dim, index: x.take(index, dim), [F(2, 5), 1, N(4)])
row("take", np.take, [F(2, 3), N(2, 2, low=-6)])
row("masked_select", lambda x, mask: x[mask], [F(2, 3), MASK], vmap=False)
row("unravel_index", np.unravel_index, [N(4, high=24), (2, 3, 4)])

DISTINCT = np.array([[2, 0], [1, 3]])
row("scatter", scatter, [F(3, 4), 1, DISTINCT, F(2, 3)], [F(2, 5), 1, N(2, 3), 1.5])
row("scatter_add", lambda *args: scatter(*args, "sum"), [F(2, 2), 0, N(4, 2, high=2), F(4, 2)])
for reduce, include_self in itertools.product(REDUCTIONS, (True, False)):
    row("scatter_reduce", scatter, [F(2, 3), 1, N(2, 4, high=2), F(2, 4), reduce, kw(include_self=include_self)])
    row("index_reduce", into_slices, [F(3, 2), 0, N(4, high=2), F(4, 2), reduce, kw(include_self=include_self)])
row("scatter_reduce", scatter, [F(2), 0, np.array([0, 0, 1]), np.array([0.0, 2.0, 3.0]), "prod"])
row("index_copy", into_slices, [F(2, 4), 1, DISTINCT[1], F(2, 2)])
row(
    "index_add",
    lambda x, d, i, s, alpha: into_slices(x, d, i, alpha * s, "sum"),
    [F(5, 2), 0, N(6), F(6, 2), kw(alpha=2)],
)
row(
    "index_fill",
    lambda x, dim, index, value: index_put(x, (..., index), value),
    [F(2, 5), 1, N(3), 7],
    [F(5), 0, N(3), F()],
)
row("index_put", index_put, [F(5, 2), (N(6),), F(2), True], [F(3, 4), (DISTINCT[0], DISTINCT[1]), F(2)])
row(
    "index_put",
    index_put,
    [F(3, 5), (np.array(1), N(6)), F(), True],
    [F(2, 4, 2), (N(2, high=2), np.array(3)), F(2), True],
)
row("put", lambda x, index, *rest: index_put(x.ravel(), index, *rest).reshape(x.shape), [F(2, 3), N(4), F(4), True])
row("masked_scatter", lambda x, mask, source: index_put(x, mask, source[:3]), [F(2, 3), MASK, F(4)])
