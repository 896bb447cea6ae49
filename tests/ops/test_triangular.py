"""triu and tril, held against a loop over rows."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from tests.strategies import DTYPES, assert_identical, layouts, random_values, shapes, strided

both = pytest.mark.parametrize("name", ["triu", "tril"])
MATRICES = shapes(min_dims=2)
DIAGONALS = st.integers(-7, 7)
ONE_OF_EACH_WIDTH = ["uint8", "bfloat16", "float32", "int64", "complex128"]


def reference(name, array, diagonal=0, fill=0):
    result = array.copy()
    for row in range(array.shape[-2]):
        edge = row + diagonal
        discarded = slice(max(edge, 0)) if name == "triu" else slice(max(edge + 1, 0), None)
        result[..., row, discarded] = fill
    return result


def check(name, array, diagonal=0, fill=0, note=""):
    """The plain form and then the in-place form, which changes `array`."""
    x, expected = torch.from_numpy(array), reference(name, array, diagonal, fill)
    result = getattr(x, name)(diagonal, fill_value=fill)
    assert_identical(result, expected, note)
    assert result.is_contiguous()
    assert getattr(x, name + "_")(diagonal, fill_value=fill) is x
    assert_identical(array, expected, note)


def test_small_example(path):
    x = torch.tensor([[1, 2, 3], [4, 5, 6]])
    assert torch.triu(x).tolist() == [[1, 2, 3], [0, 5, 6]]
    assert torch.triu(input=x, diagonal=1).tolist() == [[0, 2, 3], [0, 0, 6]]
    assert torch.tril(x).tolist() == [[1, 0, 0], [4, 5, 0]]
    assert torch.tril(x, -1).tolist() == [[0, 0, 0], [4, 0, 0]]


@both
@given(strided(MATRICES), DIAGONALS)
def test_any_layout(path, name, case, diagonal):
    before = case.copy()
    result = getattr(torch, name)(case.tensor(), diagonal)
    assert_identical(result, reference(name, case.array(), diagonal))
    assert result.is_contiguous()
    assert not np.shares_memory(result.numpy(), case.storage)
    assert_identical(case.storage, before.storage)


@both
@given(strided(MATRICES, expanded=False), DIAGONALS)
def test_in_place_writes_the_view_and_no_other_cell(path, name, case, diagonal):
    x, expected = case.tensor(), case.copy()
    expected.array()[...] = reference(name, case.array(), diagonal)
    strides, version = x.stride(), x._version
    assert getattr(x, name + "_")(diagonal) is x
    assert_identical(case.storage, expected.storage)
    assert x.stride() == strides
    assert x._version > version


@both
@given(st.data(), MATRICES, DIAGONALS)
def test_out_of_any_layout(path, name, data, shape, diagonal):
    case, target = data.draw(strided(shape, "float32")), data.draw(strided(shape, "float32", expanded=False))
    out, expected = target.tensor(), target.copy()
    expected.array()[...] = reference(name, case.array(), diagonal)
    strides, version = out.stride(), out._version
    assert getattr(torch, name)(case.tensor(), diagonal, out=out) is out
    assert_identical(target.storage, expected.storage)
    assert out.stride() == strides
    assert out._version > version


@both
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(path, name, dtype):
    check(name, random_values((2, 5, 7), dtype, density=0.9), 1)


@both
def test_square_wide_tall_and_empty_matrices_in_batches(path, name):
    matrices = [(3, 3), (7, 3), (3, 7), (3, 1), (1, 3)]
    filled = [batch + matrix for batch in [(), (5,), (7, 5)] for matrix in matrices]
    for shape, diagonal in itertools.product([*filled, (3, 0), (0, 3, 3), (3, 3, 0, 0)], range(-2, 3)):
        array = random_values(shape, "float32", density=1)
        check(name, array.copy(), diagonal)
        for dim in range(len(shape) - 1):
            check(name, array.copy().swapaxes(dim, dim + 1), diagonal)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_large_matrices_of_every_width(path, dtype):
    for layout, array in layouts(random_values((2, 131, 269), dtype, density=1)).items():
        check("tril", array, 150, note=layout)
        check("triu", array, -3, note=layout)


@both
@pytest.mark.parametrize("shape", [(67, 65), (1, 9001), (9001, 1), (2, 2111), (2111, 2), (3, 2, 64, 65), (911, 3, 7)])
def test_ragged_shapes_and_far_diagonals(path, name, shape):
    rows, columns = shape[-2:]
    original = random_values(shape, "float32", density=1)
    for diagonal, fill in itertools.product([-rows, 1 - rows, -1, 0, columns // 2, columns - 1, columns], [0, -7]):
        for layout, array in layouts(original).items():
            check(name, array, diagonal, fill, f"{layout}, diagonal {diagonal}")


@both
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 70, 70), "float32"), ((2, 130, 144), "uint8"), ((40, 600), "float64"), ((2, 33, 35), "complex128")],
)
def test_rows_through_a_mask_and_past_the_cache(on_kernels, monkeypatch, name, streams, shape, dtype):
    monkeypatch.setattr("rushlight.kernels.triangular._STREAM_BYTES", 0 if streams else 1 << 60)
    array = random_values(shape, dtype)
    x = torch.from_numpy(array)
    for diagonal, fill in itertools.product([-shape[-2], -17, -1, 0, 1, 16, shape[-1] - 1, shape[-1]], [0, 7]):
        assert_identical(getattr(x, name)(diagonal, fill_value=fill), reference(name, array, diagonal, fill))
    unaligned = torch.zeros(array.size + 1, dtype=x.dtype)[1:].view(shape)
    assert_identical(getattr(torch, name)(x, out=unaligned), reference(name, array))


@both
def test_large_expanded_inputs(path, name):
    for shape in [(1, 70, 90), (3, 1, 90), (3, 70, 1), (1, 1, 1)]:
        x = torch.from_numpy(random_values(shape, "float32", density=1)).expand(3, 70, 90)
        assert_identical(getattr(x, name)(2), reference(name, x.numpy(), 2))


@both
def test_discarded_cells_are_positive_zero(path, name):
    for value in (torch.nan, -torch.inf, -0.0):
        x = torch.full((3, 3), value)
        assert getattr(x, name)().view(torch.int32).count_nonzero() == 6


@pytest.mark.parametrize("shape", [(3, 4), (70, 90)])
def test_extreme_diagonals(path, shape):
    x = torch.ones(shape)
    for k in (2**63 - 1, 2**31, np.int64(100), torch.tensor(100)):
        assert (x.triu(k).any(), x.tril(k).all(), x.triu(-k).all(), x.tril(-k).any()) == (False, True, True, False)
    assert x.triu(-(2**63)).all()
    assert not x.tril_(-(2**63)).any()


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("bfloat16", -np.inf), ("float32", -0.0), ("float64", np.nan), ("complex128", 1 - 2j), ("uint64", 2**64 - 1)],
)
def test_fill_value(path, dtype, fill):
    check("tril", random_values((3, 4, 5), dtype), fill=fill)


def test_fill_value_of_the_widest_dtype_in_a_large_matrix(path):
    check("triu", random_values((35, 37), "complex128"), fill=2j)


@both
def test_in_place_with_expanded_batch_dims(path, name):
    base = torch.ones(2, 1, 3, 4)
    x = base.expand(5, 2, 6, 3, 4)
    assert getattr(x, name + "_")(1) is x
    assert x.stride() == (0, 12, 0, 4, 1)
    assert_identical(base, reference(name, np.ones((2, 1, 3, 4), np.float32), 1))


@both
@pytest.mark.parametrize("strides", [(0, 1), (1, 0), (1, 1), (2, 1)])
def test_cells_that_share_memory_are_not_written(path, name, strides):
    base = torch.ones(9)
    x = base.as_strided((3, 3), strides)
    with pytest.raises(RuntimeError, match=f"{name}_: .*single memory location"):
        getattr(x, name + "_")()
    with pytest.raises(RuntimeError, match="single memory location"):
        getattr(torch, name)(torch.zeros(3, 3), out=x)
    assert base.all()


def test_read_only_memory_is_read_but_not_written(path):
    array = np.frombuffer(b"\1" * 9, np.uint8).reshape(3, 3)
    assert torch.from_numpy(array).triu().sum() == 6
    assert torch.from_numpy(array).triu_().sum() == 6
    assert torch.triu(torch.tensor(array), out=torch.from_numpy(array)).sum() == 6
    assert array.all()


@both
@pytest.mark.parametrize("overlap", [lambda x: x[:4], lambda x: x[:4].T, lambda x: x[1:]])
def test_out_may_overlap_the_input(path, name, overlap):
    base = torch.arange(1.0, 21.0).reshape(5, 4)
    expected = reference(name, base[:4].numpy())
    assert_identical(getattr(torch, name)(base[:4], out=overlap(base)), expected)


def test_out_is_resized_and_keeps_its_dtype(path):
    x, out = torch.ones(2, 2), torch.empty(0)
    assert torch.triu(x, out=out).tolist() == [[1, 1], [0, 1]]
    with pytest.warns(UserWarning, match="resized"):
        torch.tril(torch.ones(1, 2), out=out)
    assert out.tolist() == [[1, 0]]
    out = torch.full((2, 2), 7, dtype=torch.float64)
    with pytest.raises(RuntimeError, match="float64"):
        torch.triu(x, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("name", ["triu", "tril", "triu_", "tril_"])
def test_bad_arguments_change_nothing(name):
    x, operator = torch.ones(2, 2, dtype=torch.int8), getattr(torch.Tensor, name)
    for error, args, kwargs in [
        (RuntimeError, [x[0]], {}),
        (RuntimeError, [x[0, 0]], {}),
        (TypeError, [x.numpy()], {}),
        (TypeError, [x, 1.0], {}),
        (TypeError, [x, True], {}),
        (TypeError, [x, None], {}),
        (ValueError, [x, 2**63], {}),
        (TypeError, [x], {"fill_value": "0"}),
        (RuntimeError, [x], {"fill_value": 128}),
        (RuntimeError, [x], {"fill_value": -torch.inf}),
    ]:
        with pytest.raises(error, match=f"^{name}: "):
            operator(*args, **kwargs)
    assert x.all()


@both
def test_indices_are_those_of_the_kept_cells(name):
    for rows, columns, offset in itertools.product(range(4), range(4), [*range(-5, 6), -(2**63), 2**63 - 1]):
        cells = itertools.product(range(rows), range(columns))
        kept = [[i, j] for i, j in cells if (j - i >= offset if name == "triu" else j - i <= offset)]
        result = getattr(torch, f"{name}_indices")(rows, columns, offset)
        assert (result.shape, result.dtype, result.T.tolist()) == ((2, len(kept)), torch.int64, kept)


def test_indices_of_a_corner_of_a_huge_matrix():
    side = 2**62
    assert torch.triu_indices(side, side, side - 1).tolist() == [[0], [side - 1]]
    assert torch.tril_indices(side, side, 1 - side).tolist() == [[side - 1], [0]]


def test_indices_check_their_arguments():
    assert torch.triu_indices(2, 2, dtype=torch.int32).dtype is torch.int32
    with pytest.raises(RuntimeError, match="non-negative"):
        torch.triu_indices(-1, 2)
    with pytest.raises(RuntimeError, match="overflow"):
        torch.tril_indices(200, 2, dtype=torch.int8)
    with pytest.raises(NotImplementedError, match="float32"):
        torch.tril_indices(2, 2, dtype=torch.float32)
