"""The decorator that scripts for torchrun put on their `main`. A rank's traceback is printed without it."""

from ..compat.eager import as_written
from ..compat.stand_ins import stand_in

_errors = stand_in(f"{__name__}.multiprocessing.errors", __doc__, record=as_written)
multiprocessing = stand_in(f"{__name__}.multiprocessing", __doc__, errors=_errors)
