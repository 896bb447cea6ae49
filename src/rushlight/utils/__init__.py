"""Loading data, trading time for memory, and sharing tensors with other libraries."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_namespace

if TYPE_CHECKING:
    from . import checkpoint as checkpoint
    from . import data as data
    from . import dlpack as dlpack
    from . import hooks as hooks
    from . import model_zoo as model_zoo
    from . import tensorboard as tensorboard
else:
    __getattr__, __dir__ = lazy_namespace(
        __name__, ["checkpoint", "data", "dlpack", "hooks", "model_zoo", "tensorboard", "_pytree"]
    )
