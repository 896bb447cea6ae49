"""Products and linear algebra."""

from ..core.forms import inplace
from ..ops import matmul, norm, products
from ..ops.pointwise import infix, reflected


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
