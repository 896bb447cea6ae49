import threading

import pytest

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.utils.checkpoint import checkpoint
from rushlight.utils.flop_counter import FlopCounterMode


def counted(run):
    with FlopCounterMode(display=False) as counter:
        run()
    return {name: {str(op): n for op, n in counts.items()} for name, counts in counter.get_flop_counts().items()}


def network():
    return nn.Sequential(nn.Linear(4, 5), nn.Sequential(nn.ReLU(), nn.Linear(5, 2, bias=False)))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (torch.mm, [(2, 3), (3, 4)], {"aten.mm": 3 * 48}),
        (torch.addmm, [(4,), (2, 3), (3, 4)], {"aten.addmm": 48, "aten.mm": 2 * 48}),
        (torch.baddbmm, [(4,), (5, 2, 3), (5, 3, 4)], {"aten.baddbmm": 240, "aten.bmm": 2 * 240}),
        (F.linear, [(5, 2, 3), (4, 3), (4,)], {"aten.addmm": 240, "aten.mm": 2 * 240}),
        (F.scaled_dot_product_attention, [(2, 3, 4), (2, 5, 4), (2, 5, 4)], {"aten.bmm": 3 * 480}),
        (
            lambda x, w: F.conv1d(x, w, groups=2),
            [(2, 4, 9), (6, 2, 3)],
            {"aten.convolution": 1008, "aten.convolution_backward": 2 * 1008},
        ),
        (
            lambda x, w: F.conv_transpose1d(x, w, stride=2),
            [(2, 4, 9), (4, 3, 3)],
            {"aten.convolution": 1296, "aten.convolution_backward": 2 * 1296},
        ),
    ],
)
def test_forward_and_backward(device, function, shapes, expected):
    operands = [torch.ones(shape, device=device, requires_grad=True) for shape in shapes]
    assert counted(lambda: function(*operands).sum().backward()) == {"Global": expected}


@pytest.mark.parametrize("by_func", [False, True])
def test_a_module_is_charged_for_its_backward_pass(by_func):
    model, x = network().requires_grad_(False), torch.ones(3, 4, requires_grad=not by_func)

    def loss(x):
        return (model(x) @ torch.ones(2, 1)).sum()

    counts = counted(lambda: torch.func.grad(loss)(x) if by_func else loss(x).backward())
    assert {name: sum(each.values()) for name, each in counts.items()} == {
        "Global": 384, "Sequential": 360, "Sequential.0": 240, "Sequential.1": 120, "Sequential.1.1": 120,
    }  # fmt: skip


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_recomputation_counts(reentrant):
    model, x = nn.Sequential(nn.Conv1d(1, 1, 2), nn.Tanh()), torch.ones(1, 1, 4, requires_grad=True)
    counts = counted(lambda: checkpoint(model, x, use_reentrant=reentrant).sum().backward())
    assert counts["Sequential.0"] == counts["Global"] == {"aten.convolution": 24, "aten.convolution_backward": 24}


def test_vmap_counts_every_example():
    assert sum(counted(lambda: torch.vmap(network())(torch.ones(7, 3, 4)))["Global"].values()) == 7 * 180


def test_a_failed_module_and_another_thread_are_not_charged():
    def run():
        with pytest.raises(RuntimeError):
            network()(torch.ones(3))
        (thread := threading.Thread(target=network(), args=[torch.ones(4)])).start()
        thread.join()
        torch.ones(1, 1) @ torch.ones(1, 1)

    assert counted(run) == {"Global": {"aten.mm": 2}}


def test_the_table_is_shown_and_counting_stops(capsys):
    with FlopCounterMode(depth=1) as counter:
        network()(torch.ones(300, 4))
    network()(torch.ones(4))
    assert capsys.readouterr().out.splitlines() == [
        "Module            FLOP  % Total",
        "-------------  -------  -------",
        "Sequential     18.000K  100.00%",
        " - aten.addmm  12.000K   66.67%",
        " - aten.mm      6.000K   33.33%",
    ]
    assert "  Sequential.1.1" in counter.get_table(3)
    assert counter.get_total_flops() == 18000


def test_arguments():
    with pytest.warns(UserWarning, match="mods can be left out"):
        FlopCounterMode(network())
    with pytest.raises(NotImplementedError, match="leave custom_mapping out"):
        FlopCounterMode(custom_mapping={"op": len})
