"""What models and analyses spend their time on."""

import numpy as np

from .case import operator
from .data import labels, normal


def positive_definite(count: int, size: int) -> np.ndarray:
    factors = normal(count, size, size)
    return factors @ factors.mT + size * np.eye(size, dtype=np.float32)


ON_A_MATRIX = {
    "add": lambda torch, x: x + x,
    "add a row": lambda torch, x: x + x[0],
    "exp": lambda torch, x: x.exp(),
    "sigmoid": lambda torch, x: x.sigmoid(),
    "gelu": lambda torch, x: torch.nn.functional.gelu(x),
    "where": lambda torch, x: torch.where(x > 0, x, 0.5),
    "mask select": lambda torch, x: x[x > 0],
    "sum(0)": lambda torch, x: x.sum(0),
    "var(1)": lambda torch, x: x.var(1),
    "max(1)": lambda torch, x: x.max(1),
    "cumsum": lambda torch, x: x.cumsum(1),
    "softmax": lambda torch, x: x.softmax(-1),
    "logsumexp": lambda torch, x: x.logsumexp(-1),
    "layer_norm": lambda torch, x: torch.nn.functional.layer_norm(x, (1024,)),
    "transposed copy": lambda torch, x: x.t().contiguous(),
    "sort": lambda torch, x: x.sort(-1).values,
    "topk": lambda torch, x: x.topk(10).values,
    "matmul": lambda torch, x: x @ x,
}

CASES = [
    *(operator(f"{name} (1024, 1024)", lambda: normal(1024, 1024), call) for name, call in ON_A_MATRIX.items()),
    operator(
        "index_add",
        lambda: (labels(1000, 20000), normal(20000, 64)),
        lambda torch, index, x: torch.zeros(1000, 64).index_add_(0, index, x),
    ),
    operator("bmm (512, 32, 32)", lambda: normal(512, 32, 32), lambda torch, x: x @ x.mT),
    operator(
        "conv2d 3x3",
        lambda: (normal(8, 64, 56, 56), normal(64, 64, 3, 3)),
        lambda torch, x, weight: torch.nn.functional.conv2d(x, weight, padding=1),
    ),
    operator(
        "conv2d depthwise",
        lambda: (normal(8, 64, 56, 56), normal(64, 1, 3, 3)),
        lambda torch, x, weight: torch.nn.functional.conv2d(x, weight, padding=1, groups=64),
    ),
    operator("max_pool2d", lambda: normal(8, 64, 56, 56), lambda torch, x: torch.nn.functional.max_pool2d(x, 2)),
    operator(
        "causal attention",
        lambda: normal(4, 8, 256, 64),
        lambda torch, x: torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True),
    ),
    operator("cholesky (4096, 8, 8)", lambda: positive_definite(4096, 8), lambda torch, x: torch.linalg.cholesky(x)),
]
