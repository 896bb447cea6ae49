"""Logs for TensorBoard. Importing this needs the `tensorboard` extra, and programs probe for it that way."""

try:
    import tensorboard as _tensorboard
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "utils.tensorboard: needs TensorBoard; add the tensorboard extra: pip install 'rushlight[tensorboard]'",
        name=error.name,
    ) from error

from .writer import FileWriter, SummaryWriter

__all__ = ["FileWriter", "SummaryWriter"]
