"""Layers whose pickled form has changed, each with an input and the output that it gave.

`python old_models.py FILE`, under an old PyTorch and its Python, records those that it has.
"""

import gzip
import inspect
import io
import sys

LAYERS = [
    "Conv1d(4, 2, 3)", "ConvTranspose1d(4, 2, 3)", "Conv1d(4, 2, 3, padding=3, padding_mode='circular')",
    "Conv1d(4, 2, 3, padding=1, padding_mode='circular')", "Conv1d(4, 2, 3, padding=1, padding_mode='reflect')",
    "BatchNorm1d(4)", "InstanceNorm1d(4)", "AvgPool2d(2)", "GELU()", "Upsample(scale_factor=1.7, mode='linear')",
    "Upsample(size=5)", "LSTM(4, 2, 2)", "GRU(4, 2, bias=False)", "MultiheadAttention(4, 2)",
    "Transformer(4, 2, 1, 1, 2)", "SmoothL1Loss()", "KLDivLoss()", "utils.spectral_norm(nn.Linear(4, 2))",
    "utils.weight_norm(nn.Linear(4, 2))", "DataParallel(nn.Linear(4, 2))",
]  # fmt: skip


def output(layer, x):
    name = type(layer).__name__
    result = layer(*[x] * (3 if "Attention" in name else 2 if "Loss" in name or name == "Transformer" else 1))
    return result[0] if isinstance(result, tuple) else result


def no_source(obj):
    raise TypeError("the legacy format would keep the source of each class")


if __name__ == "__main__":
    import torch
    from torch import nn

    inspect.getsourcefile = no_source
    x, layers = torch.rand(1, 4, 4), {}
    for code in LAYERS:
        try:
            layer = eval("nn." + code).eval()
        except (AttributeError, TypeError):
            continue
        layers[code] = layer, output(layer, x).detach()
    parameter = nn.Parameter(torch.ones(1))
    tables = nn.ParameterList([parameter]), nn.ParameterDict({"a": parameter})
    others = nn.CrossEntropyLoss(), nn.EmbeddingBag(2, 2), nn.LazyLinear(2) if hasattr(nn, "LazyLinear") else None
    buffer = io.BytesIO()
    torch.save((x, layers, tables, others), buffer)
    with open(sys.argv[1], "wb") as file, gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
        packed.write(buffer.getvalue())
