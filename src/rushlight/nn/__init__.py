"""Neural networks: `Module`, the layers, and their functional forms."""

from . import functional as functional
from . import init as init
from .modules import *
from .parameter import *
