"""What other packages read of a tensor or a module, and call of PyTorch's private functions."""

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F


def test_a_parameters_attributes_are_only_the_users():
    parameter = nn.Parameter(torch.ones(2))
    parameter.sum().backward()
    assert vars(parameter) == {} and parameter._grad is parameter.grad


@pytest.mark.parametrize("container", [nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict, nn.Sequential])
def test_an_empty_container_calls_nothing_that_a_subclass_may_override(container):
    methods = dict.fromkeys(["update", "extend", "append", "__len__", "__iter__", "__setitem__"], pytest.fail)
    assert list(type("Own", (container,), methods)().parameters()) == []


def test_parse_to():
    parse = torch._C._nn._parse_to
    assert parse("cpu", torch.half, True) == (torch.device("cpu"), torch.half, True, None)
    assert parse(dtype=torch.half, memory_format=torch.channels_last) == (None, torch.half, False, torch.channels_last)


def test_checks():
    torch._check(True)
    with pytest.raises(ValueError, match="why"):
        torch._check_value(False, lambda: "why")
    with pytest.raises(RuntimeError):
        torch._check_tensor_all(torch.tensor([True, False]))


def test_swap_tensors():
    a, b = nn.Parameter(torch.ones(2)), torch.zeros(3)
    a.label = "a"
    torch.utils.swap_tensors(a, b)
    b.sum().backward()
    assert (type(a), a.tolist(), vars(a), a.requires_grad) == (torch.Tensor, [0, 0, 0], {}, False)
    assert (type(b), b.grad.tolist(), b.label) == (nn.Parameter, [1, 1], "a")


def test_grouped_mm():
    rows, experts, ends = torch.randn(12, 4), torch.randn(3, 4, 8), torch.tensor([4, 4, 12], dtype=torch.int32)
    expected = torch.cat([rows[:4] @ experts[0], rows[4:] @ experts[2]])
    torch.testing.assert_close(F.grouped_mm(rows, experts, offs=ends), expected)
    torch.testing.assert_close(F.grouped_mm(experts.mT, rows.T, offs=ends), expected.T)
    torch.testing.assert_close(F.grouped_mm(rows.T, rows, offs=ends)[2], rows[4:].T @ rows[4:])
    with pytest.raises(RuntimeError):
        F.grouped_mm(rows, experts, offs=ends[:2])


def test_a_list_of_modules_names_the_member_at_an_index():
    layers = nn.ModuleList([nn.ReLU(), nn.Tanh()])
    assert layers._modules[layers._get_abs_string_index(-1)] is layers[1]
    with pytest.raises(IndexError):
        layers._get_abs_string_index(2)


def test_cdata_tells_a_parameter_from_an_alias_of_it():
    weight = nn.Parameter(torch.ones(2))
    alias = weight.detach()
    assert weight.to(weight.dtype)._cdata == weight._cdata != alias._cdata


def test_a_module_holds_other_tensors_within_a_context():
    layer = nn.Linear(2, 1, bias=False)
    own = layer.weight
    with pytest.raises(KeyError), nn.utils.stateless._reparametrize_module(layer, {"weight": torch.ones(1, 2)}):
        assert layer(torch.ones(2)).item() == 2
        raise KeyError
    assert layer.weight is own
