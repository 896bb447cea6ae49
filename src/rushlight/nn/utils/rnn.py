"""Batches of sequences that differ in length: padded to the longest, or packed without gaps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...core import dtypes
from ...core.arguments import as_ints, require_tensor
from ...core.dispatch import values
from ...core.tensor import Array, Tensor, wrap
from ...ops.index import index, index_put
from ...ops.join import cat

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Packed(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Packed):
    """Sequences stored step by step, the longest first: `data` holds `batch_sizes[t]` rows for step `t`.

    `sorted_indices` lead from the caller's order to that one, and `unsorted_indices` lead back.
    """

    def __new__(
        cls, data: Tensor, batch_sizes: Tensor | None = None, sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:  # fmt: skip
        if batch_sizes is None:
            data, batch_sizes = data
        inverse = invert_permutation(sorted_indices) if unsorted_indices is None else unsorted_indices
        return super().__new__(cls, data, batch_sizes, sorted_indices, inverse)

    def to(self, *args: Any, **kwargs: Any) -> Self:  # the arguments of `Tensor.to`
        """The same sequences with their data converted."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self) -> Self:
        """The sequences themselves, which are on the CPU already."""
        return self

    def cuda(self) -> Self:
        """Raises: there is no GPU support."""
        return self.to("cuda")

    def double(self) -> Self:
        """The same sequences in float64."""
        return self.to(dtypes.float64)

    def float(self) -> Self:
        """The same sequences in float32."""
        return self.to(dtypes.float32)

    def half(self) -> Self:
        """The same sequences in float16."""
        return self.to(dtypes.float16)

    def long(self) -> Self:
        """The same sequences in int64."""
        return self.to(dtypes.int64)

    def int(self) -> Self:
        """The same sequences in int32."""
        return self.to(dtypes.int32)

    def short(self) -> Self:
        """The same sequences in int16."""
        return self.to(dtypes.int16)

    def char(self) -> Self:
        """The same sequences in int8."""
        return self.to(dtypes.int8)

    def byte(self) -> Self:
        """The same sequences in uint8."""
        return self.to(dtypes.uint8)

    def pin_memory(self) -> Self:
        """The same sequences, with `Tensor.pin_memory` of their data."""
        return self._replace(data=self.data.pin_memory())

    def is_pinned(self) -> bool:
        """False: only a GPU needs pinned memory."""
        return False

    @property
    def is_cuda(self) -> bool:
        """False: there is no GPU support."""
        return self.data.is_cuda


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo these."""
    return None if permutation is None else permutation.argsort()


def _cells(filled: Array) -> list[Tensor]:
    return [wrap(positions) for positions in filled.nonzero()]


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Pack (T, N, ...), or with `batch_first` (N, T, ...), keeping so many steps of each sequence."""
    name = "pack_padded_sequence"
    if require_tensor(name, input).ndim < 2 or not input.numel():
        raise RuntimeError(f"{name}: expected a non-empty input with a time and a batch dim, got {list(input.shape)}")
    x = input.transpose(0, 1) if batch_first else input
    sizes = np.array(values(lengths, name) if isinstance(lengths, Tensor) else lengths).astype(np.int64)
    if sizes.shape != x.shape[1:2] or sizes.min() < 1 or sizes.max() > len(x):
        raise RuntimeError(f"{name}: expected {x.shape[1]} lengths from 1 to {len(x)}, but got {sizes.tolist()}")
    order = np.argsort(-sizes, kind="stable").astype(np.int64)
    if enforce_sorted and (np.diff(sizes) > 0).any():
        raise RuntimeError(f"{name}: the lengths {sizes.tolist()} do not decrease; pass enforce_sorted=False")
    filled = np.arange(sizes.max())[:, None] < sizes[order]
    steps, ranks = filled.nonzero()
    data = index(x, 0, [wrap(steps), wrap(order[ranks])])
    return PackedSequence(data, wrap(filled.sum(1, np.int64)), None if enforce_sorted else wrap(order))


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded tensor and the lengths."""
    name = "pad_packed_sequence"
    data, sizes = sequence.data, values(sequence.batch_sizes, name)
    length = len(sizes) if total_length is None else total_length
    if length < len(sizes):
        raise ValueError(f"{name}: total_length is {length}; pass at least {len(sizes)}, the longest length")
    filled = np.arange(sizes[0]) < sizes[:, None]
    cells, lengths = _cells(filled), wrap(filled.sum(0, np.int64))
    if sequence.sorted_indices is not None:
        cells[1], lengths = sequence.sorted_indices[cells[1]], lengths[sequence.unsorted_indices]
    padded = index_put(data.new_full((length, len(lengths), *data.shape[1:]), padding_value), 0, cells, data)
    if batch_first:  # PyTorch's is contiguous once it has been reordered
        padded = padded.transpose(0, 1) if sequence.sorted_indices is None else padded.transpose(0, 1).contiguous()
    return padded, lengths


def pad_sequence(
    sequences: Tensor | Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:  # fmt: skip
    """Stack tensors that differ in their first size, padding each to the longest.

    >>> torch.nn.utils.rnn.pad_sequence([torch.tensor([1, 2]), torch.tensor([3])], batch_first=True)
    tensor([[1, 2],
            [3, 0]])
    """
    name = "pad_sequence"
    if not isinstance(sequences, Iterable):
        raise RuntimeError(f"{name}: expected a list of tensors, but got {type(sequences).__name__}")
    parts = [require_tensor(name, x, "each sequence") for x in sequences]
    if len({x.shape[1:] for x in parts}) != 1 or not all(x.ndim for x in parts):
        shapes = [list(x.shape) for x in parts]
        raise RuntimeError(f"{name}: expected one or more tensors that differ only in their first size, got {shapes}")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"{name}: padding_side is {padding_side!r}; pass 'left' or 'right'")
    lengths, first = np.array([len(x) for x in parts]), parts[0]
    filled, order = np.arange(lengths.max()) < lengths[:, None], 1 if batch_first else -1
    cells = _cells(filled if padding_side == "right" else filled[:, ::-1])
    padding = first.new_full(filled.shape[::order] + first.shape[1:], padding_value)
    return index_put(padding, 0, cells[::order], cat([x.to(first.dtype) for x in parts]))


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """The inverse of `pad_sequence`."""
    sizes = as_ints("unpad_sequence", "lengths", list(lengths))
    return [x[:size].clone() for x, size in zip(padded_sequences.unbind(0 if batch_first else 1), sizes, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors that differ in their first size."""
    return pack_padded_sequence(pad_sequence(sequences), [len(x) for x in sequences], enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
