import numpy as np

from . import B, C, F, N, kw, row

WITH_NAN = np.array([[1.0, np.nan, 0.0], [np.inf, -np.inf, 2.0]])
SPARSE = np.array([[0.0, 1.5, 0.0], [2.0, 0.0, -1.0]])


def keep(side):
    return lambda x, diagonal=0, fill_value=0: np.where(side(np.ones(x.shape, bool), diagonal), x, fill_value)


def nonzero(x, as_tuple=False):
    return np.nonzero(x) if as_tuple else np.argwhere(x)


def nonzero_static(x, size, fill_value=-1):
    return np.concatenate([np.argwhere(x), np.full((size, x.ndim), fill_value)])[:size]


def bincount(x, weights=None, minlength=0, dim=-1):
    hits = np.moveaxis(x, dim, -1)[..., None] == np.arange(max(x.max() + 1, minlength))
    terms = hits if weights is None else hits * np.moveaxis(weights, dim, -1)[..., None]
    return np.moveaxis(terms.sum(-2), -1, dim)


def squeeze(x, dim=None):
    return x.squeeze(None if dim is None else tuple(d for d in np.atleast_1d(dim) if x.shape[d] == 1))


TRIANGLES = [F(3, 4)], [F(2, 4, 3), 1], [C(3, 3), -1], [N(2, 3)], [F(3, 3), kw(fill_value=7.0)]
row("triu", keep(np.triu), *TRIANGLES)
row("tril", keep(np.tril), *TRIANGLES)
row("triu_indices", lambda r, c, k=0: np.array(np.triu_indices(r, k, c)), [3, 4], [4, 3, -1])
row("tril_indices", lambda r, c, k=0: np.array(np.tril_indices(r, k, c)), [3, 4], [4, 3, -1])

row("nonzero", nonzero, [SPARSE], [B(2, 3, 2)], [SPARSE, kw(as_tuple=True)], vmap=False)
row("argwhere", np.argwhere, [SPARSE], meta=False)
row("nonzero_static", nonzero_static, [B(3, 4), kw(size=5)], [SPARSE, kw(size=4, fill_value=9)])
row("count_nonzero", lambda x, dim=None: np.int64(np.count_nonzero(x, dim)), [B(3, 4)], [N(3, 4), 1])
row("is_nonzero", bool, [np.array(2.0)], [np.array(False)], vmap=False)

row("isnan", np.isnan, [WITH_NAN], [N(3)])
row("isinf", np.isinf, [WITH_NAN])
row("isfinite", np.isfinite, [WITH_NAN])
row("hasnan", lambda x: bool(np.isnan(x).any()), [WITH_NAN], [F(3)], vmap=False)

row(
    "bincount",
    bincount,
    [N(9), None, 5],
    [N(9), F(9), 6],
    [N(6), C(6), 5],
    [N(4, 3), F(4, 3), 5, kw(dim=0)],
    meta=False,
)

SQUEEZES = [F(2, 1, 3, 1)], [F(1, 2, 1), 0], [F(2, 1, 2, 1), (1, 2, -1)], [F(1, 2), ()]
row("squeeze", squeeze, *SQUEEZES)
row("squeeze_copy", squeeze, *SQUEEZES)
row("unsqueeze", np.expand_dims, [F(2, 3), 1], [F(), -1], [F(2), (0, 2)])
