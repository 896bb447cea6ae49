"""From one seed, whole models follow PyTorch's loss curve: weights, shuffles, dropout, gradients and updates."""

import importlib

import numpy as np
import pytest
import torch

import rushlight

STEPS, BATCH, CLASSES = 20, 32, 4


def mlp(lib, nn):
    model = nn.Sequential(
        nn.Linear(40, 128), nn.GELU(), nn.Dropout(0.2), nn.Linear(128, 67), nn.Tanh(), nn.Linear(67, CLASSES)
    )
    return model, lib.optim.Adam(model.parameters(), 3e-3), lambda labels: noisy(lib, labels, 40)


def cnn(lib, nn):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, stride=2, bias=False), nn.BatchNorm2d(16), nn.ReLU(), nn.Dropout2d(0.1),
        nn.Flatten(), nn.Linear(16 * 3 * 2, CLASSES),
    )  # fmt: skip
    optimizer = lib.optim.SGD(model.parameters(), 0.02, momentum=0.9, weight_decay=1e-3, nesterov=True)
    return model, optimizer, lambda labels: noisy(lib, labels, 3, 14, 12)


def lstm(lib, nn):
    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(10, 24, 2, batch_first=True, dropout=0.2, bidirectional=True)
            self.head = nn.Linear(48, CLASSES)

        def forward(self, x):
            outputs, (hidden, _) = self.lstm(x)
            return self.head(outputs.mean(1) + lib.cat([hidden[-2], hidden[-1]], 1))

    model = Reader()
    return model, lib.optim.RMSprop(model.parameters(), 2e-3), lambda labels: noisy(lib, labels, 12, 10)


def transformer(lib, nn):
    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.positions = nn.Embedding(20, 32), nn.Parameter(lib.randn(12, 32) / 10)
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, 0.1, batch_first=True), 2)
            self.head = nn.Linear(32, CLASSES)

        def forward(self, x):
            mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
            return self.head(self.encoder(self.tokens(x) + self.positions, mask).mean(1))

    model = Encoder()
    optimizer = lib.optim.AdamW(model.parameters(), 3e-3)
    return model, optimizer, lambda labels: lib.randint(8, (len(labels), 12)) + 4 * labels[:, None]


def noisy(lib, labels, *shape):
    return lib.randn(CLASSES, *shape)[labels] + lib.randn(len(labels), *shape)


def losses(lib, build):
    """The loss at each step, and then that of the trained model in eval mode."""
    nn, data = lib.nn, importlib.import_module(f"{lib.__name__}.utils.data")
    lib.manual_seed(0)
    model, optimizer, examples = build(lib, nn)
    labels = lib.randint(CLASSES, (BATCH * STEPS // 2,))
    inputs, curve = examples(labels), []
    loader = data.DataLoader(data.TensorDataset(inputs, labels), BATCH, shuffle=True)
    schedule = lib.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(2):
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            curve.append(loss.item())
    with lib.no_grad():
        return [*curve, nn.functional.cross_entropy(model.eval()(inputs), labels).item()]


@pytest.mark.parametrize("build", [mlp, cnn, lstm, transformer])
def test_loss_curves_agree(build, path):
    ours, theirs = losses(rushlight, build), losses(torch, build)
    assert len(ours) == STEPS + 1 and ours[-1] < ours[0] / 2
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
