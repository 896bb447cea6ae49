"""Every check on every row of the table in `tests/table/`."""

import functools
import inspect

import ml_dtypes  # noqa: F401  (the references name bfloat16)
import numpy as np
import pytest

import rushlight as torch
from rushlight import kernels
from rushlight.func.trees import leaves, map_leaves, with_leaves
from tests.table import EXEMPT, ROWS, realise

NAMESPACES = ["Tensor", "linalg", "fft", "special", "signal.windows"]
DETACHED = {"detach", "Tensor.data"}


def cases(keep=lambda row: True):
    chosen = [(row, sample) for row in ROWS if keep(row) for sample in row.samples]
    return pytest.mark.parametrize(("row", "sample"), chosen, ids=[row.name for row, _ in chosen])


def tensors(sample, seed=0):
    return map_leaves(lambda x: torch.from_numpy(x) if isinstance(x, np.ndarray) else x, realise(sample, seed))


def run(row, arguments):
    return (row.call or row.operator)(*arguments[0], **arguments[1])


def assert_same(found, expected, values=True):
    assert len(leaves(found)) == len(leaves(expected))
    for a, b in zip(leaves(found), leaves(expected)):
        if isinstance(a, torch.Tensor):
            a, b = a.numpy(force=True), b.numpy(force=True) if isinstance(b, torch.Tensor) else np.asarray(b)
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            if values:
                tolerance = 1e-9 if a.real.dtype == np.float64 else 1e-5
                np.testing.assert_allclose(a.astype(complex), b.astype(complex), tolerance, tolerance)
        else:
            assert a == b


def original(operator):
    return getattr(operator, "_synonym_of", operator)


def in_place_form(row):
    """The method `op_`, if the row's operator is the method `op`."""
    name = row.name.rpartition(".")[2]
    is_method = original(getattr(torch.Tensor, name, None)) is original(row.operator)
    return getattr(torch.Tensor, f"{name}_", None) if is_method else None


def takes_out(row):
    parameters = inspect.signature(row.operator).parameters
    return "out" in parameters or ("options" in parameters and "OutOptions" in parameters["options"].annotation)


def test_every_public_operator_has_a_row():
    def find(path):
        return functools.reduce(getattr, path.split("."), torch)

    covered = {row.operator for row in ROWS} | {in_place_form(row) for row in ROWS} | set(map(find, EXEMPT))
    spaces = {"": torch} | {f"{name}.": find(name) for name in NAMESPACES}
    public = {
        prefix + name: getattr(space, name)
        for prefix, space in spaces.items()
        for name in getattr(space, "__all__", dir(space))
        if name[0] != "_"
    }
    covered = set(map(original, covered))
    assert [name for name, f in public.items() if inspect.isfunction(f) and original(f) not in covered] == []


@cases()
def test_value(row, sample):
    args, kwargs = realise(sample)
    arguments = tensors(sample)
    assert_same(run(row, arguments), row.reference(*args, **kwargs), not row.random)
    if not row.name.endswith("_"):
        assert_same(arguments, tensors(sample))


@cases()
def test_numpy_scalars_count_as_numbers(row, sample):
    def in_float32(x):  # so that a float64 parameter would promote
        return x.float() if isinstance(x, torch.Tensor) and x.dtype is torch.float64 else x

    def as_scalar(x):
        return np.array(x)[()] if type(x) in (int, float) else in_float32(x)

    try:
        expected = run(row, map_leaves(in_float32, tensors(sample)))
    except RuntimeError:  # the sample names float64
        expected, in_float32 = run(row, tensors(sample)), lambda x: x
    assert_same(run(row, map_leaves(as_scalar, tensors(sample))), expected, not row.random)


@cases(lambda row: in_place_form(row) and not row.call and not row.random)
def test_in_place_form(row, sample):
    expected, (args, kwargs) = run(row, tensors(sample)), tensors(sample)
    x = args[0]
    if not isinstance(x, torch.Tensor):
        with pytest.raises(TypeError):
            in_place_form(row)(*args, **kwargs)
    elif x.is_complex() and not expected.is_complex():
        assert_same(in_place_form(row)(*args, **kwargs).real, expected)
    elif torch.can_cast(expected.dtype, x.dtype):
        assert in_place_form(row)(*args, **kwargs) is x
        assert_same(x, expected.to(x.dtype))
    else:
        with pytest.raises(RuntimeError):
            in_place_form(row)(*args, **kwargs)


@cases(lambda row: takes_out(row) and not row.call)
@pytest.mark.parametrize("sized", [False, True])
def test_out_form(row, sample, sized):
    expected, (args, kwargs) = run(row, tensors(sample)), tensors(sample)
    outs = [torch.empty(y.shape if sized else 0, dtype=y.dtype) for y in leaves(expected)]
    if kwargs.get("as_tuple"):
        with pytest.raises(TypeError):
            row.operator(*args, **kwargs, out=outs[0])
        return
    result = row.operator(*args, **kwargs, out=outs[0] if isinstance(expected, torch.Tensor) else tuple(outs))
    assert all(y is out for y, out in zip(leaves(result), outs))
    assert_same(outs, expected, not row.random)


def is_inexact(x):
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def differentiable(row, sample):
    arguments = tensors(sample)
    return row.order and not row.random and any(map(is_inexact, leaves(arguments)))


DIFFERENTIABLE = [(row, sample) for row in ROWS for sample in row.samples if differentiable(row, sample)]


@pytest.mark.parametrize(("row", "sample"), DIFFERENTIABLE, ids=[row.name for row, _ in DIFFERENTIABLE])
def test_derivatives_match_finite_differences(row, sample):
    arguments = tensors(sample)
    inputs = [x.requires_grad_() if is_inexact(x) else x for x in leaves(arguments)]

    def function(*values):
        return leaves(run(row, with_leaves(arguments, values)))

    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, check_batched_grad=True)
    if row.order > 1:
        assert torch.autograd.gradgradcheck(function, inputs)


@cases(lambda row: not row.random)
def test_vmap_matches_a_loop(row, sample):
    examples = [leaves(tensors(sample, seed)) for seed in range(3)]
    places = [place for place, x in enumerate(examples[0]) if isinstance(x, torch.Tensor)]
    for mapped in {tuple(places), *[(place,) for place in places]} - {()}:

        def function(*values, mapped=mapped):
            given = dict(zip(mapped, values))
            return run(row, with_leaves(tensors(sample), [given.get(i, x) for i, x in enumerate(examples[0])]))

        batches = [torch.stack([example[place] for example in examples]) for place in mapped]
        if row.vmap:
            looped = [leaves(function(*[example[place] for place in mapped])) for example in examples]
            assert_same(torch.vmap(function)(*batches), [torch.stack(parts) for parts in zip(*looped)])
        elif len(mapped) == len(places):
            with pytest.raises(RuntimeError, match="vmap"):
                torch.vmap(function)(*batches)
    assert_same(leaves(tensors(sample)), examples[0])


@cases(lambda row: not row.call and not row.name.endswith("_"))
def test_a_result_is_a_view_only_of_an_argument(row, sample):
    arguments = tensors(sample)
    given = [x for x in leaves(arguments) if isinstance(x, torch.Tensor)]
    results = [y for y in leaves(run(row, arguments)) if isinstance(y, torch.Tensor) and y.numel()]
    for y in results:
        source = next((x for x in given if np.may_share_memory(x._data, y._data)), None)
        if source is None:
            assert y._base is None or len(results) > 1  # such as the columns of `nonzero`
        else:
            assert y is source or y._base is source or y.dtype is not source.dtype or row.name in DETACHED


@pytest.mark.parametrize(("row", "sample"), DIFFERENTIABLE, ids=[row.name for row, _ in DIFFERENTIABLE])
def test_gradients_own_their_cells(row, sample):
    arguments = tensors(sample)
    inputs = [x.requires_grad_() for x in leaves(arguments) if is_inexact(x)]
    outputs = [y for y in leaves(run(row, arguments)) if is_inexact(y) and y.requires_grad]
    seeds = [torch.ones_like(y) for y in outputs]
    grads = (
        [g for g in torch.autograd.grad(outputs, inputs, seeds, allow_unused=True) if g is not None] if seeds else []
    )
    for place, grad in enumerate(grads):
        assert grad.permute(grad.dim_order()).is_contiguous()
        assert not any(np.shares_memory(grad._data, other._data) for other in (*seeds, *grads[:place]))


def copied(tree):
    return map_leaves(lambda x: x.clone() if isinstance(x, torch.Tensor) else x, tree)


@pytest.mark.parametrize("row", ROWS, ids=[row.name for row in ROWS])
def test_compiled(row, on_kernels):
    def between_copies(arguments):  # so that its operands are pending, and it has a neighbour to fuse with
        arguments = copied(arguments)
        return copied(result := run(row, arguments)), result, arguments

    found = torch.compile(between_copies)(tensors(row.samples[0]))
    assert all(type(x._data) is np.ndarray for x in leaves(found) if isinstance(x, torch.Tensor))
    assert_same(found, between_copies(tensors(row.samples[0])), not row.random)


@cases(lambda row: row.meta and row.vmap and row.name != "masked_scatter")
def test_exported(row, sample, monkeypatch):
    class Model(torch.nn.Module):
        def forward(self, *given):
            inputs = iter(given)
            return run(row, map_leaves(lambda x: next(inputs) if isinstance(x, torch.Tensor) else x, tensors(sample)))

    def inputs(seed):
        return tuple([x for x in leaves(tensors(sample, seed)) if isinstance(x, torch.Tensor)])

    if sample is not row.samples[0]:  # compiling them all would take a minute
        monkeypatch.setattr(kernels, "threshold", float("inf"))
    replay, ours, theirs = torch.export.export(Model(), inputs(0)).module(), inputs(1), inputs(1)
    assert_same((replay(*ours), ours), (Model()(*theirs), theirs), not row.random)


def on_meta(tree):
    return map_leaves(lambda x: x.to("meta") if isinstance(x, torch.Tensor) else x, tree)


def outline(tree):
    return [(x.shape, x.dtype) for x in leaves(tree) if isinstance(x, torch.Tensor)]


def run_on_meta(row, arguments):
    """The default device is for factories alone: any other operator must find its device in its operands."""
    with torch.device("cpu" if outline(arguments) else "meta"):
        return run(row, arguments)


@cases()
def test_meta_gives_the_shape_and_dtype(row, sample):
    expected, state = run(row, tensors(sample)), torch.get_rng_state()
    try:
        found = run_on_meta(row, on_meta(tensors(sample)))
    except NotImplementedError as error:
        assert "meta" in str(error) and not row.meta
        return
    assert outline(found) == outline(expected) and torch.equal(state, torch.get_rng_state())
    assert all(y.is_meta for y in leaves(found) if isinstance(y, torch.Tensor)) or not row.meta


@pytest.mark.parametrize(("row", "sample"), DIFFERENTIABLE, ids=[row.name for row, _ in DIFFERENTIABLE])
def test_gradients_on_meta(row, sample):
    def gradients(arguments):
        inputs = [x.requires_grad_() for x in leaves(arguments) if is_inexact(x)]
        outputs = [y for y in leaves(run(row, arguments)) if is_inexact(y) and y.requires_grad]
        return outputs and torch.autograd.grad(outputs, inputs, list(map(torch.ones_like, outputs)), allow_unused=True)

    if row.meta:
        found = gradients(on_meta(tensors(sample)))
        assert outline(found) == outline(gradients(tensors(sample))) and all(g is None or g.is_meta for g in found)


@cases(lambda row: row.meta)
def test_the_default_device_is_for_factories_alone(row, sample):
    if outline(arguments := tensors(sample)):
        expected = run(row, tensors(sample))
        with torch.device("meta"):
            found = run(row, arguments)
        assert_same(found, expected, not row.random)
