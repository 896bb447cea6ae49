"""Giving a model's linear layers int8 weights."""

from __future__ import annotations

import copy
import enum
from collections.abc import Iterator, Mapping, Set
from typing import TypeAlias

from .. import nn
from ..core import dtypes
from ..nn.utils.parametrize import type_before_parametrizations
from ..variants.quantized import qint8
from .linear import Linear, require_qint8

_NAME = "quantize_dynamic"
_Key: TypeAlias = "type[nn.Module] | str"


class _QConfig(enum.Enum):
    """Both give each output row its own scale, which costs no more than one scale and is closer."""

    default_dynamic_qconfig = enum.auto()
    per_channel_dynamic_qconfig = enum.auto()

    def __reduce_ex__(self, protocol: object) -> str:  # type: ignore[override]  # pickles name it by its public path
        return self.name


_QConfig.__module__ = "rushlight.ao.quantization"
default_dynamic_qconfig, per_channel_dynamic_qconfig = _QConfig


def quantize_dynamic(
    model: nn.Module, qconfig_spec: Set[_Key] | Mapping[_Key, _QConfig | None] | None = None,
    dtype: dtypes.dtype = qint8, mapping: Mapping[type, type] | None = None, inplace: bool = False,
) -> nn.Module:  # fmt: skip
    """The model in evaluation mode, with int8 weights in its `nn.Linear` layers.

    `qconfig_spec` picks modules, and all that they hold, by type or name. As a dict it can also exempt some, by None.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"{_NAME}: the model is a {type(model).__name__}; pass an nn.Module")
    require_qint8(_NAME, dtype)
    if mapping is not None and mapping != {nn.Linear: Linear}:
        raise NotImplementedError(f"{_NAME}: mapping is {mapping}, but only nn.Linear has a quantized form; pass None")
    chosen = {id(layer): layer for layer in _chosen(model, "", _wishes(model, qconfig_spec), False)}
    if inplace and id(model) in chosen:
        raise ValueError(f"{_NAME}: a model that is itself a Linear cannot change in place; pass inplace=False")
    replacements = {key: _replacement(layer) for key, layer in chosen.items()}
    if not inplace:
        return copy.deepcopy(model, replacements).eval()  # as the memo, so the float weights are never copied
    for parent in list(model.modules()):
        for name, child in list(parent._modules.items()):
            if id(child) in replacements:
                parent._modules[name] = replacements[id(child)]
    return model.eval()


quantize_dynamic.__module__ = _QConfig.__module__


def _wishes(model: nn.Module, spec: Set[_Key] | Mapping[_Key, _QConfig | None] | None) -> dict[_Key, bool]:
    """Whether each type or name that `spec` mentions is to be quantized."""
    if spec is None:
        return {nn.Linear: True}
    if not isinstance(spec, (Set, Mapping)):
        raise TypeError(f"{_NAME}: qconfig_spec is {spec!r}; pass a set or a dict of types or names")
    configs = spec if isinstance(spec, Mapping) else dict.fromkeys(spec, default_dynamic_qconfig)
    names = {name for name, _ in model.named_modules(remove_duplicate=False)}
    for key, config in configs.items():
        if key not in names and not (isinstance(key, type) and issubclass(key, nn.Module)):
            raise ValueError(f"{_NAME}: the model has no module {key!r}; pass a type, or a name from named_modules()")
        if config is not None and not isinstance(config, _QConfig):
            raise NotImplementedError(
                f"{_NAME}: the qconfig for {key!r} is {config!r}; "
                "pass default_dynamic_qconfig, per_channel_dynamic_qconfig or None"
            )
    return {key: config is not None for key, config in configs.items()}


def _chosen(module: nn.Module, path: str, wishes: Mapping[_Key, bool], inherited: bool) -> Iterator[nn.Linear]:
    """A name outranks a type, which outranks what was wished for the parent. A subclass may compute anything."""
    kind = type_before_parametrizations(module)
    wish = wishes.get(path, wishes.get(kind))
    if wish and not any(type_before_parametrizations(each) in (nn.Linear, Linear) for each in module.modules()):
        raise NotImplementedError(
            f"{_NAME}: {path or 'the model'} is a {kind.__name__}, and only nn.Linear has a quantized form; "
            "leave it out of qconfig_spec"
        )
    wanted = inherited if wish is None else wish
    if wanted and kind is nn.Linear:
        assert isinstance(module, nn.Linear)
        yield module
    for name, child in module._modules.items():
        if child is not None:
            yield from _chosen(child, f"{path}.{name}" if path else name, wishes, wanted)


def _replacement(layer: nn.Linear) -> Linear:
    """It keeps the hooks on `forward`."""
    new = Linear.from_float(layer)
    vars(new).update({name: copy.copy(hooks) for name, hooks in vars(layer).items() if name.startswith("_forward_")})
    return new
