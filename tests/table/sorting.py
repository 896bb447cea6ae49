import itertools

import numpy as np

from . import F, N, kw, row


def ordered(x, dim=-1, descending=False):
    indices = np.argsort(-x if descending else x, dim, stable=True)
    return np.take_along_axis(x, indices, dim), indices


def top(x, k, dim=-1, largest=True):
    return [part.take(range(k), dim) for part in ordered(x, dim, largest)]


SORTS = [F(2, 4)], [F(3, 2), 0, True], [N(2, 9), 1, True]
row("sort", ordered, *SORTS)
row("argsort", lambda *args: ordered(*args)[1], *SORTS)
row("msort", lambda x: np.sort(x, 0), [F(3, 2)])
row("topk", top, [F(2, 5), 2], [F(4, 2), 3, 0, False], [F(3), 3])


def at_rank(x, k, dim=-1, keepdim=False):
    return [part.take([k - 1] if keepdim else k - 1, dim) for part in ordered(x, dim)]


def middle(x, dim=None, keepdim=False):
    return middle(x.ravel(), 0)[0] if dim is None else at_rank(x, (x.shape[dim] + 1) // 2, dim, keepdim)


def commonest(x):
    value = np.bincount(x).argmax()
    return value, np.flatnonzero(x == value)[-1]


def fraction(quantile):
    def reference(x, q, dim=None, keepdim=False, interpolation="linear"):
        return quantile(x, q, dim, keepdims=keepdim, method=interpolation)

    return reference


MIDDLES = [F(2, 3)], [F(2, 5), 1], [F(4, 2), 0, True]
Q = F(2, low=0, high=1)
FRACTIONS = [F(2, 3), 0.3], [F(3, 2), Q, 0, True], [F(2, 4), Q, 1]
WITH_NAN = F(5).map(lambda x: np.append(x, np.nan))
row("kthvalue", at_rank, [F(2, 4), 2], [F(3, 2), 3, 0, True])
row("median", middle, *MIDDLES)
row("nanmedian", middle, *MIDDLES, [WITH_NAN], [WITH_NAN, 0])
row("mode", commonest, [N(9)], [N(4, high=2)])
row("mode", lambda x, dim: (x.min(dim), x.argmin(dim)), [F(3, 2), 0])
row("quantile", fraction(np.quantile), *FRACTIONS)
for method in "lower", "higher", "midpoint", "nearest":
    row("quantile", fraction(np.quantile), [F(5), 0.4, kw(interpolation=method)])
row("nanquantile", fraction(np.nanquantile), *FRACTIONS, [WITH_NAN, 0.6])


def distinct(x, dim=None, **extras):
    return np.unique(x, axis=dim, **extras)


def runs(x, return_inverse, return_counts):
    values, counts = np.array([(value, len(list(run))) for value, run in itertools.groupby(x)]).T
    return values, np.repeat(np.arange(len(counts)), counts), counts


def search_each(rows, x, side="left"):
    return np.array([np.searchsorted(*pair, side) for pair in zip(rows, x)])


EXTRAS = {"return_inverse": True, "return_counts": True}
row("unique", distinct, [F(2, 3)], [N(3, 4), kw(EXTRAS)], [N(2, 9, high=2), kw(EXTRAS, dim=1)], vmap=False)
row("unique_consecutive", runs, [N(9, high=2), kw(EXTRAS)], vmap=False)
row("isin", np.isin, [N(2, 3), N(3)], [N(4), 2], [1, N(3), kw(invert=True)])
row("searchsorted", np.searchsorted, [F(4).map(np.sort), F(2, 3)], [N(5).map(np.sort), 2, kw(side="right")])
row("searchsorted", search_each, [N(2, 4).map(np.sort), N(2, 3), kw(side="right")])
row("searchsorted", np.searchsorted, [np.array([3, 1, 2]), N(4), kw(sorter=np.array([1, 2, 0]))])
row("bucketize", lambda x, edges, right=False: np.digitize(x, edges, not right), [N(2, 3), N(4).map(np.sort)])


def binned(x, bins, range=None, weight=None, density=False):
    hist, edges = np.histogram(x, bins, range, density, weight)
    return hist.astype(float), edges


row("histc", lambda x, bins, *ends: binned(x, bins, ends or None)[0], [F(3, 4), 3], [F(9), 4, -1, 1], order=0)
row("histogram", binned, [F(3, 4), 3], [F(9), 2, kw(range=(-1, 2), weight=F(9), density=True)], order=0)
row("histogram", binned, [F(9), F(4).map(np.sort)], order=0)
row("histogramdd", np.histogramdd, [F(9, 2), (2, 3)], [F(9, 3), 2, kw(density=True)], order=0)
