"""Checking derivatives against finite differences. Use float64: in float32 the differences are mostly rounding."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..core import dtypes
from ..core.arguments import warn
from ..core.tensor import Array, Tensor, wrap
from ..levels.forward import zeros_as
from .forward_ad import dual_level, make_dual, unpack_dual
from .gradients import grad
from .modes import enable_grad

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]

Checked = Callable[..., object]


class GradcheckError(RuntimeError):
    """A derivative disagrees with finite differences."""


def _as_tuple(given: object) -> tuple[object, ...]:
    return tuple(given) if isinstance(given, (tuple, list)) else (given,)


def _outputs(func: Checked, inputs: Sequence[object]) -> list[Tensor]:
    return [y for y in _as_tuple(func(*inputs)) if isinstance(y, Tensor) and y._data.dtype.kind not in "biu"]


def _some_outputs(func: Checked, chosen: Sequence[bool], *inputs: object) -> list[Tensor]:
    return list(itertools.compress(_outputs(func, inputs), chosen))


def _coordinates(tensors: Sequence[Tensor]) -> Array:
    """The tensors as one real vector. A complex number takes two places."""
    parts = [np.array(x.numpy(force=True), np.complex128 if x.is_complex() else np.float64).ravel() for x in tensors]
    return np.concatenate([np.empty(0), *[part.view(np.float64) for part in parts]])


def _units(x: Tensor) -> Iterator[Tensor]:
    """A unit step along each of the coordinates of `x`."""
    for position in range(x.numel()):
        for unit in (1, 1j) if x.is_complex() else (1,):
            step = np.zeros(x.numel(), x._data.dtype)
            step[position] = unit
            yield wrap(step.reshape(x.shape))


def _by_differences(func: Checked, inputs: Sequence[object], x: Tensor, eps: float) -> list[Array]:
    """The Jacobian's columns. The input moves in place, so the function may also reach it as a model's parameter."""
    columns, cells, original = [], x.data, x.detach().clone()
    try:
        for unit in _units(x):
            ends = []
            for step in (eps, -eps):
                cells.copy_(original + step * unit)
                ends.append(_coordinates(_outputs(func, inputs)))
            columns.append((ends[0] - ends[1]) / (2 * eps))
    finally:
        cells.copy_(original)
    return columns


def _by_reverse_mode(outputs: Sequence[Tensor], x: Tensor, batched: bool) -> list[Array]:
    rows = []
    for y in outputs:
        units = list(_units(y))
        if not y.requires_grad:
            pulled: Sequence[Tensor | None] = [None] * len(units)
        elif batched and units:
            seeds = wrap(np.stack([unit._data for unit in units]))
            (stacked,) = grad(y, x, seeds, retain_graph=True, allow_unused=True, is_grads_batched=True)
            pulled = [None] * len(units) if stacked is None else stacked.unbind()
        else:
            pulled = [grad(y, x, unit, retain_graph=True, allow_unused=True)[0] for unit in units]
        rows += [_coordinates([zeros_as(x) if each is None else each]) for each in pulled]
    return rows


def _by_forward_mode(func: Checked, inputs: Sequence[object], x: Tensor) -> list[Array]:
    columns = []
    for unit in _units(x):
        with dual_level():
            dual = make_dual(x.detach(), unit)
            pairs = map(unpack_dual, _outputs(func, [dual if each is x else each for each in inputs]))
            columns.append(_coordinates([zeros_as(y) if tangent is None else tangent for y, tangent in pairs]))
    return columns


def gradcheck(
    func: Checked, inputs: object, *, eps: float = 1e-6, atol: float = 1e-5, rtol: float = 1e-3,
    raise_exception: bool = True, nondet_tol: float = 0.0, check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False, check_batched_grad: bool = False, check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False, check_backward_ad: bool = True, fast_mode: bool = False,
) -> bool:  # fmt: skip
    """Whether the derivatives of `func(*inputs)`, for each input that requires grad, match central differences.

    It always compares whole Jacobians, so `fast_mode` saves nothing. Two backward passes must agree to within
    `nondet_tol`. `check_undefined_grad` and `check_grad_dtypes` hold by construction here.

    >>> torch.autograd.gradcheck(torch.sin, torch.ones(3, dtype=torch.float64, requires_grad=True))
    True
    """
    given = _as_tuple(inputs)
    variables = {place: x for place, x in enumerate(given) if isinstance(x, Tensor) and x.requires_grad}
    if not variables or not (check_backward_ad or check_forward_ad):
        raise ValueError("gradcheck: nothing to check; pass an input that requires grad, and leave a mode switched on")
    if check_batched_forward_grad:
        raise NotImplementedError("gradcheck: check_batched_forward_grad is not supported; compare with func.jacfwd")
    if any(x.dtype.to_real() is not dtypes.float64 for x in variables.values()):
        warn("gradcheck: an input is not in double precision, so the check may fail; use .double()")

    def compare(place: int, mode: str, found: Array, expected: Array, rtol: float, atol: float) -> None:
        if expected.size and not np.allclose(found, expected, rtol, atol):
            raise GradcheckError(
                f"gradcheck: Jacobian mismatch for input {place} in {mode}; a row is an output element.\n"
                f"expected:\n{expected}\nfound:\n{found}"
            )

    try:
        with enable_grad():
            if any(tracked := [y.requires_grad for y in _outputs(func, given)]):  # the others promise no gradient
                func = functools.partial(_some_outputs, func, tracked)
            for place, x in variables.items():
                numerical = np.array(_by_differences(func, given, x, eps)).T
                if check_backward_ad:
                    outputs = _outputs(func, given)
                    first, second = (np.array(_by_reverse_mode(outputs, x, False)) for _ in range(2))
                    compare(place, "reverse mode", first, numerical, rtol, atol)
                    compare(place, "a second backward pass", second, first, 0, nondet_tol)
                    if check_batched_grad:
                        compare(
                            place,
                            "batched reverse mode",
                            np.array(_by_reverse_mode(outputs, x, True)),
                            first,
                            rtol,
                            atol,
                        )
                if check_forward_ad:
                    compare(place, "forward mode", np.array(_by_forward_mode(func, given, x)).T, numerical, rtol, atol)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Checked, inputs: object, grad_outputs: object = None, *, eps: float = 1e-6, atol: float = 1e-5,
    rtol: float = 1e-3, raise_exception: bool = True, nondet_tol: float = 0.0, check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False, check_batched_grad: bool = False, fast_mode: bool = False,
) -> bool:  # fmt: skip
    """`gradcheck` for the backward pass of `func`, as a function of the inputs and of `grad_outputs`."""
    given = _as_tuple(inputs)
    if grad_outputs is None:
        rng = np.random.default_rng(0)  # its own, so that the check leaves the user's random numbers alone
        with enable_grad():
            outputs = [y for y in _outputs(func, given) if y.requires_grad]
        noise = [rng.uniform(-1, 1, (*y.shape, 2)).view(complex)[..., 0] for y in outputs]
        grad_outputs = [
            wrap(z if y.is_complex() else z.real).to(y.dtype, copy=True).requires_grad_()
            for y, z in zip(outputs, noise)
        ]

    def backward(*args: Tensor) -> list[Tensor]:
        values, seeds = args[: len(given)], args[len(given) :]
        outputs = [y for y in _outputs(func, values) if y.requires_grad]
        variables = [x for x in values if isinstance(x, Tensor) and x.requires_grad]
        return [
            each for each in grad(outputs, variables, seeds, create_graph=True, allow_unused=True) if each is not None
        ]

    return gradcheck(
        backward, (*given, *_as_tuple(grad_outputs)), eps=eps, atol=atol, rtol=rtol, raise_exception=raise_exception,
        nondet_tol=nondet_tol, check_undefined_grad=check_undefined_grad, check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad, fast_mode=fast_mode,
    )  # fmt: skip
