import numpy as np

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
