"""Neural networks: `Module`, the layers, and their functional forms."""

from . import functional as functional
from . import init as init
from . import utils as _utils
from .modules import *
from .parameter import *

utils = _utils  # the star above brings `modules.utils` under this name
