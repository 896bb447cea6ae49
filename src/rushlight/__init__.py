"""PyTorch's tensor API on NumPy, with numba kernels for the CPU: `import rushlight as torch`."""

import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import autograd as autograd
from . import methods as _methods
from .autograd.modes import *
from .core import dtypes as _dtypes
from .core.attributes import *
from .core.dispatch import *
from .core.dtypes import *
from .core.lazy import lazy_namespace as _lazy_namespace
from .core.printing import *
from .core.promotion import *
from .core.tensor import *
from .kernels.cores import *
from .ops.activation import *
from .ops.arithmetic import *
from .ops.bincount import *
from .ops.clamp import *
from .ops.combine import *
from .ops.compare import *
from .ops.complex import *
from .ops.convert import *
from .ops.copy import *
from .ops.create import *
from .ops.diagonals import *
from .ops.elementary import *
from .ops.erf import *
from .ops.extremes import *
from .ops.fused import *
from .ops.gather import *
from .ops.generator import *
from .ops.isnan import *
from .ops.join import *
from .ops.like import *
from .ops.logic import *
from .ops.matmul import *
from .ops.nonzero import *
from .ops.norm import *
from .ops.order import *
from .ops.power import *
from .ops.products import *
from .ops.random import *
from .ops.rearrange import *
from .ops.reduce import *
from .ops.rounding import *
from .ops.sampling import *
from .ops.scan import *
from .ops.scatter import *
from .ops.shape import *
from .ops.slicing import *
from .ops.softmax import *
from .ops.sort import *
from .ops.split import *
from .ops.squeeze import *
from .ops.statistics import *
from .ops.strided import *
from .ops.triangular import *
from .ops.trigonometry import *
from .ops.unique import *
from .ops.view_forms import *

if _typing.TYPE_CHECKING:
    from . import fft as fft
    from . import func as func
    from . import linalg as linalg
    from . import nested as nested
    from . import nn as nn
    from . import optim as optim
    from . import random as random
    from . import serialization as serialization
    from . import signal as signal
    from . import sparse as sparse
    from . import special as special
    from . import storage as storage
    from . import testing as testing
    from . import utils as utils
    from . import variants as variants
    from .compat.aliasing import *
    from .func.vectorize import *
    from .linalg.legacy import *
    from .ops.calculus import *
    from .ops.distance import *
    from .ops.einsum import *
    from .ops.gamma import *
    from .ops.histogram import *
    from .serialization import *
    from .signal.spectral import *
    from .storage import *
    from .variants.quantized import *
    from .variants.sparse import *
else:
    __getattr__, __dir__ = _lazy_namespace(
        __name__,
        modules=[
            "fft", "func", "linalg", "nested", "nn", "optim", "random", "serialization", "signal", "sparse", "special",
            "storage", "testing", "utils", "variants",
        ],
        members_of=[  # searched in this order, so the quick and common come first
            "ops.einsum", "compat.aliasing", "func.vectorize", "storage", "serialization", "ops.gamma", "ops.distance",
            "ops.calculus", "ops.histogram", "linalg.legacy", "signal.spectral", "variants.quantized",
            "variants.sparse",
        ],
    )  # fmt: skip

__version__ = "0.1.0"

bool, short, int, long = _dtypes.bool_, _dtypes.int16, _dtypes.int32, _dtypes.int64
half, float, double = _dtypes.float16, _dtypes.float32, _dtypes.float64
cfloat, cdouble = _dtypes.complex64, _dtypes.complex128
newaxis = None
