"""PyTorch's tensor API on NumPy, with numba kernels for the CPU: `import rushlight as torch`."""

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from . import autograd
from . import methods as _methods
from .autograd.modes import (
    enable_grad,
    inference_mode,
    is_anomaly_enabled,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from .core.attributes import (
    Size,
    channels_last,
    channels_last_3d,
    contiguous_format,
    device,
    layout,
    memory_format,
    preserve_format,
    strided,
)
from .core.dispatch import OutOfMemoryError, detach
from .core.dtypes import (
    bfloat16,
    complex64,
    complex128,
    dtype,
    finfo,
    float16,
    float32,
    float64,
    get_default_dtype,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from .core.dtypes import bool_ as bool
from .core.lazy import lazy_attributes as _lazy_attributes
from .core.printing import set_printoptions
from .core.promotion import can_cast, promote_types, result_type
from .core.tensor import Tensor
from .kernels.cores import get_num_threads, set_num_threads
from .ops.arithmetic import abs, add, div, floor_divide, mul, neg, positive, pow, remainder, sgn, sub
from .ops.bincount import bincount
from .ops.compare import allclose, eq, equal, ge, gt, isclose, le, lt, masked_fill, maximum, minimum, ne, where
from .ops.complex import conj, imag, is_complex, real, view_as_complex, view_as_real
from .ops.copy import clone, fill_, is_floating_point, zero_
from .ops.create import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    is_tensor,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from .ops.elementary import cos, exp, log, sin, sqrt, tanh
from .ops.extremes import amax, amin, argmax, argmin, max, min
from .ops.isnan import hasnan, isfinite, isinf, isnan
from .ops.join import cat, stack
from .ops.logic import (
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
)
from .ops.matmul import matmul
from .ops.nonzero import argwhere, count_nonzero, is_nonzero, nonzero, nonzero_static
from .ops.random import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
    seed,
    set_rng_state,
)
from .ops.reduce import all, any, mean, sum
from .ops.shape import broadcast_shapes, broadcast_to, flatten, movedim, numel, permute, ravel, reshape, t, transpose
from .ops.slicing import diagonal, narrow, select, unbind
from .ops.squeeze import squeeze, squeeze_copy, unsqueeze
from .ops.strided import as_strided
from .ops.triangular import tril, tril_indices, triu, triu_indices

if TYPE_CHECKING:
    from . import func
    from .func import vmap
else:
    __getattr__ = _lazy_attributes(__name__, modules=["func"], func=["vmap"])

__version__ = "0.1.0"

half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
short, int, long = int16, int32, int64
newaxis = None
