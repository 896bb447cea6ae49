"""Recurrent layers, and the cells that take one step of them."""

from __future__ import annotations

import math
import typing
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...amp import autocast, is_autocast_cpu_enabled
from ...core import dtypes
from ...core.arguments import require_tensor, warn
from ...core.attributes import DeviceLike
from ...core.autocasting import cast
from ...core.tensor import Shape, Tensor
from ...ops.join import cat, stack
from .. import functional as F
from ..functional._arguments import require_same_dtype
from ..utils.rnn import PackedSequence
from ._layer import OpenEnded, parameter, uniform_within
from ._recurrence import GATES, STEPS, State, Weights, check_weights, sweep
from .module import Module

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

Hidden: TypeAlias = Tensor | tuple[Tensor, ...]  # a `State` as the caller sees it
_Result = typing.TypeVar("_Result")


def _in_full_precision(
    run: Callable[[Tensor, Hidden | None], _Result], dtype: dtypes.dtype, x: Tensor, hx: Hidden | None
) -> _Result:
    """Under autocast a recurrence takes half inputs, but keeps the dtype of its weights: its errors add up."""
    with autocast("cpu", enabled=False):
        return run(x.to(dtype), typing.cast(Hidden | None, cast(hx, dtype)))


def _initial_state(name: str, x: Tensor, given: Hidden | None, shapes: Sequence[Shape]) -> State:
    if given is None:
        return [x.new_zeros(shape) for shape in shapes]
    state = [given] if isinstance(given, Tensor) else list(given)
    if (found := [require_tensor(name, part, "hx").shape for part in state]) != shapes:
        expected, got = (" and ".join(str(list(shape)) for shape in each) for each in (shapes, found))
        raise RuntimeError(f"{name}: for this input, expected a hidden state of shape {expected}, but got {got}")
    require_same_dtype(name, x, hidden_state=state[0], cell_state=state[-1])
    return state


def _check_input(name: str, x: Tensor, layouts: dict[int, str], features: int) -> None:
    if require_tensor(name, x).ndim not in layouts or x.shape[-1] != features:
        expected = " or ".join(f"({dims}{features})" for dims in layouts.values())
        error = RuntimeError if x.ndim in layouts else ValueError
        raise error(f"{name}: expected an input of shape {expected}, but got {list(x.shape)}")


def _rnn_mode(name: str, nonlinearity: str, error: type[Exception]) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise error(f"{name}: nonlinearity is {nonlinearity!r}; pass 'tanh' or 'relu'")
    return f"RNN_{nonlinearity.upper()}"


def _described(layer: Module, **defaults: object) -> str:
    changed = [f"{name}={value}" for name, usual in defaults.items() if (value := getattr(layer, name, usual)) != usual]
    return ", ".join([str(layer.input_size), str(layer.hidden_size), *changed])


class RNNBase(OpenEnded):
    """A stack of recurrent layers. `mode` is "RNN_TANH", "RNN_RELU", "GRU" or "LSTM"."""

    def __init__(
        self, mode: str, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True,
        batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False, proj_size: int = 0,
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.bidirectional, self.proj_size = bias, batch_first, bidirectional, proj_size
        self._check_options(dropout)
        self.dropout = float(dropout)
        gates, width = GATES[mode] * hidden_size, proj_size or hidden_size
        directions = ["", "_reverse"] if bidirectional else [""]
        self._all_weights = []
        for layer in range(num_layers):
            features = width * len(directions) if layer else input_size
            shapes: dict[str, Shape] = {"weight_ih": (gates, features), "weight_hh": (gates, width)}
            shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)} if bias else {}
            shapes |= {"weight_hr": (proj_size, hidden_size)} if proj_size else {}
            for direction in directions:
                self._all_weights.append([f"{role}_l{layer}{direction}" for role in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values()):
                    self.register_parameter(name, parameter(shape, device, dtype))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def _check_options(self, dropout: float) -> None:
        name = type(self).__name__
        if self.mode not in GATES:
            raise ValueError(f"{name}: mode is {self.mode!r}; pass one of {', '.join(GATES)}")
        if isinstance(dropout, bool) or not 0 <= float(dropout) <= 1:
            raise ValueError(f"{name}: dropout is {dropout!r}; pass a probability between 0 and 1")
        for role, kind in (("bias", bool), ("batch_first", bool), ("input_size", int), ("hidden_size", int)):
            if not isinstance(value := getattr(self, role), kind):
                raise TypeError(f"{name}: {role} is {value!r}; pass a Python {kind.__name__}")
        for role in ("input_size", "hidden_size", "num_layers"):
            if getattr(self, role) < 1:
                raise ValueError(f"{name}: {role} is {getattr(self, role)}; pass 1 or more")
        if not 0 <= self.proj_size < (self.hidden_size if self.mode == "LSTM" else 1):
            raise ValueError(f"{name}: proj_size is {self.proj_size}; pass 0, or for an LSTM less than hidden_size")
        if dropout and self.num_layers == 1:
            warn(f"{name}: dropout acts between layers, so with num_layers=1 it does nothing")

    def __getstate__(self) -> dict[str, object]:
        # PyTorch looks for this list in a pickled layer.
        return vars(self) | {"_flat_weights": [self._parameters.get(name) for name in self._flat_weights_names]}

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        uniform_within(1 / math.sqrt(self.hidden_size), *self.parameters())

    def flatten_parameters(self) -> None:
        """Does nothing: only a GPU needs the weights in one block of memory."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def forward(
        self, input: Tensor | PackedSequence, hx: Hidden | None = None
    ) -> tuple[Tensor | PackedSequence, Hidden]:
        """The last layer's output at each step, and each layer's final state."""
        name = type(self).__name__
        if isinstance(input, PackedSequence):
            _check_input(name, input.data, {2: "steps, "}, self.input_size)
            sizes = input.batch_sizes.tolist()
            rows, final = self._run_layers(input.data, sizes, (sizes[0],), hx, input.sorted_indices)
            output: Tensor | PackedSequence = input._replace(data=rows)
            final = final if input.unsorted_indices is None else [x[:, input.unsorted_indices] for x in final]
        else:
            _check_input(name, input, {3: "N, T, " if self.batch_first else "T, N, ", 2: "T, "}, self.input_size)
            swap = self.batch_first and input.ndim == 3
            x = input.transpose(0, 1) if swap else input
            if not len(x):
                raise RuntimeError(f"{name}: expected at least one step, but got the shape {list(input.shape)}")
            rows, final = self._run_layers(x.flatten(0, -2), [math.prod(x.shape[1:-1])] * len(x), x.shape[1:-1], hx)
            rows = rows.unflatten(0, x.shape[:-1])
            output = rows.transpose(0, 1) if swap else rows
        return output, tuple(final) if self.mode == "LSTM" else final[0]

    def _run_layers(
        self, rows: Tensor, sizes: list[int], batch: Shape, hx: Hidden | None, order: Tensor | None = None
    ) -> tuple[Tensor, State]:
        name, directions = type(self).__name__, 2 if self.bidirectional else 1
        weights = [
            Weights(**{role.rpartition("_l")[0]: getattr(self, role) for role in names}) for names in self._all_weights
        ]
        dtype = weights[0].weight_ih.dtype
        if is_autocast_cpu_enabled():
            return _in_full_precision(lambda rows, hx: self._run_layers(rows, sizes, batch, hx, order), dtype, rows, hx)
        if rows.dtype is not dtype:
            raise ValueError(f"{name}: expected an input of {dtype}, but got {rows.dtype}; convert it with .to(dtype)")
        widths = [self.proj_size or self.hidden_size, self.hidden_size][: 2 if self.mode == "LSTM" else 1]
        state = _initial_state(name, rows, hx, [(len(weights), *batch, width) for width in widths])
        state = [x[:, order] if order is not None else x if batch else x[:, None] for x in state]
        for layer in weights:
            check_weights(name, self.mode, layer, state)
        finals = []
        for first in range(0, len(weights), directions):
            rows = F.dropout(rows, self.dropout, self.training) if first else rows
            sweeps = [
                sweep(self.mode, rows, sizes, [x[i] for x in state], weights[i], back=i > first)
                for i in range(first, first + directions)
            ]
            rows = cat([output for output, _ in sweeps], 1) if self.bidirectional else sweeps[0][0]
            finals += [final for _, final in sweeps]
        return rows, [stack(parts) if batch else cat(parts) for parts in zip(*finals)]

    def extra_repr(self) -> str:
        return _described(self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)


class RNN(RNNBase):
    """At each step, `h = tanh(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh)`, or the same with `relu`."""

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, nonlinearity: str = "tanh", bias: bool = True,
        batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None, **options: int,
    ) -> None:  # fmt: skip
        _refuse_options("RNN", options)
        mode, self.nonlinearity = _rnn_mode("RNN", nonlinearity, ValueError), nonlinearity
        super().__init__(
            mode, input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype
        )


class GRU(RNNBase):
    """Gated recurrent units: one gate hides the state from the candidate, and another blends the two."""

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True, batch_first: bool = False,
        dropout: float = 0.0, bidirectional: bool = False, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None, **options: int,
    ) -> None:  # fmt: skip
        _refuse_options("GRU", options)
        super().__init__(
            "GRU", input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype
        )


def _refuse_options(name: str, options: dict[str, int]) -> None:
    if "proj_size" in options:
        raise ValueError(f"{name}: only an LSTM has a projection; leave proj_size out")
    if options:
        raise TypeError(f"{name}: there is no argument named {', '.join(options)}")


class LSTM(RNNBase):
    """Long short-term memory. Its state is the pair (hidden, cell), and `proj_size` narrows the hidden one.

    >>> output, (hidden, cell) = torch.nn.LSTM(3, 4, num_layers=2)(torch.ones(7, 5, 3))
    >>> output.shape, hidden.shape
    (torch.Size([7, 5, 4]), torch.Size([2, 5, 4]))
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True, batch_first: bool = False,
        dropout: float = 0.0, bidirectional: bool = False, proj_size: int = 0, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            "LSTM", input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, proj_size, device,
            dtype,
        )  # fmt: skip


class RNNCellBase(Module):
    """The weights of one recurrent step with `num_chunks` gates."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self.weight_ih = parameter((num_chunks * hidden_size, input_size), device, dtype)
        self.weight_hh = parameter((num_chunks * hidden_size, hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, parameter((num_chunks * hidden_size,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        uniform_within(1 / math.sqrt(self.hidden_size or 1), *self.parameters())

    def _next_state(self, mode: str, x: Tensor, hx: Hidden | None) -> State:
        if is_autocast_cpu_enabled():
            return _in_full_precision(lambda x, hx: self._next_state(mode, x, hx), self.weight_ih.dtype, x, hx)
        name = type(self).__name__
        _check_input(name, x, {2: "N, ", 1: ""}, self.input_size)
        require_same_dtype(name, x, weight=self.weight_ih)
        state = _initial_state(name, x, hx, [(*x.shape[:-1], self.hidden_size)] * (2 if mode == "LSTM" else 1))
        fed, recurrent = F.linear(x, self.weight_ih, self.bias_ih), F.linear(state[0], self.weight_hh, self.bias_hh)
        return STEPS[mode](fed, recurrent, state)

    def extra_repr(self) -> str:
        return _described(self, bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of an `RNN`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh",
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._next_state(_rnn_mode("RNNCell", self.nonlinearity, RuntimeError), input, hx)[0]


class GRUCell(RNNCellBase):
    """One step of a `GRU`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._next_state("GRU", input, hx)[0]


class LSTMCell(RNNCellBase):
    """One step of an `LSTM`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        hidden, cell = self._next_state("LSTM", input, hx)
        return hidden.clone(), cell.clone()  # the step packs both into one array
