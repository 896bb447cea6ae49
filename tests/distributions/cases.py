"""Distributions and transforms as source text, so that either library can build them."""

LINE = [
    "Normal(t(0.5, -1), t(0.7, 2))", "Laplace(t(0.5, -1), 1.5)", "Gumbel(t(0.5, -1), t(0.7, 2))",
    "Cauchy(t(0.5, -1), 0.5)", "StudentT(t(9, 12), t(1, -1), 0.5)", "Uniform(t(0.2, 0.3), t(0.6, 0.9))",
    "Exponential(t(0.7, 2))", "Gamma(t(2, 3.5), t(1.5, 0.8))", "Chi2(t(4, 7))", "Beta(t(2, 3), t(1.5, 4))",
    "LogNormal(t(0.5, -1), t(0.3, 0.5))", "HalfNormal(t(0.7, 2))", "HalfCauchy(t(0.7, 2))",
    "Weibull(t(0.7, 2), t(1.5, 3))", "Pareto(t(0.1, 0.15), t(9, 12))", "RelaxedBernoulli(t(2)[0], t(0.3, 0.6))",
    "InverseGamma(t(9, 12), t(1.5, 0.8))", "Kumaraswamy(t(2, 3), t(1.5, 4))", "FisherSnedecor(t(5, 9), t(24, 30))",
    "GeneralizedPareto(t(0.5, -1), t(0.7, 2), t(0.1, -0.3))", "ContinuousBernoulli(t(0.2, 0.9))",
    "ContinuousBernoulli(logits=t(-3, 2))",
    "MixtureSameFamily(Categorical(t([1, 3], [2, 1])), Normal(t([-1, 2], [0, 1]), t(0.5, 1)))",
    "TransformedDistribution(Normal(t(0.2)[0], 0.5), [SigmoidTransform(), AffineTransform(t(1, 2), t(-2, 3))])",
]  # fmt: skip
COUNTS = [
    "Bernoulli(t(0.3, 0.6))", "Bernoulli(logits=t(-1, 2))", "Binomial(7, t(0.3, 0.6))", "Binomial(7, logits=t(-1, 2))",
    "Geometric(t(0.3, 0.6))", "NegativeBinomial(t(3, 4.5), t(0.3, 0.6))", "Poisson(t(0.7, 6))",
    "Categorical(t([1, 2, 3], [4, 1, 1]))", "Categorical(logits=t([1, 2, 3], [0, -1, 1]))",
]  # fmt: skip
VECTORS = [
    "OneHotCategorical(t([1, 2, 3], [4, 1, 1]))", "OneHotCategoricalStraightThrough(logits=t([1, 2, 3], [0, -1, 1]))",
    "Multinomial(5, t([1, 2, 3], [4, 1, 1]))", "Dirichlet(t([2, 3, 4], [1.5, 1.2, 5]))",
    "RelaxedOneHotCategorical(t(2)[0], t([1, 2, 3], [4, 1, 1]))", "Independent(Normal(t([1, 2, 3], [0, 1, 0]), 2), 1)",
    "MultivariateNormal(t([1, 2], [0, -1]), symmetric(t([2, 0.5], [0.5, 1])))",
    "MultivariateNormal(t([1, 2], [0, -1]), precision_matrix=symmetric(t([2, 0.5], [0.5, 1])))",
    "MultivariateNormal(t(1, 2), scale_tril=t([[2, 0], [0.5, 1]], [[1, 0], [-1, 2]]).tril())",
    "LowRankMultivariateNormal(t([1, 2], [0, -1]), t([[1], [-0.5]], [[0.3], [1]]), t(0.5, 2))",
    "MixtureSameFamily(Categorical(t([1, 3], [2, 1])), Independent(Normal(t(*range(12)).view(2, 2, 3), 2), 1))",
    "TransformedDistribution(Normal(t([1, 2], [0, -1]), 0.5), StickBreakingTransform())",
    "LogisticNormal(t([1, 2], [0, -1]), 0.5)", "LKJCholesky(4, t(0.8, 3))",
    "Wishart(t(5, 8), symmetric(t([0.4, 0.1], [0.1, 0.2])))",
    "Wishart(t(6, 7), precision_matrix=symmetric(t([[4, 1], [1, 3]], [[5, -1], [-1, 2]])))",
]  # fmt: skip
DISTRIBUTIONS = LINE + COUNTS + VECTORS

BIJECTIONS = [
    "ExpTransform()", "SigmoidTransform()", "SoftplusTransform()", "TanhTransform()", "ExpTransform().inv",
    "PowerTransform(t(2, -1, 0.5))", "AffineTransform(1, -2)", "AffineTransform(t(1, 2, 3), t(2, -1, 3), event_dim=1)",
    "CumulativeDistributionTransform(Normal(t(0, 1, 2), 2))", "StickBreakingTransform()", "CorrCholeskyTransform()",
    "ReshapeTransform((3,), (1, 3))", "IndependentTransform(TanhTransform(), 1)", "identity_transform",
    "ComposeTransform([AffineTransform(1, 2), TanhTransform(), StickBreakingTransform()])",
    "CatTransform([ExpTransform(), TanhTransform()], -1, [1, 2])",
    "StackTransform([ExpTransform(), TanhTransform(), SigmoidTransform()], -1)",
]  # fmt: skip


def build(lib, source, stretch=1.0, dtype="float64"):
    """What the source makes, and the leaves that it was made from."""
    leaves = []

    def t(*values):
        leaves.append((lib.tensor(values, dtype=getattr(lib, dtype)) * stretch).requires_grad_())
        return leaves[-1]

    return eval(source, {**vars(lib.distributions), "t": t, "symmetric": lambda x: (x + x.mT) / 2}), leaves


def defined(compute, *arguments):
    """The result, or None for what a family does not have."""
    try:
        return compute(*arguments)
    except NotImplementedError:
        return None
