"""The elementwise work in one step of an LSTM or a GRU. A step is small, so each is a single primitive.

The gates lie side by side in the last dim, before their activations. The rules compute the activations again, and so
nothing is saved but the operands.
"""

from __future__ import annotations

import numpy as np

from ..core.primitive import OPAQUE, primitive
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Tensor
from .join import cat


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _lstm_flow(grad: Tensor, out: Tensor, squashed: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient of the new hidden state, and that of the new cell state along both of its paths."""
    to_hidden, to_cell = grad.chunk(2, -1)
    return to_hidden, to_cell + to_hidden * out * (1 - squashed * squashed)


def _lstm_to_gates(grad: Tensor, gates: Tensor, cell: Tensor, result: Tensor) -> Tensor:
    size, gates = cell.shape[-1], gates.conj()
    opened = gates.sigmoid()
    admit, out = opened[..., :size], opened[..., 3 * size :]
    candidate, squashed = gates[..., 2 * size : 3 * size].tanh(), result[..., size:].conj().tanh()
    to_hidden, to_cell = _lstm_flow(grad, out, squashed)
    slope_admit, slope_keep, _, slope_out = (opened * (1 - opened)).chunk(4, -1)
    slopes = candidate * slope_admit, cell.conj() * slope_keep, admit * (1 - candidate * candidate)
    return cat([*[to_cell * slope for slope in slopes], to_hidden * squashed * slope_out], -1)


def _lstm_to_cell(grad: Tensor, gates: Tensor, cell: Tensor, result: Tensor) -> Tensor:
    size, gates = gates.shape[-1] // 4, gates.conj()
    _, to_cell = _lstm_flow(grad, gates[..., 3 * size :].sigmoid(), result[..., size:].conj().tanh())
    return to_cell * gates[..., size : 2 * size].sigmoid()


@primitive(
    OPAQUE,
    shape=lambda gates, cell: like(cell, (*batch_shape(1, gates, cell), 2 * cell.shape[-1])),
    widen=True,
    gates=_lstm_to_gates,
    cell=_lstm_to_cell,
)
def lstm_step_p(gates: Array, cell: Array) -> Array:
    """The new hidden and cell states, side by side. The gates are: input, forget, candidate, output."""
    size, opened = cell.shape[-1], _sigmoid(gates)
    cell = opened[..., size : 2 * size] * cell + opened[..., :size] * np.tanh(gates[..., 2 * size : 3 * size])
    return np.concatenate([opened[..., 3 * size :] * np.tanh(cell), cell], -1)


def _gru_to_gates(grad: Tensor, fed: Tensor, recurrent: Tensor, hidden: Tensor, position: int) -> Tensor:
    """The rule for both kinds of gates. They differ in that `reset` scales only the recurrent candidate."""
    size, fed, recurrent = hidden.shape[-1], fed.conj(), recurrent.conj()
    opened, recalled = (fed[..., : 2 * size] + recurrent[..., : 2 * size]).sigmoid(), recurrent[..., 2 * size :]
    reset, keep = opened.chunk(2, -1)
    candidate = (fed[..., 2 * size :] + reset * recalled).tanh()
    to_candidate = grad * (1 - keep) * (1 - candidate * candidate)
    to_opened = cat([to_candidate * recalled, grad * (hidden.conj() - candidate)], -1)
    return cat([to_opened * opened * (1 - opened), to_candidate * reset if position else to_candidate], -1)


def _gru_to_hidden(grad: Tensor, fed: Tensor, recurrent: Tensor) -> Tensor:
    keep = slice(grad.shape[-1], 2 * grad.shape[-1])
    return grad * (fed[..., keep] + recurrent[..., keep]).conj().sigmoid()


@primitive(
    OPAQUE,
    shape=lambda *operands: like(operands[2], (*batch_shape(1, *operands), operands[2].shape[-1])),
    widen=True,
    fed=_gru_to_gates,
    recurrent=_gru_to_gates,
    hidden=_gru_to_hidden,
)
def gru_step_p(fed: Array, recurrent: Array, hidden: Array) -> Array:
    """The new state, from the input's and the old state's share of the gates: reset, update, candidate."""
    size = hidden.shape[-1]
    opened = _sigmoid(fed[..., : 2 * size] + recurrent[..., : 2 * size])
    candidate = np.tanh(fed[..., 2 * size :] + opened[..., :size] * recurrent[..., 2 * size :])
    return candidate + opened[..., size:] * (hidden - candidate)
