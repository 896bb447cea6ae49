"""Tools that act on modules and their parameters."""

from ...core.lazy import attach_stand_ins as _attach_stand_ins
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

_attach_stand_ins(__name__)
