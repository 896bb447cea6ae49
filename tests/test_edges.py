"""Every row of the table on awkward inputs: empty, 0-d, read-only, unaligned, and float32 on the kernels."""

import functools
import math
import traceback
import warnings

import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels
from rushlight.func.trees import leaves, map_leaves
from tests.table import ROWS, realise
from tests.test_table import assert_same, in_place_form, run, takes_out


def rows(keep=lambda row: True):
    return pytest.mark.parametrize("row", [row for row in ROWS if keep(row)], ids=lambda row: row.name)


def is_pure(row):
    return not row.random and not row.name.endswith("_")


def changed(sample, change):
    return map_leaves(lambda x: torch.from_numpy(change(x)) if isinstance(x, np.ndarray) else x, realise(sample))


def with_gradients(row, arguments):
    """The results, and then the gradient of their sum for each floating operand."""
    floats = [x for x in leaves(arguments) if isinstance(x, torch.Tensor) and x.is_floating_point()]
    inputs = [x.requires_grad_() for x in floats if row.order and is_pure(row)]
    results = leaves(run(row, arguments))
    if not inputs or not (ends := [y for y in results if isinstance(y, torch.Tensor) and y.requires_grad]):
        return results
    return [*results, *torch.autograd.grad(ends, inputs, [torch.ones_like(y) for y in ends], materialize_grads=True)]


def shrinkings(sample):
    """Ways to cut every array down: to 0-d, to one element, to none, and to none along the dims of each size."""
    yield lambda x: np.array(x.flat[0]) if x.size else x
    for keep in 0, 1:
        yield lambda x, keep=keep: x[(*[slice(keep)] * x.ndim, ...)]
    for size in {size for x in leaves(realise(sample)) if isinstance(x, np.ndarray) for size in x.shape}:
        yield lambda x, size=size: x[(*[slice(0 if n == size else None) for n in x.shape], ...)]


@rows()
def test_empty_and_0d_inputs_work_or_get_an_error_of_ours(row):
    for sample in row.samples:
        for shrink in shrinkings(sample):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    with_gradients(row, changed(sample, shrink))
                except Exception as error:
                    last = traceback.extract_tb(error.__traceback__)[-1]
                    is_ours = last.filename.startswith(torch.__path__[0]) and last.line.startswith("raise ")
                    if not is_ours and "table" not in last.filename:  # a row's own `call` may not fit
                        raise
            assert [each for each in caught if each.category is RuntimeWarning] == []


def read_only_and_unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@rows(is_pure)
def test_read_only_and_unaligned_inputs(row):
    for sample in row.samples:
        expected = with_gradients(row, changed(sample, np.copy))
        assert_same(with_gradients(row, changed(sample, read_only_and_unaligned)), expected)


def single(x):
    return x.astype({"d": "f", "D": "F"}.get(x.dtype.char, x.dtype))


def every_form(row, arguments):
    """The results and gradients, and then what comes in place, through `out=`, under vmap and in forward mode."""
    results, (args, kwargs) = with_gradients(row, arguments()), arguments()
    if not is_pure(row) or row.call or not args or not isinstance(x := args[0], torch.Tensor):
        return results

    def of_first(x):
        return leaves(run(row, ([x, *args[1:]], kwargs)))

    plain = of_first(x)
    if in_place_form(row) and (plain[0].shape, plain[0].dtype) == (x.shape, x.dtype):
        results.append(in_place_form(row)(x.clone(), *args[1:], **kwargs))
    if takes_out(row) and len(plain) == 1 and not kwargs.get("as_tuple"):
        results.append(row.operator(*args, **kwargs, out=torch.empty_like(plain[0])))
    if row.vmap:
        results += torch.vmap(of_first)(torch.stack([x, x]))
    if row.order and x.is_floating_point() and isinstance(plain[0], torch.Tensor):
        results += torch.func.jvp(of_first, (x,), (torch.ones_like(x),))[1]
    return results


@rows(lambda row: not row.random)
def test_float32_on_the_kernels(row, monkeypatch):
    def awkward(x):
        return read_only_and_unaligned(single(x))

    for sample in row.samples:
        monkeypatch.setattr(kernels, "threshold", math.inf)
        expected = every_form(row, functools.partial(changed, sample, single))
        monkeypatch.setattr(kernels, "threshold", 1)
        for a, b in zip(every_form(row, functools.partial(changed, sample, awkward)), expected, strict=True):
            if isinstance(a, torch.Tensor):
                np.testing.assert_allclose(a.numpy(force=True), b.numpy(force=True), 2e-4, 2e-4, strict=True)


@pytest.mark.parametrize("code", ["i2", "i8", "f2", "f4", "f8", "c8"])
def test_byte_swapped_arrays_are_copied_or_refused(code):
    native = np.arange(6).astype(code)
    swapped = native.astype(native.dtype.newbyteorder())
    for convert in torch.tensor, torch.as_tensor, torch.asarray:
        assert_same(convert(swapped), native)
    assert_same(torch.tensor([swapped]), native[None])
    assert_same(torch.tensor(native) + swapped, native * 2)
    assert torch.arange(6)[swapped.real.astype(np.dtype("i8").newbyteorder())].tolist() == list(range(6))
    with pytest.raises(ValueError, match="byte order"):
        torch.from_numpy(swapped)


HUGE = 1 << 56  # elements: more than any address space holds


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.zeros(HUGE),
        lambda: torch.ones(HUGE, HUGE),
        lambda: torch.arange(HUGE),
        lambda: torch.randn(HUGE),
        lambda: torch.randperm(HUGE),
        lambda: torch.linspace(0, 1, HUGE),
        lambda: torch.ones(1).expand(HUGE) + 1,
        lambda: torch.ones(1).expand(HUGE).exp(),
        lambda: torch.ones(1).expand(HUGE).clone(),
        lambda: torch.ones(1).expand(HUGE).isnan(),
        lambda: torch.ones(1).expand(1 << 28, 1 << 28).triu(),
        lambda: torch.ones(2).repeat(HUGE),
        lambda: torch.ones(2).repeat_interleave(HUGE),
        lambda: torch.ones(2).resize_(HUGE),
        lambda: torch.tensor([HUGE]).bincount(),
        lambda: torch.nn.functional.one_hot(torch.tensor([HUGE])),
        lambda: torch.nn.functional.pad(torch.ones(2), (0, HUGE)),
    ],
)
def test_an_allocation_that_cannot_succeed(allocate):
    with pytest.raises(RuntimeError, match=r"memory|too large"):
        allocate()


def test_gelu_has_a_slope_far_from_zero(path):
    x = torch.tensor([-1e15, 1e15], requires_grad=True)
    torch.nn.functional.gelu(x, approximate="tanh").sum().backward()
    assert x.grad.tolist() == [0, 1]
