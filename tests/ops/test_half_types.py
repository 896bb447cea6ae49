"""Half types neither count nor add up in their own few bits, forwards or backwards."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import functional as F

MANY = 70_000  # more than float16 can hold
FIRST = torch.zeros(MANY, dtype=torch.int64)

COUNTING = {
    "max": torch.max,
    "amin": lambda x: x.amin(0),
    "aminmax": lambda x: x.aminmax().max,
    "median": torch.median,
    "nanmedian": torch.nanmedian,
    "mean": torch.mean,
    "nanmean": torch.nanmean,
    "norm": torch.norm,
    "norm inf": lambda x: x.norm(torch.inf),
    "norm 3": lambda x: x.norm(3),
    "logsumexp": lambda x: x.logsumexp(0),
    "log_softmax": lambda x: x.log_softmax(0)[0],
    "index mean": lambda x: x.new_zeros(1).index_reduce(0, FIRST, x, "mean", include_self=False),
    "scatter amax": lambda x: x.new_zeros(1).scatter_reduce(0, FIRST, x, "amax"),
    "embedding_bag": lambda x: F.embedding_bag(torch.arange(MANY)[None], x[:, None]),
    "embedding by frequency": lambda x: F.embedding(FIRST, x[:, None], scale_grad_by_freq=True),
    "mse_loss": lambda x: F.mse_loss(x, x.detach() * 0),
    "nll_loss": lambda x: F.nll_loss(x[:, None], FIRST),
    "weighted nll_loss": lambda x: F.nll_loss(x[:, None], FIRST, x.new_ones(1)),
    "smoothed cross_entropy": lambda x: F.cross_entropy(torch.stack([x, 0 * x], 1), FIRST, label_smoothing=0.1),
    "weighted mse_loss": lambda x: F.mse_loss(x, x.detach() * 0, weight=torch.ones_like(x)),
    "weighted l1_loss": lambda x: F.l1_loss(x, x.detach() * 0, weight=torch.ones_like(x)),
    "kl_div": lambda x: F.kl_div(-x[:, None], x.detach()[:, None], reduction="batchmean"),
    "avg_pool": lambda x: F.avg_pool1d(x[None], MANY),
    "adaptive_avg_pool": lambda x: F.adaptive_avg_pool1d(x[None], 3),
    "lp_pool": lambda x: F.lp_pool1d(x[None], 2, MANY),
    "local_response_norm": lambda x: F.local_response_norm(x.view(1, -1, 1) * 200, 4)[0, 5],
    "cosine_similarity": lambda x: F.cosine_similarity(x, x.detach() * torch.arange(MANY).remainder(2), 0),
    "normalize": lambda x: F.normalize(x, dim=0)[0],
    "batch_norm": lambda x: F.batch_norm((x * torch.arange(MANY).remainder(2))[:, None], None, None, training=True)[1],
}


def value_and_gradient(function, x, scale=1):
    y = function(x := x.detach().requires_grad_())
    (grad,) = torch.autograd.grad(y, x, torch.full_like(y, scale))
    return y.detach().float().numpy(), grad.float().numpy()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("case", COUNTING)
def test_many_equal_elements(case, dtype):
    found, expected = (
        value_and_gradient(COUNTING[case], torch.ones(MANY, dtype=d), 64) for d in (dtype, torch.float32)
    )
    for a, b in zip(found, expected):
        np.testing.assert_allclose(a, b, 0.03, 1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("function", [torch.logcumsumexp, torch.logsumexp])
def test_gradients_of_logarithms_of_sums(function, dtype):
    x = (50 + torch.arange(300.0).sin()).to(dtype)
    found, expected = (value_and_gradient(lambda x: function(x, 0), each)[1] for each in (x, x.float()))
    np.testing.assert_allclose(found, expected, torch.finfo(dtype).eps)


def test_the_tangent_of_many_ties():
    x = torch.ones(MANY, dtype=torch.float16)
    assert torch.func.jvp(torch.max, (x,), (x,))[1] == 1
