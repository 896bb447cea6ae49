"""Running a module on several devices or in several processes."""

import typing as _typing

from ...core.lazy import lazy_namespace as _lazy_namespace
from .data_parallel import *

if _typing.TYPE_CHECKING:
    from . import distributed as distributed
    from .distributed import *
else:
    __getattr__, __dir__ = _lazy_namespace(__name__, modules=["distributed"], members_of=["distributed"])
