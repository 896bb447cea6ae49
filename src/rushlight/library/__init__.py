"""Operators of your own, written in Python, and `ops`, where they are found by name.

>>> @torch.library.custom_op("manual::twice", mutates_args=())
... def twice(x: torch.Tensor) -> torch.Tensor:
...     return torch.from_numpy(x.detach().numpy() * 2)
>>> twice.register_autograd(lambda ctx, grad: grad * 2)
>>> torch.func.jacrev(torch.ops.manual.twice)(torch.tensor([1.0]))
tensor([[2.]])
"""

from ._namespaces import aten as aten
from ._namespaces import ops as ops
from ._opcheck import *
from ._registration import *
from ._schema import *
