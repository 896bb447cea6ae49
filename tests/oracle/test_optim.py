"""Optimizers, schedules and reparametrized weights follow PyTorch's, and each resumes from the other's files."""

import importlib

import pytest
import torch

import rushlight
from tests.optim.cases import OPTIMIZERS, SCHEDULES, descend, follow, scheduled, start

both_ways = pytest.mark.parametrize(("writer", "reader"), [(torch, rushlight), (rushlight, torch)], ids=["in", "out"])


@both_ways
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_trajectory_and_state(tmp_path, writer, reader, name, settings, dtype):
    if dtype == "complex128" and name in ("Adafactor", "Muon"):
        with pytest.raises(RuntimeError, match="complex"):
            getattr(rushlight.optim, name)(start(rushlight, dtype))
        return
    first, second = (getattr(lib.optim, name)(start(lib, dtype), **settings) for lib in (writer, reader))
    tolerance = 2e-2 if name == "Muon" else 1e-6  # Muon computes in bfloat16
    assert descend(first, 4) == pytest.approx(descend(second, 4), rel=tolerance)
    assert first.state_dict()["param_groups"] == second.state_dict()["param_groups"]
    assert first.state_dict()["state"].get(0, {}).keys() == second.state_dict()["state"].get(0, {}).keys()
    writer.save([first.param_groups[0]["params"], first.state_dict()], tmp_path / "x.pt")
    params, state = reader.load(tmp_path / "x.pt")
    (resumed := getattr(reader.optim, name)(params)).load_state_dict(state)
    assert descend(resumed, 4) == pytest.approx(descend(first, 4), rel=tolerance)


@both_ways
@pytest.mark.parametrize("name", SCHEDULES)
def test_schedule_and_state(tmp_path, writer, reader, name):
    first, second, resumed = scheduled(writer, name), scheduled(reader, name), scheduled(reader, name)
    assert follow(first, 5) == pytest.approx(follow(second, 5))
    assert first.state_dict().keys() == second.state_dict().keys()
    writer.save([first.optimizer.state_dict(), first.state_dict()], tmp_path / "x.pt")
    for each, state in zip((resumed.optimizer, resumed), reader.load(tmp_path / "x.pt")):
        each.load_state_dict(state)
    assert follow(resumed, 9) == pytest.approx(follow(first, 9))


@pytest.mark.parametrize("epochs", [0, 1, 4])
def test_swa_rate(epochs):
    def rates(lib):
        return follow(lib.optim.swa_utils.SWALR(lib.optim.Adam(start(lib), 0.1), 0.02, epochs), 7)

    assert rates(rushlight) == pytest.approx(rates(torch))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)])
@pytest.mark.parametrize(
    ("path", "options"),
    [
        (".weight_norm", {}), (".weight_norm", {"dim": None}), (".spectral_norm", {}),
        (".parametrizations.weight_norm", {"dim": 1}), (".parametrizations.spectral_norm", {}),
        (".parametrizations.orthogonal", {}), (".parametrizations.orthogonal", {"orthogonal_map": "cayley"}),
        (".parametrizations.orthogonal", {"use_trivialization": False}),
    ],
)  # fmt: skip
def test_reparametrized_training(path, options, shape):
    def train(lib):
        module, _, name = path.rpartition(".")
        wrap = getattr(importlib.import_module(f"{lib.__name__}.nn.utils{module}"), name)
        lib.manual_seed(0)
        layer = wrap(lib.nn.Linear(*shape), **options)
        optimizer = lib.optim.SGD(layer.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            layer(lib.randn(5, shape[0])).sin().sum().backward()
            lib.nn.utils.clip_grad_norm_(layer.parameters(), 1)
            optimizer.step()
        return {key: x.numpy() for key, x in layer.state_dict().items()}

    ours, theirs = train(rushlight), train(torch)
    assert list(ours) == list(theirs)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize("last_epoch", [0, 2, 6])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("StepLR", [3]), ("MultiStepLR", [[3]]), ("ExponentialLR", [0.9]), ("ConstantLR", [0.5, 3]), ("LinearLR", []),
        ("PolynomialLR", [9]), ("CosineAnnealingLR", [9]), ("CyclicLR", [0.01, 0.1, 3]),
    ],
)  # fmt: skip
def test_resuming_and_jumping_by_epoch(name, arguments, last_epoch):
    def rates(lib):
        optimizer = lib.optim.Adam([{"params": start(lib), "initial_lr": 0.2}], 0.1)
        scheduler = getattr(lib.optim.lr_scheduler, name)(optimizer, *arguments, last_epoch=last_epoch)
        before = follow(scheduler, 4)
        scheduler.step(7)
        return before + follow(scheduler, 2)

    assert rates(rushlight) == pytest.approx(rates(torch))
