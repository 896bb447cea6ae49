"""`Optimizer`: groups of parameters with their settings, the state of each parameter, and hooks."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from ..autograd.modes import set_grad_enabled
from ..core.attributes import device
from ..core.dtypes import dtype
from ..core.hooks import RemovableHandle, add_hook
from ..core.tensor import Tensor
from ..func.trees import map_leaves

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

# Each optimizer, and each user, decides what these hold.
Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
StateDict: TypeAlias = dict[str, Any]
ParamsT: TypeAlias = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]
Hook: TypeAlias = Callable[..., Any]

required = object()  # the default of a setting that every group must give
_EVENTS = "step_pre", "step_post", "state_dict_pre", "state_dict_post", "load_state_dict_pre", "load_state_dict_post"
_before_every_step: dict[int, Hook] = {}
_after_every_step: dict[int, Hook] = {}


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """`register_step_pre_hook` on every optimizer."""
    return add_hook(_before_every_step, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """`register_step_post_hook` on every optimizer."""
    return add_hook(_after_every_step, hook)


def _hooks(optimizer: Optimizer, event: str) -> OrderedDict[int, Hook]:
    """Made on first use, since unpickled optimizers and wrappers of others never run `__init__`."""
    return vars(optimizer).setdefault(f"_optimizer_{event}_hooks", OrderedDict())


def _register(optimizer: Optimizer, event: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
    handle = add_hook(hooks := _hooks(optimizer, event), hook)
    hooks.move_to_end(handle.id, last=not prepend)
    return handle


def _through_hooks(optimizer: Optimizer, event: str, state_dict: StateDict) -> StateDict:
    for hook in _hooks(optimizer, event).values():
        if (new := hook(optimizer, state_dict)) is not None:
            state_dict = new
    return state_dict


def _with_hooks(step: Hook) -> Hook:
    @functools.wraps(step)
    def hooked(self: Optimizer, /, *given: object, **kwargs: object) -> object:
        args = (self, *given)
        if vars(self).get("_stepping"):  # a call through super(), for which the hooks have run
            return step(*args, **kwargs)
        for hook in (*_before_every_step.values(), *_hooks(self, "step_pre").values()):
            if (new := hook(self, args, kwargs)) is not None:
                if not isinstance(new, tuple) or len(new) != 2:
                    raise RuntimeError(f"step: a pre-hook returned {new!r}; return (args, kwargs) or None")
                args, kwargs = new
        vars(self).update(_stepping=True, _opt_called=True)
        try:
            loss = step(*args, **kwargs)
        finally:
            del vars(self)["_stepping"]
        for hook in (*_hooks(self, "step_post").values(), *_after_every_step.values()):
            hook(self, args, kwargs)
        return loss

    vars(hooked)["hooked"] = True
    return hooked


class Optimizer:
    """The base of all optimizers. A subclass passes its default settings to `__init__`, and defines `step`.

    `params` holds tensors, (name, tensor) pairs, or groups: dicts of "params" and the settings that differ for them.
    """

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.step is not Optimizer.step and not hasattr(cls.step, "hooked"):
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: ParamsT, defaults: Group) -> None:
        name = type(self).__name__
        if isinstance(params, Tensor):
            raise TypeError(f"{name}: params is one tensor; pass an iterable of tensors or of dicts, such as [tensor]")
        self.defaults = defaults
        self._patch_step_function()
        self.state: defaultdict[Tensor, State] = defaultdict(dict)
        self.param_groups: list[Group] = []
        if not (given := list(params)):
            raise ValueError(f"{name}: got an empty parameter list; pass model.parameters(), which can be read once")
        groups: list[Any] = given if isinstance(given[0], dict) else [{"params": given}]
        for group in groups:
            self.add_param_group(group)

    def _patch_step_function(self) -> None:
        """Make the tables of hooks, which packages read. One that skips `__init__` calls this instead."""
        for event in _EVENTS:
            _hooks(self, event)

    profile_hook_step = staticmethod(_with_hooks)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # whatever the closure returns
        """Update the parameters once. A `closure` computes the loss and its gradients; its result is returned."""
        raise NotImplementedError(f"{type(self).__name__} has no step method; define one in the subclass")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or fill them with zeros."""
        for param in _members(self.param_groups):
            if (grad := param.grad) is not None:
                param.grad = None if set_to_none else (grad.detach() if grad.requires_grad else grad).zero_()

    def add_param_group(self, param_group: Group) -> None:
        """Optimize more parameters. The settings that the group leaves out take their defaults."""
        name = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{name}: a group is a {type(param_group).__name__}; pass a dict with the key 'params'")
        if isinstance(given := param_group["params"], set):
            raise TypeError(f"{name}: the order of a set changes between runs, which breaks state dicts; pass a list")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [each[0] for each in given if isinstance(each, tuple)]
        params = [each[1] if isinstance(each, tuple) else each for each in given]
        is_named = bool(names) or "param_names" in param_group
        if 0 < len(names) < len(params) or any(is_named != ("param_names" in group) for group in self.param_groups):
            raise ValueError(f"{name}: only some of the parameters have names; name all of them, or none")
        self._require_optimizable(params)
        for key, default in self.defaults.items():
            if default is required and key not in param_group:
                raise ValueError(f"{name}: {key} has no default; give it in every parameter group")
        param_group.update({"params": params} | ({"param_names": names} if names else {}))
        param_group.update({key: default for key, default in self.defaults.items() if key not in param_group})
        self.param_groups.append(param_group)

    def _require_optimizable(self, params: list[Tensor]) -> None:
        name = type(self).__name__
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"{name}: cannot optimize a {type(param).__name__}; pass tensors")
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError(f"{name}: cannot optimize a non-leaf tensor; pass x.detach().requires_grad_()")
        if not (new := set(map(id, params))).isdisjoint(map(id, _members(self.param_groups))):
            raise ValueError(f"{name}: a parameter is in more than one group; keep it in one")
        if len(new) < len(params):
            warnings.warn(f"{name}: a group has duplicate parameters, which step twice; list each once", stacklevel=3)

    def state_dict(self) -> StateDict:
        """The state and the groups, with each parameter replaced by its number. The tensors are not copied."""
        for hook in _hooks(self, "state_dict_pre").values():
            hook(self)
        numbers: dict[int, int] = {}
        for number, param in enumerate(_members(self.param_groups)):
            numbers.setdefault(id(param), number)
        state = {numbers[id(key)] if isinstance(key, Tensor) else key: value for key, value in self.state.items()}
        groups = [{**group, "params": [numbers[id(each)] for each in group["params"]]} for group in self.param_groups]
        return _through_hooks(self, "state_dict_post", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take a copy of what `state_dict` gave. Parameters are matched by their order."""
        state_dict = _through_hooks(self, "load_state_dict_pre", dict(state_dict))
        saved = copy.deepcopy(state_dict["param_groups"])
        theirs, ours = ([len(group["params"]) for group in groups] for groups in (saved, self.param_groups))
        if theirs != ours:
            raise ValueError(
                f"{type(self).__name__}.load_state_dict: the saved parameter groups have the sizes {theirs}, not "
                f"{ours}; build the optimizer as it was when it was saved"
            )
        params = dict(zip(_members(saved), _members(self.param_groups)))
        state = {
            params.get(key, key): _copied_for(params[key], value) if key in params else value
            for key, value in state_dict["state"].items()
        }
        for group, old in zip(saved, self.param_groups):
            group["params"] = old["params"]
            if "param_names" in old:
                group.setdefault("param_names", old["param_names"])
        self.__setstate__({"state": defaultdict(dict, state), "param_groups": saved})
        for hook in _hooks(self, "load_state_dict_post").values():
            hook(self)

    def __getstate__(self) -> StateDict:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: StateDict) -> None:
        vars(self).update(state)
        self._patch_step_function()

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new `(args, kwargs)`."""
        return _register(self, "step_pre", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return _register(self, "step_post", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return _register(self, "state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`. It may return another."""
        return _register(self, "state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before `load_state_dict`. It may return another."""
        return _register(self, "load_state_dict_pre", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` after `load_state_dict`."""
        return _register(self, "load_state_dict_post", hook, prepend)

    @staticmethod
    def _group_tensors_by_device_and_dtype(
        tensorlistlist: Sequence[Sequence[Tensor]], with_indices: bool = False
    ) -> dict[tuple[device, dtype], tuple[list[list[Tensor]], list[int]]]:
        """For packages' optimizers: split parallel lists by the tensors of the first. An empty list stays empty."""
        lengths = [len(tensors) for tensors in tensorlistlist]
        if not lengths or not lengths[0] or set(lengths) - {0, lengths[0]}:
            raise RuntimeError(
                f"_group_tensors_by_device_and_dtype: got lists of {lengths} tensors; give them one length, above 0"
            )
        places = defaultdict(list)
        for index, tensor in enumerate(tensorlistlist[0]):
            places[tensor.device, tensor.dtype].append(index)
        return {
            key: ([[each[i] for i in indices if each] for each in tensorlistlist], indices if with_indices else [])
            for key, indices in places.items()
        }


_group_tensors_by_device_and_dtype = Optimizer._group_tensors_by_device_and_dtype


def _members(groups: list[Group]) -> list[Tensor]:
    return [param for group in groups for param in group["params"]]


def _copied_for(param: Tensor, state: object) -> object:
    """Saved state in the parameter's precision. Single numbers, integers and flags keep their own."""

    def copied(key: str, value: object) -> object:
        if not isinstance(value, Tensor):
            return value
        is_counter = key == "step" or value.ndim == 0 < param.ndim
        follows = not is_counter and param.is_floating_point() and value.is_floating_point()
        return value.to(param.dtype if follows else value.dtype, copy=True)

    if not isinstance(state, dict):
        return map_leaves(functools.partial(copied, ""), state)
    return {key: map_leaves(functools.partial(copied, key), value) for key, value in state.items()}


def _default_to_fused_or_foreach(params: object, differentiable: bool, use_fused: bool = False) -> tuple[bool, bool]:
    """For packages' optimizers: on a CPU, neither a fused step nor one over lists is the default."""
    return False, False


def _use_grad_for_differentiable(step: Hook) -> Hook:
    """For packages' optimizers: record their `step` only if they were made with `differentiable=True`."""

    @functools.wraps(step)
    def run(self: Optimizer, *args: object, **kwargs: object) -> object:
        with set_grad_enabled(self.defaults["differentiable"]):
            return step(self, *args, **kwargs)

    return run
