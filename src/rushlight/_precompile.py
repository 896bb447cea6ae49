"""`rushlight compile`: fill the kernel cache ahead of time, by running operators and models on usual inputs."""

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
_STEPS = 70  # enough for the smallest call of a step to get hot, and so to get its kernel
_WORDS, _WIDTH, _HEADS = 1000, 128, 4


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


def _cnn() -> tuple[nn.Module, Tensor]:
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU(), nn.Flatten(), nn.Dropout(0.1), nn.Linear(32 * 64, 10),
    )  # fmt: skip
    return model, torch.randn(32, 3, 32, 32)


def _encoder() -> tuple[nn.Module, Tensor]:
    layer = nn.TransformerEncoderLayer(_WIDTH, _HEADS, 4 * _WIDTH, activation="gelu", batch_first=True)
    return _language_model(layer), torch.randint(_WORDS, (16, 64))


class _Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]


def _lstm() -> tuple[nn.Module, Tensor]:
    return _language_model(_Recurrent()), torch.randint(_WORDS, (16, 32))


def _language_model(layer: nn.Module) -> nn.Module:
    return nn.Sequential(nn.Embedding(_WORDS, _WIDTH), layer, nn.Linear(_WIDTH, _WORDS))


def _train(make: Callable[[], tuple[nn.Module, Tensor]]) -> None:
    model, inputs = make()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(_STEPS):
        optimizer.zero_grad()
        logits = model(inputs).flatten(0, -2)
        F.cross_entropy(logits, torch.randint(logits.shape[1], logits.shape[:1])).backward()
        optimizer.step()


def _infer(make: Callable[[], tuple[nn.Module, Tensor]], dtype: torch.dtype) -> None:
    model, inputs = make()
    model.to(dtype).eval()
    inputs = inputs.to(dtype) if inputs.is_floating_point() else inputs
    with torch.no_grad():
        for _ in range(_STEPS):
            model(inputs).softmax(-1).argmax(-1)


class _DecoderStep(nn.Module):
    """A transformer's layer on one token, which attends to the keys and values of those before it."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.project = nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH)
        self.mlp = nn.Sequential(nn.Linear(_WIDTH, 4 * _WIDTH), nn.GELU("tanh"), nn.Linear(4 * _WIDTH, _WIDTH))
        self.past = torch.randn(2, 1, _HEADS, 256, _WIDTH // _HEADS)

    def forward(self, x: Tensor) -> Tensor:
        self.past = self.past.to(x.dtype)
        query, *new = (part.view(1, 1, _HEADS, -1).transpose(1, 2) for part in self.project(self.norm(x)).chunk(3, -1))
        keys, values = (torch.cat(pair, 2) for pair in zip(self.past, new))
        x = x + F.scaled_dot_product_attention(query, keys, values).transpose(1, 2).flatten(2)
        return x + self.mlp(self.norm(x))


def _decoder() -> tuple[nn.Module, Tensor]:
    return _language_model(_DecoderStep()), torch.randint(_WORDS, (1, 1))


def _models() -> Iterator[Job]:
    for make in _cnn, _encoder, _lstm:
        yield functools.partial(_train, make)
    for make in _cnn, _encoder, _lstm, _decoder:
        for dtype in torch.float32, torch.bfloat16:
            yield functools.partial(_infer, make, dtype)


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
    names = names or list(GROUPS)
    if not loading.has_llvm():
        print("rushlight compile: llvmlite is absent or unsupported here; pip install llvmlite", file=sys.stderr)
        return 1
    try:
        if set(names) != {"models"}:
            loading.build(loading.require_numba)
    except loading.Unavailable:
        print(
            "rushlight compile: numba cannot be imported; pip install numba, or compile only the group models",
            file=sys.stderr,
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
    jobs = [(name, job) for name in names for job in GROUPS[name]()]
    for done, (name, job) in enumerate(jobs):
        print(f"\r[{'#' * (_BAR * done // len(jobs)):{_BAR}}] {done}/{len(jobs)} {name:10}", end="", file=sys.stderr)
        # A model must choose its kernels as any program does. An operator's small inputs stand for large ones.
        kernels.threshold = kernels.USUAL_THRESHOLD if name == "models" else 1
        job()
    print(f"\r[{'#' * _BAR}] {len(jobs)}/{len(jobs)} {'':10}", file=sys.stderr)
    print(f"The kernels are in {folder}. To share them between users, compile and run with RUSHLIGHT_CACHE_DIR set.")
    return 0
