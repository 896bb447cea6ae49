"""Recurrent layers, attention and transformers beside PyTorch's, under one seed."""

import numpy as np
import pytest
import torch

import rushlight
from rushlight.func.trees import leaves

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def plain(lib, layer):
    return layer(lib.randn(4, 3, 6))


def packed(lib, layer):
    rnn, state = lib.nn.utils.rnn, lib.randn(4, 4, 5)
    sequences = rnn.pack_padded_sequence(lib.randn(4, 5, 6), [2, 5, 1, 3], batch_first=True, enforce_sorted=False)
    output, final = layer(sequences, (state, -state) if layer.mode == "LSTM" else state)
    return rnn.pad_packed_sequence(output)[0], final


def padding(lib):
    return lib.arange(4) >= lib.tensor([[4], [2], [3]])


def crossed(lib, layer, **options):
    query, key, value = lib.randn(2, 3, 6), lib.randn(4, 3, layer.kdim), lib.randn(4, 3, layer.vdim)
    return layer(query, key, value, padding(lib), attn_mask=lib.randn(6, 2, 4), **options)


def translated(lib, model):
    source, target = (lib.randn(3, n, 6) if model.batch_first else lib.randn(n, 3, 6) for n in (4, 5))
    masks = {"src_key_padding_mask": padding(lib), "memory_key_padding_mask": padding(lib)}
    return model(source, target, tgt_mask=model.generate_square_subsequent_mask(5), **masks)


DEEP = {"num_layers": 2, "bidirectional": True, "dropout": 0.3}
CASES = {
    "rnn": (lambda nn: nn.RNN(6, 5, nonlinearity="relu", bias=False, batch_first=True, **DEEP), plain),
    "gru": (lambda nn: nn.GRU(6, 5, **DEEP), plain),
    "lstm": (lambda nn: nn.LSTM(6, 5, batch_first=True, **DEEP), plain),
    "projected": (lambda nn: nn.LSTM(6, 5, proj_size=2, **DEEP), lambda lib, layer: layer(lib.randn(4, 6))),
    "packed gru": (lambda nn: nn.GRU(6, 5, **DEEP), packed),
    "packed lstm": (lambda nn: nn.LSTM(6, 5, **DEEP), packed),
    "cell": (lambda nn: nn.LSTMCell(6, 5, bias=False), lambda lib, layer: layer(lib.randn(3, 6))),
    "attention": (lambda nn: nn.MultiheadAttention(6, 2, 0.3, True, True, True, 3, 4), crossed),
    "no weights": (lambda nn: nn.MultiheadAttention(6, 2, 0.3), lambda *args: crossed(*args, need_weights=False)[0]),
    "encoder": (lambda nn: nn.TransformerEncoderLayer(6, 2, 8, 0.2, nn.GELU(), norm_first=True, bias=False), plain),
    "transformer": (lambda nn: nn.Transformer(6, 2, 2, 2, 8), translated),
    "batch first": (lambda nn: nn.Transformer(6, 2, 1, 1, 8, batch_first=True), translated),
    "adaptive": (
        lambda nn: nn.AdaptiveLogSoftmaxWithLoss(6, 7, [2, 4], 2.0),
        lambda lib, layer: tuple(layer(lib.randn(7, 6), lib.arange(7))),
    ),
}
each_case = pytest.mark.parametrize(("build", "call"), CASES.values(), ids=CASES)


def outcome(lib, layer, call):
    lib.manual_seed(1)
    outputs = leaves(call(lib, layer))
    sum((y * lib.randn(y.shape)).sum() for y in outputs).backward()
    return [*outputs, *layer.parameters(), *[p.grad for p in layer.parameters()]]


def assert_agree(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), 1e-3, 1e-4, strict=True)


@each_case
def test_one_seed(build, call):
    torch.manual_seed(0), rushlight.manual_seed(0)
    theirs, ours = build(torch.nn), build(rushlight.nn)
    assert (repr(ours), list(ours.state_dict())) == (repr(theirs), list(theirs.state_dict()))
    assert_agree(outcome(rushlight, ours, call), outcome(torch, theirs, call))


@each_case
@pytest.mark.parametrize(("writer", "reader"), [(torch, rushlight), (rushlight, torch)], ids=["in", "out"])
def test_a_whole_model(tmp_path, build, call, writer, reader):
    writer.manual_seed(0)
    writer.save(layer := build(writer.nn), tmp_path / "x.pt")
    twin = reader.load(tmp_path / "x.pt", weights_only=False)
    assert_agree(outcome(reader, twin, call), outcome(writer, layer, call))
