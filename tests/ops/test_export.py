import array
import copy
import pickle

import numpy as np
import pytest

import rushlight as rl


def test_numpy_shares_memory_but_not_the_shape():
    x = rl.zeros(2, 3)
    x.T.numpy()[2, 0] = 1
    np.asarray(x)[1, 0] = 2
    np.array(x)[0, 0] = 3
    x.numpy().flags.writeable = False
    assert x.add_(1).tolist() == [[1, 1, 2], [3, 1, 1]]


def test_an_array_on_the_left_gives_a_tensor():
    product = np.arange(2) * rl.tensor([3, 4])
    assert (type(product), product.tolist()) == (rl.Tensor, [0, 4])


@pytest.mark.parametrize(
    ("dtype", "kind"), [(rl.bool, bool), (rl.uint8, int), (rl.bfloat16, float), (rl.cfloat, complex)]
)
def test_python_numbers(dtype, kind):
    x = rl.ones(1, 1, dtype=dtype)
    assert {type(n) for n in (x.item(), x.tolist()[0][0], x[0, 0].tolist())} == {kind}
    assert (int(x), float(x), complex(x), bool(x)) == (1, 1, 1, True)


@pytest.mark.parametrize(
    ("convert", "error"), [(rl.Tensor.item, RuntimeError), (float, ValueError), (range, TypeError)]
)
def test_several_elements_are_not_a_number(convert, error):
    with pytest.raises(error):
        convert(rl.arange(2))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", [rl.bool, rl.int64, rl.bfloat16, rl.complex64])
def test_a_duplicate_is_whole_and_separate(duplicate, dtype):
    base = rl.arange(24).view(2, 3, 4).to(dtype)
    for x in (base, base.permute(1, 2, 0), base[:, 1:, ::2], base[1, 1, 1], base[:0], base[1, 0].expand(2, 4)):
        x.note = ["kept"]
        before, twin = x.tolist(), duplicate(x)
        assert (twin.dtype, twin.shape, twin.tolist(), twin.note) == (dtype, x.shape, before, ["kept"])
        twin.zero_()
        assert x.tolist() == before
    assert duplicate(base.permute(1, 2, 0)).stride() == (4, 1, 12)


def test_a_pickle_without_a_dim_order_opens():
    x = object.__new__(rl.Tensor)
    x.__setstate__({"bits": np.array([[1, 2]], ">i2"), "dtype": "int16", "requires_grad": False, "attributes": {}})
    assert (x.dtype, x.tolist()) == (rl.int16, [[1, 2]])


def test_numpy_functions_let_other_array_types_answer():
    class Other:
        def __array_function__(self, function, types, args, kwargs):
            return function.__name__ if set(types) <= {Other, np.ndarray} else NotImplemented

    assert np.concatenate([rl.ones(2), Other()]) == np.concatenate([Other(), rl.ones(2)]) == "concatenate"


def test_asarray_shares_buffers_and_dlpack_arrays():
    class Exporter:
        def __dlpack__(self, **options):
            return cells.__dlpack__(**options)

    numbers, cells = array.array("f", [0, 0]), np.zeros(3, np.float32)
    for place, source in enumerate([Exporter(), cells.__dlpack__(), cells.data]):
        rl.asarray(source, copy=False)[place] = 1
    rl.asarray(numbers, dtype=rl.float32)[0] = 9
    rl.asarray(numbers, copy=True)[1] = 9
    assert (cells.tolist(), numbers.tolist()) == ([1, 1, 1], [9, 0])
