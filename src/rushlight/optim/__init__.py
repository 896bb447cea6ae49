"""Optimizers, and schedules for their learning rates."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_namespace
from . import lr_scheduler
from ._adaptive import Adadelta, Adagrad, RMSprop, Rprop
from ._matrix import Adafactor, Muon
from .adam import Adam, Adamax, AdamW, NAdam, RAdam, SparseAdam
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .sgd import ASGD, SGD

if TYPE_CHECKING:
    from . import swa_utils
else:
    __getattr__, __dir__ = lazy_namespace(__name__, ["swa_utils"])

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "Muon", "NAdam", "Optimizer",
    "RAdam", "RMSprop", "Rprop", "SparseAdam", "lr_scheduler", "swa_utils",
]  # fmt: skip
