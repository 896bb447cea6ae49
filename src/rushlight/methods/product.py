"""Products and linear algebra."""

from typing import TYPE_CHECKING

import rushlight

from ..core.forms import inplace
from ..core.lazy import deferred
from ..ops import matmul
from ._deferred import DeferredOperators
from .infix import infix, reflected

if TYPE_CHECKING:
    from ..ops import norm, products
else:
    norm, products = map(DeferredOperators, ("norm", "products"))


class ProductMethods:
    __matmul__, __rmatmul__ = infix(matmul.matmul), reflected(matmul.matmul)  # type: ignore[arg-type]
    matmul = matmul.matmul
    mm, bmm, mv, dot, vdot = products.mm, products.bmm, products.mv, products.dot, products.vdot
    inner, outer, ger, kron, cross = products.inner, products.outer, products.ger, products.kron, products.cross
    addmm, addmm_ = products.addmm, inplace(products.addmm)
    addmv, addmv_ = products.addmv, products.addmv_
    addr, addr_ = products.addr, inplace(products.addr)
    addbmm, addbmm_ = products.addbmm, inplace(products.addbmm)
    baddbmm, baddbmm_ = products.baddbmm, inplace(products.baddbmm)

    renorm, renorm_ = norm.renorm, inplace(norm.renorm)
    dist = norm.dist
    norm = norm.norm

    cholesky = deferred(lambda: rushlight.cholesky)
    cholesky_inverse = deferred(lambda: rushlight.cholesky_inverse)
    cholesky_solve = deferred(lambda: rushlight.cholesky_solve)
    det = deferred(lambda: rushlight.det)
    geqrf = deferred(lambda: rushlight.geqrf)
    inverse = deferred(lambda: rushlight.inverse)
    logdet = deferred(lambda: rushlight.logdet)
    lu = deferred(lambda: rushlight.lu)
    lu_solve = deferred(lambda: rushlight.lu_solve)
    matrix_exp = deferred(lambda: rushlight.matrix_exp)
    matrix_power = deferred(lambda: rushlight.matrix_power)
    orgqr = deferred(lambda: rushlight.orgqr)
    ormqr = deferred(lambda: rushlight.ormqr)
    pinverse = deferred(lambda: rushlight.pinverse)
    qr = deferred(lambda: rushlight.qr)
    slogdet = deferred(lambda: rushlight.slogdet)
    svd = deferred(lambda: rushlight.svd)
    triangular_solve = deferred(lambda: rushlight.triangular_solve)
    stft = deferred(lambda: rushlight.stft)
    istft = deferred(lambda: rushlight.istft)
