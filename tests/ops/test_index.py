import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight as rl


@st.composite
def shapes_and_keys(draw):
    """A key with an int, a slice or a list for each dim, and some None. The lists have one length."""
    shape, length, key = draw(st.lists(st.integers(1, 4), max_size=4)), draw(st.integers(1, 3)), []
    for size in shape:
        position, end = st.integers(-size, size - 1), st.none() | st.integers(-5, 5)
        slices = st.builds(slice, end, end, st.none() | st.integers(1, 3))
        key += [None] * (draw(st.integers(0, 4)) == 4)
        key.append(draw(position | slices | st.lists(position, min_size=length, max_size=length)))
    return shape, tuple(key)


def model(shape, key):
    """The shape of `x[key]`, and the coordinates in `x` of each of its elements."""
    sizes = iter(shape)
    choices = [[None] if item is None else range(next(sizes)) for item in key]
    choices = [choice[item] if isinstance(item, slice) else choice for choice, item in zip(choices, key)]
    kept = [i for i, item in enumerate(key) if not isinstance(item, int)]
    lists, axes = [i for i in kept if isinstance(key[i], list)], [i for i in kept if not isinstance(key[i], list)]
    if lists:
        neighbours = kept.index(lists[-1]) - kept.index(lists[0]) < len(lists)
        axes.insert(kept.index(lists[0]) if neighbours else 0, "lists")
    ranges = [range(len(key[lists[0]])) if axis == "lists" else choices[axis] for axis in axes]
    cells = []
    for values in itertools.product(*ranges):
        at = dict(zip(axes, values))
        cell = [item[at["lists"]] if i in lists else at.get(i, item) for i, item in enumerate(key) if item is not None]
        cells.append(tuple(cell))
    return tuple(map(len, ranges)), cells


@settings(max_examples=200)
@given(shapes_and_keys(), st.sampled_from("CF"))
def test_reading_and_assigning_follow_the_model(shape_and_key, order):
    shape, key = shape_and_key
    expected = np.arange(np.prod(shape, dtype=int)).reshape(shape).copy(order)
    x, (picked_shape, cells) = rl.from_numpy(expected.copy(order)), model(shape, key)
    picked = x[key]
    assert (picked.shape, picked.reshape(-1).tolist()) == (picked_shape, [expected[cell] for cell in cells])
    assert (picked._base is None) == any(isinstance(item, list) for item in key)
    x[key] = picked + 1000
    for cell in cells:
        expected[cell] = expected[cell] % 1000 + 1000
    assert x.tolist() == expected.tolist()


@given(st.lists(st.booleans(), min_size=6, max_size=6))
def test_a_mask_stands_for_its_coordinates(bits):
    x, mask = rl.arange(24).view(2, 3, 2, 2).transpose(1, 2), rl.tensor(bits).view(2, 3)
    rows, columns = [i // 3 for i in range(6) if bits[i]], [i % 3 for i in range(6) if bits[i]]
    assert rl.equal(x[:, mask], x[:, rows, columns])
    by_mask, by_index = x.clone(), x.clone()
    by_mask[:, mask] = by_index[:, rows, columns] = -x[:, mask]
    assert rl.equal(by_mask, by_index)


def test_ints_apply_before_index_tensors():
    x = rl.zeros(2, 3, 4)
    assert x[0, :, [0, 1]].shape == x[rl.tensor(0), :, [0, 1]].shape == (3, 2)


def test_bools_add_a_dim():
    x = rl.zeros(2, 3)
    assert (x[True].shape, x[:, False].shape, x[rl.tensor(True)].shape) == ((1, 2, 3), (2, 0, 3), (1, 2, 3))


def test_a_uint8_index_is_a_mask():
    with pytest.warns(UserWarning, match="mask"):
        assert rl.tensor([5, 6])[rl.tensor([1, 0], dtype=rl.uint8)].tolist() == [5]


def test_assignment_reads_its_source_before_it_writes():
    x = rl.arange(4)
    x[[3, 2, 1, 0]] = x
    assert x.tolist() == [3, 2, 1, 0]
    x[x] = rl.tensor([0, 1, 1, 0]) + 1
    assert x.tolist() == [1, 2, 2, 1]


def test_one_value_of_any_dtype_can_be_assigned_by_mask():
    x = rl.arange(3)
    x[x > 0] = rl.tensor([7.0])
    assert x.tolist() == [0, 7, 7]


@pytest.mark.parametrize(
    ("key", "error", "words"),
    [
        (2, IndexError, "index 2 is out of bounds"),
        ((slice(None), [0, -4]), IndexError, "index -4 is out of bounds for dimension 1"),
        ((0, 0, 0), IndexError, "too many"),
        (([0, 1], [0, 1, 2]), IndexError, "broadcast"),
        ([True, False, True], IndexError, "mask of shape"),
        (rl.ones(1), IndexError, "float32"),
        (1.0, IndexError, "cannot index by 1.0"),
        (slice(None, None, -1), ValueError, "step"),
        (slice(1.0, None), TypeError, "only integers"),
    ],
)
def test_a_bad_key(key, error, words):
    x = rl.zeros(2, 3)
    with pytest.raises(error, match=words):
        x[key]
    with pytest.raises(error, match=words):
        x[key] = 1
    assert not x.any()


@pytest.mark.parametrize("lowest", [0, -5])
def test_many_indices_in_every_dim(lowest):
    rng = np.random.default_rng(0)
    x, values = rng.random((5, 7)), rng.random((1, 3000))
    key = rng.integers(lowest, 5, (2, 3000)), rng.integers(0, 7, 3000, np.int32)
    indices, added = tuple(map(rl.from_numpy, key)), x.copy()
    np.add.at(added, key, values)
    np.testing.assert_array_equal(rl.from_numpy(x)[indices].numpy(), x[key])
    np.testing.assert_array_equal(rl.from_numpy(x).index_put(indices, rl.from_numpy(values), True), added)
    indices[1][-1] = 7
    with pytest.raises(IndexError, match="7"):
        rl.from_numpy(x)[indices]
