"""The table of Tensor's methods, one family a file.

A method is the operator itself, so `Tensor.triu is rushlight.triu`, and calling it as a method adds no frame. Type
checkers see Tensor inherit from `Methods`; at run time the loop below installs its entries.
"""

from ..core.tensor import Tensor
from ..ops.convert import construct
from .activation import ActivationMethods
from .basic import BasicMethods
from .pointwise import PointwiseMethods
from .product import ProductMethods
from .random import RandomMethods
from .reduction import ReductionMethods
from .shape import ShapeMethods
from .variant import VariantMethods


class Methods(
    ActivationMethods,
    BasicMethods,
    PointwiseMethods,
    ProductMethods,
    RandomMethods,
    ReductionMethods,
    ShapeMethods,
    VariantMethods,
):
    pass


for _family in Methods.__bases__:
    for _name, _method in vars(_family).items():
        if _name not in ("__module__", "__doc__", "__dict__", "__weakref__", "__hash__", "__annotations__"):
            setattr(Tensor, _name, _method)
Tensor.__new__ = staticmethod(construct)  # type: ignore[method-assign]
