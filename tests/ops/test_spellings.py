import pytest

import rushlight as rl

X = rl.tensor([[1.0, 5, 3], [4, 2, 6], [7, 9, 8]])


@pytest.mark.parametrize(
    ("operator", "args", "usual", "other"),
    [
        (rl.cross, [X, X.T], {"dim": 1}, {"axis": 1}),
        (rl.linalg.vecdot, [X, X], {"dim": 0}, {"axis": 0}),
        (rl.linalg.matrix_norm, [X, 1], {"dim": (1, 0)}, {"axis": (1, 0)}),
        (rl.fft.rfftn, [X], {"dim": 0}, {"axis": 0}),
        (rl.trapezoid, [X], {"x": X[0], "dim": 0}, {"x": X[0], "axis": 0}),
        (rl.hsplit, [X], {"indices_or_sections": 3}, {"sections": 3}),
        (rl.tensor_split, [X], {"indices_or_sections": [1], "dim": 1}, {"indices": [1], "axis": 1}),
        (rl.isin, [X], {"test_elements": 2}, {"test_element": 2}),
        (rl.searchsorted, [X[:, 0]], {"input": 2}, {"self": 2}),
        (rl.scatter, [X, 0, rl.tensor([[1, 2]])], {"value": 5}, {"value": rl.tensor(5.0)}),
        (rl.ones_like, [X.T], {"memory_format": rl.preserve_format}, {"memory_format": None}),
    ],
)
def test_other_keywords_mean_the_same(operator, args, usual, other):
    rl.testing.assert_close(operator(*args, **other), operator(*args, **usual), check_stride=True)


def test_one_argument_under_two_names_is_refused():
    with pytest.raises(TypeError, match="same argument"):
        rl.trapezoid(X, dim=0, axis=1)
    with pytest.raises(TypeError, match="twice"):
        rl.Tensor(2, size=(3,))


def test_the_old_constructors_take_keywords():
    assert (rl.Tensor(data=[2, 3]).tolist(), rl.Tensor(size=[2, 3]).shape, X.new(size=()).shape) == ([2, 3], (2, 3), ())


def test_the_bounds_of_uniform_by_keyword():
    assert rl.empty(50).uniform_(**{"from": 3, "to": 4}).floor().unique().tolist() == [3]


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [("addmm", X, X), ("addmv", X, X[0]), ("addr", X[0], X[1]), ("addbmm", X[None], X[None])],
)
def test_factors_among_the_operands(name, a, b):
    operator, x = getattr(rl, name), X[0] if name == "addmv" else X
    expected = operator(x, a, b, beta=3, alpha=-2)
    assert rl.equal(operator(3, x, -2, a, b), expected)
    assert rl.equal(getattr(x.clone(), f"{name}_")(3, -2, a, b), expected)
    assert rl.equal(operator(3, x, a, b), operator(x, a, b, beta=3))


@pytest.mark.parametrize(
    "call",
    [
        lambda z: rl.isclose(X, X, rtol=z),
        lambda z: X.quantile(z),
        lambda z: X.histc(max=z),
        lambda z: X.var(correction=z),
        lambda z: rl.normal(z, 1, (2,)),
        lambda z: rl.empty(2).uniform_(z),
        lambda z: rl.empty(2).exponential_(z),
    ],
)
def test_a_real_argument_drops_no_imaginary_part(call):
    with pytest.raises(TypeError, match="real number"):
        call(0.5 + 1j)
