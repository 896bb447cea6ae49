"""Turning samples into a batch."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any, TypeAlias

import numpy as np

from ....core import dtypes
from ....core.tensor import Tensor
from ....ops.convert import as_tensor, tensor
from ....ops.join import stack

__all__ = ["default_collate", "default_convert"]

Sample: TypeAlias = Any  # the user's own structure of tensors, arrays, numbers and strings


def _rebuilt(like: Sample, parts: list[Sample]) -> Sample:
    """A container of the kind of `like` around new parts. A plain tuple becomes a list."""
    if isinstance(like, tuple):
        return type(like)(*parts) if hasattr(like, "_fields") else parts
    plain = dict(zip(like, parts)) if isinstance(like, Mapping) else parts
    with contextlib.suppress(TypeError):  # some, such as range, cannot be built from their items
        if not isinstance(like, (MutableMapping, MutableSequence)):
            return type(like)(plain)
        twin = copy.copy(like)
        for key, part in plain.items() if isinstance(plain, dict) else enumerate(plain):
            twin[key] = part
        return twin
    return plain


def _is_numeric(sample: object) -> bool:
    return isinstance(sample, (np.ndarray, np.generic)) and sample.dtype.kind not in "OSU"


def default_convert(data: Sample) -> Sample:
    """A sample with tensors in place of its NumPy arrays and NumPy numbers."""
    if _is_numeric(data):
        return as_tensor(data)
    if isinstance(data, (Mapping, Sequence)) and not isinstance(data, (str, bytes)):
        return _rebuilt(
            data, [default_convert(part) for part in (data.values() if isinstance(data, Mapping) else data)]
        )
    return data


def default_collate(batch: Sequence[Sample]) -> Sample:
    """One structure like each sample, whose tensors, arrays and numbers are stacked along a new first dim.

    >>> torch.utils.data.default_collate([{"x": 1, "name": "a"}, {"x": 2, "name": "b"}])
    {'x': tensor([1, 2]), 'name': ['a', 'b']}
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if _is_numeric(first):
        return stack([as_tensor(each) for each in batch]) if isinstance(first, np.ndarray) else as_tensor(batch)
    if isinstance(first, (int, float)):
        return tensor(batch, dtype=dtypes.float64 if isinstance(first, float) else None)
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Mapping):
        return _rebuilt(first, [default_collate([each[key] for each in batch]) for key in first])
    if isinstance(first, Sequence):
        if len(lengths := {len(each) for each in batch}) > 1:
            raise RuntimeError(f"default_collate: samples have the lengths {sorted(lengths)}; pad them in a collate_fn")
        return _rebuilt(first, [default_collate(column) for column in zip(*batch)])
    kind = f"array of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(f"default_collate: cannot batch a sample's {kind}; use tensors or numbers, or pass a collate_fn")
