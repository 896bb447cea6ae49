import copy
import pickle

import pytest

import rushlight as torch
from tests.serialization.files import loaded, saved


def test_storage():
    x = torch.arange(4, dtype=torch.int16)
    storage = x[2:].untyped_storage()
    assert (storage.data_ptr(), storage.nbytes(), x.storage().tolist()) == (x.data_ptr(), 8, [0, 1, 2, 3])
    other = x.new_empty(0).set_(storage, 1, (2,), (2,))
    assert other.is_set_to(x[1::2]) and other.add_(1)._version == x._version == 1


def test_a_typed_storage():
    storage = torch.FloatStorage([1, 2, 3])
    assert isinstance(storage, torch.FloatStorage) and not isinstance(storage, torch.DoubleStorage)
    assert (type(storage), storage.type(), storage.element_size()) == (torch.TypedStorage, "torch.FloatStorage", 4)
    x, twin = torch.FloatTensor(storage), copy.copy(storage)
    storage[1:] = 7
    assert (x.tolist(), list(twin), storage[-1], storage.int().tolist()) == ([1, 7, 7], [1, 2, 3], 7, [1, 7, 7])
    assert storage.copy_(twin).tolist() == x.tolist() == [1, 2, 3]
    assert storage.resize_(2).tolist() == [1, 2] and len(torch.LongStorage(5).fill_(1)) == 5
    assert storage.share_memory_().is_shared() and storage.tolist() == [1, 2]


def test_from_buffer_copies():
    buffer = bytearray(b"abcd")
    storage = torch.ByteStorage.from_buffer(buffer, count=2, offset=1)
    buffer[1] = 0
    assert torch.ByteTensor(storage).tolist() == [98, 99]
    assert [torch.ShortStorage.from_buffer(b"\1\0", order)[0] for order in ("little", "big")] == [1, 256]
    assert bytes(torch.UntypedStorage.from_buffer(b"ab", dtype=torch.uint8)) == b"ab"


def test_from_file(tmp_path):
    torch.IntStorage.from_file(tmp_path / "x", True, 2).fill_(3)
    assert torch.IntStorage.from_file(tmp_path / "x", size=2).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: torch.IntTensor(torch.FloatStorage(1)), RuntimeError, "int32"),
        (lambda: torch.FloatStorage.from_buffer(b"abcd"), RuntimeError, "byte_order"),
        (lambda: torch.FloatStorage.from_buffer(b"abc", "native"), ValueError, "multiple"),
        (lambda: torch.FloatStorage(1).copy_(torch.FloatStorage(2)), RuntimeError, "8 bytes"),
        (lambda: torch.FloatStorage([[1]]), TypeError, "flat"),
        (lambda: torch.FloatStorage(1)[1], IndexError, "1"),
        (lambda: torch.ones(1).untyped_storage().resize_(0), RuntimeError, "cannot move"),
        (lambda: torch.ones(1).storage().share_memory_(), RuntimeError, "cannot move"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_storages_and_their_classes_are_saved():
    kept = torch.HalfStorage([1, 2]), torch.HalfStorage, torch.FloatTensor
    for storage, *kinds in loaded(saved(kept)), pickle.loads(pickle.dumps(kept)):
        assert (storage.dtype, storage.tolist(), *kinds) == (torch.float16, [1, 2], *kept[1:])
    assert torch.storage._load_from_bytes(saved(kept[0], legacy=True)).tolist() == [1, 2]
