import numpy as np

import rushlight

from . import B, C, F, N, kw, row

OVER_DIMS = [F(2, 3)], [F(2, 3, 2), 1], [F(2, 3, 2), (0, 2), True], [F()]
OVER_ONE_DIM = [F(2, 3)], [F(2, 3), 0], [F(2, 3), -1, True]


def over(reduce):
    return lambda x, dim=None, keepdim=False: reduce(x, axis=dim, keepdims=keepdim)


def with_position(reduce, find):
    return lambda x, *where: (over(reduce)(x, *where), over(find)(x, *where)) if where else reduce(x)


row("sum", over(np.sum), *OVER_DIMS, [C(2, 3), 0], [N(2, 3), kw(dim=1)])
row("mean", over(np.mean), *OVER_DIMS, [C(2, 3), 0])
row("Tensor.sum_to_size", lambda x, size: x.sum((0, 2))[:, None], [F(2, 3, 2), (3, 1)])
row("any", over(np.any), [B(2, 3)], [B(2, 3), 1, True])
row("all", over(np.all), [B(2, 3)], [B(2, 3), 1, True])
row("amax", over(np.max), *OVER_DIMS)
row("amin", over(np.min), *OVER_DIMS)
row("argmax", over(np.argmax), *OVER_ONE_DIM)
row("argmin", over(np.argmin), *OVER_ONE_DIM)
row("max", with_position(np.max, np.argmax), *OVER_ONE_DIM)
row("min", with_position(np.min, np.argmin), *OVER_ONE_DIM)
row("aminmax", lambda x, **where: (over(np.min)(x, **where), over(np.max)(x, **where)), [F(2, 3)], [F(2, 3), kw(dim=1)])

WITH_NAN = F(2, 3).map(lambda x: np.where([True, False, True], x, [[np.nan], [1]]))
row("nansum", over(np.nansum), *OVER_DIMS, [WITH_NAN, 1], [N(2, 3), 0])
row("nanmean", over(np.nanmean), *OVER_DIMS, [WITH_NAN, 1], [C(2, 3), 0])


def spread(measure, with_mean=False):
    def reference(x, dim=None, unbiased=True, keepdim=False, correction=None):
        found = measure(x, dim, ddof=unbiased if correction is None else correction, keepdims=keepdim)
        return (found, x.mean(dim, keepdims=keepdim)) if with_mean else found

    return reference


SPREADS = [F(2, 3)], [F(2, 3, 2), (0, 2), False, True], [C(2, 3), 1], [F(4), kw(correction=2)]
row("var", spread(np.var), *SPREADS)
row("std", spread(np.std), *SPREADS)
row("var_mean", spread(np.var, with_mean=True), *SPREADS)
row("std_mean", spread(np.std, with_mean=True), *SPREADS)
row("cov", np.cov, [F(2, 4)], [C(2, 3)], [F(3)])
row("cov", np.cov, [F(2, 3), kw(fweights=N(3, low=1), aweights=F(3, low=0.5))])
row("corrcoef", lambda x: np.corrcoef(x)[0, 1], [F(2, 4)], [C(2, 3)], call=lambda x: rushlight.corrcoef(x)[0, 1])


def log_sum_exp(x, axis, keepdims=False):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


ALONG = [F(2, 3), 1], [F(3, 2, 2), 0]
row("softmax", lambda x, dim: np.exp(x - log_sum_exp(x, dim, True)), *ALONG, [F(), 0])
row("log_softmax", lambda x, dim: x - log_sum_exp(x, dim, True), *ALONG, [F(), 0])
row("logsumexp", log_sum_exp, *ALONG, [F(2, 3, 2), (0, 2), True], [C(2, 3), 0], [F(), 0])


def running(ufunc, find):
    def reference(x, dim):
        indices = [n - find(np.flip(x.take(range(n + 1), dim), dim), dim) for n in range(x.shape[dim])]
        return ufunc.accumulate(x, dim), np.stack(indices, dim)

    return reference


WITH_ZEROS = np.array([[2.0, 0, 3, 0, 5], [1, 2, 0, 4, 3]])
row("prod", over(np.prod), *OVER_ONE_DIM, [F()], [WITH_ZEROS, 1], [C(2, 3), 1], [N(2, 3), 0])
row("cumsum", np.cumsum, *ALONG, [C(2, 3), 1], [N(2, 3), 0])
row("cumprod", np.cumprod, *ALONG, [WITH_ZEROS, 1], [C(2, 3), 1], [N(2, 3), 0])
row("logcumsumexp", lambda x, dim: np.log(np.exp(x).cumsum(dim)), *ALONG, [C(5).map(lambda x: x / 2), 0])
row("cummax", running(np.maximum, np.argmax), *ALONG, [N(2, 6), 1])
row("cummin", running(np.minimum, np.argmin), *ALONG, [N(2, 6), 1])


def slopes(x, spacing=(), dim=None, edge_order=1):
    return np.gradient(x, *spacing, axis=dim, edge_order=edge_order)


def area(y, x=None, dx=1.0, dim=-1):
    return np.trapezoid(y, x, dx, dim)


def running_area(y, x=None, dx=1.0, dim=-1):
    parts = [[None if a is None else a.take(range(n + 1), dim) for a in (y, x)] for n in range(1, y.shape[dim])]
    return np.stack([area(*part, dx, dim) for part in parts], dim)


POSITIONS = F(4, low=0.5).map(np.cumsum)
AREAS = [F(2, 4)], [F(4, 2), POSITIONS, kw(dim=0)], [C(2, 3), kw(dx=0.5)], [F(2, 3), F(2, 3)]
row("diff", np.diff, [F(2, 3)], [F(4, 2), 2, 0], [C(3), kw(prepend=C(1), append=C(2))], [B(5)])
row("gradient", slopes, [F(2, 3)], [C(3), kw(spacing=[0.5])], [F(4, 2), kw(spacing=[POSITIONS], dim=0, edge_order=2)])
row("trapezoid", area, *AREAS)
row("cumulative_trapezoid", running_area, *AREAS)


def _by_segments(x, reduce, lengths):
    return np.stack([getattr(np, reduce)(part, 0) for part in np.split(x, np.cumsum(lengths)[:-1])])


row(
    "segment_reduce", _by_segments, *[[F(5, 2), how, kw(lengths=np.array([2, 3]))] for how in ("sum", "mean", "max")],
)  # fmt: skip
