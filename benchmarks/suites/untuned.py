"""Operators that have no kernel, or none for the case, and lose to PyTorch by the most."""

import numpy as np

from .case import operator
from .data import labels, normal

ON_A_MATRIX = {
    "prod(1)": lambda torch, x: (x * 0.01 + 1).prod(1),
    "cumprod": lambda torch, x: (x * 0.01 + 1).cumprod(1),
    "cummax": lambda torch, x: x.cummax(1).values,
    "remainder": lambda torch, x: x % 0.3,
    "erf": lambda torch, x: x.erf(),
    "flip": lambda torch, x: x.flip(1),
    "rfft": lambda torch, x: torch.view_as_real(torch.fft.rfft(x)),
    "batch_norm": lambda torch, x: torch.nn.functional.batch_norm(x, None, None, training=True),
}
IN_FLOAT64 = {
    "gelu": lambda torch, x: torch.nn.functional.gelu(x),
    "softmax": lambda torch, x: x.softmax(-1),
    "layer_norm": lambda torch, x: torch.nn.functional.layer_norm(x, (1024,)),
}
BY_INDEX = {
    "gather": lambda torch, x, index: x.gather(1, index),
    "scatter_add": lambda torch, x, index: x.scatter_add(1, index, x),
}
ON_IMAGES = {
    "reflecting pad": lambda torch, x: torch.nn.functional.pad(x, (2, 2, 2, 2), "reflect"),
    "bilinear interpolate": lambda torch, x: torch.nn.functional.interpolate(x, scale_factor=2.0, mode="bilinear"),
}
SOLVERS = {
    "lu_factor": lambda torch, x: torch.linalg.lu_factor(x).LU,
    "solve_triangular": lambda torch, x: torch.linalg.solve_triangular(x, x.T, upper=True),
    "inv": lambda torch, x: torch.linalg.inv(x),
}
GROUPS = [
    (ON_A_MATRIX, "(1024, 1024)", lambda: normal(1024, 1024)),
    (IN_FLOAT64, "(1024, 1024) float64", lambda: normal(1024, 1024, dtype=np.float64)),
    (BY_INDEX, "(1024, 1024)", lambda: (normal(1024, 1024), labels(1024, 1024, 1024))),
    (ON_IMAGES, "(8, 32, 56, 56)", lambda: normal(8, 32, 56, 56)),
    (SOLVERS, "(256, 256)", lambda: normal(256, 256) + 30 * np.eye(256, dtype=np.float32)),
]

CASES = [operator(f"{name} {size}", inputs, call) for calls, size, inputs in GROUPS for name, call in calls.items()]
