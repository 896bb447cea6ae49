import numpy as np
import scipy.linalg

import rushlight as torch

from . import C, F, N, exempt, kw, row

la = torch.linalg
exempt("svd_lowrank pca_lowrank")


def H(x):
    return x.mT.conj()


def regular(matrices):
    """Far from singular, and with a pivot that is not on the diagonal."""
    return matrices.map(lambda x: x + 6 * np.eye(*x.shape[-2:])[::-1])


def dominant(matrices):
    return matrices.map(lambda x: x + 6 * np.eye(*x.shape[-2:]))


def gram(function):
    """`function` of a positive definite matrix: a derivative means something only along Hermitian changes."""
    return lambda x, *args, **kwargs: function(x @ H(x), *args, **kwargs)


def of_triangle(function):
    return lambda *args, upper=False: function(*args[:-1], args[-1].triu() if upper else args[-1].tril(), upper)


def succeeding(function):
    return lambda a, *args: (function(a, *args), np.zeros(a.shape[:-2], np.int32))


def triangle(a, upper, unit=False):
    part = np.triu(a, int(unit)) if upper else np.tril(a, -int(unit))
    return part + unit * np.eye(a.shape[-1])


def solve_triangular(a, b, upper, left=True, unitriangular=False):
    inverse = np.linalg.inv(triangle(a, upper, unitriangular))
    return inverse @ b if left else b @ inverse


def cholesky_inverse(a, upper=False):
    lower = H(np.triu(a)) if upper else np.tril(a)
    return np.linalg.inv(lower @ H(lower))


def lu_factor(a):
    lu, pivots = scipy.linalg.lu_factor(a)
    return lu, pivots + 1


def lu(a):
    permutation, lower, upper = scipy.linalg.lu(a)
    return permutation.astype(a.dtype), lower, upper


def lu_solve(a, b, left=True, adjoint=False):
    inverse = np.linalg.inv(H(a) if adjoint else a)
    return inverse @ b if left else b @ inverse


def reflections(a, tau):
    q, vectors = np.eye(len(a)), triangle(np.pad(a, ((0, 0), (0, len(a) - a.shape[1]))), False, True)
    for scale, v in zip(tau, vectors.T):
        q = q - scale * np.outer(q @ v, v.conj())
    return q


def ormqr(a, tau, b, left=True, transpose=False):
    q = H(reflections(a, tau)) if transpose else reflections(a, tau)
    return q @ b if left else b @ q


def first_projector(pairs):
    """What an eigenvector fixes, whatever its phase."""
    values, vectors = pairs
    return values, vectors[..., :1] @ H(vectors[..., :1])


def by_size(pairs):
    values, vectors = pairs
    order = (values.real + values.imag / 3).argsort(-1)
    return first_projector((values[order], vectors[:, order]))


def leading_term(factors):
    u, s, vh = factors
    return s, u[..., :1] @ vh[..., :1, :], u[..., :1] @ H(u[..., :1])


def lstsq(a, b, driver):
    solution, residuals, rank, _ = np.linalg.lstsq(a, b)
    return solution, residuals, np.int64(rank)


TRIANGLES = [dominant(F(2, 2, 2))], [dominant(C(3, 3)), kw(upper=True)]
CHOICES = (True, True), (True, False), (False, True), (False, False)
SQUARES = [regular(F(2, 2, 2))], [regular(C(3, 3))]
OBLONGS = [regular(F(3, 3))], [regular(C(2, 3))], [regular(C(3, 2))]
SYSTEMS = [regular(F(3, 3)), F(3)], [regular(F(2, 2)), F(2, 2, 1)], [regular(C(2, 2, 2)), C(2, 1)]

for name, operator in [("cholesky", torch.cholesky), ("linalg.cholesky", la.cholesky)]:
    row(name, gram(np.linalg.cholesky), *TRIANGLES, call=gram(operator))
row("linalg.cholesky_ex", gram(succeeding(np.linalg.cholesky)), [dominant(F(2, 2))], call=gram(la.cholesky_ex))
row("cholesky_inverse", cholesky_inverse, *TRIANGLES, call=of_triangle(torch.cholesky_inverse))
row(
    "cholesky_solve", lambda b, a, upper=False: cholesky_inverse(a, upper) @ b,
    [F(2, 2, 1), dominant(F(2, 2))], [C(2, 2), dominant(C(2, 2)), kw(upper=True)],
    call=of_triangle(torch.cholesky_solve),
)  # fmt: skip
row(
    "linalg.solve_triangular", solve_triangular,
    [dominant(F(3, 3)), F(2, 3, 1), kw(upper=False)], [dominant(C(2, 2, 2)), C(1, 2), kw(upper=True, left=False)],
    [F(3, 3), F(3, 2), kw(upper=True, unitriangular=True)],
)  # fmt: skip
row(
    "triangular_solve", lambda b, a, upper, _: (solve_triangular(a.T, b, not upper), a),
    [C(2, 1), dominant(C(2, 2)), True, True],
)  # fmt: skip

row("linalg.lu_factor", lu_factor, *OBLONGS)
row("linalg.lu_factor_ex", lambda a: (*lu_factor(a), np.int32(0)), [regular(F(2, 2))])
row("lu", lu_factor, [regular(F(2, 2))])
row("linalg.lu", lu, *OBLONGS)
row("lu_unpack", lu, [regular(F(3, 2))], call=lambda a: torch.lu_unpack(*la.lu_factor(a)))
row(
    "linalg.lu_solve", lu_solve,
    *[[regular(C(2, 2)), C(2, 2), kw(left=left, adjoint=adjoint)] for left, adjoint in CHOICES],
    call=lambda a, b, **options: la.lu_solve(*la.lu_factor(a), b, **options),
)  # fmt: skip
row("lu_solve", lu_solve, [regular(F(3, 3)), F(2, 3, 1)], call=lambda a, b: b.lu_solve(*a.lu()))


def ldl_factor(a):
    """For a matrix whose diagonal is so large that no rows are swapped."""
    lower, diagonal, _ = scipy.linalg.ldl(a)
    return np.tril(lower, -1) + diagonal, np.arange(1, len(a) + 1, dtype=np.int32)


row("linalg.ldl_factor", ldl_factor, [dominant(F(3, 3))], order=0)
row("linalg.ldl_factor_ex", lambda a: (*ldl_factor(a), np.int32(0)), [dominant(F(2, 2))], order=0)
row(
    "linalg.ldl_solve", lambda a, b, **_: np.linalg.solve(a, b),
    [regular(F(4, 4)).map(lambda x: x + x.mT), F(2, 4, 1)], [regular(C(2, 2, 2)).map(lambda x: x + x.mT), C(2, 3)],
    [regular(C(4, 4)).map(lambda x: x + H(x)), C(4, 2), kw(hermitian=True)],
    call=lambda a, b, **options: la.ldl_solve(*la.ldl_factor(a, **options), b, **options), order=0,
)  # fmt: skip

row("linalg.solve", np.linalg.solve, *SYSTEMS)
row("linalg.solve", lu_solve, [regular(C(2, 2)), C(1, 2), kw(left=False)])
row("linalg.solve_ex", succeeding(np.linalg.solve), SYSTEMS[0])
row("linalg.inv_ex", succeeding(np.linalg.inv), SQUARES[0])
row("linalg.tensorinv", np.linalg.tensorinv, [regular(F(4, 4)).map(lambda x: x.reshape(2, 2, 4))])
row("linalg.tensorsolve", np.linalg.tensorsolve, [regular(F(2, 2)).map(lambda x: x[None]), F(2), [0]])
for name, reference in [("inv", np.linalg.inv), ("det", np.linalg.det), ("slogdet", np.linalg.slogdet)]:
    row(f"linalg.{name}", reference, *SQUARES)
    row("inverse" if name == "inv" else name, reference, SQUARES[0])
row("linalg.det", np.linalg.det, [F(3, 3).map(lambda x: x * [1, 1, 0])], [C(2, 2).map(lambda x: x * [0, 1])], order=1)
row("logdet", lambda a: np.log(np.linalg.det(a)), [dominant(F(2, 2, 2))], [dominant(C(2, 2))])

row("linalg.qr", np.linalg.qr, *OBLONGS, [F(2, 2, 3), "complete"])
row("linalg.qr", lambda a, mode: (np.empty(0), np.linalg.qr(a, mode)), [F(3, 2), "r"])
row("qr", np.linalg.qr, [F(3, 2)])
row("geqrf", lambda a: scipy.linalg.qr(a, mode="raw")[0], [F(3, 2)], [C(2, 3)], order=0)
for name in ("linalg.householder_product", "orgqr"):
    row(name, lambda a, tau: reflections(a, tau)[:, : a.shape[1]], [F(3, 2), F(2)], [C(2, 2), C(1)])
row("ormqr", ormqr, [F(3, 2), F(2), F(3, 1)], [C(2, 2), C(2), C(1, 2), False, True])

row(
    "linalg.eigh", gram(lambda *args: first_projector(np.linalg.eigh(*args))), [F(2, 2, 2)], [C(3, 3), "U"],
    call=gram(lambda *args: first_projector(la.eigh(*args))),
)  # fmt: skip
row("linalg.eigvalsh", gram(np.linalg.eigvalsh), [F(2, 2, 2)], [C(3, 3), "U"], call=gram(la.eigvalsh))
row(
    "linalg.eig", lambda a: by_size([x + 0j for x in np.linalg.eig(a)]), [F(3, 3)], [C(2, 2)],
    call=lambda a: by_size(la.eig(a)),
)  # fmt: skip
row(
    "linalg.eigvals", lambda a: np.trace(a @ a @ a) + 0j, [F(3, 3)], [C(2, 2)],
    call=lambda a: (la.eigvals(a) ** 3).sum(),
)  # fmt: skip
row(
    "linalg.svd", lambda *args: leading_term(np.linalg.svd(*args)), [F(2, 2, 2)], [C(3, 2)], [C(2, 3), False],
    call=lambda *args: leading_term(la.svd(*args)),
)  # fmt: skip
row(
    "svd", lambda a: leading_term(np.linalg.svd(a)), [F(2, 3)],
    call=lambda a: leading_term([*a.svd()[:2], a.svd().V.mH]),
)  # fmt: skip
row("linalg.svdvals", np.linalg.svdvals, [F(2, 2, 3)], [C(3, 2)])

row("linalg.pinv", np.linalg.pinv, *OBLONGS)
row("pinverse", np.linalg.pinv, [regular(F(2, 3, 2))])
row(
    "linalg.matrix_rank", np.linalg.matrix_rank, [F(2, 3, 2)], [F(3, 1).map(lambda x: x @ x.T)], [F(3, 3), 2.0], order=0
)
row(
    "linalg.lstsq", lstsq, [regular(F(3, 2)), F(3, 2), kw(driver="gelsd")], [F(2, 3), F(2), kw(driver="gelss")],
    call=lambda *args, **kwargs: la.lstsq(*args, **kwargs)[:3], meta=False,
)  # fmt: skip
row("linalg.cond", np.linalg.cond, [regular(F(2, 3))], [regular(F(2, 2, 2)), "fro"], [regular(F(2, 2)), 1])

row("linalg.matrix_power", np.linalg.matrix_power, [F(2, 2), 5], [regular(C(2, 2)), -2], [F(2, 2, 2), 0], [N(2, 2), 3])
row("linalg.matrix_exp", scipy.linalg.expm, [F(2, 2, 2)], [C(2, 2)], [F(1, 1)])
row("linalg.vander", lambda x, N: np.vander(x, N, increasing=True), [F(3), kw(N=4)])
row("vander", np.vander, [F(3)], [N(2), 3, True])

row(
    "linalg.norm", np.linalg.norm,
    [F(2, 2, 2)], [F(3), 3], [F(2, 3), 2], [F(2, 3), "fro"], [F(2, 3, 2), 1, (2, 0), True], [F(2, 3), 1, 0],
)  # fmt: skip
row("linalg.vector_norm", np.linalg.vector_norm, [F(2, 3)], [C(2, 3), kw(ord=-np.inf, axis=1, keepdims=True)])
row(
    "linalg.matrix_norm", np.linalg.matrix_norm,
    [C(2, 2)], *[[F(2, 2, 3), kw(ord=order)] for order in ("nuc", -1, -2, np.inf)],
)  # fmt: skip
row("linalg.cross", np.cross, [F(3, 3), F(1, 3)])
row("linalg.diagonal", np.linalg.diagonal, [F(2, 2, 3), kw(offset=1)])
row("linalg.vecdot", np.vecdot, [C(2, 2), C(2)])
row("linalg.multi_dot", np.linalg.multi_dot, [[F(2), F(2, 3), F(3, 2)]], [[F(2), F(2, 2), F(2)]])
