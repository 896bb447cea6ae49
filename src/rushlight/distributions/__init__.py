"""Probability distributions: samples, densities, moments and divergences, all in batches."""

from ..core.lazy import also_known_as as _also_known_as
from . import constraints as constraints
from . import kl as kl
from . import transforms as transforms
from . import utils as utils
from ._categorical import *
from ._circular import *
from ._compound import *
from ._continuous import *
from ._counts import *
from ._derived import *
from ._gamma import *
from ._matrices import *
from ._multivariate import *
from ._relaxed import *
from ._tilted import *
from .constraint_registry import *
from .distribution import *
from .kl import *
from .transforms import *

_also_known_as(
    __name__,
    """bernoulli beta binomial categorical cauchy chi2 continuous_bernoulli dirichlet exp_family exponential
    fishersnedecor gamma generalized_pareto geometric gumbel half_cauchy half_normal independent inverse_gamma
    kumaraswamy laplace lkj_cholesky log_normal logistic_normal lowrank_multivariate_normal mixture_same_family
    multinomial multivariate_normal negative_binomial normal one_hot_categorical pareto poisson relaxed_bernoulli
    relaxed_categorical studentT transformed_distribution uniform von_mises weibull wishart""",
)
