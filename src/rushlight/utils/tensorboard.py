"""TensorBoard logging, which rushlight lacks."""

from ..compat.refusals import refused_class
from ..core.lazy import also_known_as

__all__ = ["SummaryWriter"]

SummaryWriter = refused_class(
    "utils.tensorboard.SummaryWriter",
    "rushlight does not write TensorBoard logs; pip install tensorboardX, and use its SummaryWriter",
)

also_known_as(__name__, "writer")
