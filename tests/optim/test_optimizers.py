"""The optimizers, and what they share."""

import copy
import pickle

import pytest

import rushlight as torch
from rushlight import nn, optim
from tests.optim.cases import OPTIMIZERS, descend, start


@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_descends_and_resumes(name, settings):
    optimizer = getattr(optim, name)(params := start(torch), **settings)
    first = descend(optimizer, 3)[0]
    resumed = getattr(optim, name)(copy.deepcopy(params))
    resumed.load_state_dict(optimizer.state_dict())
    unpickled = pickle.loads(pickle.dumps(optimizer))
    losses = descend(optimizer, 9)
    assert losses == descend(resumed, 9) == descend(unpickled, 9)
    assert losses[-1] < first / 2


def test_lbfgs_solves_rosenbrock():
    x = torch.tensor([-1.2, 1.0], dtype=torch.float64, requires_grad=True)
    optimizer = optim.LBFGS([x], max_iter=100, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2).backward()
        return loss

    optimizer.step(closure)
    assert x.tolist() == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop", "Adagrad", "Adamax", "NAdam", "Adadelta"])
def test_differentiable_steps(name):
    def train(x):
        optimizer = getattr(optim, name)([p := x.clone()], lr=0.1, weight_decay=0.1, differentiable=True)
        for _ in range(2):
            p.grad = x * x
            optimizer.step()
        return p

    assert torch.autograd.gradcheck(train, torch.tensor([0.5, -2.0], dtype=torch.float64, requires_grad=True))


def test_hooks_run_once_in_a_subclass():
    class Custom(optim.SGD):
        def step(self, closure=None):
            calls.append("step")
            return super().step(closure)

    calls, optimizer = [], Custom(start(torch))
    optimizer.register_step_pre_hook(lambda *_: calls.append("before"))
    with optimizer.register_step_post_hook(lambda *_: calls.append("after")):
        optimizer.step()
    optimizer.step()
    assert calls == ["before", "step", "after", "before", "step"]


def test_groups_and_names():
    optimizer = optim.SGD(nn.Linear(1, 1).named_parameters(), lr=torch.tensor(0.5))
    optimizer.add_param_group({"params": [("x", x := torch.ones(1, requires_grad=True))], "maximize": True})
    x.sum().backward()
    optimizer.step()
    assert x.item() == 1.5
    assert [g["param_names"] for g in optimizer.state_dict()["param_groups"]] == [["weight", "bias"], ["x"]]


def test_bad_input_changes_nothing():
    optimizer = optim.Adam(params := start(torch))
    before = copy.deepcopy(optimizer.state_dict())
    for attempt, message in [
        (lambda: optimizer.add_param_group({"params": params[0]}), "more than one group"),
        (lambda: optimizer.add_param_group({"params": params[0] * 2}), "non-leaf"),
        (lambda: optimizer.load_state_dict(optim.Adam(params[:1]).state_dict()), "sizes"),
        (lambda: optim.Adam(params, lr=-1), "lr is -1"),
        (lambda: optim.Adam(params, betas=(0.9, 1)), "betas"),
        (lambda: optim.SGD([]), "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
    assert optimizer.state_dict() == before


@pytest.mark.parametrize(("how", "expected"), [({}, 3), ({"avg_fn": optim.swa_utils.get_ema_avg_fn(0.5)}, 3.75)])
def test_averaged_model(how, expected):
    averaged = optim.swa_utils.AveragedModel(model := nn.Linear(1, 1), **how)
    for value in (1, 2, 6):
        model.weight.detach().fill_(value)
        averaged.update_parameters(model)
    assert averaged.module.weight.item() == expected


def test_update_bn():
    optim.swa_utils.update_bn([torch.zeros(2, 1), (torch.ones(2, 1), "label")], norm := nn.BatchNorm1d(1).eval())
    assert (norm.running_mean.item(), norm.momentum, norm.training) == (0.5, 0.1, False)


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam])
def test_what_a_program_keeps_in_an_optimizer_is_left_alone(kind):
    x = torch.ones(2, requires_grad=True)
    x.grad = torch.ones(2)
    optimizer = kind([{"params": [x], "mask": torch.ones(2)}], lr=0.5)
    optimizer.step()
    optimizer.state["epoch"], optimizer.state[x]["seen"] = 3, 1
    optimizer.load_state_dict(optimizer.state_dict())
    optimizer.step()
    assert x.tolist() == pytest.approx([0, 0], abs=1e-5)
    assert (optimizer.state["epoch"], type(optimizer.state[x]["seen"])) == (3, int)


def test_a_subclass_chooses_its_own_names_and_state():
    class Remembering(torch.optim.Optimizer):
        def __init__(self, params):
            self._hooks = []
            super().__init__(params, {})

        def step(self):
            self.state[x] = [x.clone()]

    optimizer = Remembering([x := torch.ones(1)])
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.state[x] == [1]


def test_adagrad_shares_its_sums():
    optimizer = torch.optim.Adagrad([x := torch.ones(1)])
    optimizer.share_memory()
    assert optimizer.state[x]["sum"].is_shared()


def test_parallel_lists_are_grouped_by_the_first():
    group, cpu = torch.optim.Optimizer._group_tensors_by_device_and_dtype, torch.device("cpu")
    a, b, c = torch.tensor(1.0), torch.tensor(2.0).double(), torch.tensor(3.0)
    assert group([[a, b, c], [None, b, a], []], with_indices=True) == {
        (cpu, torch.float32): ([[a, c], [None, a], []], [0, 2]),
        (cpu, torch.float64): ([[b], [b], []], [1]),
    }
    assert group([[a]]) == {(cpu, torch.float32): ([[a]], [])}
    for lists in [], [[]], [[a], [a, c]]:
        with pytest.raises(RuntimeError, match="one length"):
            group(lists)
