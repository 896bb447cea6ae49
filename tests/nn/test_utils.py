"""Clipping, fusing and reparametrizing."""

import copy
import pickle

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import utils
from rushlight.nn.utils import parametrizations, parametrize
from rushlight.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_clipping():
    x = torch.zeros(2, requires_grad=True)
    x.grad = torch.tensor([3.0, -4.0])
    assert utils.clip_grad_norm_(x, 1) == 5
    utils.clip_grad_value_([x], 0.7)
    assert x.grad.tolist() == pytest.approx([0.6, -0.7])
    with pytest.raises(RuntimeError, match="non-finite"):
        utils.get_total_norm(x / 0, error_if_nonfinite=True)


def test_vectors_and_skip_init():
    state = torch.get_rng_state()
    utils.vector_to_parameters(torch.arange(3.0), (layer := utils.skip_init(nn.Linear, 2, 1)).parameters())
    assert utils.parameters_to_vector(layer.parameters()).tolist() == [0, 1, 2]
    assert state.equal(torch.get_rng_state())


@pytest.mark.parametrize("kind", [nn.Conv1d, nn.ConvTranspose1d])
def test_fusion(kind):
    model, x = nn.Sequential(kind(4, 6, 2, groups=2), nn.BatchNorm1d(6)), torch.randn(3, 4, 5)
    model(x)
    assert_close(utils.fuse_conv_bn_eval(*model.eval())(x), model(x))


@pytest.mark.parametrize(
    ("apply", "remove"),
    [
        (utils.weight_norm, utils.remove_weight_norm),
        (utils.spectral_norm, utils.remove_spectral_norm),
        (parametrizations.weight_norm, parametrize.remove_parametrizations),
        (parametrizations.spectral_norm, parametrize.remove_parametrizations),
        (parametrizations.orthogonal, parametrize.remove_parametrizations),
    ],
)
def test_removal_keeps_the_function(apply, remove):
    layer, x = apply(nn.Linear(3, 2)), torch.randn(4, 3)
    (layer(x) * layer(x)).sum().backward()
    assert all(p.grad is not None for p in layer.parameters())
    before = layer.eval()(x)
    assert_close(remove(layer, "weight")(x), before)
    assert (type(layer), set(layer.state_dict())) == (nn.Linear, {"weight", "bias"})


def test_orthogonal_survives_weight_decay():
    layer = parametrizations.orthogonal(nn.Linear(4, 2))
    layer.parametrizations.weight.original.detach().mul_(0.9)
    assert_close(layer.weight @ layer.weight.T, torch.eye(2))


def test_assigning_caching_and_copying():
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    layer.load_state_dict(utils.weight_norm(nn.Linear(2, 2)).state_dict())
    layer.weight = torch.eye(2) * 3
    parametrize.remove_parametrizations(copy.deepcopy(layer), "weight")
    assert_close(layer.weight, torch.eye(2) * 3)
    with parametrize.cached():
        assert layer.weight is layer.weight
    with pytest.raises(ValueError, match="unsafe"):
        parametrize.register_parametrization(layer, "bias", nn.Linear(2, 3))
    assert not parametrize.is_parametrized(layer, "bias")


@pytest.mark.parametrize(("kind", "args"), [(utils.WeightNorm, (0,)), (utils.SpectralNorm, (1, 0, 1e-12))])
def test_norm_hooks_apply_and_remove_themselves(kind, args):
    hook = kind.apply(layer := nn.Linear(3, 2), "weight", *args)
    weight = hook.compute_weight(layer)
    assert "weight" not in layer.state_dict()
    assert type(pickle.loads(pickle.dumps(hook))) is kind
    hook.remove(layer)
    assert_close(layer.state_dict()["weight"], weight)


def test_transferring_parametrizations():
    source = parametrizations.weight_norm(nn.Linear(3, 2))
    target = parametrize.transfer_parametrizations_and_params(source, nn.Linear(3, 2))
    assert target.parametrizations.weight.original1 is source.parametrizations.weight.original1
    assert_close(target.weight, source.weight)
