"""What this build of the PyTorch API comes with: no accelerator."""

from .compat.aliasing import PYTORCH_VERSION

__version__ = PYTORCH_VERSION
cuda = hip = rocm = xpu = None
debug = False
