"""A linear layer with int8 weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import nn
from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.dispatch import bind, values
from ..core.tensor import Tensor, wrap
from ..ops.create import ones, zeros
from ..variants.quantized import QUANTIZED, from_integers, qint8
from .product import int8_linear_p, rounded

if TYPE_CHECKING:
    from ..nn.modules._state import Metadata, StateDict

_NAME = "DynamicQuantizedLinear"
_WEIGHT_AND_BIAS = "_packed_params._packed_params"
_KEYS = "scale", "zero_point", "_packed_params.dtype", _WEIGHT_AND_BIAS  # PyTorch's. The first three never vary


def require_qint8(name: str, dtype: object) -> None:
    if dtype is not qint8:
        way_out = "pass torch.qint8, or for half precision convert the model with .half() or .bfloat16()"
        raise NotImplementedError(f"{name}: weights cannot be quantized to {dtype}; {way_out}")


def _float32_copy(x: Tensor | None) -> Tensor | None:
    return None if x is None else wrap(values(x, _NAME).astype(np.float32))


class Linear(nn.Module):
    """`nn.Linear` with int8 weights and a scale for each output. The result has the dtype of the input.

    >>> torch.ao.nn.quantized.dynamic.Linear.from_float(torch.nn.Linear(3, 2)).weight().dtype
    torch.qint8
    """

    __module__ = "rushlight.ao.nn.quantized.dynamic"
    _version = 4
    scale, zero_point = 1.0, 0  # of the result, which is not quantized

    def __init__(self, in_features: int, out_features: int, bias_: bool = True, dtype: dtypes.dtype = qint8) -> None:
        require_qint8(_NAME, dtype)
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        # These are not buffers, so that converting the model to a half type leaves the scales exact.
        self._integers = zeros(out_features, in_features, dtype=dtypes.int8)
        self._scales = ones(out_features, dtype=dtypes.float32)
        self._bias = zeros(out_features, dtype=dtypes.float32) if bias_ else None

    @classmethod
    def from_float(cls, mod: nn.Linear, use_precomputed_fake_quant: bool = False) -> Linear:
        """A layer that computes what `mod` does, with its weights rounded to int8."""
        name = f"{_NAME}.from_float"
        if not isinstance(mod, nn.Linear):
            raise AssertionError(f"{name}: cannot quantize a {type(mod).__name__}; pass an nn.Linear")
        if use_precomputed_fake_quant:
            raise NotImplementedError(f"{name}: there are no scales from training; omit use_precomputed_fake_quant")
        if not (weight := mod.weight).is_floating_point():
            raise TypeError(f"{name}: the weight is {weight.dtype}; pass a layer with real, floating weights")
        layer = cls(weight.shape[1], weight.shape[0])
        layer._integers, layer._scales = map(wrap, rounded(values(weight.detach(), name), name))
        layer._bias = _float32_copy(mod.bias)
        return layer

    def forward(self, x: Tensor) -> Tensor:
        data = require_tensor(_NAME, x)._data
        if data.shape[-1:] != (self.in_features,):
            raise RuntimeError(
                f"{_NAME}: the input has shape {list(x.shape)}; its last size must be {self.in_features}"
            )
        if data.dtype.char not in "feE":
            raise RuntimeError(f"{_NAME}: takes float32 or a half type, not {x.dtype}; convert the input with .float()")
        return bind(int8_linear_p, x, self._integers, self._scales, self._bias)

    def weight(self) -> Tensor:
        """The weights, as a quantized tensor."""
        return from_integers(self._integers, self._scales._data, np.zeros(self.out_features, np.int64), 0)

    def bias(self) -> Tensor | None:
        """The bias, in float32."""
        return self._bias

    def set_weight_bias(self, w: Tensor, b: Tensor | None) -> None:
        """Copy in a qint8 weight, whose zero points are 0, and a bias."""
        name, shape = f"{_NAME}.set_weight_bias", [self.out_features, self.in_features]
        if require_tensor(name, w, "w").dtype is not qint8 or list(w.shape) != shape:
            raise RuntimeError(f"{name}: the weight is {w.dtype} of shape {list(w.shape)}; pass qint8 of shape {shape}")
        if b is not None and (list(require_tensor(name, b, "b").shape) != shape[:1] or not b.is_floating_point()):
            raise RuntimeError(f"{name}: the bias is {b.dtype} of shape {list(b.shape)}; pass {shape[0]} floats")
        integers, (scale, zero_point, axis) = QUANTIZED.parts(w)
        if axis or zero_point.any():
            raise RuntimeError(
                f"{name}: the weight has zero points up to {abs(zero_point).max()} and channel axis {axis}; "
                "quantize it with zero points of 0, as a whole or along axis 0"
            )
        self._bias = _float32_copy(b)
        self._integers = wrap(integers._data.copy())
        self._scales = wrap(np.full(self.out_features, scale, np.float32))

    def _get_name(self) -> str:
        return _NAME

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, dtype={qint8}, qscheme=torch.per_channel_affine"

    def _save_to_state_dict(self, destination: StateDict, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        entries = ones((), dtype=dtypes.float32), zeros((), dtype=dtypes.int64), qint8, (self.weight(), self._bias)
        destination.update({prefix + key: entry for key, entry in zip(_KEYS, entries)})
        getattr(destination, "_metadata", {})[f"{prefix}_packed_params"] = {"version": 3}  # PyTorch looks for it

    def _load_from_state_dict(
        self, state_dict: StateDict, prefix: str, local_metadata: Metadata, strict: bool, missing_keys: list[str],
        unexpected_keys: list[str], error_msgs: list[str],
    ) -> None:  # fmt: skip
        own, unknown = [prefix + key for key in _KEYS], list[str]()
        super()._load_from_state_dict(state_dict, prefix, local_metadata, strict, missing_keys, unknown, error_msgs)
        unexpected_keys += [key for key in unknown if key not in own]
        missing_keys += [key for key in own if strict and key not in state_dict]
        if (key := prefix + _WEIGHT_AND_BIAS) in state_dict:
            try:
                self.set_weight_bias(*state_dict[key])
            except (RuntimeError, TypeError) as error:
                error_msgs.append(f"{key}: {error}")
