"""Small things that other packages' code counts on."""

import gc
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn, tanh
from rushlight.nn import functional as F


def test_an_operator_in_a_class_takes_no_self():
    class Block:
        act, conv = torch.sin, F.conv1d
        imported = tanh
        gelu = F.gelu

    class Mine(torch.Tensor):
        twice = torch.Tensor.add

    x, block = torch.ones(1, 1, 2), Block()
    assert block.act(x).equal(x.sin()) and block.imported(x).equal(x.tanh()) and block.gelu(x).equal(F.gelu(x))
    assert block.conv(x, weight=x).item() == 2 and x.as_subclass(Mine).twice(x).tolist() == [[[2, 2]]]


@pytest.mark.parametrize(("space", "name"), [(torch, "clip"), (torch, "concat"), (torch.special, "expit")])
def test_a_synonym_has_its_own_name(space, name):
    synonym = getattr(space, name)
    assert synonym.__name__ == name and pickle.loads(pickle.dumps(synonym)) is synonym


def test_from_numpy_keeps_the_very_array_alive():
    reference = weakref.ref(row := np.ones((2, 2))[0])
    x = torch.from_numpy(row)
    del row
    gc.collect()
    assert reference() is not None and x.tolist() == [1, 1]


def test_a_storage_counts_its_bytes_and_a_bad_device_lists_the_good():
    assert sys.getsizeof(torch.zeros(1000).untyped_storage()) > 4000
    with pytest.raises(RuntimeError) as caught:
        torch.device("nothing")
    assert {"cpu", "meta"} <= set(str(caught.value).split("Expected one of ")[1].split(" device type")[0].split(", "))


def test_protected_members():
    layer = nn.Linear(2, 2)
    assert [name for name, _ in nn.Sequential(layer)._named_members(lambda m: m._parameters.items(), "a")] == [
        "a.0.weight", "a.0.bias",
    ]  # fmt: skip
    optimizer = pickle.loads(pickle.dumps(torch.optim.SGD(layer.parameters())))
    assert not optimizer._optimizer_step_pre_hooks and not optimizer._optimizer_load_state_dict_post_hooks
    weights = {"weight": torch.eye(2), "bias": torch.ones(2)}
    found = nn.utils.stateless.functional_call(layer, parameters_and_buffers=weights, args=torch.ones(2))
    assert found.tolist() == [2, 2]


def test_is_inference():
    before = torch.ones(2)
    with torch.inference_mode():
        inside, view = before * 2, before[0]
    assert [x.is_inference() for x in (before, inside, view, inside[0], inside * 2)] == [
        False,
        True,
        False,
        True,
        False,
    ]


class Pair(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2, x * 3

    @staticmethod
    def backward(ctx, first, second):
        return first * 2 + second * 3


@pytest.mark.parametrize("function", [lambda x: x * 2, lambda x: Pair.apply(x)[0], lambda x: (x * 2)[:]])
def test_hooks_on_a_node(function):
    x, seen = torch.ones(2, requires_grad=True), []
    y = function(x)
    y.grad_fn.register_prehook(lambda outputs: (outputs[0] * 5, *outputs[1:]))
    y.grad_fn.register_hook(lambda inputs, outputs: seen.append(outputs[0].tolist()) or (inputs[0] * 10, *inputs[1:]))
    y.grad_fn.register_hook(lambda inputs, outputs: seen.append("removed")).remove()
    y.sum().backward(retain_graph=True)
    assert seen == [[5, 5]] and x.grad.tolist() == [100, 100]
    y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0][:1], *inputs[1:]))
    with pytest.raises(RuntimeError, match="keep each"):
        y.sum().backward()


def test_hooks_on_a_leafs_node():
    x, seen = torch.ones(2, requires_grad=True), []
    node = (x * 1).grad_fn.next_functions[0][0]
    node.register_prehook(lambda outputs: (outputs[0] * 3,))
    node.register_hook(lambda inputs, outputs: seen.append(x.grad.tolist()))
    x.sum().backward()
    assert seen == [[3, 3]]


def test_gradcheck_leaves_out_outputs_that_need_no_gradient():
    x = torch.ones(2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: (x * 2, x.detach() * 3), x)
    assert not torch.autograd.gradcheck(lambda x: x.detach() * 3, x, raise_exception=False)


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_the_gradients_of_a_convolution(dims):
    x, weight = torch.randn(2, 4, *[7] * dims, requires_grad=True), torch.randn(6, 2, *[3] * dims, requires_grad=True)
    options = {"stride": 2, "padding": 1, "groups": 2}
    y = getattr(F, f"conv{dims}d")(x, weight, **options)
    of_input, of_weight = (getattr(nn.grad, f"conv{dims}d_{each}") for each in ("input", "weight"))
    found = of_input(x.shape, weight, y, **options), of_weight(x, weight.shape, y, **options)
    torch.testing.assert_close(found, torch.autograd.grad(y, (x, weight), y))
    with pytest.raises(RuntimeError, match="grad_output"):
        of_input(x.shape, weight, y[:1], **options)


def test_futures():
    first, second = torch.futures.Future(), torch.Future()
    total = torch.futures.collect_all([first, second]).then(lambda done: sum(each.value() for each in done.value()))
    failed = first.then(lambda done: 1 / 0)
    first.set_result(1)
    assert not total.done()
    threading.Thread(target=second.set_result, args=(2,)).start()
    assert total.wait() == 3 and torch.futures.wait_all([first, second]) == [1, 2]
    for call in (failed.wait, lambda: first.set_result(2), torch.futures.collect_all([failed, torch.Future()]).wait):
        with pytest.raises(RuntimeError):
            call()


def test_a_long_chain_of_futures_completes():
    last = first = torch.Future()
    for _ in range(2000):
        last = last.then(lambda done: done.then(lambda again: again.value() + 1).wait())
    first.set_result(0)
    assert last.value() == 2000


def test_a_leafs_node_sees_each_gradient_only_on_its_way_to_grad():
    x, seen = torch.ones(1, requires_grad=True), []
    (node, _), *others = x.view(1).grad_fn.next_functions
    node.register_hook(lambda inputs, outputs: seen.append(outputs[0]))
    handle = node.register_prehook(lambda outputs: (outputs[0] * 10,))
    x.register_hook(lambda grad: grad + 1)
    (x * 2).backward(), (x * 3).backward()
    assert not others and seen == [30, 40] and x.grad == 70 and torch.autograd.grad(x * 2, x)[0] == 3
    handle.remove()
    node.register_prehook(lambda outputs: (None,))
    x.backward()
    assert x.grad == 70


def test_only_operators_stay_unbound_and_not_in_a_class_that_overrides_them():
    class Holder:
        first = second = torch.special.expit
        save = torch.save

    class Overrider:
        relu = F.relu
        __torch_function__ = classmethod(lambda cls, func, *rest: func.__name__)

    assert Holder().second(torch.zeros(())) == 0.5 and Holder().save.__self__ and Overrider().relu() == "relu"


def test_the_given_parameter_has_a_protected_name():
    family = torch.distributions.OneHotCategorical(logits=torch.zeros(3))
    assert family._param is family.logits and family._new([1, 2]).dtype is torch.float32
    assert family._categorical.batch_shape == () and family.expand([2])._categorical._param.shape == (2, 3)
