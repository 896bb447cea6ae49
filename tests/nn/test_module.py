"""`Module` itself, and the containers."""

import copy
import pickle
from collections import OrderedDict

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.testing import assert_close


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(2))
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
        self.second.weight = self.first.weight
        self.register_buffer("steps", torch.tensor(0))
        self.cache = nn.Buffer(torch.zeros(2), persistent=False)

    def forward(self, x, shift=0):
        return self.second(self.first(x * self.scale)) + shift


def names(pairs):
    return [name for name, _ in pairs]


def test_assignment_registers():
    net = Net()
    assert names(net.named_parameters()) == ["scale", "first.weight", "first.bias", "second.bias"]
    assert names(net.named_buffers()) == ["steps", "cache"]
    assert names(net.named_modules()) == ["", "first", "second"]
    assert net.get_parameter("second.weight") is net.first.weight
    del net.first
    net.scale = None
    assert names(net.named_parameters()) == ["second.weight", "second.bias"]


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda net: setattr(net, "scale", torch.ones(2)), TypeError),
        (lambda net: setattr(net, "first", 3), TypeError),
        (lambda net: setattr(net, "forward", nn.Parameter()), KeyError),
        (lambda net: net.register_buffer("a.b", None), KeyError),
        (lambda net: net.add_module("scale", nn.ReLU()), KeyError),
        (lambda net: net.to(torch.int64), TypeError),
    ],
)
def test_a_mistake_changes_nothing(mistake, error):
    net = Net()
    before = copy.deepcopy(net.state_dict())
    with pytest.raises(error):
        mistake(net)
    assert_close(net.state_dict(), before)


def test_state_dict_shares_memory_and_loads_back():
    net, other = Net(), Net()
    state = net.state_dict()
    assert list(state) == ["scale", "steps", "first.weight", "first.bias", "second.weight", "second.bias"]
    assert state["scale"].data_ptr() == net.scale.data_ptr() and not state["scale"].requires_grad
    assert other.load_state_dict(state) == ([], [])
    assert_close(other.state_dict(), state)
    assert other.scale.data_ptr() != net.scale.data_ptr()


def test_a_lenient_load_reports_the_keys():
    net = nn.Linear(1, 1)
    assert net.load_state_dict({"bias": torch.ones(1), "other": 1}, strict=False) == (["weight"], ["other"])
    assert net.bias.item() == 1


@pytest.mark.parametrize("change", [{"second.bias": torch.ones(3)}, {"second.bias": 1}, {"extra": torch.ones(1)}])
@pytest.mark.parametrize("assign", [False, True])
def test_a_failed_load_changes_nothing(change, assign):
    net = Net()
    before = copy.deepcopy(net.state_dict())
    with pytest.raises(RuntimeError, match=next(iter(change))):
        net.load_state_dict(Net().state_dict() | change, assign=assign)
    assert_close(net.state_dict(), before)


def test_assign_adopts_the_tensors():
    net, state = Net(), Net().double().state_dict()
    net.load_state_dict(state, assign=True)
    assert isinstance(net.scale, nn.Parameter) and net.scale.requires_grad
    assert net.scale.data_ptr() == state["scale"].data_ptr()


def test_a_model_may_use_everyday_private_names():
    net = Net()
    net._load = net._restore = net._cast = net._overrides = None
    assert net.double().load_state_dict(net.state_dict()) == ([], [])


def test_backward_hooks_on_every_module():
    x, everywhere = torch.ones(1, requires_grad=True), nn.modules.module
    with (
        everywhere.register_module_full_backward_pre_hook(lambda module, outputs: (outputs[0] * 2,)),
        everywhere.register_module_full_backward_hook(lambda module, inputs, outputs: (inputs[0] + 1,)),
    ):
        nn.ReLU()(x).backward()
    assert x.grad.item() == 3


def test_extra_state():
    class Counter(nn.Module):
        count = 0

        def get_extra_state(self):
            return self.count

        def set_extra_state(self, state):
            self.count += state

    counter = Counter()
    counter.load_state_dict({"_extra_state": 3})
    assert counter.state_dict() == {"_extra_state": 3}


def test_state_dict_hooks():
    net, seen = nn.Linear(1, 1, bias=False), []
    net.register_state_dict_pre_hook(lambda module, prefix, keep_vars: seen.append(prefix))
    net.register_state_dict_post_hook(lambda module, state, *_: state.update(w=state.pop("weight")))
    net.register_load_state_dict_pre_hook(lambda module, state, *_: state.update(weight=state["w"]))
    net.register_load_state_dict_post_hook(lambda module, keys: keys.unexpected_keys.remove("w"))
    assert list(net.state_dict(prefix="")) == ["w"] and seen == [""]
    net.load_state_dict({"w": torch.full((1, 1), 5.0)})
    assert net.weight.item() == 5


def test_forward_hooks_replace_values_in_order():
    net = nn.Identity()
    net.register_forward_pre_hook(lambda module, args: args[0] + "b")
    net.register_forward_pre_hook(lambda module, args, kwargs: ((args[0] + "a",), {}), prepend=True, with_kwargs=True)
    with net.register_forward_hook(lambda module, args, output: output + "d"):
        with nn.modules.module.register_module_forward_hook(lambda module, args, output: output + "c"):
            assert net("") == "abcd"
        assert net("") == "abd"
    assert net("") == "ab"


def test_always_call_survives_an_error():
    net, seen = nn.Linear(2, 2), []
    net.register_forward_hook(lambda *_: seen.append("plain"))
    net.register_forward_hook(lambda *_: seen.append("always"), always_call=True)
    with pytest.raises(RuntimeError, match="linear"):
        net(torch.ones(3))
    assert seen == ["always"]


def test_backward_hooks_replace_gradients():
    net, x, seen = nn.ReLU(), torch.tensor([-1.0, 1.0], requires_grad=True), []
    net.register_full_backward_pre_hook(lambda module, outputs: (outputs[0] * 2,))
    net.register_full_backward_hook(lambda module, inputs, outputs: seen.append(outputs[0]) or (inputs[0] + 1,))
    net(x).sum().backward()
    assert (seen[0].tolist(), x.grad.tolist()) == ([2, 2], [1, 3])


@pytest.mark.parametrize("cast", [lambda net: net.double(), lambda net: net.to("cpu", torch.float64)])
def test_a_cast_keeps_the_parameters_and_the_integers(cast):
    net = Net()
    scale = net.scale
    net(torch.ones(2)).sum().backward()
    assert cast(net).scale is scale and net.second.weight is net.first.weight
    assert (scale.grad.dtype, net.cache.dtype, net.steps.dtype) == (torch.float64, torch.float64, torch.int64)
    net.zero_grad()
    net(torch.ones(2).double()).sum().backward()
    assert scale.grad.dtype is torch.float64


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_independent_and_keeps_its_ties(duplicate):
    net = Net().eval()
    twin = duplicate(net)
    assert twin.first.weight is twin.second.weight and type(twin.scale) is nn.Parameter and not twin.first.training
    assert_close(twin.state_dict(), net.state_dict())
    twin(torch.ones(2)).sum().backward()
    assert net.scale.grad is None and twin.scale.grad is not None and twin.scale.data_ptr() != net.scale.data_ptr()


def test_repr_folds_equal_neighbours():
    layers = nn.ModuleList([nn.ReLU(), nn.ReLU(), nn.Sequential(nn.Tanh())])
    assert repr(layers) == "ModuleList(\n  (0-1): 2 x ReLU()\n  (2): Sequential(\n    (0): Tanh()\n  )\n)"


@pytest.mark.parametrize("make", [nn.ModuleList, lambda members: nn.Sequential(*members)])
def test_sequences_act_like_lists(make):
    a, b, c, d = (nn.ReLU() for _ in range(4))
    layers = make([a, b])
    layers.insert(1, c)
    layers += make([d])
    assert list(layers) == [a, c, b, d] and list(layers[1::2]) == [c, d]
    assert layers.pop(-3) is c and names(layers.named_children()) == ["0", "1", "2"]
    with pytest.raises(TypeError):
        layers.extend([c, "no module"])
    with pytest.raises(IndexError):
        layers[3]
    assert list(layers) == [a, b, d]


def test_a_slice_keeps_its_names_and_can_grow():
    assert names(nn.Sequential(OrderedDict(a=nn.ReLU(), b=nn.Tanh()))[1:].named_children()) == ["b"]
    assert len(nn.Sequential(nn.ReLU(), nn.Tanh())[1:].append(nn.ReLU())) == 2


def test_dicts_and_parameter_lists_register_their_members():
    net = nn.ModuleDict({"z": nn.ParameterList([torch.ones(1)]), "a": nn.ParameterDict({"k": torch.ones(1)})})
    net["z"].append(torch.ones(2))
    assert names(net.named_parameters()) == ["z.0", "z.1", "a.k"]
    assert net["a"].pop("k").requires_grad and len(net.pop("z")) == 2
    assert list(net) == ["a"] and not list(net.parameters())


def test_an_uninitialized_buffer_registers_itself():
    module = nn.Module()
    module.kept, module.scratch = nn.UninitializedBuffer(), nn.UninitializedBuffer(persistent=False)
    module.register_buffer("absent", None)
    assert (names(module.named_buffers()), list(module.state_dict())) == (["kept", "scratch"], ["kept"])
    assert module.get_buffer("absent") is None


@pytest.mark.parametrize("owner", [lambda layer: layer, lambda layer: torch.optim.SGD(layer.parameters())])
def test_zeroing_gradients_that_are_views(owner):
    layer, flat = nn.Linear(2, 2), torch.ones(3)
    layer.bias.grad = flat[:2]
    owner(layer).zero_grad(set_to_none=False)
    assert flat.tolist() == [0, 0, 1]
