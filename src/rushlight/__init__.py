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
from .core.devices import *
from .core.dispatch import *
from .core.dtypes import *
from .core.instances import watch_classes as _watch_classes
from .core.lazy import lazy_namespace as _lazy_namespace
from .core.naming import name_synonyms as _name_synonyms
from .core.printing import *
from .core.promotion import *
from .core.tensor import *
from .kernels.cores import *
from .ops.arithmetic import *
from .ops.bincount import *
from .ops.compare import *
from .ops.complex import *
from .ops.convert import *
from .ops.copy import *
from .ops.create import *
from .ops.isnan import *
from .ops.join import *
from .ops.like import *
from .ops.logic import *
from .ops.matmul import *
from .ops.nonzero import *
from .ops.power import *
from .ops.reduce import *
from .ops.shape import *
from .ops.slicing import *
from .ops.squeeze import *
from .ops.strided import *
from .ops.triangular import *

if _typing.TYPE_CHECKING:
    from . import amp as amp
    from . import distributed as distributed
    from . import distributions as distributions
    from . import export as export
    from . import fft as fft
    from . import func as func
    from . import futures as futures
    from . import hub as hub
    from . import library as library
    from . import linalg as linalg
    from . import masked as masked
    from . import multiprocessing as multiprocessing
    from . import nested as nested
    from . import nn as nn
    from . import optim as optim
    from . import overrides as overrides
    from . import profiler as profiler
    from . import random as random
    from . import return_types as return_types
    from . import serialization as serialization
    from . import signal as signal
    from . import sparse as sparse
    from . import special as special
    from . import storage as storage
    from . import testing as testing
    from . import types as types
    from . import utils as utils
    from . import variants as variants
    from ._compile.compiled import *
    from .amp import *
    from .compat.absent import *
    from .compat.aliasing import *
    from .compat.legacy import *
    from .compat.nn_forms import *
    from .compat.queries import *
    from .compat.settings import *
    from .compat.storage_types import *
    from .func.vectorize import *
    from .linalg.legacy import *
    from .ops.activation import *
    from .ops.calculus import *
    from .ops.clamp import *
    from .ops.combine import *
    from .ops.diagonals import *
    from .ops.distance import *
    from .ops.dlpack import *
    from .ops.einsum import *
    from .ops.elementary import *
    from .ops.erf import *
    from .ops.extremes import *
    from .ops.fused import *
    from .ops.gamma import *
    from .ops.gather import *
    from .ops.generator import *
    from .ops.histogram import *
    from .ops.norm import *
    from .ops.order import *
    from .ops.products import *
    from .ops.random import *
    from .ops.rearrange import *
    from .ops.rounding import *
    from .ops.sampling import *
    from .ops.scan import *
    from .ops.scatter import *
    from .ops.segments import *
    from .ops.softmax import *
    from .ops.sort import *
    from .ops.split import *
    from .ops.statistics import *
    from .ops.trigonometry import *
    from .ops.unique import *
    from .ops.view_forms import *
    from .serialization import *
    from .signal.spectral import *
    from .storage import *
    from .variants.compressed import *
    from .variants.quantized import *
    from .variants.sparse import *

    # Stand-ins (compat/stand_ins/table.py), which have no source for a checker to read.
    accelerator: _typing.Any
    backends: _typing.Any
    compiler: _typing.Any
    cpu: _typing.Any
    cuda: _typing.Any
    fx: _typing.Any
    jit: _typing.Any
    mps: _typing.Any
    onnx: _typing.Any
    version: _typing.Any
    xpu: _typing.Any
else:
    __getattr__, __dir__ = _lazy_namespace(
        __name__,
        modules=[
            "amp", "distributed", "distributions", "export", "fft", "func", "futures", "hub", "library", "linalg",
            "masked", "multiprocessing", "nested", "nn", "optim", "overrides", "profiler", "random", "return_types",
            "serialization", "signal", "sparse", "special", "storage", "testing", "types", "utils", "variants",
            "_utils",
        ],
        members_of=[  # searched in this order, so the quick and common come first
            "compat.legacy", "compat.queries", "compat.settings", "amp",
            "ops.random", "ops.generator", "ops.elementary", "ops.extremes", "ops.activation", "ops.softmax",
            "ops.split", "ops.gather", "ops.rearrange", "ops.products", "ops.statistics", "ops.trigonometry",
            "ops.clamp", "ops.rounding", "ops.fused", "ops.norm", "ops.scan", "ops.sort", "ops.scatter", "ops.sampling",
            "ops.combine", "ops.diagonals", "ops.unique", "ops.order", "ops.erf", "ops.view_forms",
            "ops.einsum", "compat.aliasing", "func.vectorize", "storage", "serialization", "ops.gamma", "ops.distance",
            "ops.calculus", "ops.histogram", "linalg.legacy", "signal.spectral", "variants.quantized",
            "variants.sparse", "compat.storage_types", "compat.nn_forms", "ops.dlpack", "_compile.compiled",
            "variants.compressed", "ops.segments", "compat.absent",
        ],
        private={
            "ops": "library",
            "_segment_reduce": "ops.segments",
            "_convert_indices_": "variants.compressed",
            "_standard_gamma": "compat.private",
            **dict.fromkeys(["_assert", "_check", "_foreach_", "_sample_", "_shape_", "_softmax_"], "compat.private"),
        },
    )  # fmt: skip

__version__ = "0.1.0"

bool, short, int, long = _dtypes.bool_, _dtypes.int16, _dtypes.int32, _dtypes.int64
half, float, double = _dtypes.float16, _dtypes.float32, _dtypes.float64
cfloat, cdouble = _dtypes.complex64, _dtypes.complex128
newaxis = None
legacy_contiguous_format = contiguous_format  # noqa: F405

del globals()["ops"]  # it is the private package; PyTorch's name for the registry of operators loads on first use
_name_synonyms(globals())
_watch_classes()
