"""Whole models: one Adam step on a cross-entropy loss, or one forward pass without gradients."""

from collections.abc import Callable
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from .case import Call, Case, for_libraries
from .data import labels, normal

Architecture = Callable[[ModuleType], Any]  # from either library's `nn` to its model


def initialised(torch: ModuleType, architecture: Architecture) -> Any:
    """The model with the same weights in every library."""
    model = architecture(torch.nn)
    with torch.no_grad():
        for seed, (_, parameter) in enumerate(sorted(model.named_parameters(), key=lambda item: item[0])):
            fan_in = parameter.numel() // parameter.shape[0]
            parameter.copy_(torch.from_numpy(normal(*parameter.shape, seed=seed) * np.float32(0.5 / fan_in**0.5)))
    return model


def training(name: str, architecture: Architecture, inputs: Callable[[], np.ndarray], classes: int) -> Case:
    def build(torch: ModuleType) -> Call:
        model, x = initialised(torch, architecture), torch.from_numpy(inputs())
        target = torch.from_numpy(labels(classes, len(x)))
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-5)

        def step() -> object:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(x), target)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step

    return Case(f"{name}, train", for_libraries(build))


def inference(name: str, architecture: Architecture, inputs: Callable[[], np.ndarray]) -> Case:
    def build(torch: ModuleType) -> Call:
        model, x = initialised(torch, architecture).eval(), torch.from_numpy(inputs())
        return torch.no_grad()(lambda: model(x))

    return Case(name, for_libraries(build))


def mlp(nn: ModuleType, *widths: int) -> Any:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def cnn(nn: ModuleType) -> Any:
    first = nn.Conv2d(1, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(800, 10))


def transformer(nn: ModuleType, width: int, depth: int, tokens: int) -> Any:
    blocks = [nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True) for _ in range(depth)]
    return nn.Sequential(nn.Embedding(500, width), *blocks, nn.Flatten(), nn.Linear(width * tokens, 10))


def graph_convolution(layout: str, nodes: int = 100_000, edges: int = 1_000_000) -> Case:
    def build(torch: ModuleType) -> Call:
        layers = initialised(torch, lambda nn: nn.ModuleList([nn.Linear(64, 64), nn.Linear(64, 16)]))
        ends, weights = torch.from_numpy(labels(nodes, 2, edges)), torch.full((edges,), nodes / edges)
        adjacency = torch.sparse_coo_tensor(ends, weights, (nodes, nodes), check_invariants=True).coalesce()
        adjacency = adjacency.to_sparse_csr() if layout == "CSR" else adjacency
        x, target = torch.from_numpy(normal(nodes, 64)), torch.from_numpy(labels(16, nodes))
        optimizer = torch.optim.Adam(layers.parameters(), lr=1e-5)

        def step() -> object:
            optimizer.zero_grad()
            hidden = (adjacency @ layers[0](x)).relu()
            loss = torch.nn.functional.cross_entropy(adjacency @ layers[1](hidden), target)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step

    return Case(f"GCN 64-64-16, 1M edges in {layout}, train", for_libraries(build))


CASES = [
    training("tiny MLP", lambda nn: mlp(nn, 16, 32, 32, 4), lambda: normal(16, 16), classes=4),
    training("MLP 784-256-10", lambda nn: mlp(nn, 784, 256, 10), lambda: normal(64, 784), classes=10),
    training("CNN 28x28", cnn, lambda: normal(64, 1, 28, 28), classes=10),
    training("transformer 128x2", lambda nn: transformer(nn, 128, 2, 64), lambda: labels(500, 16, 64), classes=10),
    graph_convolution("COO"),
    graph_convolution("CSR"),
    inference("CNN 28x28, one image", cnn, lambda: normal(1, 1, 28, 28)),
    inference("transformer 384x6, one sentence", lambda nn: transformer(nn, 384, 6, 32), lambda: labels(500, 1, 32)),
    inference("LSTM 128x2, 100 steps", lambda nn: nn.LSTM(64, 128, 2), lambda: normal(100, 8, 64)),
]
