"""`__torch_function__`: on subclasses, on other classes and in modes."""

import copy
import io
import pickle
import subprocess
import sys
import threading

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.overrides import TorchFunctionMode


class Kept(torch.Tensor):
    pass


class Lazy:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func, types, args, kwargs


class Log(TorchFunctionMode):
    def __init__(self):
        self.calls = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.calls.append(func.__name__)
        return func(*args, **kwargs or {})


def kept(*shape):
    return torch.ones(shape).as_subclass(Kept)


@pytest.mark.parametrize(
    "expression",
    [
        "x + 1", "1 - x", "plain * x", "x @ x", "-x", "x[0]", "x.T", "x.data", "x.detach()", "x.max(0).indices",
        "x.split(1)[1]", "next(iter(x))", "torch.cat([plain, x])", "torch.zeros_like(x)", "F.linear(plain, weight=x)",
        "torch.linalg.norm(x)", "nn.Linear(2, 3)(x)", "plain[x.long()]", "copy.deepcopy(x)",
        "pickle.loads(pickle.dumps(x))", "x.to(torch.float64)",
    ],
)  # fmt: skip
def test_results_keep_the_subclass(expression):
    names = {"x": kept(2, 2), "plain": torch.ones(2, 2), "copy": copy, "pickle": pickle, "nn": nn, "F": F}
    assert type(eval(expression, {"torch": torch, **names})) is Kept


def test_a_subclass_prints_trains_and_saves():
    assert repr(kept(2, 1)) == "Kept([[1.],\n      [1.]])"
    layer = nn.Linear(2, 1)
    layer(kept(3, 2)).sum().backward()
    assert type(layer.weight.grad) is torch.Tensor and layer.weight.grad.tolist() == [[3, 3]]
    (x := kept(2)).label = "a"
    torch.save(x, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert type(loaded) is Kept and loaded.label == "a" and loaded.tolist() == [1, 1]


def test_a_parameter_gives_plain_tensors_unless_it_is_made_of_a_subclass():
    assert type(nn.Parameter(torch.ones(1)) * 2) is torch.Tensor
    module = nn.Module()
    module.weight = nn.Parameter(kept(2))
    assert type(module.weight) is Kept and isinstance(module.weight, nn.Parameter) and module.weight.is_leaf
    assert list(module.state_dict()) == ["weight"]
    module.weight.sum().backward()
    assert module.weight.grad.tolist() == [1, 1]


def test_a_subclass_goes_before_its_base_and_strangers_do_not_mix():
    class Derived(Kept):
        pass

    class Stranger(torch.Tensor):
        pass

    assert type(kept(1) + kept(1).as_subclass(Derived)) is Derived
    with pytest.raises(TypeError):
        torch.add(kept(1), kept(1).as_subclass(Stranger))


def test_an_override_sees_the_outermost_call_as_it_was_made():
    seen = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append((func, kwargs or {}))
            return super().__torch_function__(func, types, args, kwargs)

    x = torch.ones(2, 2).as_subclass(Logged)
    F.cross_entropy(x, torch.tensor([0, 1])), torch.mean(x, dim=0), x + 1
    assert [func for func, _ in seen] == [F.cross_entropy, torch.mean, torch.Tensor.add] and seen[1][1] == {"dim": 0}
    with torch._C.DisableTorchFunctionSubclass():
        assert type(x * 2) is torch.Tensor and len(seen) == 3


def test_a_class_that_is_no_tensor():
    x, lazy = torch.ones(2), Lazy()
    assert torch.sum(lazy, 0, keepdim=True) == (torch.sum, (Lazy,), (lazy, 0), {"keepdim": True})
    assert torch.stack([x, lazy])[0] is torch.stack and F.linear(x, weight=lazy)[0] is F.linear
    assert (x + lazy)[0] is torch.Tensor.add and torch.linalg.det(lazy)[0] is torch.linalg.det


def test_a_class_that_declines_gets_its_reflected_method():
    class Declines:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return NotImplemented

        def __rmul__(self, other):
            return "mine"

    assert torch.ones(1) * Declines() == "mine"
    with pytest.raises(TypeError, match="Declines"):
        torch.exp(Declines())


def test_modes_nest_and_see_factories_in_their_thread_alone():
    with Log() as outer, Log() as inner:
        x = torch.ones(2)
        F.softplus(x * 2)
        (thread := threading.Thread(target=x.exp)).start()
        thread.join()
    x.sin()
    assert inner.calls == outer.calls == ["ones", "mul", "softplus"]


def test_a_mode_can_skip_the_initialisers():
    class Skip(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return kwargs["tensor"] if func is nn.init.uniform_ else func(*args, **kwargs or {})

    with Skip():
        assert nn.init.uniform_(torch.zeros(2), 1, 2).tolist() == [0, 0]


def test_an_error_leaves_the_mode_on():
    with Log() as log:
        with pytest.raises(RuntimeError):
            torch.ones(2).view(3)
        torch.zeros(1)
    assert log.calls == ["ones", "view", "zeros"]


def test_a_function_of_the_users_can_be_overridden():
    @torch.overrides.wrap_torch_function(lambda x: [x])
    def double(x):
        return x * 2

    assert double(Lazy())[0] is double and type(double(kept(1))) is Kept and double(2) == 4
    assert torch.overrides.resolve_name(torch.linalg.eigh) == "torch.linalg.eigh"
    assert torch.overrides.is_tensor_method_or_property(torch.Tensor.add_)


@pytest.mark.parametrize(
    ("before", "use"),
    [
        ("", "torch.ones(1).as_subclass(Sub)"),
        ("", "Sub([1.0])"),
        ("", "torch.ones(1).__class__ = Sub"),
        ("", "with Mode(): pass"),
        ("", "class Duck: __torch_function__ = None"),
        ("class Duck: __torch_function__ = None", ""),
    ],
)
def test_only_use_starts_the_interception(before, use):
    program = f"""
{before}
import rushlight as torch
class Sub(torch.Tensor): __torch_function__ = classmethod(lambda *args: None)
class Mode(torch.overrides.TorchFunctionMode): __torch_function__ = None
with torch.autocast("cpu", enabled=False):
    torch.nn.Linear(1, 1)(torch.ones(1)).backward()
print(torch.triu.__code__.co_name == "triu")
{use}
print(torch.triu.__code__.co_name == "triu")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [str(not before), "False"]


def test_watching_classes_adds_no_frame_to_their_making():
    class Base:
        def __init_subclass__(cls):
            cls.maker = sys._getframe(1).f_code.co_name

    class Derived(Base):
        pass

    assert Derived.maker == "test_watching_classes_adds_no_frame_to_their_making"
