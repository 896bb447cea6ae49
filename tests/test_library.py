"""Operators of the user's."""

from collections.abc import Sequence

import numpy as np
import pytest

import rushlight as torch
from rushlight import Tensor, library


@library.custom_op("tests::scale", mutates_args=())
def scale(x: Tensor, factor: float = 2.0, *, shift: int = 0) -> Tensor:
    return torch.from_numpy(np.asarray(x.numpy(force=True) * factor + shift))


def keep_factor(ctx, inputs, keyword_only_inputs, output):
    ctx.factor = inputs[1]


scale.register_fake(lambda x, factor=2.0, *, shift=0: torch.empty_like(x))
scale.register_autograd(lambda ctx, grad: (scale(grad, ctx.factor), None), setup_context=keep_factor)


@library.custom_op("tests::bump", mutates_args=["x"])
def bump(x: Tensor) -> None:
    x.numpy()[...] += 1


def test_it_is_found_by_name_and_takes_defaults():
    x = torch.ones(1)
    assert scale(x) == torch.ops.tests.scale(x, 1.0, shift=1) == torch.ops.tests.scale.default(x, factor=2.0) == 2
    assert not hasattr(torch.ops.tests, "nonesuch") and torch.ops.tests.scale.overloads() == ["default"]
    for args in (), (1.0,):
        with pytest.raises(RuntimeError):
            scale(*args)


def test_transforms_and_meta():
    x = torch.ones(2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: scale(x, 3.0).square(), x)
    assert torch.vmap(scale, 1)(x.detach()).tolist() == [[2, 2]] * 3
    assert scale(torch.empty(10**6, 10**6, device="meta")).shape == (10**6, 10**6)
    assert set(library.opcheck(scale, (x,)).values()) == {"SUCCESS"}


def test_lists_of_tensors():
    @library.custom_op("tests::swap", mutates_args=())
    def swap(xs: Sequence[Tensor], sizes: list[int]) -> list[Tensor]:
        return [x * size for x, size in zip(xs[::-1], sizes)]

    a, b = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
    with pytest.raises(RuntimeError, match="register_autograd"):
        swap([a, b], [2, 3])[0].backward()
    with pytest.raises(RuntimeError, match="fake"):
        swap([a.to("meta")], [2])
    swap.register_autograd(lambda ctx, grads: ([grads[1] * 3, grads[0] * 2], None))
    assert torch.autograd.grad(sum(swap([a, b], [2, 3])), (a, b)) == (3, 2)


def test_a_declared_write_is_seen_by_autograd():
    factor = torch.ones(1)
    y = torch.ones(1, requires_grad=True) * factor
    bump(factor)
    assert factor == 2
    with pytest.raises(RuntimeError, match="modified"):
        y.backward()


def test_opcheck_finds_an_undeclared_write_and_a_wrong_fake():
    @library.custom_op("tests::sly", mutates_args=())
    def sly(x: Tensor) -> Tensor:
        return x.add_(1).clone()

    sly.register_fake(lambda x: x.new_empty(7))
    verdicts = library.opcheck(sly, (torch.ones(2),), raise_exception=False)
    assert isinstance(verdicts["test_schema"], Exception) and isinstance(verdicts["test_faketensor"], Exception)


def test_a_rule_for_vmap_and_one_for_autocast():
    @library.custom_op("tests::total", mutates_args=())
    def total(x: Tensor) -> Tensor:
        return x.sum()

    total.register_vmap(lambda info, dims, x: (x.movedim(dims[0], 0).flatten(1).sum(1) + info.batch_size, 0))
    assert torch.vmap(total)(torch.ones(2, 3)).tolist() == [5, 5]
    total.register_autocast("cpu", torch.float16)
    with torch.autocast("cpu"):
        assert total(torch.ones(2)).dtype is torch.float16


def test_a_library_with_overloads():
    lib = library.Library("fused", "DEF")
    lib.define("add(Tensor x, Tensor y) -> Tensor")
    lib.define("add.number(Tensor x, float y=1.5, int[] dims=[0, 1]) -> Tensor")
    lib.impl("add", lambda x, y: x + y, "CompositeImplicitAutograd")
    library.impl("fused::add.number", "cpu", lambda x, y=1.5, dims=(0, 1): x - y * len(dims), lib=lib)
    x = torch.ones(1, requires_grad=True)
    assert torch.autograd.grad(torch.ops.fused.add(x, x), x) == (2,) and torch.ops.fused.add(x.detach()) == -2
    with pytest.raises(RuntimeError):
        lib.define("add(Tensor x) -> Tensor")
    lib._destroy()
    assert not hasattr(torch.ops.fused, "add")


def test_schemas_are_inferred():
    def f(
        x: Tensor, ys: list[Tensor], w: Tensor | None = None, *, mode: str = "a", n: int = 1
    ) -> tuple[Tensor, int]: ...

    assert library.infer_schema(f, mutates_args=["ys"]) == (
        '(Tensor x, Tensor(a1!)[] ys, Tensor? w=None, *, str mode="a", SymInt n=1) -> (Tensor, SymInt)'
    )
    for function, mutated in (lambda x: x, ()), (f, ["n"]):
        with pytest.raises(ValueError, match="infer_schema"):
            library.infer_schema(function, mutates_args=mutated)


def test_aten_has_our_operators_and_no_cpp_loads():
    x = torch.tensor([3.0, 4.0])
    assert torch.ops.aten.add.Tensor(x, x).tolist() == [6, 8] and torch.ops.aten.linalg_vector_norm(x) == 5
    assert not hasattr(torch.ops.aten, "nonesuch")
    with pytest.raises(OSError):
        torch.ops.load_library("nonesuch.so")


def test_the_types_of_the_arguments_choose_the_overload():
    lib, x = library.Library("typed", "DEF"), torch.ones(1)
    kinds = {"whole": "int", "number": "Scalar", "tensor": "Tensor", "text": "str", "sizes": "int[]", "none": "str?"}
    for overload, kind in kinds.items():
        lib.define(f"which.{overload}(Tensor x, {kind} y) -> str")
        lib.impl(f"which.{overload}", lambda x, y, overload=overload: overload, "CPU")
    assert [torch.ops.typed.which(x, y) for y in (1, 1.5, x, "a", x.shape, None)] == list(kinds)
    assert torch.ops.typed.which.number(x, x) == torch.ops.typed.which(x, np.float32(2)) == "number"
    assert list(torch.ops.typed) == ["which"]
    with pytest.raises(RuntimeError, match="y is a float"):
        torch.ops.typed.which.whole(x, 2.5)
    lib._destroy()


def test_a_schema_may_name_its_defaults():
    lib = library.Library("named", "DEF")
    lib.define("options(Tensor x, int reduction=Mean, MemoryFormat format=contiguous_format) -> str")
    lib.impl("options", lambda x, *options: options)
    assert torch.ops.named.options(torch.ones(1)) == (1, torch.contiguous_format)
    lib._destroy()


def test_aten_numbers_its_reductions_and_refuses_options_that_would_be_misread():
    x, y = torch.zeros(2), torch.tensor([1.0, 3.0])
    assert [torch.ops.aten.mse_loss(x, y, code).tolist() for code in range(3)] == [[1, 9], 5, 10]
    with pytest.raises(NotImplementedError, match="elu"):
        torch.ops.aten.elu(x, 1.0, 2.0)
