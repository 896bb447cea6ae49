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


def warm_up_and_decay(optimizer, warm_up, last_epoch=-1):
    parts = [lr_scheduler.LinearLR(optimizer, 0.5, total_iters=warm_up), lr_scheduler.ExponentialLR(optimizer, 0.5)]
    return lr_scheduler.SequentialLR(optimizer, parts, [warm_up], last_epoch)


def rates(scheduler, count):
    seen = []
    for _ in range(count):
        seen += scheduler.get_last_lr()
        scheduler.optimizer.step()
        scheduler.step()
    return seen


def test_a_warm_up_of_no_epochs():
    assert rates(warm_up_and_decay(SGD(start(torch), 1.0), 0), 3) == [1, 0.5, 0.25]


@pytest.mark.parametrize("done", [1, 2, 4])
def test_a_sequence_resumes_from_last_epoch(done):
    unbroken, optimizer = warm_up_and_decay(SGD(start(torch), 1.0), 2), SGD(start(torch), 1.0)
    rates(unbroken, done)
    optimizer.load_state_dict(unbroken.optimizer.state_dict())
    assert rates(warm_up_and_decay(optimizer, 2, done - 1), 3) == rates(unbroken, 3)


def test_a_group_without_a_schedule_is_refused():
    scheduler = lr_scheduler.LambdaLR(optimizer := SGD(start(torch), 1.0), lambda epoch: 0.5**epoch)
    optimizer.add_param_group({"params": [torch.ones(1)]})
    with pytest.raises(ValueError, match="add_param_group"):
        rates(scheduler, 1)
    assert [group["lr"] for group in optimizer.param_groups] == [1, 1]


def test_a_subclass_sees_each_reduction():
    class Counting(lr_scheduler.ReduceLROnPlateau):
        def _reduce_lr(self, epoch):
            epochs.append(epoch)
            super()._reduce_lr(epoch)

    scheduler, epochs = Counting(SGD(start(torch), 1.0), factor=0.5, patience=0), []
    for _ in range(3):
        scheduler.step(1.0)
    assert (epochs, scheduler.get_last_lr()) == ([2, 3], [0.25])
