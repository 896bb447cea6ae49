import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch

SIZES = {"N": 2, "C": 3, "H": 1, "W": 4, "T": 1}
orders = st.lists(st.sampled_from(list(SIZES)), min_size=1, unique=True)


def pair(names):
    plain = torch.randn([SIZES[name] for name in names], generator=torch.Generator().manual_seed(0))
    return plain.refine_names(*names), plain


def assert_is(x, plain, names):
    assert x.names == tuple(names) and torch.equal(x.rename(None), plain)


@given(orders, st.data())
def test_a_name_stands_for_its_dim(names, data):
    (x, plain), name = pair(names), data.draw(st.sampled_from(names))
    dim, others = names.index(name), [each for each in names if each != name]
    for reduce in torch.sum, torch.mean, torch.amax, torch.logsumexp, torch.argmin, torch.prod:
        assert_is(reduce(x, name), reduce(plain, dim), others)
        assert_is(reduce(x, name, keepdim=True), reduce(plain, dim, keepdim=True), names)
    for along in (
        torch.softmax,
        torch.cumsum,
        lambda t, d: t.flip(d),
        lambda t, d: t.narrow(d, 0, 1),
        lambda t, d: torch.cat([t, t], d),
    ):
        assert_is(along(x, name), along(plain, dim), names)
    for drop in lambda t, d: t.select(d, 0), lambda t, d: t.unbind(d)[0], lambda t, d: t.max(d).values:
        assert_is(drop(x, name), drop(plain, dim), others)
    assert x.size(name) == SIZES[name]


@given(orders, st.data())
def test_squeeze_drops_the_names_of_the_dims_that_go(names, data):
    (x, plain), listed = pair(names), data.draw(st.lists(st.sampled_from(names), unique=True))
    left = [name for name in names if name not in listed or SIZES[name] > 1]
    assert_is(x.squeeze(listed), plain.squeeze([names.index(name) for name in listed]), left)
    assert_is(x.squeeze_(), plain.squeeze(), [name for name in names if SIZES[name] > 1])


@given(orders, st.permutations(list(SIZES)))
def test_align(names, order):
    x, plain = pair(names)
    expected = plain.permute([names.index(name) for name in order if name in names])
    assert_is(x.align_to(*order), expected.reshape([SIZES[name] if name in names else 1 for name in order]), order)
    assert (x.align_as(pair(order)[0]) + pair(order)[0]).names == tuple(order)
    assert x.align_to(..., names[0]).names == (*names[1:], names[0])


def test_pointwise_matches_from_the_right():
    x = torch.ones(3, 3, names=("N", None))
    assert (x.exp() * torch.ones(3, names=("C",)) + 1).isnan().names == ("N", "C")
    assert torch.zeros(3, 3).add_(x).names == x.triu().names == torch.zeros_like(x).names == ("N", None)
    for other in torch.ones(3, names=("N",)), torch.ones(3, 3, names=("C", None)):
        with pytest.raises(RuntimeError, match=r"add.*do not match"):
            x + other


def test_matmul():
    a, b = torch.ones(5, 2, 3, names=("B", "N", "K")), torch.ones(3, 4, names=("K", "M"))
    assert ((a @ b).names, (a @ b[:, 0]).names, (a[0, 0] @ b).names) == (("B", "N", "M"), ("B", "N"), ("M",))
    with pytest.raises(RuntimeError, match="repeat"):
        b.t() @ b


def test_gradients():
    x = torch.ones(2, 3, names=("N", "C"), requires_grad=True)
    plain = torch.ones(3, requires_grad=True)
    (x * plain.refine_names("C")).sum("N").backward(torch.arange(3.0))
    assert x.is_leaf and x.grad.names == ("N", "C") and x.grad.tolist() == [[0, 1, 2]] * 2
    assert plain.grad.tolist() == [0, 2, 4]


def test_renaming():
    x = torch.zeros(1, 2, 3, names=("A", None, "C"))
    assert x.rename(A="B").names == ("B", None, "C") and x.refine_names(..., "B", "C").names == ("A", "B", "C")
    assert repr(x[0, 0]) == "tensor([0., 0., 0.], names=('C',))"
    x.names = None
    assert not x.has_names()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x.rename("A"),
        lambda x: x.rename("A", "A"),
        lambda x: x.rename("A", "not a name"),
        lambda x: x.rename(Z="A"),
        lambda x: x.refine_names("C", "N"),
        lambda x: x.align_to("N"),
        lambda x: x.sum("Z"),
    ],
)
def test_mistakes(mistake):
    with pytest.raises(RuntimeError):
        mistake(torch.zeros(2, 3, names=("N", "C")))


def test_what_would_lose_names_is_refused():
    with pytest.raises(RuntimeError, match=r"reshape: .*named.*rename\(None\)"):
        torch.zeros(2, 3, names=("N", "C")).reshape(6)


@pytest.mark.parametrize("name_it", [lambda x: x.rename_("N"), lambda x: x.add_(torch.zeros(2, names=("N",)))])
def test_naming_in_place_keeps_the_place_in_the_graph(name_it):
    x = torch.ones(2, requires_grad=True)
    x.sum().backward()
    y = x + x
    with torch.no_grad():
        name_it(x), name_it(y)
    y.sum().backward()
    assert x.is_leaf
    assert_is(x.grad, torch.full((2,), 3.0), ["N"])
    x.rename_(None).sum().backward()
    assert_is(x.grad, torch.full((2,), 4.0), [None])


def test_names_do_not_land_on_other_dims():
    x = torch.eye(2).rename("N", "C")
    assert not x.nonzero_static(size=2).has_names()
    with pytest.raises(NotImplementedError, match="named"):
        torch.linalg.pinv(x)
    with pytest.raises(RuntimeError, match="do not match"):
        (x.requires_grad_() * 2).backward(torch.ones(2, 2, names=("C", "N")))


def test_a_function_says_that_it_takes_no_names():
    class Same(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x)

    with pytest.raises(NotImplementedError, match=r"Same: .*named.*rename"):
        Same.apply(torch.ones(2, names=("N",)))
