"""A model, traced and planned for one size of each input."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import cast

from .._compile import explaining
from .._compile.graphs import ANCHOR, Graph, in_order, viewed_by
from .._compile.recording import covers
from ..autograd.modes import no_grad
from ..core.dispatch import values
from ..core.geometry import may_overlap
from ..core.pending import Node, Pending, is_pending, leaf
from ..core.symbolic import laid_out
from ..core.tensor import Array, Tensor, wrap
from ..func.trees import Tree
from ..kernels import generator, loading
from ..kernels.strides import is_dense
from ..utils._pytree import keystr, tree_flatten_with_path, tree_unflatten
from ._constants import Constants
from ._exporter import Exporter
from ._folding import without_batch_norms
from ._inputs import require_plain
from ._winograd import use_winograd


class Plan:
    """It never changes, and each call has its own temporaries, so threads can share it."""

    def __init__(
        self, name: str, call: Callable[[list[Tensor]], Tree], tensors: Sequence[Tensor], constants: Constants
    ) -> None:
        with Exporter(constants) as exporter, no_grad():
            given = [exporter.input(x) for x in tensors]
            memory = [cast(Pending, x._data) for x in given]
            inputs = [cast(Node, x.node) for x in memory]
            found, self._structure = tree_flatten_with_path(call(given))
            if any(id(x._data) != id(each) for x, each in zip(given, memory)):
                raise RuntimeError("export: the model reshapes an input in place, as `squeeze_` does; use a view")
            self._written = [place for place, x in enumerate(memory) if x.node is not inputs[place]]
            outputs = [x for _, x in found if isinstance(x, Tensor)]
            outputs += [wrap(cast(Array, memory[place])) for place in self._written]
            results: list[Node] = []
            for x in outputs:
                results.append(_fresh(exporter, x, [*inputs, *results]))
        exporter.release()
        for path, x in found:
            require_plain(f"output{keystr(path)}", None if isinstance(x, Tensor) else x)
        self._leaves = [Tensor if isinstance(x, Tensor) else x for _, x in found]

        steps, results = without_batch_norms(exporter.steps(results), results)
        with contextlib.suppress(loading.Unavailable):
            use_winograd(steps if generator.is_possible() else [])
        steps = [node for node in in_order(steps) if node.args]
        for node in steps:
            node.replace_operands(lambda x: x if x.array is None else leaf(constants.shared(x.array)))
        self._likes = [node.like for node in inputs]
        self._graph, trace = Graph(inputs, steps, results), None
        if generator.is_possible():
            trace = self._graph.trace([x.frame for x in memory])
        if trace is not None:
            with contextlib.suppress(loading.Unavailable):
                loading.load("freezing.freeze")(trace, constants.derived)
        explaining.graph(f"export: {name}", self._graph, trace)
        self._run = generator.plan_for(trace, name)

    def __call__(self, tensors: Sequence[Tensor]) -> Tree:
        arrays = [values(x, "export") for x in tensors]
        for place in self._written:
            if not is_dense(x := arrays[place]) or sum([may_overlap(x, each) for each in arrays]) > 1:
                raise RuntimeError(
                    "export: the model writes to an input that has gaps or shares memory; pass a clone()"
                )
        arrays = [laid_out(x, like.strides) for x, like in zip(arrays, self._likes)]
        found = None
        with contextlib.suppress(MemoryError):
            found = self._run(ANCHOR, *arrays)
        results = map(wrap, self._graph.run(arrays) if found is None else found)  # one by one, a primitive can raise
        leaves = [next(results) if each is Tensor else each for each in self._leaves]
        for place, new in zip(self._written, results):
            tensors[place].detach().copy_(new)
        return tree_unflatten(leaves, self._structure)


def _fresh(exporter: Exporter, x: Tensor, taken: Sequence[Node]) -> Node:
    """A node whose array each call makes anew, and gives to no one else."""
    x = x.detach()
    node = exporter.node(x)
    is_whole, made = is_pending(x._data) and covers(x._data), viewed_by(node)
    if is_whole and made.args and made not in map(viewed_by, taken):
        return node
    return exporter.copied(node, x)
