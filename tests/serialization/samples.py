"""One checkpoint's worth of everything, for either library."""

import collections

import numpy as np

DTYPES = "bool uint8 int8 int16 int32 int64 uint16 uint32 float16 bfloat16 float32 float64 complex64 complex128"
FLOAT8 = [f"float8_{form}" for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]


def every_float8(torch, name):
    return torch.arange(256).to(torch.uint8).view(getattr(torch, name)).view(16, 16)


def checkpoint(torch):
    base = torch.arange(12.0).view(3, 4)
    tagged = torch.ones(2)
    tagged.note = "kept"
    return {
        "dtypes": collections.OrderedDict((name, torch.arange(3).to(getattr(torch, name))) for name in DTYPES.split()),
        "views": [base, base.T, base[1:, ::2], base[0, 0], base[2].expand(2, 4), base[:0]],
        "parameters": [torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.zeros(1), requires_grad=False)],
        "leaf": torch.ones(1, requires_grad=True),
        "tagged": tagged,
        "plain": [1, 2.5, "é", b"\xff", None, (1j,), {3}, collections.Counter("aab"), bytearray(b"x")],
        "attributes": [torch.Size([2, 3]), torch.device("cpu"), torch.float16, torch.strided],
    }


def described(x):
    """What must survive, in terms that are the same for both libraries."""
    if isinstance(x, dict):
        return type(x).__name__, {key: described(value) for key, value in x.items()}
    if isinstance(x, list):
        return [described(value) for value in x]
    if not hasattr(x, "requires_grad"):
        return repr(x)
    layout = x.stride() if x.numel() else None
    return type(x).__name__, str(x.dtype), tuple(x.shape), layout, x.requires_grad, x.tolist(), getattr(x, "note", None)


def assert_whole(loaded, torch):
    assert described(loaded) == described(checkpoint(torch))
    base, *views = loaded["views"]
    assert all(np.shares_memory(base.numpy(), view.numpy()) for view in views[:-1])
