"""The learning-rate schedulers."""

import pytest

import rushlight as torch
from rushlight.optim import SGD, lr_scheduler
from tests.optim.cases import SCHEDULES, follow, scheduled, start


@pytest.mark.parametrize("name", SCHEDULES)
def test_resumes(name):
    scheduler, resumed = scheduled(torch, name), scheduled(torch, name)
    follow(scheduler, 5)
    resumed.optimizer.load_state_dict(scheduler.optimizer.state_dict())
    resumed.load_state_dict(scheduler.state_dict())
    assert follow(resumed, 8) == follow(scheduler, 8)


def test_warm_up_then_decay_in_a_tensor():
    optimizer = SGD(start(torch), rate := torch.tensor(1.0))
    parts = [lr_scheduler.LinearLR(optimizer, 0.5, total_iters=2), lr_scheduler.ExponentialLR(optimizer, 0.5)]
    scheduler, seen = lr_scheduler.SequentialLR(optimizer, parts, [2]), []
    for _ in range(5):
        seen.append(rate.item())
        optimizer.step()
        scheduler.step()
    assert seen == [0.5, 0.75, 1, 0.5, 0.25]


def test_warns_of_the_wrong_order():
    with pytest.warns(UserWarning, match="came before"):
        scheduled(torch, "step").step()
