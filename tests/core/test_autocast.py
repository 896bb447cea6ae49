import threading

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.utils.checkpoint import checkpoint


@pytest.mark.parametrize("low", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    ("expression", "dtype"),
    [
        ("x @ h", "low"), ("x.mm(x)", "low"), ("F.linear(h, x, x[0])", "low"), ("torch.einsum('ij,jk', x, h)", "low"),
        ("F.conv1d(x[None], x[..., None])", "low"),
        ("F.scaled_dot_product_attention(x[None], h[None], x[None])", "low"),
        ("nn.MultiheadAttention(2, 1)(x, x, x)[0]", "low"), ("nn.LayerNorm(2)(h)", "low"), ("h.softmax(0)", "low"),
        ("F.mse_loss(h, h)", "float32"), ("F.cross_entropy(h, x)", "float32"), ("h.prod()", "float32"),
        ("torch.linalg.inv(h)", "float32"), ("x * 2", "float32"), ("torch.cat([x, h])", "float32"),
        ("x.mv(x[0])", "float32"), ("nn.GRU(2, 2)(h)[0]", None), ("nn.LSTMCell(2, 2)(h)[0]", None),
        ("torch.einsum('i,j->ij', x[0], x[0])", "float32"), ("torch.einsum('ij,ij->ij', x, x)", "float32"),
        ("torch.einsum('...j->...', x)", "float32"), ("torch.chain_matmul(x, x)", "low"),
        ("x.double() @ x.double()", "float64"), ("x.long() @ x.long()", "int64"),
        ("torch.mm(x, x, out=torch.empty(2, 2))", "float32"), ("x.to('meta') @ x.to('meta')", "float32"),
    ],
)  # fmt: skip
def test_dtypes(low, expression, dtype):
    names = {"torch": torch, "nn": nn, "F": F, "x": torch.eye(2), "h": torch.eye(2, dtype=low)}
    with torch.autocast("cpu", low):
        result = eval(expression, names)
    assert result.is_floating_point() if dtype is None else result.dtype is getattr(torch, dtype, low)


def test_blocks_nest_and_stay_in_their_thread():
    x, seen = torch.eye(2), []

    @torch.autocast("cpu")
    def lowered(depth):
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            seen.append((x @ x).dtype)
        (thread := threading.Thread(target=lambda: seen.append((x @ x).dtype))).start()
        thread.join()
        return lowered(depth - 1) @ x if depth else x @ x

    assert lowered(1).dtype is torch.bfloat16 and set(seen) == {torch.float32}
    assert not torch.is_autocast_enabled("cpu") and (x @ x).dtype is torch.float32


def test_gradients_have_the_parameters_dtype_also_through_a_checkpoint():
    model, x, grads = nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Linear(4, 1)), torch.randn(8, 4), []
    for run in model, lambda x: checkpoint(model, x, use_reentrant=False):
        with torch.autocast("cpu"):
            y = run(x)
        grads.append(torch.autograd.grad(y.sum(), model[0].weight)[0])
    assert grads[0].dtype is torch.float32 and torch.equal(*grads)
    torch.testing.assert_close(grads[0], torch.autograd.grad(model(x).sum(), model[0].weight)[0], atol=0.05, rtol=0.05)


@pytest.mark.parametrize(("cast_inputs", "dtype"), [(None, torch.bfloat16), (torch.float32, torch.float32)])
def test_a_functions_backward_runs_as_its_forward_did(cast_inputs, dtype):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append((grad.float() @ grad.float()).dtype)
            return grad

    with torch.autocast("cpu"):
        y = Square.apply(torch.eye(2, requires_grad=True).bfloat16())
    y.sum().backward()
    assert [y.dtype] == seen == [dtype]


def test_a_dtype_that_is_not_lower_turns_it_off():
    with pytest.warns(UserWarning, match="autocast"), torch.autocast("cpu", torch.float32):
        assert not torch.is_autocast_enabled("cpu")
