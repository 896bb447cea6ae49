"""Products and linear algebra."""

from ..ops import matmul
from ..ops.pointwise import infix, reflected


class ProductMethods:
    __matmul__, __rmatmul__ = infix(matmul.matmul), reflected(matmul.matmul)  # type: ignore[arg-type]
    matmul = matmul.matmul
