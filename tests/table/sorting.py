import numpy as np

from . import F, N, row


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
