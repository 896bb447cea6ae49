"""The losses and distances of `nn.functional`."""

import itertools

import numpy as np
from numpy.linalg import norm

import rushlight
from tests.table import B, F, N, kw, row


def loss(name, each, *samples, **traits):
    """Rows for a loss whose reference gives one value for each element, with every reduction."""

    def reference(*args, reduction="mean", **options):
        return {"mean": np.mean, "sum": np.sum, "none": np.asarray}[reduction](each(*args, **options))

    first = [x for x in samples[0] if not isinstance(x, kw)]
    others = [[*first, kw(reduction=reduction)] for reduction in ("sum", "none")]
    row(f"nn.functional.{name}", reference, *samples, *others, **traits)


def chance(*shape):
    return F(*shape, low=0.1, high=0.9)


def sign(*shape):
    return B(*shape).map(lambda x: 2 * x - 1)


def hinge(x):
    return np.maximum(x, 0)


def huber(x, y, delta=1.0):
    return np.where(abs(x - y) < delta, (x - y) ** 2 / 2, delta * (abs(x - y) - delta / 2))


def entropy(p, y, weight=1, pos_weight=1):
    return -weight * (pos_weight * y * np.log(p) + (1 - y) * np.log(1 - p))


def logistic(x, y, weight=1, pos_weight=1):
    return entropy(1 / (1 + np.exp(-x)), y, weight, pos_weight)


def poisson(x, y, log_input=True, full=False):
    stirling = np.where(y > 1, y * np.log(y) - y + np.log(2 * np.pi * y) / 2, 0)
    return (np.exp(x) - y * x if log_input else x - y * np.log(x + 1e-8)) + full * stirling


def cosine(x, y, dim=1):
    return (x * y).sum(dim) / norm(x, axis=dim) / norm(y, axis=dim)


def distance(x, y, p=2):
    return norm(x - y + 1e-6, p, -1)


def triplet(anchor, near, far, margin=1.0, p=2, swap=False):
    gap = np.minimum(distance(anchor, far, p), distance(near, far, p)) if swap else distance(anchor, far, p)
    return hinge(margin + distance(anchor, near, p) - gap)


def multi_margin(x, y, p=1, margin=1.0, weight=None):
    losses = [(hinge(margin - r[k] + np.delete(r, k)) ** p).sum() / len(r) for r, k in zip(x, y)]
    return np.array(losses) * (1 if weight is None else weight[y])


def multilabel_margin(x, y):
    labels = [list(itertools.takewhile(lambda k: k >= 0, listed)) for listed in y]
    return np.array([sum(hinge(1 - r[k] + np.delete(r, ks)).sum() for k in ks) / len(r) for r, ks in zip(x, labels)])


PAIR, TRIPLE = [F(2, 3), F(2, 3)], [F(3, 2), F(3, 2), F(3, 2)]
loss("mse_loss", lambda x, y: (x - y) ** 2, PAIR, [F(), F()])
loss("l1_loss", lambda x, y: abs(x - y), PAIR)
loss("huber_loss", huber, PAIR, [*PAIR, kw(delta=2.0)])
loss("smooth_l1_loss", lambda x, y, beta=1.0: huber(x, y, beta) / beta, PAIR, [*PAIR, kw(beta=2.0)])
loss("binary_cross_entropy", entropy, [chance(2, 3), chance(2, 3)], [chance(2, 3), chance(2, 3), F(3)])
loss("binary_cross_entropy_with_logits", logistic, PAIR, [*PAIR, F(3), kw(pos_weight=chance(3))])
loss("soft_margin_loss", lambda x, y: np.log1p(np.exp(-x * y)), [F(4), sign(4)])
loss("multilabel_soft_margin_loss", lambda *args: logistic(*args).mean(-1), PAIR, [*PAIR, F(3)])
loss(
    "kl_div", lambda x, y, log_target=False: np.exp(y) * (y - x) if log_target else y * (np.log(y) - x),
    [F(2, 3), chance(2, 3)], [*PAIR, kw(log_target=True)],
)  # fmt: skip
loss("poisson_nll_loss", poisson, [F(4), chance(4)], [chance(4), F(4, low=0.1, high=3), False, True])
loss(
    "gaussian_nll_loss", lambda x, y, var, full=False: (np.log(var * (2 * np.pi) ** full) + (x - y) ** 2 / var) / 2,
    [*PAIR, chance(2, 3)], [*PAIR, chance(2, 1), True], [*PAIR, 0.5],
)  # fmt: skip
loss(
    "margin_ranking_loss", lambda x, y, t, m=0: hinge(m - t * (x - y)), [F(4), F(4), sign(4)], [F(4), F(4), sign(4), 1]
)
loss("hinge_embedding_loss", lambda x, t: np.where(t == 1, x, hinge(1 - x)), [F(5), sign(5)])
loss(
    "cosine_embedding_loss", lambda x, y, t: np.where(t == 1, 1 - cosine(x, y), hinge(cosine(x, y))),
    [F(4, 2), F(4, 2), sign(4)],
)  # fmt: skip
loss("triplet_margin_loss", triplet, TRIPLE, [*TRIPLE, kw(margin=2.0, p=3, swap=True)])
loss("triplet_margin_with_distance_loss", triplet, TRIPLE, [*TRIPLE, kw(swap=True)])
loss("multi_margin_loss", multi_margin, [F(2, 5), N(2)], [F(2, 5), N(2), 2, 0.5, F(5)])
loss("multilabel_margin_loss", multilabel_margin, [F(2, 4), np.array([[3, 0, -1, 1], [2, -1, 0, 0]])])


def nll(x, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0):
    x = np.moveaxis(x, min(x.ndim - 1, 1), -1)
    weight = np.ones(x.shape[-1]) if weight is None else weight
    if target.dtype == float:
        hot, counted, total = target, 1, len(x)
    else:
        hot, counted = np.arange(x.shape[-1]) == target[..., None], target != ignore_index
        total = (hot @ weight * counted).sum()
    losses = -(x * (hot * (1 - label_smoothing) + label_smoothing / x.shape[-1])) @ weight * counted
    return losses if reduction == "none" else losses.sum() / (total if reduction == "mean" else 1)


def cross_entropy(x, *args, **options):
    return nll(x - np.log(np.exp(x).sum(min(x.ndim - 1, 1), keepdims=True)), *args, **options)


SOME_IGNORED = np.array([1, 2, 1, 0])
CLASSES = [
    [F(3, 5), N(3)], [F(5), N()], [F(2, 5, 2), N(2, 2), kw(reduction="none")], [F(3, 5), N(3), kw(reduction="sum")],
    [F(4, 3), SOME_IGNORED, kw(ignore_index=1)], [F(4, 3), SOME_IGNORED, chance(3), kw(ignore_index=1)],
    [F(2, 3), np.array([-100, 2]), kw(reduction="none")],
]  # fmt: skip
row("nn.functional.nll_loss", nll, *CLASSES)
row(
    "nn.functional.cross_entropy", cross_entropy, *CLASSES[:3],
    [F(4, 3), SOME_IGNORED, chance(3), kw(ignore_index=1, label_smoothing=0.2)],
    [F(2, 3), chance(2, 3), chance(3), kw(label_smoothing=0.2)],
)  # fmt: skip
row("nn.functional.linear_cross_entropy", lambda x, w, y: cross_entropy(x @ w.T, y), [F(3, 2), F(5, 2), N(3)])

TRANSCRIPTS, STEPS = [[1, 1], [2], []], [4, 3, 2]


def ctc(x):
    """Try every path."""

    def likelihood(n):
        paths = itertools.product(range(3), repeat=STEPS[n])
        spelled = [path for path in paths if [k for k, _ in itertools.groupby(path) if k] == TRANSCRIPTS[n]]
        return sum(np.exp(x[range(STEPS[n]), n, path].sum()) for path in spelled)

    return -np.log([likelihood(n) for n in range(3)])


row(
    "nn.functional.ctc_loss", ctc, [F(4, 3, 3)],
    call=lambda x: rushlight.nn.functional.ctc_loss(x, x.new_tensor([1, 1, 2]).long(), STEPS, [2, 1, 0], 0, "none"),
)  # fmt: skip

row("nn.functional.normalize", lambda x, p=2, dim=1: x / norm(x, p, dim, True), [F(2, 3)], [F(2, 3), 3, 0])
row("nn.functional.cosine_similarity", cosine, PAIR, [F(2, 3), F(3), -1])
row("nn.functional.pairwise_distance", distance, PAIR, [F(2, 3), F(3), 3])
