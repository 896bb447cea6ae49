"""Special functions. The Bessel and Airy functions and `gammainc` need the `scipy` extra."""

from ..core.naming import name_synonyms as _name_synonyms
from ..ops.elementary import exp2, expm1, log1p, logit, xlogy
from ..ops.elementary import sigmoid as expit
from ..ops.erf import erf, erfc, erfinv
from ..ops.gamma import digamma, i0, i1, polygamma
from ..ops.gamma import igamma as gammainc
from ..ops.gamma import igammac as gammaincc
from ..ops.gamma import lgamma as gammaln
from ..ops.gamma import mvlgamma as multigammaln
from ..ops.rounding import round
from ..ops.softmax import log_softmax, logsumexp, softmax
from ..ops.trigonometry import sinc
from . import _bessel, _polynomials, _probability
from ._bessel import *
from ._polynomials import *
from ._probability import *

psi = digamma

__all__ = [
    "digamma", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammainc", "gammaincc", "gammaln", "i0", "i1",
    "log1p", "log_softmax", "logit", "logsumexp", "multigammaln", "polygamma", "psi", "round", "sinc", "softmax",
    "xlogy",
]  # fmt: skip
__all__ += _bessel.__all__
__all__ += _polynomials.__all__
__all__ += _probability.__all__

_name_synonyms(globals())
