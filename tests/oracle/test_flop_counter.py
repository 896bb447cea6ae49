"""Counts of operations agree with PyTorch's, module by module."""

import pytest

from tests.oracle.test_tools import both


@pytest.mark.parametrize(
    ("make", "shape", "device"),
    [
        (lambda nn: nn.Sequential(nn.Linear(4, 5), nn.Sequential(nn.ReLU(), nn.Linear(5, 2, False))), (2, 3, 4), "cpu"),
        (lambda nn: nn.Sequential(nn.Conv2d(2, 4, 3, 2, 1), nn.ConvTranspose2d(4, 3, 2, 2)), (2, 2, 9, 9), "cpu"),
        (lambda nn: nn.Sequential(nn.Conv3d(2, 4, 2, dilation=2)), (1, 2, 5, 5, 5), "meta"),
        (lambda nn: nn.Sequential(nn.Linear(8, 8), nn.TransformerEncoderLayer(8, 2, 16)), (5, 3, 8), "meta"),
    ],
)
def test_counts_by_module(make, shape, device):
    def run(lib, flop_counter):
        model = make(lib.nn).to(device)
        with flop_counter.FlopCounterMode(display=False) as counter:
            model(lib.ones(shape, device=device)).sum().backward()
        return {name: {str(op): n for op, n in each.items()} for name, each in counter.get_flop_counts().items()}

    theirs, ours = both(run, "utils.flop_counter")
    assert ours == theirs
