"""New tensors: from Python and NumPy data, and filled by rule."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypedDict, TypeGuard, TypeVar, Unpack, cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import MAX_DIMS, Dims, as_int, as_ints, as_number, check_shape, require_tensor, spread_ints
from ..core.attributes import DeviceLike, Size, preserve_format, require_cpu, strided
from ..core.dispatch import bind, detach, out_of_memory, outermost
from ..core.dtypes import FROM_NUMPY, as_dtype, get_default_dtype
from ..core.forms import deliver
from ..core.geometry import dim_order, empty_in_order
from ..core.primitive import CONSTANT, primitive, quiet
from ..core.promotion import common_dtype, dtype_of_number, fit_number, promote_types
from ..core.tensor import Array, Number, Shape, Tensor, repoint, wrap

_Subclass = TypeVar("_Subclass", bound=Tensor)
_PINNED = "{}: pinned memory is for copies to a GPU, which rushlight lacks; drop pin_memory=True"


class Options(TypedDict, total=False):
    """The keywords that every factory takes."""

    dtype: dtypes.dtype | type | None
    layout: attributes.layout | None
    device: DeviceLike
    requires_grad: bool
    pin_memory: bool


class OutOptions(Options, total=False):
    out: Tensor | None


def chosen_dtype(name: str, default: dtypes.dtype, options: OutOptions | Options) -> dtypes.dtype:
    """The dtype that a factory was asked for, once its other options are known to be harmless."""
    if unknown := options.keys() - OutOptions.__annotations__.keys():
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown.pop()!r}")
    require_cpu(name, options.get("device"))
    if options.get("layout") not in (None, strided):
        raise RuntimeError(f"{name}: layout is {options['layout']!r}; use rushlight.strided")
    if options.get("pin_memory"):
        raise RuntimeError(_PINNED.format(name))
    dtype, out = options.get("dtype"), options.get("out")
    if dtype is None:
        return default if out is None else require_tensor(name, out, "out").dtype
    return as_dtype(name, dtype)


def finish(name: str, result: Tensor, options: OutOptions | Options) -> Tensor:
    """Apply a factory's `out` and `requires_grad`. A factory resizes its `out` without a warning."""
    if (out := cast(Tensor | None, options.get("out"))) is not None:
        result = deliver(name, result, out.resize_(result.shape) if out.dtype is result.dtype else out)
    return result.requires_grad_() if options.get("requires_grad") else result


def make(
    name: str, build: Callable[[np.dtype], Array], default: dtypes.dtype, /, **options: Unpack[OutOptions]
) -> Tensor:
    """What factories share: `build` makes the array for a NumPy dtype."""
    dtype = chosen_dtype(name, default, options) if options else default
    try:
        result = wrap(quiet().run(build, dtype._numpy))
    except (MemoryError, ValueError) as error:  # NumPy's ValueError here is a size past 2**63
        raise out_of_memory(name, error) from None
    return finish(name, result, options) if options else result


def shape_argument(name: str, sizes: tuple[Dims, ...], size: Dims | None) -> Shape:
    return check_shape(name, spread_ints(name, "size", sizes, size))


def is_tensor(obj: object, /) -> TypeGuard[Tensor]:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def from_numpy(array: Array, /) -> Tensor:
    """A tensor that shares the memory of a NumPy array."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: needs a NumPy array, not {type(array).__name__}; use rushlight.tensor")
    FROM_NUMPY[array.dtype]  # raises if no tensor can hold it
    if not _is_shareable(array):
        raise ValueError(
            f"from_numpy: a tensor cannot share an array of {array.dtype.str} with strides {array.strides}: it needs "
            "native byte order and strides that are whole elements, not negative; use rushlight.tensor, which copies"
        )
    return wrap(array.view(np.ndarray))  # our own handle, whose shape and flags nobody else can change


def _is_shareable(array: Array) -> bool:
    return array.dtype.isnative and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def tensor(data: object, **options: Unpack[Options]) -> Tensor:
    """A tensor with a copy of `data`: a number, nested sequences of numbers, an array or a tensor.

    Python floats get the default dtype, and Python ints get int64.
    """
    if isinstance(data, Tensor):
        source = detach(data)
    elif isinstance(data, np.ndarray) or hasattr(data, "__array__"):
        array = np.asarray(data)
        source = from_numpy(array if _is_shareable(array) else array.astype(array.dtype.newbyteorder("=")))
    else:
        inferred, has_tensors = _survey(data)
        dtype = chosen_dtype("tensor", inferred, options)
        return finish("tensor", wrap(_from_sequences(_numbers(data) if has_tensors else data, dtype)), options)
    return finish("tensor", source.to(chosen_dtype("tensor", source.dtype, options), copy=True), options)


def _survey(data: object) -> tuple[dtypes.dtype, bool]:
    """The dtype that the leaves of nested sequences promote to, and whether any of them is a tensor."""
    found: set[dtypes.dtype] = set()
    level, has_tensors = [data], False
    for _ in range(MAX_DIMS + 1):
        nested = set()
        for kind in set(map(type, level)):
            if issubclass(kind, (Tensor, np.ndarray, np.generic)):
                has_tensors |= issubclass(kind, Tensor)
                own = {cast(Array, item).dtype for item in level if type(item) is kind}
                found |= {each if isinstance(each, dtypes.dtype) else FROM_NUMPY[each] for each in own}
            elif issubclass(kind, (int, float, complex)):
                found.add(dtype_of_number(next(item for item in level if type(item) is kind)))
            elif issubclass(kind, Sequence) and not issubclass(kind, (str, bytes)):
                nested.add(kind)
            else:
                error = ValueError if kind is str and level != [data] else TypeError if kind is str else RuntimeError
                raise error(f"tensor: cannot make a tensor of {kind.__name__}; pass numbers or sequences of them")
        if not nested:
            break
        level = list(itertools.chain.from_iterable(cast(list[object], item) for item in level if type(item) in nested))
    dtype = found.pop() if found else get_default_dtype()
    for other in found:
        dtype = promote_types(dtype, other)
    return dtype, has_tensors


def _numbers(data: object) -> object:
    if isinstance(data, Tensor):
        if data.numel() != 1:
            raise ValueError(f"tensor: a list holds a tensor of shape {list(data.shape)}; join tensors with stack")
        return data.item()
    return [_numbers(item) for item in data] if isinstance(data, Sequence) else data


def _from_sequences(data: object, dtype: dtypes.dtype) -> Array:
    try:
        return quiet().run(np.array, data, dtype._numpy)
    except (OverflowError, ValueError):
        pass
    except TypeError:
        raise TypeError(f"tensor: {dtype} cannot hold complex numbers; pass their real parts, or drop dtype=") from None
    leaves = np.array(data, object)
    if any(isinstance(leaf, (Sequence, np.ndarray)) for leaf in leaves.ravel()):
        raise ValueError(f"tensor: the sequences at dim {leaves.ndim} differ in length or depth; pad them to match")
    fitted = [fit_number("tensor", as_number("tensor", "data", leaf), dtype) for leaf in leaves.ravel()]
    return np.array(fitted, dtype._numpy).reshape(leaves.shape)


def as_tensor(data: object, dtype: dtypes.dtype | None = None, device: DeviceLike = None) -> Tensor:
    """`data` as a tensor, sharing its memory and its history where it can."""
    if isinstance(data, np.ndarray) and _is_shareable(data):
        data = from_numpy(data)
    return data.to(device=device, dtype=dtype) if isinstance(data, Tensor) else tensor(data, dtype=dtype, device=device)


def construct(cls: type[_Subclass], *args: object, device: DeviceLike = None) -> _Subclass:
    """`Tensor(2, 3)` is uninitialised and `Tensor([1, 2])` holds the data, both in the default dtype."""
    require_cpu("Tensor", device)
    if len(args) == 1 and isinstance(args[0], Tensor):
        made = args[0][...]
    elif len(args) == 1 and not isinstance(args[0], (int, float, np.generic, Size)):
        made = as_tensor(args[0], get_default_dtype())
    else:
        made = empty(*cast(tuple[int, ...], args or (0,)))
    repoint(result := object.__new__(cls), made)
    return result


def empty(
    *sizes: Dims, size: Dims | None = None, memory_format: attributes.memory_format | None = None,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """A tensor of uninitialised memory."""
    shape = shape_argument("empty", sizes, size)
    if memory_format is None:
        return make("empty", lambda dtype: np.empty(shape, dtype), get_default_dtype(), **options)
    if memory_format is preserve_format:
        raise RuntimeError("empty: a new tensor has no memory format to preserve; use contiguous_format")
    order = dim_order("empty", np.empty((0,) * len(shape)), memory_format)
    return make("empty", lambda dtype: empty_in_order(shape, dtype, order), get_default_dtype(), **options)


def zeros(*sizes: Dims, size: Dims | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor of zeros."""
    shape = shape_argument("zeros", sizes, size)
    return make("zeros", lambda dtype: np.zeros(shape, dtype), get_default_dtype(), **options)


def ones(*sizes: Dims, size: Dims | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor of ones."""
    shape = shape_argument("ones", sizes, size)
    return make("ones", lambda dtype: np.ones(shape, dtype), get_default_dtype(), **options)


def full(size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[OutOptions]) -> Tensor:
    """A tensor filled with one number, whose type gives the default dtype."""
    shape, number = check_shape("full", as_ints("full", "size", size)), as_number("full", "fill_value", fill_value)

    def build(dtype: np.dtype) -> Array:
        return np.full(shape, fit_number("full", number, FROM_NUMPY[dtype]), dtype)

    return make("full", build, dtype_of_number(number), **options)


def eye(n: int, m: int | None = None, **options: Unpack[OutOptions]) -> Tensor:
    """A matrix with ones on the main diagonal and zeros elsewhere."""
    rows, columns = check_shape("eye", as_ints("eye", "size", (n, n if m is None else m)))
    return make("eye", lambda dtype: np.eye(rows, columns, dtype=dtype), get_default_dtype(), **options)


def arange(
    start: float | Tensor | None = None, end: float | Tensor | None = None, step: float | Tensor = 1,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """The numbers from `start` up to but not including `end`, `step` apart. `arange(n)` starts at 0."""
    bounds = (0, start) if end is None else (0 if start is None else start, end)
    first, last, stride = (_real("arange", value) for value in (*bounds, step))
    if stride == 0 or not math.isfinite(last - first) or stride != stride or (last - first) * stride < 0:
        raise RuntimeError(f"arange: a step of {stride} does not lead from {first} to {last}; check the step's sign")
    exact = all(isinstance(value, int) for value in (first, last, stride))
    default = dtypes.int64 if exact else get_default_dtype()
    if (asked := chosen_dtype("arange", default, options))._category == dtypes.INTEGER and not int(stride):
        raise ValueError(f"arange: {asked} cannot count in steps of {stride}; use a floating dtype")

    def build(dtype: np.dtype) -> Array:
        if dtype.kind in "bc":
            raise NotImplementedError(f"arange: cannot count in {FROM_NUMPY[dtype]}; use a real dtype and convert")
        whole = exact or dtype.kind in "iu"  # an integer dtype drops the fractions of the bounds, not of each number
        start, end, step = (int(first), int(last), int(stride)) if whole else (first, last, stride)
        count = -((start - end) // step) if exact or dtype == np.int64 else math.ceil((last - first) / stride)
        numbers: Array = np.arange(count, dtype=np.int64 if whole else np.float64)
        return (numbers if (start, step) == (0, 1) else numbers * step + start).astype(dtype, copy=False)

    return make("arange", build, default, **options)


def _real(name: str, value: object) -> float:
    number = as_number(name, "each bound", value)
    if isinstance(number, complex):
        raise RuntimeError(f"{name}: got the complex number {number}; pass real ones")
    return number


def linspace(start: Number | Tensor, end: Number | Tensor, steps: int, **options: Unpack[OutOptions]) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    if outermost((start, end)) is not None:  # under a transform, the ends cannot be read as numbers
        fraction = linspace(0, 1, steps, dtype=dtypes.float64)
        line = (1 - fraction) * start + fraction * end
        default = get_default_dtype().to_complex() if line.is_complex() else get_default_dtype()
        return finish("linspace", line.to(chosen_dtype("linspace", default, options)), options)
    first, last = as_number("linspace", "start", start), as_number("linspace", "end", end)
    (count,), default = check_shape("linspace", (as_int("linspace", "steps", steps),)), common_dtype(first, last, 0.0)

    def build(dtype: np.dtype) -> Array:
        if dtype.kind == "b" or (default.is_complex and dtype.kind != "c"):
            raise RuntimeError(f"linspace: {FROM_NUMPY[dtype]} cannot hold the range {first} to {last}; drop dtype=")
        ends = (math.trunc(first.real), math.trunc(last.real)) if dtype.kind in "iu" else (first, last)
        return np.linspace(*ends, count).astype(dtype)

    return make("linspace", build, default, **options)


@primitive(CONSTANT)
def _filled_like(
    x: Array, ndim: int, shape: Shape, order: Sequence[int], dtype: dtypes.dtype, fill: Number | None
) -> Array:
    """It takes `x` so that under vmap each example gets a tensor of its own, which it can write to."""
    batch = x.ndim - ndim
    out = empty_in_order(x.shape[:batch] + shape, dtype._numpy, [*range(batch), *[batch + dim for dim in order]])
    if fill is not None:
        out[...] = fill
    return out


def _like(
    name: str, x: Tensor, shape: Shape | None, format: attributes.memory_format, fill: object, options: Options
) -> Tensor:
    dtype = chosen_dtype(name, require_tensor(name, x).dtype, options)
    order = dim_order(name, x._data, format) if shape is None else range(len(shape))
    number = None if fill is None else fit_number(name, as_number(name, "fill_value", fill), dtype)
    return finish(
        name, bind(_filled_like, x, x.ndim, x._data.shape if shape is None else shape, order, dtype, number), options
    )


def empty_like(
    input: Tensor, *, memory_format: attributes.memory_format = preserve_format, **options: Unpack[Options]
) -> Tensor:
    """Uninitialised memory in the shape, dtype and dim order of `input`."""
    return _like("empty_like", input, None, memory_format, None, options)


def zeros_like(
    input: Tensor, *, memory_format: attributes.memory_format = preserve_format, **options: Unpack[Options]
) -> Tensor:
    """Zeros in the shape, dtype and dim order of `input`."""
    return _like("zeros_like", input, None, memory_format, 0, options)


def ones_like(
    input: Tensor, *, memory_format: attributes.memory_format = preserve_format, **options: Unpack[Options]
) -> Tensor:
    """Ones in the shape, dtype and dim order of `input`."""
    return _like("ones_like", input, None, memory_format, 1, options)


def full_like(
    input: Tensor, fill_value: Number | Tensor, *, memory_format: attributes.memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """One number in the shape, dtype and dim order of `input`."""
    return _like("full_like", input, None, memory_format, as_number("full_like", "fill_value", fill_value), options)


def new_empty(input: Tensor, *sizes: Dims, size: Dims | None = None, **options: Unpack[Options]) -> Tensor:
    """`empty` in this tensor's dtype."""
    return _like("new_empty", input, shape_argument("new_empty", sizes, size), preserve_format, None, options)


def new_zeros(input: Tensor, *sizes: Dims, size: Dims | None = None, **options: Unpack[Options]) -> Tensor:
    """`zeros` in this tensor's dtype."""
    return _like("new_zeros", input, shape_argument("new_zeros", sizes, size), preserve_format, 0, options)


def new_ones(input: Tensor, *sizes: Dims, size: Dims | None = None, **options: Unpack[Options]) -> Tensor:
    """`ones` in this tensor's dtype."""
    return _like("new_ones", input, shape_argument("new_ones", sizes, size), preserve_format, 1, options)


def new_full(input: Tensor, size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[Options]) -> Tensor:
    """`full` in this tensor's dtype."""
    shape, number = shape_argument("new_full", (), size), as_number("new_full", "fill_value", fill_value)
    return _like("new_full", input, shape, preserve_format, number, options)


def new_tensor(input: Tensor, data: object, **options: Unpack[Options]) -> Tensor:
    """`tensor` in this tensor's dtype."""
    options["dtype"] = options.get("dtype") or input.dtype
    return tensor(data, **options)
