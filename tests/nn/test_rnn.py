"""Recurrent layers and packed sequences."""

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn.utils import rnn
from rushlight.testing import assert_close

each_kind = pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])


def hidden(state):
    return state[0] if isinstance(state, tuple) else state


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_an_lstm_cell_follows_its_formula():
    cell, x, h, c = nn.LSTMCell(3, 2), torch.randn(4, 3), torch.randn(4, 2), torch.randn(4, 2)
    i, f, g, o = (x @ cell.weight_ih.T + cell.bias_ih + h @ cell.weight_hh.T + cell.bias_hh).chunk(4, 1)
    new = f.sigmoid() * c + i.sigmoid() * g.tanh()
    assert_close(cell(x, (h, c)), (o.sigmoid() * new.tanh(), new))


@each_kind
def test_a_layer_repeats_its_cell(kind):
    layer, cell, x, state = getattr(nn, kind)(3, 2), getattr(nn, f"{kind}Cell")(3, 2), torch.randn(4, 5, 3), None
    cell.load_state_dict({key.removesuffix("_l0"): value for key, value in layer.state_dict().items()})
    for step, output in zip(x, layer(x)[0]):
        state = cell(step, state)
        assert_close(hidden(state), output)


@each_kind
def test_packed_sequences_run_as_if_alone(kind):
    layer, sequences = getattr(nn, kind)(3, 2, 2, bidirectional=True), [torch.randn(n, 3) for n in (2, 4, 1, 4)]
    packed, state = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    for x, output, final in zip(sequences, rnn.unpack_sequence(packed), hidden(state).unbind(1)):
        alone = layer(x)
        assert_close((output, final), (alone[0], hidden(alone[1])))


@each_kind
def test_derivatives_and_vmap(kind):
    layer, x = getattr(nn, kind)(2, 2).double(), torch.randn(3, 1, 2, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: layer(x)[0], x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: layer(x)[0], x)
    batch = torch.randn(3, 4, 2, dtype=torch.double)
    assert_close(torch.vmap(lambda x: layer(x)[0], 1, 1)(batch), layer(batch)[0])


def test_wrong_inputs_are_named():
    layer = nn.LSTM(3, 2)
    with pytest.raises(RuntimeError, match=r"LSTM.*\(T, N, 3\).*\[4, 1, 5\]"):
        layer(torch.ones(4, 1, 5))
    with pytest.raises(RuntimeError, match=r"LSTM.*\[1, 5, 2\].*\[1, 4, 2\]"):
        layer(torch.ones(4, 5, 3), (torch.ones(1, 4, 2),) * 2)
    with pytest.raises(ValueError, match=r"LSTM.*float32.*float64"):
        layer(torch.ones(4, 3).double())
    with pytest.raises(RuntimeError, match="enforce_sorted"):
        rnn.pack_padded_sequence(torch.ones(3, 2), [1, 3])


def test_padding():
    sequences = [torch.tensor([1]), torch.tensor([2, 3])]
    assert rnn.pad_sequence(sequences, True, 9, "left").tolist() == [[9, 1], [2, 3]]
    packed = rnn.pack_sequence(sequences, enforce_sorted=False)
    assert [x.tolist() for x in packed] == [[2, 1, 3], [2, 1], [1, 0], [1, 0]]
    padded, lengths = rnn.pad_packed_sequence(packed, True, -1, total_length=3)
    assert (padded.tolist(), lengths.tolist()) == ([[1, -1, -1], [2, 3, -1]], [1, 2])


def test_padding_converts_each_sequence_by_itself():
    assert torch.nn.utils.rnn.pad_sequence([torch.tensor([2**60 + 1]), torch.tensor([])]).tolist() == [[2**60 + 1, 0]]


def test_pinning_a_packed_sequence():
    assert torch.nn.utils.rnn.pack_sequence([torch.arange(2)]).pin_memory().data.tolist() == [0, 1]
