"""Training on uneven inputs, which rushlight lacks."""

from ..compat.refusals import refused_class
from ..compat.stand_ins import stand_in

Join = refused_class(
    "distributed.algorithms.Join",
    "rushlight cannot let a rank stop early; give all equal shares with DistributedSampler",
)
join = stand_in(f"{__name__}.join", __doc__, Join=Join)
