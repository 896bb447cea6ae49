"""TensorBoard logging, which rushlight lacks."""

from ..compat.refusals import ADVICE

_INSTEAD = "rushlight does not write TensorBoard logs; pip install tensorboardX, and use its SummaryWriter"


class SummaryWriter:
    """Raises when it is made. It is a class so that programs can name it in annotations and inherit from it."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError(f"SummaryWriter: {_INSTEAD}")


setattr(SummaryWriter, ADVICE, _INSTEAD)
