"""What runs on both libraries. Each program ends in `(entry, lib, args, kwargs)` and returns all that must agree."""

import contextlib
from functools import partial

import numpy as np

from .entries import PROPERTIES, find
from .transport import Unusable, as_array, short, tensors, wave

# Their samples give the first two arguments in the other order.
SWAPPED = ("where", "polygamma", "special.polygamma", "nn.functional.embedding", "nn.functional.embedding_bag")
FACTORISATIONS = ("svd", "linalg.svd", "linalg.eigh", "linalg.eig", "linalg.eigvals")


def call(entry, lib, args, kwargs):
    """The result, which of its tensors are views and with what strides, and the inputs afterwards."""
    result = _operator(entry, lib)(*args, **kwargs)
    first, layouts = args[0], []
    if isinstance(first, lib.Tensor) and short(first.dtype) != "bfloat16" and not first.is_complex():
        source = as_array(first)
        for tensor in tensors(lib, result):
            if tensor.numel() and short(tensor.dtype) not in ("bfloat16", "complex32"):
                strides = [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1]
                layouts.append(f"view {strides}" if np.may_share_memory(as_array(tensor), source) else "copy")
    return result, layouts, tensors(lib, (args, kwargs))


def call_with_out(entry, lib, args, kwargs):
    function = find(lib, entry.name)
    fresh = function(*args, **kwargs)
    out = [lib.empty(0, dtype=tensor.dtype) for tensor in tensors(lib, fresh)]
    function(*args, **kwargs, out=out[0] if isinstance(fresh, lib.Tensor) else tuple(out))
    return out


def call_method(entry, lib, args, kwargs):
    return find(lib, f"Tensor.{entry.name}")(*args, **kwargs), args[0]


def call_in_place(entry, lib, args, kwargs):
    result = find(lib, f"Tensor.{entry.name}_")(*args, **kwargs)
    return result, result is args[0], args[0]


def gradient(order, entry, lib, args, kwargs):
    inputs = [tensor for tensor in tensors(lib, (args, kwargs)) if tensor.requires_grad]
    if not inputs:
        raise Unusable
    return _pull_back(lib, _operator(entry, lib)(*args, **kwargs), inputs, order)


def jvp(entry, lib, args, kwargs):
    function, x = _of_first_argument(entry, lib, args, kwargs)
    return find(lib, "func.jvp")(function, (x,), (wave(lib, x),))


def vmap(entry, lib, args, kwargs):
    function, x = _of_first_argument(entry, lib, args, kwargs)
    return find(lib, "vmap")(function, in_dims=-1)(lib.stack([x, x * 0.5 if x.is_floating_point() else x], -1))


def liberties(entry, lib, args, kwargs):
    """What a program may do with the results and gradients. A library may allow more than PyTorch, but not less."""
    inputs = [tensor for tensor in tensors(lib, (args, kwargs)) if tensor.requires_grad]
    function = find(lib, entry.path) if entry.name in FACTORISATIONS else _operator(entry, lib)
    results = tensors(lib, function(*args, **kwargs))
    allowed = {f"detach_ result {i}" for i, result in enumerate(results) if result._base is None}
    allowed |= {f"write to result {i}" for i, result in enumerate(results) if _has_distinct_cells(result)}
    if inputs and (outputs := [result for result in results if result.requires_grad]):
        seeds = [wave(lib, output) for output in outputs]
        grads = lib.autograd.grad(outputs, inputs, seeds, allow_unused=True)
        for i, (x, grad) in enumerate(zip(inputs, grads)):
            if grad is not None and grad.is_contiguous() and x.is_contiguous():
                allowed.add(f"view gradient {i}")
        with contextlib.suppress(RuntimeError):
            lib.autograd.grad(outputs, inputs, seeds, allow_unused=True)
            allowed.add("go backward twice")
    return allowed


def outlines(entry, lib, args, kwargs):
    """The shapes and dtypes of the results and gradients: ours on meta, and PyTorch's on the CPU if its meta works."""

    def to_meta(x):
        if isinstance(x, (list, tuple)) and tensors(lib, x):
            return type(x)(map(to_meta, x))
        return x.detach().to("meta").requires_grad_(x.requires_grad) if isinstance(x, lib.Tensor) else x

    def run(args, kwargs):
        results = tensors(lib, _operator(entry, lib)(*args, **kwargs))
        inputs = [tensor for tensor in tensors(lib, (args, kwargs)) if tensor.requires_grad]
        return results + (_pull_back(lib, results, inputs, 1) if inputs else [])

    on_meta = to_meta(args), {key: "meta" if key == "device" else to_meta(x) for key, x in kwargs.items()}
    if lib.__name__ == "torch":
        try:
            run(*on_meta)
        except Exception:
            raise Unusable from None
    found = run(args, kwargs) if lib.__name__ == "torch" else run(*on_meta)
    return [f"{list(tensor.shape)} {tensor.dtype}" for tensor in found]


def _has_distinct_cells(x):
    return not x.numel() or all(stride or size == 1 for size, stride in zip(x.shape, x.stride()))


def module(training, entry, lib, args, kwargs):
    """A layer's output, its gradients and its state after one call."""
    (make_args, make_kwargs), (call_args, call_kwargs) = args
    layer = find(lib, entry.path)(*make_args, **make_kwargs).double().train(training)
    if "Lazy" in entry.name:
        layer(*call_args, **call_kwargs)
    with lib.no_grad():
        for phase, (_, parameter) in enumerate(sorted(layer.named_parameters(), key=lambda item: item[0])):
            parameter.copy_(wave(lib, parameter, phase) * 0.5)
    output = layer(*call_args, **call_kwargs)
    inputs = [x for x in (*tensors(lib, (call_args, call_kwargs)), *layer.parameters()) if x.requires_grad]
    state = layer.state_dict()
    return output, _pull_back(lib, output, inputs, 1), list(state), list(state.values())


def optimize(entry, lib, args, kwargs):
    """The parameters, and the names in the optimizer's state, after a few steps."""
    parameters = [wave(lib, lib.zeros(*shape, dtype=lib.float64)).requires_grad_() for shape in ((3, 4), (5, 2))]
    optimizer = find(lib, entry.path)(parameters, **kwargs)

    def closure():
        optimizer.zero_grad()
        loss = sum(((parameter - wave(lib, parameter, 1)) ** 4).sum() for parameter in parameters)
        loss.backward()
        return loss

    for _ in range(7):
        optimizer.step(closure)
    return parameters, sorted(optimizer.state_dict()["state"][0])


def _operator(entry, lib):
    """The operator, taking its arguments as the samples give them and returning only what is well defined."""
    name, function = entry.name, find(lib, entry.path)
    if name in PROPERTIES:
        return lambda x: getattr(x, name)
    if name in SWAPPED:
        return lambda first, second, *args, **kwargs: function(second, first, *args, **kwargs)
    if name in FACTORISATIONS:
        return partial(_invariants, name, function)
    if name == "einsum":
        return lambda operands, equation: function(equation, *operands)
    if name == "linalg.lstsq":
        return lambda *args, **kwargs: function(*args, **kwargs).solution
    return function


def _invariants(name, factorise, *args, **kwargs):
    """What a factorisation fixes, whatever the signs and order of its vectors."""
    factors = factorise(*args, **kwargs)
    if name == "linalg.eigh":
        values, vectors = factors
        return values, (vectors * values.unsqueeze(-2)) @ vectors.mH
    if name.startswith("linalg.eig"):
        return (factors if name == "linalg.eigvals" else factors[0]).abs().sort(-1).values
    u, s, v = factors
    rank = s.shape[-1]
    return s, (u[..., :rank] * s.unsqueeze(-2)) @ (v.mH if name == "svd" else v)[..., :rank, :]


def _of_first_argument(entry, lib, args, kwargs):
    operator, (first, *rest) = _operator(entry, lib), args
    if not isinstance(first, lib.Tensor):
        raise Unusable
    return lambda x: operator(x, *rest, **kwargs), first


def _pull_back(lib, outputs, inputs, order):
    outputs = [tensor for tensor in tensors(lib, outputs) if tensor.requires_grad]
    grads = [None] * len(inputs)
    if outputs:
        seeds = [wave(lib, output, order) for output in outputs]
        grads = find(lib, "autograd.grad")(outputs, inputs, seeds, allow_unused=True, create_graph=order > 1)
    if order > 1:
        return _pull_back(lib, grads, inputs, order - 1)
    return [lib.zeros_like(x) if grad is None else grad for x, grad in zip(inputs, grads)]
