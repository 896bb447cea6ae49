"""The in-place and `out=` forms of an operator, derived from its plain form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from ..kernels.strides import is_dense
from .arguments import require_tensor, warn
from .borrowing import take_over
from .dispatch import is_recording, outermost, recording_from, state, unobserved, write
from .geometry import address, may_overlap, overlap, overlaps_itself
from .lazy import Deferred, deferred
from .promotion import can_cast
from .tensor import SOLITARY, Tensor, new_root, repoint, storage_of

_Rest = ParamSpec("_Rest")
_Function = TypeVar("_Function", bound=Callable[..., object])
Operator = Callable[Concatenate[Tensor, _Rest], Tensor]


def require_writable(name: str, dest: Tensor, *, distinct_cells: bool = True) -> None:
    """Refuse a write that could not be right, before anything has changed."""
    data, trace = dest._data, dest._family.trace
    if trace is None and data.flags.carray:
        return
    if trace is not None and trace[0].is_variant:
        require_writable(name, trace[1], distinct_cells=distinct_cells)  # its own array may be only a stand-in
        return
    if not data.flags.writeable and not take_over(dest):
        raise RuntimeError(f"{name}: the tensor lies in read-only memory; write to a clone() of it")
    if distinct_cells and overlaps_itself(data):
        raise RuntimeError(
            f"{name}: more than one element of the tensor to write (shape {list(data.shape)}, strides {dest.stride()}) "
            "refers to a single memory location, as after expand; write to a clone() of it"
        )
    if trace is not None:
        trace[0].check_write(dest, name)


def require_no_partial_overlap(name: str, dest: Tensor, source: object) -> None:
    """Refuse, as PyTorch does, to write a dense tensor from a shifted or transposed view of itself."""
    if not isinstance(source, Tensor) or source is dest or SOLITARY in (dest._family, source._family):
        return
    a, b = dest._data, source._data
    if not may_overlap(a, b) or not is_dense(a) or not is_dense(b) or storage_of(dest) is not storage_of(source):
        return  # two tensors over one NumPy array are no views of each other, and the write reads the old values
    if (
        address(a) != address(b)
        or a.nbytes != b.nbytes
        or (a.shape == b.shape and a.squeeze().strides != b.squeeze().strides)
    ):
        raise overlap_error(name)


def require_no_overlap(name: str, dest: Tensor, source: Tensor) -> None:
    if dest is source or overlap(dest._data, source._data):
        raise overlap_error(name)


def overlap_error(name: str) -> RuntimeError:
    return RuntimeError(f"{name}: an input and the tensor to write overlap in memory; clone() the input first")


def fits_directly(out: object, x: Tensor) -> bool:
    """Whether a result with the shape and dtype of `x` can go straight into `out`, with nothing to check."""
    if not isinstance(out, Tensor) or not unobserved(out, x):
        return False
    a, b = out._data, x._data
    return a.shape == b.shape and a.dtype == b.dtype and a.flags.carray and not may_overlap(a, b)


def owning(result: Tensor) -> Tensor:
    """A fresh result as a root. Its operator may have ended on a view of a temporary, which nobody else holds."""
    if result._view is None:
        return result
    trace = result._family.trace
    root = new_root(result._data, storage_of(result), trace and (trace[0], *trace[0].peel(result)))
    if state.inference:
        root._is_inference = True
    return root


def deliver(name: str, result: Tensor, out: Tensor | None, *, cast: bool = False) -> Tensor:
    """Put a fresh `result` into `out`, if there is one. `cast` allows `out` a dtype of the same category or higher."""
    if out is None:
        return result if result._view is None else owning(result)
    require_tensor(name, out, "out")
    if out.device is not result.device:
        raise RuntimeError(f'{name}: the result is on "{result.device}" but out on "{out.device}"; pass one device')
    if out.dtype is not result.dtype and not (cast and can_cast(result.dtype, out.dtype)):
        raise RuntimeError(f"{name}: the result is {result.dtype} but out is {out.dtype}; pass an out of that dtype")
    if is_recording() and (result.requires_grad or out.requires_grad):
        raise RuntimeError(f"{name}: out= carries no gradient, but an argument requires one; use the returned tensor")
    if out._data.shape == result._data.shape:
        require_writable(name, out)
        write(out, result.to(out.dtype))
        return out
    if out._family.trace is not None or result._family.trace is not None:
        raise RuntimeError(f"{name}: out cannot be resized here; give it the shape {list(result.shape)}")
    if out._data.size:
        require_writable(name, out)
        warn(
            f"{name}: out was resized from {list(out.shape)} to {list(result.shape)}; pass that shape, or an empty out"
        )
    storage_of(result := result.to(out.dtype)).version = out._version + 1
    storage_of(out).version += 1
    return repoint(out, owning(result))


def deliver_apart(name: str, result: Tensor, out: Tensor | None, *inputs: object) -> Tensor:
    """`deliver` for an operator whose `out` must not share memory with some of its inputs."""
    for x in inputs if out is not None else ():
        if isinstance(x, Tensor):
            require_no_overlap(name, require_tensor(name, out, "out"), x)
    return deliver(name, result, out)


def deliver_all(name: str, results: Sequence[Tensor], out: object) -> Sequence[Tensor]:
    """`deliver` for an operator with several results. A wrong dtype is refused before any of them is written."""
    if out is None:
        return [*map(owning, results)]
    if not isinstance(out, (tuple, list)) or len(out) != len(results):
        raise TypeError(f"{name}: out must be a tuple of {len(results)} tensors, one for each result")
    pairs = list(zip(results, out))
    for result, dest in pairs:
        if require_tensor(name, dest, "out").dtype is not result.dtype:
            deliver(name, result, dest)
    return [deliver(name, result, dest) for result, dest in pairs]


def update(name: str, dest: Tensor, result: Tensor) -> Tensor:
    """Finish an in-place operator by writing its result."""
    if result._data.shape != dest._data.shape:
        raise RuntimeError(
            f"{name}: a result of shape {list(result.shape)} does not fit in place into {list(dest.shape)}; "
            f"use {name.rstrip('_')} instead"
        )
    if result._data.dtype is not dest._data.dtype and not can_cast(result.dtype, dest.dtype):
        raise RuntimeError(
            f"{name}: a result of {result.dtype} can't be cast in place to {dest.dtype}; "
            f"convert the tensor first, or use {name.rstrip('_')}"
        )
    write(dest, result.to(dest.dtype))
    return dest


def inplace(operator: Operator[_Rest]) -> Operator[_Rest]:
    """`x.op_(...)`: compute `op(x, ...)`, then write it to `x`."""
    if isinstance(operator, Deferred):
        return deferred(lambda: inplace(operator.load()))
    name = f"{operator.__name__}_"

    def in_place(self: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        if "out" in kwargs:
            raise TypeError(f"{name}: an in-place operator takes no out=; use {operator.__name__}")
        require_writable(name, require_tensor(name, self))
        for arg in args:
            require_no_partial_overlap(name, self, arg)
        # A derivative may need the old values, which the write is about to destroy.
        old = self.clone() if outermost((self, *args, *kwargs.values())) and is_recording() else self
        others = [old if arg is self else arg for arg in args]
        return update(name, self, operator(old, *others, **kwargs))  # type: ignore[arg-type]

    return named(in_place, name, f"The in-place form of `{operator.__name__}`.")


def factor_first(operator: Operator[_Rest], keyword: str, operands: int) -> Operator[_Rest]:
    """Accept the deprecated order that published optimizers still use: `x.add_(2, y)` for `x.add_(y, alpha=2)`."""
    if isinstance(operator, Deferred):
        return deferred(lambda: factor_first(operator.load(), keyword, operands))

    def either(self: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        if len(args) > operands:
            return operator(self, *args[1:], **{keyword: args[0]}, **kwargs)  # type: ignore[arg-type]
        return operator(self, *args, **kwargs)

    return named(either, operator.__name__, operator.__doc__ or "")


def inplace_view(operator: Operator[_Rest]) -> Operator[_Rest]:
    """`x.op_(...)` for a view: `x` itself becomes `op(x, ...)`."""
    name = f"{operator.__name__}_"

    def in_place(self: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        with recording_from(0):  # a change of shape must not cut the tensor's history
            view = operator(self, *args, **kwargs)
        if self._family.trace is None:
            repoint(self, view)
        else:
            self._family.trace[0].repoint(self, view, name)
        storage_of(self).version += 1
        return self

    return named(in_place, name, f"The in-place form of `{operator.__name__}`: only the shape and strides change.")


def named(function: _Function, name: str, doc: str) -> _Function:
    """Give a function that a factory made the name and docstring that `help` shows."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function
