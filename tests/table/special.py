import functools

import numpy as np
from scipy import special

from . import F, N, row

REAL = [F(2, 3)], [F()]
POSITIVE = F(2, 3, low=0.5, high=15)
NEGATIVE = F(3, low=-2.8, high=-2.2)
DEGREES = N(3, low=1)  # integers, which also keeps the derivative checks off an operand that has none


def polygamma(n, x):
    return np.asarray(special.polygamma(n, x))


row("lgamma", special.gammaln, [POSITIVE], [NEGATIVE], [F(low=0.1)])
row("digamma", special.digamma, [POSITIVE], [NEGATIVE], [F(low=0.1)])
row("polygamma", polygamma, [0, POSITIVE], [1, POSITIVE], [1, NEGATIVE], [4, POSITIVE])
row("Tensor.polygamma", lambda x, n: polygamma(n, x), [POSITIVE, 2])
row("mvlgamma", special.multigammaln, [POSITIVE, 1], [F(3, low=2, high=5), 4])
row("igamma", special.gammainc, [DEGREES, POSITIVE])
row("igammac", special.gammaincc, [DEGREES, POSITIVE])
row("i0", special.i0, *REAL, [np.zeros(1)])

for name in "erfcx", "ndtr", "i1", "i0e", "i1e":
    row(f"special.{name}", getattr(special, name), *REAL)
row("special.log_ndtr", special.log_ndtr, *REAL, [np.array([-50.0, 0, 50])])
row("special.ndtri", special.ndtri, [F(2, 3, low=0.05, high=0.95)])
row("special.entr", special.entr, [POSITIVE])
row("special.xlog1py", special.xlog1py, [F(3), POSITIVE], [F(3), 1.5], [1.5, POSITIVE])
row("special.zeta", special.zeta, [2.5, POSITIVE], [N(3, low=2), POSITIVE], [3, NEGATIVE])

for name, reference in {
    "airy_ai": lambda x: special.airy(x)[0],
    "bessel_j0": functools.partial(special.jv, 0),
    "bessel_j1": functools.partial(special.jv, 1),
    "bessel_y0": functools.partial(special.yv, 0),
    "bessel_y1": functools.partial(special.yv, 1),
    "modified_bessel_k0": functools.partial(special.kv, 0),
    "modified_bessel_k1": functools.partial(special.kv, 1),
    "scaled_modified_bessel_k0": functools.partial(special.kve, 0),
    "scaled_modified_bessel_k1": functools.partial(special.kve, 1),
    "spherical_bessel_j0": lambda x: np.sin(x) / x,
}.items():
    row(f"special.{name}", reference, [POSITIVE], order=0)

for name, reference in {
    "chebyshev_polynomial_t": lambda x, n: special.eval_chebyt(n, x),
    "chebyshev_polynomial_u": lambda x, n: special.eval_chebyu(n, x),
    "chebyshev_polynomial_v": lambda x, n: np.cos((n + 0.5) * np.acos(x)) / np.cos(np.acos(x) / 2),
    "chebyshev_polynomial_w": lambda x, n: np.sin((n + 0.5) * np.acos(x)) / np.sin(np.acos(x) / 2),
    "hermite_polynomial_h": lambda x, n: special.eval_hermite(n, x),
    "hermite_polynomial_he": lambda x, n: special.eval_hermitenorm(n, x),
    "laguerre_polynomial_l": lambda x, n: special.eval_laguerre(n, x),
    "legendre_polynomial_p": lambda x, n: special.eval_legendre(n, x),
}.items():
    samples = [F(2, 3, low=0, high=1), N(3, high=8)], [F(3, low=0, high=1), 3]
    row(f"special.{name}", reference, *samples, order=0)
    if "chebyshev" in name:
        row(f"special.shifted_{name}", lambda x, n, plain=reference: plain(2 * x - 1, n), *samples, order=0)
