import numpy as np
from scipy.spatial import distance

from . import C, F, N, kw, row


def blend(product):
    return lambda x, a, b, beta=1, alpha=1: beta * x + alpha * product(a, b)


def norm(x, p=2, dim=None, keepdim=False):
    if p == "nuc":
        return np.linalg.norm(x, p, dim, keepdim)
    return np.linalg.vector_norm(x, ord=p, axis=dim, keepdims=keepdim)


def renorm(x, p, dim, maxnorm):
    norms = norm(x, p, 1 - dim, True)
    return np.where(norms > maxnorm, x * maxnorm / (norms + 1e-7), x)


row(
    "matmul", np.matmul,
    [F(2, 3), F(3, 2)], [F(3), F(3)], [F(2, 2, 3), F(3)], [F(3), F(2, 3, 2)], [F(2, 1, 2, 3), F(2, 3, 1)],
    [C(2, 3), C(3, 2)],
)  # fmt: skip
row("mm", np.matmul, [F(2, 3), F(3, 2)], [N(2, 2), N(2, 2)])
row("bmm", np.matmul, [F(2, 1, 3), F(2, 3, 2)])
row("mv", np.matmul, [F(2, 3), F(3)])
row("dot", np.dot, [F(3), F(3)], [C(2), C(2)])
row("vdot", np.vdot, [C(2), C(2)])
row("inner", np.inner, [F(2, 3), F(2, 1, 3)], [F(), F(2)])
row("outer", np.outer, [F(2), F(3)])
row("kron", np.kron, [F(2, 2), F(1, 3)], [F(2), C(2, 1)])
row("cross", lambda x, y, dim=0: np.cross(x, y, axis=dim), [F(3, 2), F(3, 1)], [C(1, 3), C(1, 3), 1])
row("addmm", blend(np.matmul), [F(2, 2), F(2, 3), F(3, 2)], [C(1, 2), C(1, 2), C(2, 2), kw(beta=0, alpha=2j)])
row("addmv", blend(np.matmul), [F(2), F(2, 3), F(3), kw(beta=0.5, alpha=2)])
row("addr", blend(np.outer), [F(2, 3), F(2), F(3), kw(beta=0.5)], [N(2, 2), N(2), N(2), kw(alpha=2)])
row("baddbmm", blend(np.matmul), [F(2, 1, 2), F(2, 1, 3), F(2, 3, 2), kw(alpha=-1)])
row("addbmm", blend(lambda a, b: (a @ b).sum(0)), [F(1, 2), F(2, 1, 3), F(2, 3, 2), kw(beta=2)])
row("tensordot", np.tensordot, [F(2, 2, 3), F(2, 3)], [F(2), F(3), 0], [F(2, 3), F(3, 1, 2), ([0, 1], [2, 0])])
row("chain_matmul", lambda *matrices: np.linalg.multi_dot(matrices), [F(2, 3), F(3, 2), F(2, 1)])
row(
    "einsum", np.einsum,
    ["ij,jk", F(2, 3), F(3, 2)], ["ii", F(2, 2)], ["iji->ji", F(2, 3, 2)], ["bi,bj->jbi", F(2, 2), C(2, 1)],
    ["...ij,...j->...i", F(2, 1, 2, 2), F(3, 2)], ["ab,cd,bc,e->da", F(2, 3), F(2, 1), F(3, 2), F(2)],
    ["ij,ij->i", F(2, 1), F(2, 3)], [F(2, 3), [0, 1], F(3), [1], [0]],
)  # fmt: skip

row(
    "norm", norm,
    [F(2, 3)], [C(2, 2), 2, 0], [F(2, 3), 1, 1, True], [C(3), 3], [F(3), -1.5], [F(2, 3), np.inf, 1], [F(3), 0],
    [F(2, 3), "nuc"], [F()],
)  # fmt: skip
row("frobenius_norm", lambda x, dim: norm(x, 2, dim), [F(2, 3, 2), (0, 2)])
row("nuclear_norm", lambda x, dim=None: np.linalg.norm(x, "nuc", dim), [F(2, 3)], [F(2, 3, 2), (0, 1)])
row(
    "norm_except_dim", lambda x, p, dim: norm(x, p) if dim == -1 else norm(x, p, 1 - dim, True),
    [F(2, 3), 2, 0], [F(2, 3), 1, 1], [F(2, 3), 2, -1],
)  # fmt: skip
row("dist", lambda x, y, p=2: norm(x - y, p), [F(2, 3), F(3)], [F(3), F(3), 1.5])
row("renorm", renorm, [F(3, 2), 2, 0, 1.5], [C(2, 2), 1, 1, 1])
row(
    "cdist", lambda x, y, p=2, mode=None: norm(x[..., None, :] - y[..., None, :, :], p, -1),
    [F(2, 3), F(2, 2, 3)], [F(2, 2), F(3, 2), 1], [F(2, 2), F(3, 2), 2, "use_mm_for_euclid_dist"],
)  # fmt: skip
row("pdist", lambda x, p=2: distance.pdist(x, "minkowski", p=p), [F(4, 2)], [F(3, 2), 3])
