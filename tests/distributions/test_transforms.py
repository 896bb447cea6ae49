"""Transforms against autograd, and the constraints that they map onto."""

import pytest

import rushlight as torch
from rushlight import distributions as D
from rushlight.distributions import constraints
from rushlight.distributions.utils import tril_matrix_to_vec, vec_to_tril_matrix
from rushlight.testing import assert_close
from tests.distributions.cases import BIJECTIONS, build


@pytest.mark.parametrize("source", BIJECTIONS)
def test_a_bijection_inverts_and_has_autograds_determinant(source):
    transform, _ = build(torch, source)
    x = torch.tensor([0.3, 1.2, 0.7]).double()
    y = transform(x)
    assert transform.bijective and transform.codomain.check(y).all() and transform.inv.inv == transform
    assert transform.forward_shape(x.shape) == y.shape and transform.inverse_shape(y.shape) == x.shape
    assert_close(transform.inv(y), x)

    def free_elements(x):
        y = transform(x)
        return tril_matrix_to_vec(y, -1) if y.shape == (3, 3) else y.flatten()[:3]

    expected = torch.autograd.functional.jacobian(free_elements, x).slogdet()[1]
    assert_close(transform.log_abs_det_jacobian(x, y).sum(), expected)
    assert_close(transform.inv.log_abs_det_jacobian(y, x).sum(), -expected)


def test_a_cache_inverts_what_rounding_lost():
    x, tanh = torch.tensor([30.0]), D.TanhTransform()
    for cached in (tanh.with_cache(), D.ComposeTransform([tanh, D.AffineTransform(0, 2)], cache_size=1)):
        assert cached.inv(cached(x)) is x
    assert tanh.inv(tanh(x)).isinf()


@pytest.mark.parametrize(
    "source",
    [
        "positive", "less_than(-2)", "interval(2, 3)", "unit_interval", "simplex", "lower_cholesky", "corr_cholesky",
        "positive_definite", "independent(greater_than(5), 2)", "cat([positive, less_than(0)], -1, [1, 2])",
        "stack([positive, unit_interval], 0)",
    ],
)  # fmt: skip
def test_registries_map_onto_a_constraint(source):
    torch.manual_seed(0)
    constraint, x = eval(source, vars(constraints)), torch.randn(2, 3, 3).double()
    assert not constraint.check(x).all()
    for registry in [D.transform_to] + [D.biject_to] * (source not in ("lower_cholesky", "positive_definite")):
        transform = registry(constraint)
        y = transform(x)
        assert constraint.check(y).all()
        assert_close(transform(transform.inv(y)), y)


def test_matrix_constraints_judge_each_matrix_of_a_batch(path):
    batch = torch.eye(3).repeat(2, 2, 1, 1)
    batch[0, 1, 0, 2], batch[1, 0, 1, 1] = 0.5, -1
    assert constraints.lower_triangular.check(batch).tolist() == [[True, False], [True, True]]
    for constraint in (constraints.lower_cholesky, constraints.positive_definite, constraints.positive_semidefinite):
        assert constraint.check(batch).tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 2])
def test_triangles_flatten_and_come_back(diag):
    matrices = torch.arange(32.0).view(2, 4, 4)
    assert_close(vec_to_tril_matrix(tril_matrix_to_vec(matrices, diag), diag), matrices.tril(diag))
