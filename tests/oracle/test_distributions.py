"""Distributions have PyTorch's samples, densities, moments, divergences and gradients."""

import inspect
import itertools

import numpy as np
import pytest
import torch

import rushlight
from tests.distributions.cases import BIJECTIONS, COUNTS, DISTRIBUTIONS, LINE, VECTORS, build, defined

LIBRARIES = rushlight, torch
BY_REJECTION = "Gamma", "Chi2", "Beta", "Dirichlet", "StudentT", "Poisson", "Binomial", "NegativeBinomial"
BY_REJECTION += "InverseGamma", "FisherSnedecor", "LKJCholesky", "Wishart"
QUERIES = [
    "d.mean", "d.variance", "d.stddev", "d.mode", "d.entropy()", "d.log_prob(x)", "d.expand((4, 3, 2)).log_prob(x)",
    "d.enumerate_support()", "d.enumerate_support(False)", "d.cdf(x)", "d.icdf(d.cdf(x).detach())", "d.probs",
    "d.logits", "d.scale_tril", "d.covariance_matrix", "d.precision_matrix",
]  # fmt: skip


def assert_same(ours, theirs, note="", tolerance=1e-7):
    ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=note, strict=True)


def gradients(lib, result, leaves):
    return lib.autograd.grad(result.sin().sum(), leaves, retain_graph=True, materialize_grads=True)


@pytest.mark.filterwarnings("ignore:Singular sample")  # PyTorch's Wishart says so of sound ones
@pytest.mark.parametrize("source", DISTRIBUTIONS)
def test_queries_and_their_gradients(source, request):
    if source.startswith("GeneralizedPareto"):  # PyTorch's works only in the default dtype
        torch.set_default_dtype(torch.float64)
        request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    (ours, our_leaves), (theirs, their_leaves) = (build(lib, source) for lib in LIBRARIES)
    for name in ("batch_shape", "event_shape", "has_rsample", "has_enumerate_support"):
        assert getattr(ours, name) == getattr(theirs, name)
    torch.manual_seed(0)
    x = theirs.sample((3,))
    for query in QUERIES:
        if source.startswith("Kumaraswamy") and query == "d.mode":  # PyTorch's is NaN
            continue
        try:
            expected = eval(query, {"d": theirs, "x": x})
        except (NotImplementedError, AttributeError):
            continue
        result = eval(query, {"d": ours, "x": rushlight.tensor(x.numpy())})
        # PyTorch's one-hot mode is int64, unlike its samples, and it takes some of a multinomial's entropy in float32.
        assert_same(result, expected.double() if "OneHot" in source else expected, query, 1e-6)
        if expected.requires_grad and expected.isfinite().all():
            for pair in zip(
                defined(gradients, rushlight, result, our_leaves) or (),
                defined(gradients, torch, expected, their_leaves) or (),
            ):
                assert_same(*pair, f"gradient of {query}", 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("source", [source for source in DISTRIBUTIONS if not source.startswith(BY_REJECTION)])
def test_samples_under_one_seed(source, dtype):
    def draws(lib):
        d, _ = build(lib, source, dtype=dtype)
        lib.manual_seed(1)
        return [d.sample(), d.sample((5, 4)), d.expand((3, 2)).sample(), *([d.rsample((9,))] if d.has_rsample else [])]

    for pair in zip(*map(draws, LIBRARIES), strict=True):
        assert_same(*pair, tolerance=1e-5)


@pytest.mark.parametrize("group", [LINE, COUNTS, VECTORS], ids=["line", "counts", "vectors"])
def test_divergences(group):
    def divergence(lib, p, q):
        return lib.distributions.kl_divergence(build(lib, p)[0], build(lib, q, 0.8)[0])

    for p, q in itertools.product(group, repeat=2):
        # PyTorch's divergence of two Wisharts does not match sampling.
        if not p.startswith("Wishart") and (expected := defined(divergence, torch, p, q)) is not None:
            assert_same(divergence(rushlight, p, q), expected, f"{p} from {q}")


@pytest.mark.parametrize("source", BIJECTIONS)
def test_transforms(source):
    def results(lib):
        transform, x = build(lib, source)[0], lib.tensor([[0.3, 1.2, 0.7], [2.0, 0.1, 0.4]]).double()
        dims = lib.tensor([transform.domain.event_dim, transform.codomain.event_dim])
        return transform(x), transform.log_abs_det_jacobian(x, transform(x)), dims

    for pair in zip(*map(results, LIBRARIES)):
        assert_same(*pair)


def test_signatures():
    def parameters(function):
        return [
            (p.name, p.default if p.default != () else None) for p in inspect.signature(function).parameters.values()
        ]

    shared = [
        name for name in torch.distributions.__all__ if inspect.isclass(getattr(rushlight.distributions, name, 0))
    ]
    assert len(shared) > 50
    for name in shared:
        assert parameters(getattr(rushlight.distributions, name)) == parameters(getattr(torch.distributions, name)), (
            name
        )
