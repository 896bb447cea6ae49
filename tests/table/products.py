import numpy as np

from . import C, F, row

row(
    "matmul", np.matmul,
    [F(2, 3), F(3, 2)], [F(3), F(3)], [F(2, 2, 3), F(3)], [F(3), F(2, 3, 2)], [F(2, 1, 2, 3), F(2, 3, 1)],
    [C(2, 3), C(3, 2)],
)  # fmt: skip
