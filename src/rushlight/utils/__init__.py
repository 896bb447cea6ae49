"""Loading data, trading time for memory, and sharing tensors with other libraries."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_namespace

if TYPE_CHECKING:
    from typing import Any

    from . import checkpoint as checkpoint
    from . import data as data
    from . import dlpack as dlpack
    from . import flop_counter as flop_counter
    from . import hooks as hooks
    from . import tensorboard as tensorboard
    from ._swap import swap_tensors as swap_tensors

    model_zoo: Any  # a stand-in, which has no source for a checker to read
else:
    __getattr__, __dir__ = lazy_namespace(
        __name__, ["checkpoint", "data", "dlpack", "flop_counter", "hooks", "tensorboard", "_pytree"], ["_swap"]
    )
