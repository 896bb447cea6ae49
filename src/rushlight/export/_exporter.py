"""The ambient level of `export`. It computes what follows from the weights alone, and records all the rest."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar, cast

import numpy as np

from .._compile.graphs import in_order, traced_alone, value_of, viewed_by
from .._compile.recording import Recording, covers, without_device
from ..core.attributes import META
from ..core.dispatch import bind, values
from ..core.geometry import extent, may_overlap, restride
from ..core.meta import NoValues, hollow
from ..core.pending import Node, Pending, is_pending, leaf, placeholder
from ..core.primitive import DRAW, OPAQUE, Primitive, quiet
from ..core.symbolic import laid_out
from ..core.tensor import Array, Tensor, held, storage_of, wrap
from ..kernels import generator
from ..kernels.strides import memory_order
from ..ops.copy import clone_p
from ..ops.window import Window, window_write_p
from ._constants import Constants

_Result = TypeVar("_Result")


class Exporter(Recording):
    """Every result is pending, even a constant, so that writing to it only gives it another node."""

    has_values = False

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self.recorded: list[Node] = []
        self._made: list[weakref.ref[Pending]] = []
        self._lent: list[Array] = []

    def release(self) -> None:
        """Give their values to the constants that the model has kept, as in a cache."""
        for reference in self._made:
            if (x := reference()) is not None and (array := self._folded(cast(Node, x.node)).array) is not None:
                x.resolve(array.copy("K"))

    def input(self, x: Tensor) -> Tensor:
        return self.pending(placeholder(_dense(x._data)))

    def node(self, x: Tensor) -> Node:
        if not is_pending(data := x._data):
            may_change = any(may_overlap(data, each) for each in self._lent)
            return leaf(data.copy("K") if may_change else self.constants.frozen(x))
        return self._folded(cast(Node, data.node))

    def _folded(self, node: Node) -> Node:
        """A view of a constant is one."""
        if node.array is None and viewed_by(node).array is not None:
            return leaf(value_of(node, lambda x: self._folded(x).like))
        return node

    def record(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        if any(arg is META or (isinstance(arg, Tensor) and arg.is_meta) for arg in args):
            return bind(primitive, *args)
        given = without_device(primitive, args)
        operands = [self.node(x) if isinstance(x, Tensor) else x for x in given]
        if primitive.structure is not DRAW and all(x.array is not None for x in operands if type(x) is Node):
            arrays = [wrap(x.like) if type(x) is Node else x for x in operands]
            return self._constant(bind(primitive, *args[: len(args) - len(given)], *arrays)._data)
        if not callable(primitive.shape):
            raise NoValues(
                f"export: the shape that {primitive.name} gives depends on the input's values; keep the shape, as "
                "`where` does, or use compile"
            )
        likes = [_on_meta(x.like) if type(x) is Node else x for x in operands]
        like = None
        if primitive.is_traced and primitive.structure is OPAQUE and generator.is_possible():
            like = traced_alone(primitive, likes)[0]  # for its layout
        like = quiet().run(primitive.shape, *likes) if like is None else like
        self.recorded.append(node := Node(primitive, operands, _dense(like)))
        return self.pending(node)

    def _constant(self, array: Array) -> Tensor:
        like = _dense(array)
        data = Pending(self, leaf(laid_out(array, like.strides)), like)
        self._made.append(weakref.ref(data))
        return held(wrap(cast(Array, data)))

    def copied(self, node: Node, like: Tensor) -> Node:
        """A copy that is made in each call, even of a constant."""
        order = tuple(memory_order(like.shape, like._data.strides))
        return Node(clone_p, [node, like.dtype, order], _dense(like._data))

    def write(self, dest: Tensor, source: Tensor) -> None:
        if not is_pending(cells := dest._data):
            refuse_write(dest)
        root = cells.root
        if not (is_whole := covers(cells)):
            frame, window = wrap(cast(Array, root)), Window(cast(Array, root), dest._data)
            source = self.record(window_write_p, (frame, self.expanded(source, dest.shape), window, False))
        storage_of(dest).version += 1
        root.node = cast(Node, cast(Pending, self.overwritten(cells if is_whole else root, source)).node)

    def whole(self, name: str, function: Callable[..., _Result], args: Sequence[object]) -> _Result:
        """It is tried on zeros, to learn what it gives. Several results are packed into one."""
        with self.suspended():
            tried = function(*[_zeros_like(x._data) if isinstance(x, Tensor) else x for x in args])
            if tried is None:
                refuse_write(cast(Tensor, args[0]))
            packed = self.record(_Whole(name, function, _packed(tried)), args)
        if not isinstance(tried, tuple):
            return cast(_Result, packed)
        ends = itertools.pairwise([0, *itertools.accumulate([x.numel() for x in tried])])
        return cast(_Result, tuple([packed[start:stop].view(x.shape) for x, (start, stop) in zip(tried, ends)]))

    def values(self, x: Pending, name: str) -> Array:
        if x.node is not None and (array := self._folded(x.node).array) is not None:
            return np.broadcast_to(array, array.shape)  # read-only, since nodes may have read it
        raise NoValues(
            f"export: {name} needs values that depend on the input, as a branch on them does, and a program cannot "
            "replay that; choose with `where`, or use compile"
        )

    def lend(self, array: Array) -> None:
        self._lent.append(array)

    def steps(self, results: Sequence[Node]) -> list[Node]:
        """Those that nothing uses stay, since some are checks. A plan leaves out the others, but for products."""
        return [node for node in in_order([*self.recorded, *results]) if node.array is None and node.args]


class _Whole(Primitive):
    """A function of tensors, in a node. No level ever sees it, so it needs no rules."""

    is_view = is_traced = is_unary = False
    structure, kernel, small, rules = OPAQUE, None, 0, {}

    def __init__(self, name: str, function: Callable[..., object], like: Array) -> None:
        like = _dense(like)
        self.name, self.shape, self.body, self._function = name, lambda *args: like, self.compute, function

    def compute(self, *args: object) -> Array:
        return _packed(self._function(*[wrap(x) if type(x) is np.ndarray else x for x in args]))


def _packed(result: object) -> Array:
    if isinstance(result, Tensor):
        return values(result, "export")
    return np.concatenate([_packed(x).ravel() for x in cast("tuple[Tensor, ...]", result)])


def _dense(x: Array) -> Array:
    return hollow(x.shape, x.dtype, memory_order(x.shape, x.strides))


def _on_meta(x: Array) -> Array:
    return restride(hollow((extent(x),), np.uint8), x.shape, x.strides, 0, x.dtype)


def _zeros_like(x: Array) -> Tensor:
    return wrap(restride(np.zeros(extent(x), np.uint8), x.shape, x.strides, 0, x.dtype))


def refuse_write(dest: Tensor) -> NoReturn:
    raise RuntimeError(
        f"export: the model writes to a tensor of shape {list(dest.shape)} that outlives the call, such as a buffer, "
        "but a program keeps no state; call eval() first, or use compile"
    )
