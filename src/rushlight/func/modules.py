"""Modules as pure functions of their parameters, for the transforms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..core.tensor import Tensor
from ..ops.join import stack

if TYPE_CHECKING:
    from ..nn import Module

Tensors = dict[str, Tensor]
_ABSENT = object()


def _with_ties(own: Tensors, given: Tensors) -> Tensors:
    """`given`, with each value also under the other names of the tensor that it replaces."""
    chosen: dict[int, str] = {}
    for name in given:
        if name in own and given[first := chosen.setdefault(id(own[name]), name)] is not given[name]:
            raise ValueError(f"functional_call: {first!r} and {name!r} are tied; pass one value, or tie_weights=False")
    return given | {name: given[chosen[id(x)]] for name, x in own.items() if id(x) in chosen}


def _place_of(module: Module, name: str) -> tuple[MutableMapping[str, Any], str]:
    path, _, key = name.rpartition(".")
    owner = module.get_submodule(path)
    if key in owner._modules or not isinstance(vars(owner).get(key), Tensor | None):
        raise TypeError(f"functional_call: {name!r} is no tensor of the module; see named_parameters()")
    return owner._parameters if key in owner._parameters else owner._buffers if key in owner._buffers else vars(
        owner
    ), key


@contextmanager
def _reparametrize_module(
    module: Module, parameters_and_buffers: Tensors | Sequence[Tensors], tie_weights: bool = False, strict: bool = False
) -> Iterator[None]:
    """Within this context, the module holds other tensors in place of those named."""
    dicts = parameters_and_buffers
    dicts = dicts if isinstance(dicts, (list, tuple)) else [dicts]  # type: ignore[list-item]
    if not all(isinstance(each, Mapping) for each in dicts):
        raise ValueError("functional_call: pass the tensors as a dict by name, or as a list or tuple of such dicts")
    if repeated := [name for name, count in Counter(name for each in dicts for name in each).items() if count > 1]:
        raise ValueError(f"functional_call: {repeated} are in more than one dict; give each name once")
    given = {name: value for each in dicts for name, value in each.items()}
    if wrong := [name for name, value in given.items() if not isinstance(value, Tensor | None)]:
        raise TypeError(f"functional_call: the values of {wrong} are no tensors; pass tensors")
    own: Tensors = dict(
        [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    )
    given = _with_ties(own, given) if tie_weights else given
    if strict and given.keys() != own.keys():
        missing, unknown = sorted(own.keys() - given.keys()), sorted(given.keys() - own.keys())
        raise RuntimeError(f"functional_call: {missing} are missing and {unknown} are unexpected; or pass strict=False")
    places = {name: _place_of(module, name) for name in given}
    before = [(table, key, table.get(key, _ABSENT)) for table, key in places.values()]
    try:
        for name, (table, key) in places.items():
            table[key] = given[name]
        yield
    finally:
        if isinstance(parameters_and_buffers, dict):  # the module may have assigned a new buffer
            now = {name: table.get(key) for name, (table, key) in places.items() if name in parameters_and_buffers}
            parameters_and_buffers.update({name: x for name, x in now.items() if x is not None})
        for table, key, old in before:
            if old is _ABSENT:
                table.pop(key, None)
            else:
                table[key] = old


def functional_call(
    module: Module, parameter_and_buffer_dicts: Tensors | Sequence[Tensors], args: object = None,
    kwargs: Mapping[str, object] | None = None, *, tie_weights: bool = True, strict: bool = False,
) -> Any:  # fmt: skip
    """Call a module with other tensors in place of those named. With `strict`, just its own must all be named.

    >>> layer = torch.nn.Linear(2, 1, bias=False)
    >>> loss = lambda weights: torch.func.functional_call(layer, weights, torch.ones(2)).sum()
    >>> torch.func.grad(loss)({"weight": torch.zeros(1, 2)})
    {'weight': tensor([[1., 1.]])}
    """
    with _reparametrize_module(module, parameter_and_buffer_dicts, tie_weights, strict):
        return module(*(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {}))


def stack_module_state(models: Sequence[Module]) -> tuple[Tensors, Tensors]:
    """The parameters and the buffers of like models, stacked as new leaves, for `vmap` over `functional_call`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: pass one or more models of one class, all training or all evaluating")

    def stacked(tables: Sequence[Mapping[str, Tensor]]) -> Tensors:
        for table in tables:
            if odd := table.keys() ^ tables[0].keys():
                raise RuntimeError(f"stack_module_state: only some models have {sorted(odd)}; pass like models")
        return {name: leaf(name, [table[name] for table in tables]) for name in tables[0]}

    def leaf(name: str, tensors: list[Tensor]) -> Tensor:
        if len({x.requires_grad for x in tensors}) > 1:
            raise RuntimeError(f"stack_module_state: {name!r} requires grad in only some models; freeze all or none")
        return stack(tensors).detach().requires_grad_() if tensors[0].requires_grad else stack(tensors)

    parameters = stacked([dict(model.named_parameters()) for model in models])
    return parameters, stacked([dict(model.named_buffers()) for model in models])
