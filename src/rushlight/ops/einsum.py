"""Einstein summation, as a series of matrix products."""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple

from ..core.arguments import as_int, require_tensor
from ..core.forms import owning
from ..core.precision import widened
from ..core.promotion import promote_types
from ..core.replay import replayed
from ..core.tensor import Tensor

__all__ = ["einsum"]

Label = str | int  # a letter; or a dim under the ellipsis, counted from the ellipsis's end
Sizes = dict[Label, int]
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class _Term(NamedTuple):
    """A tensor with a label for each dim."""

    tensor: Tensor
    labels: Sequence[Label]

    def arranged(self, *groups: Sequence[Label]) -> Tensor:
        order = [self.labels.index(label) for group in groups for label in group]
        return self.tensor if order == sorted(order) else self.tensor.permute(order)


def _labels(subscripts: str, covered: int) -> list[Label]:
    """The labels of some subscripts, whose ellipsis stands for so many dims."""
    before, ellipsis, after = subscripts.partition("...")
    if not set(before + after).issubset(_LETTERS):
        raise RuntimeError(f"einsum: cannot read the subscripts {subscripts!r}; use letters, and at most one '...'")
    return [*before, *range(-covered if ellipsis else 0, 0), *after]


@functools.lru_cache(256)
def _parse(equation: str, ndims: tuple[int, ...]) -> tuple[list[list[Label]], list[Label]]:
    """The labels of each operand, and those of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    if len(parts := left.split(",")) != len(ndims):
        raise RuntimeError(f"einsum: {equation!r} is for {len(parts)} operands, but got {len(ndims)}; pass one each")
    covered = [ndim - len(part.replace("...", "")) for part, ndim in zip(parts, ndims)]
    inputs = [_labels(part, count) for part, count in zip(parts, covered)]
    for part, labels, ndim in zip(parts, inputs, ndims):
        if len(labels) != ndim:
            raise RuntimeError(f"einsum: the subscripts {part!r} do not fit {ndim} dims; give each dim one letter")
    if not arrow:
        right = "..." + "".join([letter for letter in _LETTERS if left.count(letter) == 1])
    output = _labels(right, max(covered))
    for label in output:
        if output.count(label) > 1 or not any(label in labels for labels in inputs):
            raise RuntimeError(f"einsum: {equation!r} cannot give {label!r}; use letters of the operands, once each")
    return inputs, output


def _sizes(terms: Sequence[_Term]) -> Sizes:
    sizes: Sizes = {}
    for tensor, labels in terms:
        shape = tensor._data.shape
        for label, size in zip(labels, shape):
            known = sizes.get(label, 1)
            if size != shape[labels.index(label)] or (size != known and 1 not in (size, known)):
                which = repr(label) if isinstance(label, str) else "a dim under '...'"
                raise RuntimeError(f"einsum: {which} has the sizes {known} and {size}; make them match")
            sizes[label] = size if known == 1 else known
    return sizes


def _distinct(term: _Term, sizes: Sizes) -> _Term:
    """A term without repeated labels, and without the dims along which it would broadcast."""
    x, labels = term.tensor, list(term.labels)
    for label in term.labels:
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            x = x.diagonal(0, first, second).movedim(-1, first)
            del labels[second]
    stretched = [dim for dim, label in enumerate(labels) if x._data.shape[dim] != sizes[label]]
    kept = [label for dim, label in enumerate(labels) if dim not in stretched]
    return _Term(x.squeeze(stretched) if stretched else x, kept)


def _needed(terms: Iterable[_Term], output: Sequence[Label]) -> set[Label]:
    return set(output).union(*[term.labels for term in terms])


def _summed(term: _Term, needed: set[Label]) -> _Term:
    dims = [dim for dim, label in enumerate(term.labels) if label not in needed]
    return _Term(term.tensor.sum(dims), [label for label in term.labels if label in needed]) if dims else term


def _multiply(a: _Term, b: _Term, needed: set[Label], sizes: Sizes) -> _Term:
    """The product of two terms, summed over the shared labels that are not needed later."""
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    m, k, n = [math.prod([sizes[label] for label in group]) for group in (rows, inner, columns)]
    leading, labels = [sizes[label] for label in batch], batch + rows + columns
    left = a.arranged(batch, rows, inner).reshape(*leading, m, k)
    right = b.arranged(batch, inner, columns).reshape(*leading, k, n)
    return _Term((left * right if k == 1 else left @ right).reshape([sizes[label] for label in labels]), labels)


def _cheapest_pair(terms: Sequence[_Term], output: Sequence[Label], sizes: Sizes) -> tuple[int, int]:
    """The two terms whose product frees the most memory, or takes the least. Outer products only grow, so come last."""

    def cells(labels: Iterable[Label]) -> int:
        return math.prod([sizes[label] for label in labels])

    def cost(pair: tuple[int, int]) -> tuple[bool, int, int]:
        a, b = [set(terms[place].labels) for place in pair]
        kept = (a | b) & _needed([term for place, term in enumerate(terms) if place not in pair], output)
        return a.isdisjoint(b), cells(kept) - cells(a) - cells(b), cells(a | b)

    return min(itertools.combinations(range(len(terms)), 2), key=cost) if len(terms) > 2 else (0, 1)


def _spelled(sublist: object) -> str:
    """The subscripts that a list of numbers stands for."""
    if not isinstance(sublist, Sequence):
        raise TypeError(f"einsum: got a {type(sublist).__name__} for subscripts; follow each operand with a list")
    if any(item is not ... and not 0 <= as_int("einsum", "a subscript", item) < len(_LETTERS) for item in sublist):
        raise ValueError(f"einsum: the subscripts {sublist} are out of range; use numbers from 0 to 51")
    return "".join(["..." if item is ... else _LETTERS[item] for item in sublist])


@replayed
def einsum(*args: str | Tensor | Sequence[Tensor] | Sequence[int | EllipsisType]) -> Tensor:
    """Multiply tensors whose dims are named by letters, and sum over the letters that the result lacks.

    Without `->`, the result has the letters that appear once, in alphabetical order. `...` stands for dims that
    broadcast. Numbers can replace the letters: `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    >>> torch.einsum("ij,j->i", torch.ones(2, 3), torch.arange(3.0))
    tensor([3., 3.])
    """
    if len(args) < 2:
        raise ValueError(f"einsum: got {len(args)} arguments; pass an equation and at least one operand")
    given: Sequence[object]
    if isinstance(args[0], str):
        equation, given = args[0], args[1] if len(args) == 2 and isinstance(args[1], (list, tuple)) else args[1:]
    else:
        equation = ",".join(map(_spelled, args[1::2])) + (f"->{_spelled(args[-1])}" if len(args) % 2 else "")
        given = args[:-1:2]
    operands = [require_tensor("einsum", x, "each operand") for x in given]
    inputs, output = _parse(equation, tuple([x._data.ndim for x in operands]))
    dtype = functools.reduce(promote_types, [x.dtype for x in operands])
    if len(operands) > 1:
        operands = [widened(x.to(dtype)) for x in operands]
    terms = list(map(_Term, operands, inputs))
    sizes = _sizes(terms)
    terms = [_distinct(term, sizes) for term in terms]
    terms = [_summed(term, _needed(terms[:i] + terms[i + 1 :], output)) for i, term in enumerate(terms)]
    while len(terms) > 1:
        i, j = _cheapest_pair(terms, output, sizes)
        b, a = terms.pop(j), terms.pop(i)
        if a.tensor.dtype is not b.tensor.dtype:  # integers that were summed are int64 by now
            a, b = [_Term(term.tensor.long(), term.labels) for term in (a, b)]
        terms.insert(i, _multiply(a, b, _needed(terms, output), sizes))
    result = terms[0].arranged(output)
    result = result.to(dtype) if dtype.is_floating_point else result
    return result if result._family is operands[0]._family else owning(result)
