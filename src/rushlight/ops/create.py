"""New tensors that are filled by rule, and the options that every factory takes."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import TypedDict, Unpack, cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import MAX_DIMS, Dims, as_int, as_ints, as_number, check_shape, require_tensor, spread_ints
from ..core.attributes import DeviceLike, as_device, preserve_format, strided
from ..core.dispatch import OutOfMemoryError, ambient_anywhere, bind, is_readable, out_of_memory
from ..core.dtypes import as_dtype, get_default_dtype
from ..core.forms import deliver
from ..core.geometry import dim_order, empty_in_order
from ..core.meta import hollow
from ..core.primitive import FACTORY, Primitive, primitive, quiet
from ..core.promotion import common_dtype, dtype_of_number, fit_number
from ..core.tensor import Array, Number, Shape, Tensor, wrap
from ..kernels.strides import reach

__all__ = [
    "arange", "empty", "empty_permuted", "empty_strided", "eye", "full", "linspace", "logspace", "ones",
    "range", "scalar_tensor", "zeros",
]  # fmt: skip


class Options(TypedDict, total=False):
    """The keywords that every factory takes."""

    dtype: dtypes.dtype | type | None
    layout: attributes.layout | None
    device: DeviceLike
    requires_grad: bool
    pin_memory: bool  # it only speeds up copies to a GPU, so ordinary memory serves
    names: Sequence[str | None] | None


class OutOptions(Options, total=False):
    out: Tensor | None


_KEYWORDS = frozenset(OutOptions.__annotations__)


def chosen_dtype(name: str, default: dtypes.dtype, options: OutOptions | Options) -> dtypes.dtype:
    """The dtype that a factory was asked for, once its other options are known to be harmless."""
    if not options:
        return default
    if not _KEYWORDS.issuperset(options):
        raise TypeError(f"{name}() got an unexpected keyword argument {(options.keys() - _KEYWORDS).pop()!r}")
    if options.get("layout") not in (None, strided):
        raise RuntimeError(f"{name}: layout is {options['layout']!r}; use rushlight.strided")
    dtype, out = options.get("dtype"), options.get("out")
    if dtype is None:
        return default if out is None else require_tensor(name, out, "out").dtype
    return as_dtype(name, dtype)


def finish(name: str, result: Tensor, options: OutOptions | Options) -> Tensor:
    """Apply a factory's `out` and `requires_grad`. A factory resizes its `out` without a warning."""
    if (out := cast(Tensor | None, options.get("out"))) is not None:
        result = deliver(name, result, out.resize_(result.shape) if out.dtype is result.dtype else out)
    if (names := options.get("names")) is not None:
        result = result.refine_names(*names)
    return result.requires_grad_() if options.get("requires_grad") else result


def create(
    name: str, factory: Primitive, shape: Shape, dtype: dtypes.dtype, options: OutOptions | Options, *parameters: object
) -> Tensor:
    """The entry for factories and draws. With no options and no ambient level, the body runs at once."""
    try:
        if not options and not ambient_anywhere:
            return wrap(quiet().run(factory.body, shape, dtype, *parameters))
        device, out = as_device(name, options.get("device")), cast(Tensor | None, options.get("out"))
        device = out.device if device is None and isinstance(out, Tensor) else device
        result = bind(factory, device, shape, dtype, *parameters)
    except OutOfMemoryError as error:  # `bind` named the primitive, which many factories share
        raise out_of_memory(name, error.__context__) from None
    except (MemoryError, ValueError) as error:  # NumPy's ValueError here is a size past 2**63
        raise out_of_memory(name, error) from None
    return finish(name, result, options)


def on_device_of(x: Tensor) -> Options:
    """The options that put a new tensor beside `x`. Mostly there are none, which is quickest."""
    return Options(device=x.device) if ambient_anywhere or type(x._data) is not np.ndarray else Options()


def shape_argument(name: str, sizes: tuple[Dims, ...], size: Dims | None) -> Shape:
    for n in sizes:
        if type(n) is not int or not 0 <= n < 1 << 29:
            break
    else:
        if size is None and 0 < len(sizes) <= MAX_DIMS:
            return sizes  # type: ignore[return-value]
    return check_shape(name, spread_ints(name, "size", sizes, size))


@primitive(FACTORY, shape=lambda shape, dtype, value, order: hollow(shape, dtype._numpy, order))
def full_p(shape: Shape, dtype: dtypes.dtype, value: Number | None, order: Shape | None) -> Array:
    """Uninitialised without a value, and row-major without an order."""
    if order is None and type(value) is int and not value:
        return np.zeros(shape, dtype._numpy)  # the system clears its pages as they are first used
    out = np.empty(shape, dtype._numpy) if order is None else empty_in_order(shape, dtype._numpy, order)
    if value is not None:
        out.fill(value)
    return out


def empty(
    *sizes: Dims, size: Dims | None = None, memory_format: attributes.memory_format | None = None,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """A tensor of uninitialised memory."""
    shape = shape_argument("empty", sizes, size)
    if memory_format is preserve_format:
        raise RuntimeError("empty: a new tensor has no memory format to preserve; use contiguous_format")
    order = None if memory_format is None else tuple(dim_order("empty", np.empty((0,) * len(shape)), memory_format))
    return create("empty", full_p, shape, chosen_dtype("empty", get_default_dtype(), options), options, None, order)


def zeros(*sizes: Dims, size: Dims | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor of zeros."""
    shape, dtype = shape_argument("zeros", sizes, size), chosen_dtype("zeros", get_default_dtype(), options)
    return create("zeros", full_p, shape, dtype, options, 0, None)


def ones(*sizes: Dims, size: Dims | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor of ones."""
    shape, dtype = shape_argument("ones", sizes, size), chosen_dtype("ones", get_default_dtype(), options)
    return create("ones", full_p, shape, dtype, options, 1, None)


def full(size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor filled with one number, whose type gives the default dtype."""
    shape, number = check_shape("full", as_ints("full", "size", size)), as_number("full", "fill_value", fill_value)
    dtype = chosen_dtype("full", dtype_of_number(number), options)
    return create("full", full_p, shape, dtype, options, fit_number("full", number, dtype), None)


@primitive(FACTORY)
def eye_p(shape: Shape, dtype: dtypes.dtype) -> Array:
    return np.eye(shape[0], shape[1], dtype=dtype._numpy)


def eye(n: int, m: int | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A matrix with ones on the main diagonal and zeros elsewhere."""
    shape = check_shape("eye", as_ints("eye", "size", (n, n if m is None else m)))
    return create("eye", eye_p, shape, chosen_dtype("eye", get_default_dtype(), options), options)


@primitive(FACTORY)
def arange_p(shape: Shape, dtype: dtypes.dtype, start: float, step: float) -> Array:
    if start == 0 and step == 1 and dtype is dtypes.int64:
        return np.arange(shape[0], dtype=dtype._numpy)
    numbers: Array = np.arange(shape[0], dtype=np.int64 if type(start) is type(step) is int else np.float64)
    return (numbers * step + start).astype(dtype._numpy, copy=False)


def arange(
    start: float | Tensor | None = None, end: float | Tensor | None = None, step: float | Tensor = 1,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """The numbers from `start` up to but not including `end`, `step` apart. `arange(n)` starts at 0."""
    first, last = (0, start) if end is None else (0 if start is None else start, end)
    first, last, stride = _real("arange", first), _real("arange", last), _real("arange", step)
    _require_progress("arange", first, last, stride)
    exact = isinstance(first + last + stride, int)
    dtype = chosen_dtype("arange", dtypes.int64 if exact else get_default_dtype(), options)
    if dtype._category == dtypes.INTEGER and not int(stride):
        raise ValueError(f"arange: {dtype} cannot count in steps of {stride}; use a floating dtype")
    if dtype is dtypes.bool_ or dtype.is_complex:
        raise NotImplementedError(f"arange: cannot count in {dtype}; use a real dtype and convert")
    # An integer dtype drops the fractions of the bounds, not of each number.
    start, step = (int(first), int(stride)) if exact or dtype._category == dtypes.INTEGER else (first, stride)
    count = -((start - int(last)) // step) if exact or dtype is dtypes.int64 else math.ceil((last - first) / stride)
    return create("arange", arange_p, (int(count),), dtype, options, start, step)


def range(
    start: float | Tensor, end: float | Tensor, step: float | Tensor = 1, **options: Unpack[OutOptions]
) -> Tensor:
    """The older `arange`, which includes `end`, and gives the default floating dtype for integers too."""
    dtype = chosen_dtype("range", get_default_dtype(), options)
    given, whole = [_real("range", value) for value in (start, end, step)], dtype._category == dtypes.INTEGER
    first, last, stride = [int(value) for value in given] if whole else given
    _require_progress("range", first, last, stride)
    wide = dtypes.int64 if whole else dtypes.float64
    numbers = arange(int((last - first) / stride) + 1, dtype=wide, device=options.get("device"))
    return finish("range", (numbers * stride + first).to(dtype), options)


def _require_progress(name: str, first: float, last: float, step: float) -> None:
    if step == 0 or not math.isfinite(last - first) or step != step or (last - first) * step < 0:
        raise RuntimeError(f"{name}: a step of {step} does not lead from {first} to {last}; check the step's sign")


def _real(name: str, value: object) -> float:
    if type(value) is int:
        return value
    number = as_number(name, "each bound", value)
    if isinstance(number, complex):
        raise RuntimeError(f"{name}: got the complex number {number}; pass real ones")
    return number


@primitive(FACTORY)
def linspace_p(shape: Shape, dtype: dtypes.dtype, start: Number, end: Number) -> Array:
    return np.linspace(start, end, shape[0]).astype(dtype._numpy)


def linspace(start: Number | Tensor, end: Number | Tensor, steps: int, **options: Unpack[OutOptions]) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    ends = [end for end in (start, end) if isinstance(end, Tensor)]
    if not all(map(is_readable, ends)):  # they are no numbers to read
        fraction = linspace(0, 1, steps, dtype=dtypes.float64, device=options.get("device") or ends[0].device)
        line = (1 - fraction) * start + fraction * end
        default = get_default_dtype().to_complex() if line.is_complex() else get_default_dtype()
        return finish("linspace", line.to(chosen_dtype("linspace", default, options)), options)
    first, last = as_number("linspace", "start", start), as_number("linspace", "end", end)
    shape, default = check_shape("linspace", (as_int("linspace", "steps", steps),)), common_dtype(first, last, 0.0)
    dtype = chosen_dtype("linspace", default, options)
    if dtype is dtypes.bool_ or (default.is_complex and not dtype.is_complex):
        raise RuntimeError(f"linspace: {dtype} cannot hold the range {first} to {last}; drop dtype=")
    if dtype._category == dtypes.INTEGER:
        first, last = math.trunc(first.real), math.trunc(last.real)
    return create("linspace", linspace_p, shape, dtype, options, first, last)


def logspace(
    start: Number | Tensor, end: Number | Tensor, steps: int, base: float = 10.0, **options: Unpack[OutOptions]
) -> Tensor:
    """`base` to the powers of `linspace(start, end, steps)`."""
    start, end = (x if isinstance(x, Tensor) else as_number("logspace", "each bound", x) for x in (start, end))
    is_complex = common_dtype(start, end).is_complex
    dtype = chosen_dtype("logspace", common_dtype(1j if is_complex else 0.0), options)
    if dtype is dtypes.bool_ or (is_complex and not dtype.is_complex):
        raise RuntimeError(f"logspace: {dtype} cannot hold the powers from {start} to {end}; drop dtype=")
    if dtype._category == dtypes.INTEGER:  # an integer dtype drops the fractions of the bounds too
        start, end = (bound.long() if isinstance(bound, Tensor) else int(bound.real) for bound in (start, end))
    wide = dtypes.complex128 if is_complex else dtypes.float64
    powers = linspace(start, end, steps, dtype=wide, device=options.get("device"))
    return finish("logspace", (base**powers).to(dtype), options)


def scalar_tensor(s: Number, **options: Unpack[Options]) -> Tensor:
    """A 0-d tensor, in the default floating dtype whatever the type of the number."""
    options["dtype"] = options.get("dtype") or get_default_dtype()
    return full((), s, **options)


def empty_strided(size: Sequence[int], stride: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """Uninitialised memory with the given strides."""
    shape, steps = shape_argument("empty_strided", (), size), as_ints("empty_strided", "stride", stride)
    memory = empty(
        0 if 0 in shape else max(reach(shape, steps), 0) + 1,
        dtype=chosen_dtype("empty_strided", get_default_dtype(), options),
        device=options.get("device"),
    )
    return finish("empty_strided", memory.as_strided(shape, steps).detach(), options)


def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """Uninitialised memory in which the dims lie in the given order, outermost first."""
    name = "empty_permuted"
    shape, order = shape_argument(name, (), size), as_ints(name, "physical_layout", physical_layout)
    if sorted(order) != list(builtins.range(len(shape))):
        raise RuntimeError(f"{name}: got the order {list(order)} for {len(shape)} dims; list each dim once")
    return create(name, full_p, shape, chosen_dtype(name, get_default_dtype(), options), options, None, order)
