"""Trees and the loss scaler agree with PyTorch's."""

import importlib
import math
import random
from collections import OrderedDict, defaultdict, deque, namedtuple

import torch

import rushlight
from rushlight.amp import GradScaler

Point = namedtuple("Point", "x y")


def both(run, module):
    return [run(lib, importlib.import_module(f"{lib.__name__}.{module}")) for lib in (torch, rushlight)]


def test_trees():
    tree = {"a": [1, (2, None)], "b": deque([4], 2), "c": OrderedDict(d=defaultdict(list, e=5))}

    def run(lib, pytree):
        found, spec = pytree.tree_flatten_with_path([tree, Point(1, type("Sub", (dict,), {})(a=1))])
        paths = [(pytree.keystr(path), leaf) for path, leaf in found]
        return paths, spec.num_nodes, spec.child(1).context, pytree.treespec_dumps(spec.child(0))

    theirs, ours = both(run, "utils._pytree")
    assert ours == theirs


def test_the_loss_scaler():
    def run(lib, scaler):
        weight, draws, history = lib.ones(2, requires_grad=True), random.Random(0), []
        optimizer = lib.optim.SGD([weight], lr=0.5)
        for slope in draws.choices([1, 0.25, 1e36, math.nan], [8, 8, 1, 1], k=100):
            optimizer.zero_grad()
            scaler.scale((weight * slope).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            history.append((scaler.state_dict(), weight.tolist()))
        return history

    settings = "cpu", 1e6, 1.7, 0.3, 3
    assert run(rushlight, GradScaler(*settings)) == run(torch, torch.amp.GradScaler(*settings))
