"""Every row of the table on every kind of tensor: the right result, or an error that names the kind."""

import re

import pytest

import rushlight as torch
from rushlight.func.trees import leaves, with_leaves
from tests.table import ROWS
from tests.test_table import assert_same, run, tensors


def named(x):
    return x.rename(*"abcdefgh"[-x.ndim :])


def quantized(x):
    return torch.quantize_per_tensor(x.float(), 0.25, 3, torch.qint8) if x.is_floating_point() else None


def nested(x):
    return torch.nested.as_nested_tensor(x) if x.ndim > 1 and len(x) else None


def sparse(x):
    return x.to_sparse()


def compressed(x):
    return x.to_sparse_csc() if x.ndim == 2 else None


# A quantized dtype counts as an integer one, so some operators refuse it for that.
REFUSALS = {
    named: "name", quantized: "quantized|qint8|not defined for torch.int", nested: "nested", sparse: "sparse",
    compressed: "sparse",
}  # fmt: skip


def plain(x):
    if not isinstance(x, torch.Tensor):
        return x
    if x.is_nested:
        return torch.stack(x.unbind())
    x = x.rename(None) if x.has_names() else x
    return x.dequantize() if x.is_quantized else x.to_dense()


def check(dress, row, sample, place):
    arguments = tensors(sample)
    given = leaves(arguments)
    if (x := dress(given[place])) is None:
        return
    bare = with_leaves(
        arguments, [plain(x).clone() if i == place else y for i, y in enumerate(leaves(tensors(sample)))]
    )
    try:
        found = run(row, with_leaves(arguments, [x if i == place else y for i, y in enumerate(given)]))
    except (RuntimeError, TypeError, ValueError) as error:
        assert re.search(REFUSALS[dress], str(error)), f"{row.name}: {error!r}"
        return
    assert_same(list(map(plain, leaves(found))), run(row, bare), not row.random)


def cases():
    for row in ROWS:
        for sample in row.samples:
            for place, x in enumerate(leaves(tensors(sample))):
                if isinstance(x, torch.Tensor) and x.ndim:
                    yield row, sample, place


@pytest.mark.parametrize("dress", REFUSALS)
def test_an_operator_is_right_or_refused(dress):
    for case in cases():
        check(dress, *case)
