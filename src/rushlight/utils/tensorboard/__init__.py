"""Logs for TensorBoard. They need the `tensorboard` extra; without it, making a writer says so."""

import sys as _sys
import typing as _typing
from importlib.util import find_spec as _find_spec

if _typing.TYPE_CHECKING or _find_spec("tensorboard"):
    from .writer import FileWriter, SummaryWriter
else:
    from ...compat.refusals import refused_class as _refused_class

    _ADVICE = "it needs TensorBoard; add the tensorboard extra: pip install 'rushlight[tensorboard]'"
    FileWriter, SummaryWriter = (
        _refused_class(f"utils.tensorboard.{name}", _ADVICE, ModuleNotFoundError)
        for name in ("FileWriter", "SummaryWriter")
    )
    writer = _sys.modules[f"{__name__}.writer"] = _sys.modules[__name__]

__all__ = ["FileWriter", "SummaryWriter"]
