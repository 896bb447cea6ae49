"""Probability distributions: samples, densities, moments and divergences, all in batches."""

from ..core.lazy import attach_stand_ins as _attach_stand_ins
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

_attach_stand_ins(__name__)
