"""Neural networks: `Module`, the layers, and their functional forms."""

from ..core.lazy import attach_stand_ins as _attach_stand_ins
from . import attention as attention
from . import common_types as common_types
from . import functional as functional
from . import grad as grad
from . import init as init
from . import parallel as parallel
from . import utils as _utils
from .modules import *
from .parallel.data_parallel import *
from .parameter import *

utils = _utils  # the star above brings `modules.utils` under this name
_attach_stand_ins(__name__)
