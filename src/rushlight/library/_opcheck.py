"""Testing that an operator does what it has declared."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.overriding import Arguments, Keywords
from ..core.tensor import Tensor, storage_of
from ..func.trees import leaves, map_leaves
from ._operator import COMPOSITE, OpOverload
from ._registration import Named, _operator

__all__ = ["opcheck"]


def _copies(tree: object, device: str = "cpu") -> tuple[Arguments, Keywords]:
    return map_leaves(lambda x: x.detach().to(device, copy=True) if isinstance(x, Tensor) else x, tree)


def _schema(op: OpOverload, args: Arguments, kwargs: Keywords) -> str | None:
    copies = _copies((args, kwargs))
    results = [storage_of(y) for y in leaves(op(*copies[0], **copies[1])) if isinstance(y, Tensor)]
    declared = list(map(id, op.written(*copies)))
    for before, after in zip(leaves((args, kwargs)), leaves(copies)):
        if isinstance(after, Tensor) and id(after) not in declared:
            if not ((before == after) | (before.isnan() & after.isnan())).all():
                return "it writes to an input; name that in mutates_args"
            if storage_of(after) in results and COMPOSITE not in op.kernels:
                return "a result shares the memory of an input; return a clone()"
    return None


def _autograd(op: OpOverload, args: Arguments, kwargs: Keywords) -> str | None:
    is_needed = any(isinstance(x, Tensor) and x.requires_grad for x in leaves(args))
    has_rule = op.backward or op.kernels.keys() & {COMPOSITE, "Autograd", "AutogradCPU"}
    return "it has no gradient; call register_autograd" if is_needed and not has_rule else None


def _fake(op: OpOverload, args: Arguments, kwargs: Keywords) -> str | None:
    real, fake = (
        [(y.shape, y.dtype) for y in leaves(op(*given, **options)) if isinstance(y, Tensor)]
        for given, options in (_copies((args, kwargs), device) for device in ("cpu", "meta"))
    )
    return None if real == fake else f"it gives {real}, but its fake gives {fake}; make them agree"


_TESTS = {"test_schema": _schema, "test_autograd_registration": _autograd, "test_faketensor": _fake}


def opcheck(
    op: Named, args: Arguments, kwargs: Keywords | None = None, *, test_utils: str | Sequence[str] = tuple(_TESTS),
    raise_exception: bool = True,
) -> dict[str, str | Exception]:  # fmt: skip
    """Check on one input what an operator writes and returns, its fake, and that it has a gradient if it needs one."""
    found, verdicts = _operator(op), dict[str, str | Exception]()
    for test in [test_utils] if isinstance(test_utils, str) else test_utils:
        if test not in _TESTS:
            raise NotImplementedError(f"opcheck: there is no {test}; choose from {', '.join(_TESTS)}")
        fault = _TESTS[test](found, *found.bound(tuple(args), kwargs or {}))
        verdicts[test] = verdict = "SUCCESS" if fault is None else RuntimeError(f"opcheck: {found.name()}: {fault}")
        if raise_exception and isinstance(verdict, Exception):
            raise verdict
    return verdicts
