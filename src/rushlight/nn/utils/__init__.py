"""Tools that act on modules and their parameters."""

from ...core.lazy import also_known_as as _also_known_as
from . import parametrizations as parametrizations
from . import parametrize as parametrize
from . import rnn as rnn
from ._norm_hooks import *
from ._norm_hooks import SpectralNorm as SpectralNorm
from ._norm_hooks import WeightNorm as WeightNorm
from .clip_grad import *
from .convert_parameters import *
from .fusion import *
from .init import *

_also_known_as(__name__, "spectral_norm weight_norm")
