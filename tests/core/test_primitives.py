"""What every primitive declares, and the ambient levels that see them all."""

import collections
import importlib
import pkgutil
import threading

import numpy as np
import pytest

import rushlight as torch
from rushlight.core.dispatch import Ambient, bind, write
from rushlight.core.primitive import OPAQUE, Primitive
from rushlight.kernels import Kernel, loading
from tests.table import ROWS
from tests.test_table import run, tensors


class Recorder(Ambient):
    def __init__(self, rank=-1):
        self.rank, self.calls = rank, []

    def apply(self, primitive, args):
        self.calls.append((primitive, args))
        return bind(primitive, *args)

    def write(self, dest, source):
        self.calls.append(("write", (dest, source)))
        write(dest, source)

    @property
    def names(self):
        return [getattr(primitive, "name", primitive) for primitive, _ in self.calls]


@pytest.fixture(scope="module")
def modules():
    """All that can declare a primitive."""
    packages = [importlib.import_module(f"rushlight.{name}") for name in ("ops", "linalg", "nn", "signal", "optim")]
    names = [module.name for each in packages for module in pkgutil.walk_packages(each.__path__, f"{each.__name__}.")]
    return [importlib.import_module(name) for name in [*names, "rushlight.fft", "rushlight.special"]]


def test_names_are_unique(modules):
    counts = collections.Counter(primitive.name for primitive in Primitive.all)
    assert [name for name, count in counts.items() if count > 1] == []


def test_every_declared_kernel_exists(modules):
    kernels = [primitive.kernel for primitive in Primitive.all if isinstance(primitive.kernel, Kernel)]
    assert kernels and all(callable(loading.load(kernel.name)) for kernel in kernels)


def test_a_shape_rule_cannot_be_left_out():
    with pytest.raises(TypeError, match="shape="):
        Primitive(np.cumsum, OPAQUE)


def test_parameters_are_data():
    with Recorder() as recorder:
        for row in ROWS:
            run(row, tensors(row.samples[0]))
    functions = {name for name, (_, args) in zip(recorder.names, recorder.calls) if any(map(callable, args))}
    assert len(set(recorder.names)) > 200 and not functions


def test_an_ambient_level_sees_operators_without_operands():
    weight = torch.ones(2)
    with Recorder() as recorder:
        torch.zeros(2), torch.randn(2), torch.tensor([1]), torch.arange(3), 2.0 * weight, weight[None], weight.sum()
        weight.add_(1)
    assert recorder.names == ["full", "normal", "constant", "arange", "mul", "sum", "add", "write"]  # no plain view
    assert weight.tolist() == [2, 2]


def test_below_the_tape_it_sees_the_backward_pass_and_no_history():
    x = torch.ones(2, requires_grad=True)
    with Recorder() as recorder:
        x.sin().sum().backward()
    assert "cos" in recorder.names
    assert not any(isinstance(arg, torch.Tensor) and arg.requires_grad for _, args in recorder.calls for arg in args)
    assert x.grad.tolist() == pytest.approx([np.cos(1)] * 2)


def test_the_higher_rank_sees_an_operator_first():
    order = []

    class Noting(Recorder):
        def apply(self, primitive, args):
            order.append(self.rank)
            return super().apply(primitive, args)

    with Noting(-1), Noting(-3), Noting(-2):
        torch.ones(1)
    assert order == [-1, -2, -3]


def test_it_belongs_to_its_thread_and_ends_with_its_block():
    with pytest.raises(ZeroDivisionError), Recorder() as recorder:
        (other := threading.Thread(target=lambda: torch.ones(2).neg())).start()
        other.join()
        _ = 1 / 0
    torch.ones(2)
    assert recorder.calls == []
