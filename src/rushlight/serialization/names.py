"""A pickle names its classes and functions. A checkpoint uses PyTorch's names, so that either library can read it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import sys
from typing import NamedTuple

from .. import _utils
from ..core.naming import module_of
from ..nn.modules import _upgrades
from ..nn.modules.linear import NonDynamicallyQuantizableLinear
from ..nn.modules.loss import NLLLoss
from .errors import Unsupported

RESULTS = "torch.return_types"


class ResultType(NamedTuple):
    """What `torch.return_types.max` and its kin mean in a checkpoint, where they take all their fields as one tuple."""

    name: str

    def __call__(self, fields: tuple[object, ...], hidden_fields: object = None) -> tuple[object, ...]:
        if not isinstance(fields, tuple):
            raise TypeError(f"the return type {self.name} is not made of a {type(fields).__name__}")
        return _result_types()[self.name](*fields)


def _result_types() -> dict[str, type]:
    from .. import return_types  # it loads all of linalg

    return {name: kind for name, kind in vars(return_types).items() if isinstance(kind, type) and name.islower()}


def result_type_of(obj: object) -> ResultType | None:
    if not isinstance(obj, tuple) or not module_of(type(obj)).startswith(("rushlight.ops.", "rushlight.linalg.")):
        return None
    return next((ResultType(name) for name, kind in _result_types().items() if kind is type(obj)), None)


def get_layout(name: str) -> object:
    """How a checkpoint spells a layout."""
    return resolve("torch", name.removeprefix("torch."))


# What `find` would miss, since we keep it elsewhere or have something else in its place.
_ELSEWHERE: dict[tuple[str, str], object] = {
    ("torch.serialization", "_get_layout"): get_layout,
    ("torch._tensor", "_rebuild_from_type_v2"): _utils._rebuild_from_type_v2,
    ("torch._tensor", "_rebuild_from_type"): _utils._rebuild_from_type_v2,
    ("torch._C", "_VariableFunctionsClass"): sys.modules["rushlight"],  # PyTorch pickles `tanh` as an attribute of this
    ("torch.nn.modules.linear", "_LinearWithBias"): NonDynamicallyQuantizableLinear,
    ("torch.nn.modules.loss", "NLLLoss2d"): NLLLoss,
    ("torch.nn.modules.module", "_WrappedHook"): _upgrades.WrappedHook,
    ("torch.nn.backends.thnn", "_get_thnn_function_backend"): _upgrades.Unneeded,
    ("torch.backends.cudnn.rnn", "Unserializable"): _upgrades.Unneeded,
    ("torch.nn.utils.spectral_norm", "SpectralNormStateDictHook"): _upgrades.Unneeded,
    ("torch.nn.utils.spectral_norm", "SpectralNormLoadStateDictPreHook"): _upgrades.Unneeded,
}
_NOT_SOUGHT = re.compile(
    r"torch\.nn\.(quantized|quantizable|qat|intrinsic)\b"  # their layers have the names of the plain ones
    r"|.*\.for_workers\b"  # importing it would turn on the alias
)


def find(module: str, name: str) -> object | None:
    """Ours for one of PyTorch's names. Where we lack the module, the name is sought in the packages above it."""
    if (module, name) in _ELSEWHERE or _NOT_SOUGHT.match(module):
        return _ELSEWHERE.get((module, name))
    if module == RESULTS:
        return ResultType(name) if name in _result_types() else None
    if module in ("torch._C._linalg", "torch._C._fft", "torch._C._special"):
        module, name = module.replace("_C._", ""), name.partition("_")[2]
    parts = ["rushlight", *module.replace("torch._C._nn", "torch.nn.functional").split(".")[1:]]
    while parts:
        with contextlib.suppress(ImportError, AttributeError):
            return functools.reduce(getattr, name.split("."), importlib.import_module(".".join(parts)))
        parts.pop()
    return None


def is_pytorchs(module: str) -> bool:
    return module.partition(".")[0] == "torch"


def resolve(module: str, name: str) -> object:
    """`find`, for a name that a file cannot do without."""
    if is_pytorchs(module) and (found := find(module, name)) is not None:
        return found
    raise Unsupported(
        f"load: the file needs {module}.{name}, which rushlight lacks; in PyTorch, save a state_dict() of dense "
        "tensors in the usual dtypes"
    )


def module_in_pytorch(obj: object, module: str, name: str) -> str:
    """Where PyTorch keeps something of ours: our path without its private parts, or else the top level."""
    public = ".".join(["torch", *[part for part in module.split(".")[1:] if not part.startswith("_")]])
    candidates = ("torch",) if module.split(".")[1:2] in (["ops"], ["core"]) else (public,)
    return next((candidate for candidate in candidates if find(candidate, name) is obj), module)
