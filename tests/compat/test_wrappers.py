"""Subclasses that wrap a tensor, and answer for it in `__torch_dispatch__`."""

import copy
import io
import pickle

import pytest

import rushlight as torch
from rushlight.utils._pytree import tree_map_only

aten = torch.ops.aten
KEPT = {aten.clone.default, aten._to_copy.default, aten.slice.Tensor, aten.alias.default, aten.cat.default}


class Tagged(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, data, tag="a"):
        made = torch.Tensor._make_wrapper_subclass(cls, data.size(), data.stride(), dtype=data.dtype)
        made._data, made.tag = data, tag
        return made

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        args, kwargs = tree_map_only(Tagged, lambda x: x._data, (args, kwargs or {}))
        return Tagged(func(*args, **kwargs)) if func in KEPT else func(*args, **kwargs)


PLAIN = torch.arange(12).view(3, 4)


@pytest.mark.parametrize(
    ("call", "stays"),
    [
        (lambda x: x.clone(), True), (lambda x: x.int(), True), (lambda x: x[..., 1:], True), (lambda x: x[:], True),
        (lambda x: x.narrow(1, -2, 2), True), (lambda x: torch.concat([x, x], dim=1), True), (lambda x: x[1], False),
        (lambda x: x[None, 1:, [0, 2]], False), (lambda x: x[PLAIN > 4], False), (lambda x: 2 * x.T + 1, False),
        (lambda x: x.sort(0, True).values, False), (lambda x: x.flip(0).sum(1), False), (lambda x: x @ PLAIN.T, False),
        (lambda x: torch.cat([x, x], out=None), True),
    ],
)  # fmt: skip
def test_operators_reach_it(call, stays):
    found, expected = call(Tagged(PLAIN)), call(PLAIN)
    assert isinstance(found, Tagged) is stays and found.dtype is expected.dtype and found.tolist() == expected.tolist()


def test_it_describes_itself_and_is_written_in_place():
    x = Tagged(PLAIN.clone().T)
    assert (x.shape, x.stride(), len(x), x.is_contiguous(), x.device.type) == ((4, 3), (1, 4), 4, False, "cpu")
    assert x.mul_(2) is x and x.to("cpu") is x and x.max().item() == 22


def saved_and_loaded(x):
    torch.save(x, file := io.BytesIO())
    with torch.serialization.safe_globals([Tagged]):
        return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("again", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), saved_and_loaded])
def test_copies(again):
    found = again(Tagged(PLAIN, "b"))
    assert type(found) is Tagged and found.tag == "b" and found.equal(PLAIN) and found.data_ptr() != PLAIN.data_ptr()


def test_operands_may_be_keywords():
    x = Tagged(PLAIN)
    assert torch.add(input=x, other=1).tolist() == (PLAIN + 1).tolist()
    assert torch.mm(x, mat2=PLAIN.T).tolist() == (PLAIN @ PLAIN.T).tolist()
    assert torch.Tensor._make_wrapper_subclass(Tagged, (2,), storage_offset=3).storage_offset() == 3


def test_what_it_cannot_do_is_refused():
    class Both(Tagged):
        __torch_function__ = classmethod(lambda *args: None)

    x = Tagged(torch.ones(2)).requires_grad_()
    assert x.requires_grad and x._data.requires_grad
    for call in (lambda: Both(PLAIN), lambda: x.grad):
        with pytest.raises(NotImplementedError):
            call()
    with pytest.raises(TypeError, match="bogus"):
        x.to(torch.int64, bogus=1)
