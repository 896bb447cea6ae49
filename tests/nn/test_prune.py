"""Pruning."""

import pickle

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn.utils import prune


def linear(*rows):
    layer = nn.Linear(len(rows[0]), len(rows), bias=False)
    layer.weight = nn.Parameter(torch.tensor(rows, dtype=torch.float32))
    return layer


def test_pruned_weights_stay_zero_in_training_and_after_removal():
    layer = linear([1, -4], [3, -2])
    weight, optimizer = layer.weight, torch.optim.SGD(layer.parameters(), 1)
    prune.l1_unstructured(layer, "weight", 0.5)
    assert prune.is_pruned(nn.Sequential(layer))
    assert list(layer.state_dict()) == ["weight_orig", "weight_mask"]
    layer(torch.ones(2)).sum().backward()
    optimizer.step()
    assert layer(torch.eye(2)).T.tolist() == [[0, -5], [2, 0]]
    assert prune.remove(layer, "weight").weight is weight
    assert weight.tolist() == [[0, -5], [2, 0]]
    assert (prune.is_pruned(layer), list(layer.state_dict())) == (False, ["weight"])


def test_pruning_again_takes_from_what_is_left():
    layer = linear([1, 1, 1], [2, 3, 4], [5, 6, 7])
    prune.ln_structured(layer, "weight", 1, n=2, dim=0)
    prune.l1_unstructured(layer, "weight", 1 / 6)
    assert layer.weight.tolist() == [[0, 0, 0], [0, 3, 4], [5, 6, 7]]
    prune.ln_structured(layer, "weight", 0.5, n=1, dim=-2)
    prune.custom_from_mask(layer, "weight", torch.tensor([[True, False, True]] * 3))
    assert layer.weight.tolist() == [[0, 0, 0], [0, 0, 0], [5, 0, 7]]
    assert [len(hook) for hook in layer._forward_pre_hooks.values()] == [4]


def test_random_pruning_takes_the_amount():
    torch.manual_seed(0)
    assert prune.random_unstructured(nn.Linear(5, 4), "weight", 0.3).weight_mask.sum() == 14
    mask = prune.random_structured(nn.Conv1d(5, 4, 2), "weight", 2, dim=1).weight_mask
    assert sorted(mask.mean((0, 2)).tolist()) == [0, 0, 1, 1, 1]


def test_global_pruning_compares_across_layers():
    first, second = linear([1, 2, 9]), linear([3, 4])
    pairs = [(first, "weight"), (second, "weight")]
    prune.global_unstructured(pairs, prune.L1Unstructured, amount=2)
    prune.global_unstructured(pairs, prune.L1Unstructured, {pairs[1]: torch.tensor([[5.0, 0.0]])}, amount=1)
    assert (first.weight.tolist(), second.weight.tolist()) == ([[0, 0, 9]], [[3, 0]])


def test_a_method_of_ones_own():
    class Negatives(prune.BasePruningMethod):
        PRUNING_TYPE = "unstructured"

        def compute_mask(self, t, default_mask):
            return default_mask * (t >= 0)

    Negatives.apply(layer := prune.l1_unstructured(linear([1, -2, 3]), "weight", 1), "weight")
    assert layer.weight.tolist() == [[0, 0, 3]]
    assert Negatives().prune(torch.tensor([-1.0, 2.0])).tolist() == [0, 2]


def test_state_moves_to_a_module_with_a_mask():
    pruned, fresh = prune.l1_unstructured(linear([1, 2]), "weight", 1), prune.identity(linear([0, 0]), "weight")
    fresh.load_state_dict(pruned.state_dict())
    assert fresh(torch.ones(2)) == pickle.loads(pickle.dumps(pruned))(torch.ones(2)) == 2


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda m: prune.l1_unstructured(m, "weight", 5)),
        (ValueError, lambda m: prune.l1_unstructured(m, "weight", 1.5)),
        (TypeError, lambda m: prune.l1_unstructured(m, "weight", "half")),
        (TypeError, lambda m: prune.l1_unstructured(m, "bias", 1)),
        (IndexError, lambda m: prune.ln_structured(m, "weight", 1, 2, 2)),
        (AssertionError, lambda m: prune.custom_from_mask(m, "weight", torch.ones(2))),
        (TypeError, lambda m: prune.global_unstructured([(m, "weight")], prune.RandomStructured, amount=1)),
        (ValueError, lambda m: prune.remove(m, "bias")),
    ],
)
def test_bad_input_changes_nothing(error, call, again):
    layer = linear([1, 2], [3, 4])
    layer = prune.l1_unstructured(layer, "weight", 1) if again else layer
    before = repr(layer.state_dict()), dict(layer._forward_pre_hooks)
    with pytest.raises(error):
        call(layer)
    assert (repr(layer.state_dict()), dict(layer._forward_pre_hooks)) == before
