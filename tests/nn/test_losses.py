"""What the table's rows leave out: edges, errors and the modules."""

import math

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F


@pytest.mark.parametrize("stray", [3, -1])
def test_a_target_out_of_range_is_named(stray):
    with pytest.raises(IndexError, match=f"target {stray} is out of bounds for 3 classes"):
        F.cross_entropy(torch.zeros(2, 3), torch.tensor([0, stray]))


def test_wrong_shapes_and_dtypes_are_named():
    with pytest.raises(ValueError, match=r"nll_loss.*\[2\].*\[3\]"):
        F.nll_loss(torch.zeros(2, 3), torch.tensor([0, 1, 2]))
    with pytest.raises(RuntimeError, match=r"cross_entropy.*int64.*float32"):
        F.cross_entropy(torch.zeros(2, 3), torch.zeros(2))
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        F.binary_cross_entropy(torch.tensor([1.5]), torch.ones(1))
    with pytest.warns(UserWarning, match="broadcast"):
        assert F.mse_loss(torch.ones(2, 1), torch.zeros(2), reduction="sum") == 4


@pytest.mark.parametrize("options", [{}, {"weight": torch.ones(3)}, {"label_smoothing": 0.1}])
def test_a_batch_that_is_all_ignored_has_no_gradient(options):
    x = torch.zeros(2, 3, requires_grad=True)
    loss = F.cross_entropy(x, torch.tensor([-100, -100]), **options)
    loss.backward()
    assert loss.isnan() and not x.grad.any()


def test_the_older_flags_choose_the_reduction():
    with pytest.warns(UserWarning, match="deprecated"):
        assert [nn.L1Loss(False).reduction, nn.NLLLoss(reduce=False).reduction] == ["sum", "none"]


def test_weights_are_buffers():
    loss = nn.BCEWithLogitsLoss(torch.ones(2), pos_weight=torch.ones(2)).double()
    assert {key: x.dtype for key, x in loss.state_dict().items()} == dict.fromkeys(
        ["weight", "pos_weight"], torch.double
    )


def test_extreme_scores_stay_finite():
    x, y = torch.tensor([-1e4, 1e4]), torch.tensor([1.0, 1.0])
    assert F.binary_cross_entropy_with_logits(x, y, reduction="none").tolist() == [1e4, 0]
    assert F.binary_cross_entropy(x.sigmoid(), y, reduction="none").tolist() == [100, 0]


def test_a_transcript_that_does_not_fit():
    x, targets = torch.zeros(2, 1, 3, requires_grad=True), torch.tensor([[1, 1]])
    assert F.ctc_loss(x, targets, [2], [2]) == math.inf
    loss = nn.CTCLoss(zero_infinity=True)(x, targets, [2], [2])
    loss.backward()
    assert loss == 0 and not x.grad.any()


def test_the_adaptive_softmax_agrees_with_itself():
    torch.manual_seed(0)
    layer, x, target = nn.AdaptiveLogSoftmaxWithLoss(8, 7, [2, 4], 2.0), torch.randn(7, 8) * 4, torch.arange(7)
    full, result = layer.log_prob(x), layer(x, target)
    torch.testing.assert_close(full.exp().sum(1), torch.ones(7))
    torch.testing.assert_close(tuple(result), (full.diagonal(), F.nll_loss(full, target)))
    assert layer.predict(x).equal(full.argmax(1))


def test_huber_loss_has_the_dtype_of_its_input():
    assert torch.nn.functional.huber_loss(torch.ones(2), torch.zeros(2).double()).dtype is torch.float32
