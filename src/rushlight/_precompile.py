"""`rushlight compile`: fill the kernel cache ahead of time, by calling each kernel once on the usual kinds of input."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence

import rushlight as torch

from . import kernels, nn
from .core.tensor import Tensor
from .kernels import loading
from .nn import functional as F

Job = Callable[[], object]

_DTYPES = torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.float32, torch.float64
_BAR = 30


def _on_every_layout(operator: Callable[[Tensor], object]) -> Iterator[Job]:
    for dtype in _DTYPES:
        matrix = torch.ones(256, 256, dtype=dtype)
        for x in matrix, matrix.T, matrix[:, ::2], matrix.view(-1, 4, 4), matrix.view(1, -1):
            yield functools.partial(operator, x)


def _counts() -> Iterator[Job]:
    for dtype in torch.uint8, torch.int32, torch.int64:
        for bins in 100, 10_000, 200_000:
            values = (torch.arange(1 << 18) % bins).to(dtype)
            for weights in None, values.float(), values.double():
                yield functools.partial(torch.bincount, values, weights)


def _both_ways(function: Callable[..., Tensor], *shapes: Sequence[int]) -> None:
    inputs = [torch.ones(shape, requires_grad=True) for shape in shapes]
    with torch.no_grad():
        function(*inputs)
    function(*inputs).sum().backward()


def _models() -> Iterator[Job]:
    unary: list[Callable[[Tensor], Tensor]] = [
        torch.exp, torch.sigmoid, torch.tanh, F.relu, F.silu, F.gelu, nn.GELU("tanh"), nn.LayerNorm(32),
        nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding=1, groups=4), lambda x: x.softmax(-1), lambda x: x.cumsum(-1),
        lambda x: x.topk(2).values, lambda x: x.var(-1), lambda x: x.sum(0), lambda x: x.sum(-1),
        lambda x: x.mT.contiguous(), lambda x: x[torch.tensor([0])], lambda x: nn.LSTM(32, 32)(x[0])[0],
        lambda x: torch.linalg.cholesky(torch.eye(4) * x[0, 0, 0, 0]),
        lambda x: x + x, lambda x: x - x, lambda x: x * x, lambda x: x / x, lambda x: x.where(x > 0, x).addcmul(x, x),
        F.relu6, F.hardswish, F.leaky_relu, F.dropout, torch.rsqrt, lambda x: x**3, lambda x: x.log_softmax(-1),
        lambda x: x.half().float(), lambda x: x + torch.rand_like(x) + torch.randn_like(x), nn.BatchNorm2d(4),
        lambda x: -x.abs().sqrt().square().round().lerp(x, 0.5), F.softplus, F.logsigmoid, F.mish,
        lambda x: F.mse_loss(x, x) + F.huber_loss(x, x) + F.binary_cross_entropy_with_logits(x, x),
        lambda x: x[torch.randperm(2)], nn.Conv2d(4, 16, 3, stride=2, padding=1),
        *[nn.Conv2d(4, filters, 3) for filters in (16, 32, 64)],
    ]  # fmt: skip
    yield from (functools.partial(_both_ways, function, (2, 4, 32, 32)) for function in unary)
    (weights := torch.ones(64, requires_grad=True)).sum().backward()
    yield torch.optim.Adam([weights]).step


GROUPS: dict[str, Callable[[], Iterator[Job]]] = {
    "triu": lambda: _on_every_layout(lambda x: (x.triu(), x.clone().tril_())),
    "nonzero": lambda: _on_every_layout(lambda x: (x.nonzero(), x.count_nonzero())),
    "isnan": lambda: _on_every_layout(lambda x: (x.isnan(), x.hasnan())),
    "bincount": _counts,
    "models": _models,
}


def precompile(names: Sequence[str]) -> int:
    """Compile the kernels of some groups, or of all. Returns the command's exit status."""
    if unknown := set(names) - GROUPS.keys():
        print(f"rushlight compile: there is no group {unknown.pop()}; choose from {' '.join(GROUPS)}", file=sys.stderr)
        return 2
    kernels.threshold = 1
    try:
        loading.build(loading.require_numba)
    except loading.Unavailable:
        print(
            "rushlight compile: numba cannot be imported, so there are no kernels; pip install numba", file=sys.stderr
        )
        return 1
    from .kernels import cache

    try:
        folder = cache.writable_folder()
    except OSError as error:
        print(
            f"rushlight compile: cannot write the cache ({error}); set RUSHLIGHT_CACHE_DIR to a folder", file=sys.stderr
        )
        return 1
    torch.set_num_threads(2)  # the workers' loop is compiled code too, whatever the cores of the machine that builds
    jobs = [(name, job) for name in names or GROUPS for job in GROUPS[name]()]
    for done, (name, job) in enumerate(jobs):
        print(f"\r[{'#' * (_BAR * done // len(jobs)):{_BAR}}] {done}/{len(jobs)} {name:10}", end="", file=sys.stderr)
        job()
    print(f"\r[{'#' * _BAR}] {len(jobs)}/{len(jobs)} {'':10}", file=sys.stderr)
    print(f"The kernels are in {folder}. To share them between users, compile and run with RUSHLIGHT_CACHE_DIR set.")
    return 0
