"""The arithmetic of recurrent layers.

A layer works on rows in packed order: step by step, each step with the sequences that still run. An ordinary batch is
the case in which all run to the end.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ...core.dispatch import bind
from ...core.fusion import fused_by
from ...core.tensor import Tensor
from ...kernels import Kernel
from ...ops.join import cat
from ...ops.recurrent import gru_step_p, lstm_step_p
from .. import functional as F
from ..functional._arguments import require_same_dtype, require_shape

State: TypeAlias = Sequence[Tensor]  # the hidden state, and for an LSTM the cell state


class Weights(NamedTuple):
    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None = None
    bias_hh: Tensor | None = None
    weight_hr: Tensor | None = None


def _lstm(fed: Tensor, recurrent: Tensor, state: State) -> State:
    return bind(lstm_step_p, fed + recurrent, state[1]).chunk(2, -1)


# Each gives the next state from the input's and the hidden state's share of the gates.
STEPS: dict[str, Callable[[Tensor, Tensor, State], State]] = {
    "RNN_TANH": lambda fed, recurrent, state: [(fed + recurrent).tanh()],
    "RNN_RELU": lambda fed, recurrent, state: [(fed + recurrent).relu()],
    "GRU": lambda fed, recurrent, state: [bind(gru_step_p, fed, recurrent, state[0])],
    "LSTM": _lstm,
}
GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def check_weights(name: str, mode: str, w: Weights, state: State) -> None:
    """Weights can be replaced by any tensor, and the kernels trust their sizes."""
    gates = GATES[mode] * state[-1].shape[-1]
    require_same_dtype(name, state[0], weight_hh=w.weight_hh, bias_hh=w.bias_hh)
    require_shape(name, (gates, *w.weight_ih.shape[-1:]), weight_ih=w.weight_ih)
    require_shape(name, (gates, state[0].shape[-1]), weight_hh=w.weight_hh)


def sweep(mode: str, rows: Tensor, sizes: list[int], initial: State, w: Weights, back: bool) -> tuple[Tensor, State]:
    """One layer in one direction: the output rows, and the state in which each sequence ended."""
    fed = F.linear(rows, w.weight_ih, w.bias_ih)
    if mode == "LSTM" and w.weight_hr is None and sizes[0] == sizes[-1]:
        output, *state = _plain_lstm(fed, initial[0], initial[1], w.weight_hh, w.bias_hh, len(sizes), back)
        return output, state
    return _step_by_step(mode, fed, sizes, initial, w.weight_hh, w.bias_hh, w.weight_hr, back)


# The kernel first copies the weights into panels, which a few steps do not repay.
@functools.partial(fused_by, Kernel("lstm.sweep", 16, takes="fd", when=lambda *args: args[5] >= 4))
def _plain_lstm(
    fed: Tensor, hidden: Tensor, cell: Tensor, weight: Tensor, bias: Tensor | None, steps: int, back: bool
) -> tuple[Tensor, ...]:
    output, state = _step_by_step("LSTM", fed, [len(cell)] * steps, (hidden, cell), weight, bias, None, back)
    return output, *state


def _step_by_step(
    mode: str, inputs: Tensor, sizes: list[int], initial: State, weight: Tensor, bias: Tensor | None,
    projection: Tensor | None, back: bool,
) -> tuple[Tensor, State]:  # fmt: skip
    step, order = STEPS[mode], -1 if back else 1
    state, outputs, ended = initial, [], list[State]()
    running = len(initial[0])
    if back and sizes[-1] < running:
        state, running = [x[: sizes[-1]] for x in initial], sizes[-1]
    for fed, size in zip(inputs.split(sizes)[::order], sizes[::order]):
        if size < running:
            ended.append([x[size:] for x in state])
            state = [x[:size] for x in state]
        elif size > running:  # going back, shorter sequences join in
            state = [cat([x, first[running:size]]) for x, first in zip(state, initial)]
        state, running = step(fed, F.linear(state[0], weight, bias), state), size
        if projection is not None:
            state = [F.linear(state[0], projection), state[1]]
        outputs.append(state[0])
    return cat(outputs[::order]), [cat(parts) for parts in zip(state, *reversed(ended))] if ended else state
