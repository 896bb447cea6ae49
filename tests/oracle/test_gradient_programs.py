"""Random programs of views and writes: wherever PyTorch gives a gradient, we give the same."""

import contextlib

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight

MAKERS = {
    "slice": lambda a, b: a[1:],
    "step": lambda a, b: a[..., ::2],
    "select": lambda a, b: a[-1],
    "transpose": lambda a, b: a.transpose(0, -1),
    "unsqueeze": lambda a, b: a[None],
    "flatten": lambda a, b: a.view(-1) if a.is_contiguous() else a.clone(),
    "diagonal": lambda a, b: a.diagonal(),
    "detach": lambda a, b: a.detach(),
    "data": lambda a, b: a.data,
    "clone": lambda a, b: a.clone(),
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "sin": lambda a, b: a.sin(),
    "tanh": lambda a, b: a.tanh(),
    "sum": lambda a, b: a.sum(0),
}
WRITERS = {
    "add_": lambda a, b: a.add_(b.clone()),
    "mul_": lambda a, b: a.mul_(b.clone()),
    "copy_": lambda a, b: a.copy_(b.clone()),
    "scale_": lambda a, b: a.mul_(1.5),
    "tanh_": lambda a, b: a.tanh_(),
    "zero_": lambda a, b: a.zero_(),
    "triu_": lambda a, b: a.triu_(),
    "assign": lambda a, b: a.__setitem__(0, b.sum()),
    "put": lambda a, b: a.__setitem__([0], b.sum()),
}
RESHAPERS = {
    "squeeze_": lambda a, b: a.squeeze_(),
    "unsqueeze_": lambda a, b: a.unsqueeze_(0),
    "t_": lambda a, b: a.t_(),
}
OPERATORS = MAKERS | WRITERS | RESHAPERS
places = st.integers(0, 11)
steps = st.tuples(st.sampled_from(sorted(OPERATORS)), places, places, st.sampled_from([True] * 5 + [False]))


def execute(lib, program):
    """The leaves, and all the tensors that the program holds at its end."""
    rng = np.random.default_rng(0)
    x, y, buffer = (lib.tensor(rng.normal(size=(3, 3))) for _ in range(3))
    held = [x.requires_grad_(), y.requires_grad_(), buffer, x + y]
    for name, first, second, recorded in program:
        a, b = held[~first % len(held)], held[~second % len(held)]
        # After a change of shape under no_grad, PyTorch sends the gradient to the wrong cells. We record the change.
        with lib.set_grad_enabled(recorded or (lib is torch and name in RESHAPERS and not a.is_leaf)):
            # With `detach`, PyTorch reports a write to a saved value, where `data` lets it give a wrong gradient.
            result = OPERATORS["detach" if name == "data" and lib is torch else name](a, b)
        if name in MAKERS:
            held.append(result)
    return (x, y), held


def outcome(lib, program, place):
    leaves, held = execute(lib, program)
    output = held[place]
    values = output.detach().numpy().copy()
    if output.requires_grad:
        output.backward(lib.tensor(np.random.default_rng(1).normal(size=values.shape)))
    return values, *[np.zeros(9) if x.grad is None else x.grad.numpy().ravel() for x in leaves]


def accepted(program):
    """The steps that PyTorch does not refuse."""
    kept = []
    for step in program:
        with contextlib.suppress(RuntimeError, IndexError):
            execute(torch, [*kept, step])
            kept.append(step)
    return kept


def compare(program):
    program = accepted(program)
    for place in range(len(execute(torch, program)[1])):
        try:
            expected = outcome(torch, program, place)
        except RuntimeError:
            continue
        for ours, theirs in zip(outcome(rushlight, program, place), expected):
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9)


@settings(max_examples=200)
@given(st.lists(steps, min_size=4, max_size=12))
def test_the_same_values_and_gradients(program):
    compare(program)
