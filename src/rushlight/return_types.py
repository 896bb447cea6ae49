"""The named tuples that operators return, under the operators' names. Those with the same fields are one class."""

from .linalg import determinants, inverses, legacy, orthogonal, pivoted, ranks, spectra, symmetric, triangular
from .ops import extremes, rounding
from .ops.histogram import Histogram, HistogramDD

# The first name of a class is the one that checkpoints get.
max = min = cummax = cummin = kthvalue = median = nanmedian = mode = sort = topk = extremes.Selection
aminmax, frexp = extremes.Bounds, rounding.MantissaExponent
histogram, histogramdd = Histogram, HistogramDD
linalg_cholesky_ex, linalg_lstsq = triangular.CholeskyResult, ranks.LeastSquares
linalg_eig = linalg_eigh = spectra.Eigenpairs
linalg_inv_ex, linalg_solve_ex = inverses.InverseResult, inverses.SolveResult
linalg_ldl_factor, linalg_ldl_factor_ex = symmetric.LDLFactors, symmetric.LDLResult
linalg_lu = lu_unpack = pivoted.PLU
linalg_lu_factor, linalg_lu_factor_ex = pivoted.LUFactors, pivoted.LUResult
linalg_qr = qr = orthogonal.QR
linalg_slogdet = slogdet = determinants.SignedLog
linalg_svd, svd = spectra.SVD, legacy.USV
geqrf, triangular_solve = orthogonal.Reflections, legacy.TriangularSolution
