"""A module's state dict: its parameters and persistent buffers under their dotted names."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from ...autograd.modes import no_grad
from ...core.arguments import warn
from ...core.hooks import RemovableHandle, add_hook
from ...core.tensor import Tensor
from ..parameter import Parameter, UninitializedTensorMixin, is_lazy
from ._registry import Registry

StateDict: TypeAlias = dict[str, Any]  # tensors, and whatever `get_extra_state` returns
Metadata: TypeAlias = dict[str, object]
Hooks: TypeAlias = "OrderedDict[int, Callable[..., object]]"

_EXTRA_STATE_KEY_SUFFIX = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


class _WithModule:
    """A load hook that takes the module first. Holding the module instead would be a cycle, and break copies."""

    def __init__(self, hook: Callable[..., object]) -> None:
        self.hook = hook

    def __call__(self, *args: object) -> object:
        return self.hook(*args)


class Stateful(Registry):
    _version = 1
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

    def get_extra_state(self) -> object:
        """Override it, and `set_extra_state`, to keep more than tensors in the state dict."""
        raise RuntimeError(f"{type(self).__name__} has no extra state; override get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Take back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} has no extra state; override set_extra_state")

    def _overrides_state_method(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Stateful, method)

    def _own_state(self) -> dict[str, Tensor]:
        members = {**self._parameters, **self._buffers}
        return {
            name: x for name, x in members.items() if x is not None and name not in self._non_persistent_buffers_set
        }

    def state_dict(self, destination: StateDict | None = None, prefix: str = "", keep_vars: bool = False) -> StateDict:
        """The state, in tensors that share the module's memory. With `keep_vars` they are not detached."""
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        metadata: Metadata = {"version": self._version}
        getattr(destination, "_metadata", {})[prefix[:-1]] = metadata
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if isinstance(replaced := hook(self, destination, prefix, metadata), dict):
                destination = replaced
        return destination

    def _save_to_state_dict(self, destination: StateDict, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: x if keep_vars else x.detach() for name, x in self._own_state().items()})
        if self._overrides_state_method("get_extra_state"):
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, object], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy a state dict into the module, or with `assign` adopt its tensors. `strict` wants exactly the same keys.

        A state dict that does not fit changes nothing, unless a module hooks into the loading.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: needs a dict, not {type(state_dict).__name__}; pass a state_dict()")
        hooked = any(module._hooks_into_loading() for module in self.modules())
        for rehearsal in (False,) if hooked else (True, False):
            keys, errors = _IncompatibleKeys([], []), list[str]()
            settings: Metadata = {"assign_to_params_buffers": assign, "rehearsal": rehearsal}
            self._load_state_of_subtree(
                dict(state_dict), "", getattr(state_dict, "_metadata", None) or {}, settings, keys, errors
            )
            for kind, names in zip(("Unexpected", "Missing"), keys[::-1]) if strict else ():
                if names:
                    listed = ", ".join(f'"{name}"' for name in names)
                    errors.insert(0, f"{kind} key(s) in state_dict: {listed}; rename them, or pass strict=False")
            if errors:
                raise RuntimeError(
                    "\n\t".join([f"load_state_dict: the state does not fit {type(self).__name__}:", *errors])
                )
        return keys

    def _hooks_into_loading(self) -> bool:
        hooks = self._load_state_dict_pre_hooks or self._load_state_dict_post_hooks
        return bool(hooks) or self._overrides_state_method("_load_from_state_dict")

    def _load_state_of_subtree(
        self, state: StateDict, prefix: str, metadata: Mapping[str, Metadata], settings: Metadata,
        keys: _IncompatibleKeys, errors: list[str],
    ) -> None:  # fmt: skip
        self._load_from_state_dict(state, prefix, {**metadata.get(prefix[:-1], {}), **settings}, True, *keys, errors)
        for name, child in self._modules.items():
            if child is not None:
                start = f"{prefix}{name}."
                child._load_state_of_subtree(
                    {k: v for k, v in state.items() if k.startswith(start)}, start, metadata, settings, keys, errors
                )
        for hook in self._load_state_dict_post_hooks.values():
            hook(self, keys)

    def _may_lack(self, name: str, metadata: Metadata) -> bool:
        """Whether a state dict of an older version need not have this entry."""
        return False

    def _load_from_state_dict(
        self, state_dict: StateDict, prefix: str, local_metadata: Metadata, strict: bool, missing_keys: list[str],
        unexpected_keys: list[str], error_msgs: list[str],
    ) -> None:  # fmt: skip
        """Load this module's own entries. Subclasses override it to read their older formats."""
        for hook in list(self._load_state_dict_pre_hooks.values()):
            owner = (self,) if isinstance(hook, _WithModule) else ()
            hook(*owner, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        own: dict[str, Tensor | None] = {
            **self._own_state(),
            **({_EXTRA_STATE_KEY_SUFFIX: None} if self._overrides_state_method("set_extra_state") else {}),
        }
        for name, current in own.items():
            if (key := prefix + name) not in state_dict:
                if strict and not self._may_lack(name, local_metadata):
                    missing_keys.append(key)
            elif current is not None and (fault := _misfit(key, state_dict[key], current, local_metadata)):
                error_msgs.append(fault)
            elif not local_metadata.get("rehearsal"):
                self._load_state_entry(
                    name, current, state_dict[key], bool(local_metadata.get("assign_to_params_buffers"))
                )
        for key in state_dict if strict else ():
            first, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and (self._modules.get(first) is None if dot else first not in own):
                unexpected_keys.append(key)

    def _load_state_entry(self, name: str, current: Tensor | None, value: Tensor, assign: bool) -> None:
        if current is None:
            self.set_extra_state(value)
        elif is_lazy(value):
            return
        elif not assign:
            if isinstance(current, UninitializedTensorMixin):
                current.materialize(value.shape)
            if current.is_meta and not value.is_meta:
                warn(f"load_state_dict: {name} is on meta, so copying into it does nothing; pass assign=True")
            with no_grad():
                current.copy_(value if value.shape == current.shape else value[0])
        elif name in self._parameters:
            adopted = value if isinstance(value, Parameter) else Parameter(value, False)
            setattr(self, name, adopted.requires_grad_(current.requires_grad))
        else:
            setattr(self, name, value)

    def register_state_dict_pre_hook(self, hook: Callable[..., object]) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the state is collected."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Callable[..., object]) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` once the state is collected."""
        return add_hook(self._state_dict_hooks, hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def register_load_state_dict_pre_hook(self, hook: Callable[..., object]) -> RemovableHandle:
        """Call `hook` before loading, with the module and then the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., object], with_module: bool = False
    ) -> RemovableHandle:
        return add_hook(self._load_state_dict_pre_hooks, _WithModule(hook) if with_module else hook)

    def register_load_state_dict_post_hook(self, hook: Callable[..., object]) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. It may edit the two lists of keys."""
        return add_hook(self._load_state_dict_post_hooks, hook)


def _misfit(key: str, value: object, current: Tensor, metadata: Metadata) -> str | None:
    if not isinstance(value, Tensor):
        return f"{key} is a {type(value).__name__}; pass a tensor"
    if is_lazy(value):
        return None if is_lazy(current) else f"{key} has no values yet; call the lazy module before saving its state"
    if not is_lazy(current) and value.shape != current.shape and (value.shape, current.shape) != ((1,), ()):
        return f"size mismatch for {key}: the state has {list(value.shape)} and the module {list(current.shape)}"
    if value.is_meta and not current.is_meta and not metadata.get("assign_to_params_buffers"):
        return f"{key} is a meta tensor, which has no values to copy; load it with its values, or pass assign=True"
    if metadata.get("assign_to_params_buffers") and current.requires_grad and value._data.dtype.kind in "biu":
        return f"{key} is {value.dtype}, which cannot require grad; convert it, or drop assign=True"
    return None
