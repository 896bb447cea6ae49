"""An operator's peak is its result and some scratch, which must not be a multiple of its input."""

import sys
import tracemalloc

import pytest

import rushlight as torch
from rushlight.kernels import memory
from rushlight.nn import functional as F


def attention_with_gradients(x):
    F.scaled_dot_product_attention(*[x.requires_grad_()] * 3).sum().backward()


def attention_with_dropout(x):
    return F.scaled_dot_product_attention(x, x, x, dropout_p=0.1).sum()


def grouped_attention_with_gradients(x):
    query = torch.ones(1, 32, 64, 32)
    F.scaled_dot_product_attention(query, x.requires_grad_(), x, enable_gqa=True).sum().backward()


def gradient_of(call):
    return lambda x: torch.autograd.grad(call(x.requires_grad_()).sum(), x)


PLANES = (8, 64, 128, 128)  # 32 MiB in float32
# The call, the shape and dtype of its input, and the most that it may take, in MiB.
CASES = {
    "attention": (attention_with_gradients, (1, 4, 4000, 32), torch.float32, 64),  # the scores would take 244
    "dropout": (attention_with_dropout, (1, 4, 2000, 32), torch.float32, 40),  # the scores would take 61
    "dropout with gradients": (
        lambda x: attention_with_dropout(x.requires_grad_()).backward(), (1, 4, 2000, 32), torch.float32, 32,
    ),
    "func.grad of attention": (
        torch.func.grad(lambda x: F.scaled_dot_product_attention(x, x, x).sum()), (1, 4, 2000, 32), torch.float32, 32,
    ),
    "grouped heads": (
        lambda x: F.scaled_dot_product_attention(x[:, :1, :1].expand(1, 32, 1, 128), x, x, enable_gqa=True),
        (1, 4, 5000, 128), torch.float32, 4,
    ),
    "grouped heads with gradients": (grouped_attention_with_gradients, (1, 2, 4096, 32), torch.float32, 24),
    "a half cache": (
        lambda x: F.scaled_dot_product_attention(x[..., :5, :], x, x), (1, 4, 8000, 128), torch.bfloat16, 2,
    ),
    "addmm": (lambda x: torch.addmm(x[:, :1], x, x.T, beta=0.5, alpha=2), (1024, 16), torch.float32, 5),
    "addmm with half weights": (lambda x: torch.addmm(x[0], x[:1], x), (2048, 2048), torch.bfloat16, 2),
    "half weights": (lambda x: F.linear(x[:1], x), (4096, 2048), torch.bfloat16, 4),
    "a half left factor": (lambda x: F.linear(x, x[:16]), (8192, 1024), torch.bfloat16, 6),
    "a transposed batch": (lambda x: F.linear(x.transpose(0, 1), x[0, :16]), (64, 64, 1024), torch.float32, 6),
    "a half convolution": (lambda x: F.conv2d(x, x[:4, :, :1, :1]), (64, 64, 40, 40), torch.bfloat16, 8),
    "activations in place": (lambda x: F.silu(F.relu6(x.relu_(), True), True), (1 << 21,), torch.float32, 1),
    "einsum": (
        lambda x: torch.einsum("bi,oij,bj->bo", x, x[:128].expand(8, 128, 128), x), (2000, 128), torch.float32, 16,
    ),
    "half max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), PLANES, torch.bfloat16, 16),
    "half max_pool with indices": (lambda x: F.max_pool2d_with_indices(x, 4), PLANES, torch.bfloat16, 16),
    "half avg_pool": (lambda x: F.avg_pool2d(x, 3, 2, 1), PLANES, torch.bfloat16, 16),
    "half max_pool with gradients": (gradient_of(lambda x: F.max_pool2d(x, 2)), PLANES, torch.bfloat16, 36),
    "half avg_pool with gradients": (gradient_of(lambda x: F.avg_pool2d(x, 2)), PLANES, torch.bfloat16, 36),
    "channels-last bytes": (
        lambda x: F.interpolate(x.movedim(-1, 1), 224, mode="bilinear", antialias=True),
        (1, 2000, 3000, 3), torch.uint8, 6,
    ),
    "topk": (lambda x: x.topk(200), (400, 20000), torch.float32, 12),
    "half topk": (lambda x: x.topk(10), (400, 20000), torch.bfloat16, 8),
    "half median": (lambda x: x.median(-1), (400, 20000), torch.bfloat16, 8),
    "histc": (lambda x: x.histc(50), (400, 20000), torch.float32, 12),
    "sum of a mask": (lambda x: (x > 0.5).sum(0), (400, 20000), torch.float32, 12),
}  # fmt: skip


@pytest.mark.parametrize(("call", "shape", "dtype", "most"), CASES.values(), ids=CASES)
def test_scratch_is_bounded(call, shape, dtype, most, set_threads):
    set_threads(2)  # each has scratch of its own
    x = torch.rand(shape, dtype=dtype) if dtype.is_floating_point else torch.randint(256, shape, dtype=dtype)
    call(x)  # compiling allocates
    memory._spare.clear()  # or a large temporary would take the block that the first call left
    tracemalloc.start()
    try:
        call(x)
        assert tracemalloc.get_traced_memory()[1] < most << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("search", ["argsort", "median", "mode", "cummax"])
def test_a_search_of_half_types_finds_the_same_places_in_parts(search, dim):
    x = torch.randn(30, 100, 200).bfloat16()
    found, expected = [getattr(each, search)(dim) for each in (x, x.float())]
    assert torch.equal(*[each if search == "argsort" else each.indices for each in (found, expected)])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "pool",
    [
        lambda x: F.max_pool2d(x, 3, 2, 1),
        lambda x: F.max_pool2d_with_indices(x, 3, 2)[0],
        lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        lambda x: F.avg_pool3d(x, 2, divisor_override=3),
    ],
)
def test_half_types_pool_by_planes_and_round_once(monkeypatch, pool, dtype):
    monkeypatch.setattr(sys.modules["rushlight.ops.pooling"], "_MOST_WIDENED", 5000)
    x = torch.randn(2, 40, 50, 5, generator=torch.Generator().manual_seed(0)).to(dtype).movedim(-1, 1)
    (found, back), (expected, wide_back) = [torch.func.vjp(pool, each) for each in (x, x.float())]
    assert found.equal(expected.to(dtype)) and pool(x).equal(found) and torch.vmap(pool)(x[None])[0].equal(found)
    assert back(found)[0].equal(wide_back(found.float())[0].to(dtype))


def test_histc_counts_every_part():
    x = torch.arange(3_000_000.0).remainder(6).view(3, -1)
    assert x.histc(3).tolist() == [1e6] * 3 and x.mT.histc(2, 1, 4).tolist() == [1e6] * 2
