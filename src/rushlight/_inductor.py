"""Where programs tune PyTorch's compiler. Any option may be set, and none changes anything."""

from types import SimpleNamespace

from .compat.stand_ins import stand_in

config = stand_in(f"{__name__}.config", __doc__, triton=SimpleNamespace(), cpp=SimpleNamespace())
