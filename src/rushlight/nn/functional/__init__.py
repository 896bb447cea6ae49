"""The layers as functions."""

from ._activation import *
from ._adaptive import *
from ._attention import *
from ._convolution import *
from ._distance import *
from ._dropout import *
from ._embedding import *
from ._linear import *
from ._loss import *
from ._multi_head import *
from ._normalization import *
from ._padding import *
from ._pooling import *
from ._vision import *
