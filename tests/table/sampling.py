import numpy as np

from . import F, N, row

CHANCES = F(2, 3, low=0.1, high=0.9)

for name in "bernoulli", "Tensor.bernoulli_", "Tensor.cauchy_", "Tensor.exponential_", "Tensor.log_normal_":
    row(name, np.zeros_like, [CHANCES], random=True)
row("Tensor.geometric_", lambda x, p: x, [F(2, 3), 0.3], random=True)
row("normal", np.add, [F(2, 1), CHANCES], [1.0, CHANCES], [F(3), 2.0], random=True)
row("multinomial", lambda x, n, _=False: np.zeros((2, n), int), [CHANCES, 2], [CHANCES, 5, True], random=True)
row("Tensor.random_", lambda x, *bounds: x, [F(2, 3)], [N(3), 4], [N(3), -2, 2], random=True)
row("randint_like", lambda x, *bounds: x, [F(2, 3), 4], [N(3), -2, 2], random=True)
row("poisson", np.zeros_like, [CHANCES], random=True)
row("binomial", np.add, [np.array([3.0, 4, 5]), CHANCES], random=True)
