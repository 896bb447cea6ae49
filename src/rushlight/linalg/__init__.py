"""Linear algebra. Each operator acts on the matrices in the last two dims, and treats the others as a batch."""

from ..ops.matmul import matmul
from ..ops.norm import matrix_norm, vector_norm
from ..ops.svd import LinAlgError
from .determinants import det, slogdet
from .inverses import inv, inv_ex, solve, solve_ex, tensorinv, tensorsolve
from .measures import cond, cross, diagonal, multi_dot, norm, vecdot
from .orthogonal import householder_product, qr
from .pivoted import lu, lu_factor, lu_factor_ex, lu_solve
from .powers import matrix_exp, matrix_power, vander
from .ranks import lstsq, matrix_rank, pinv
from .spectra import eig, eigh, eigvals, eigvalsh, svd, svdvals
from .symmetric import ldl_factor, ldl_factor_ex, ldl_solve
from .triangular import cholesky, cholesky_ex, solve_triangular

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh",
    "householder_product", "inv", "inv_ex", "ldl_factor", "ldl_factor_ex", "ldl_solve", "lstsq", "lu", "lu_factor",
    "lu_factor_ex", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot",
    "norm", "pinv", "qr", "slogdet", "solve", "solve_ex", "solve_triangular", "svd", "svdvals", "tensorinv",
    "tensorsolve", "vander", "vecdot", "vector_norm",
]  # fmt: skip
