"""PyTorch's operators, modules and optimizers, and where a library keeps each."""

import re
from dataclasses import dataclass
from functools import reduce

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_optimizers import optim_db

# Private, internal, sparse, CUDA-only or prototype entries, and ones that only wrap another entry.
OUT_OF_SCOPE = re.compile(
    r"^(_(?!_)|torch\.|jiterator|sparse|to_sparse|masked\.|native_|unsafe_|grid_sampler|hash_tensor|chalf|slice$)"
    r"|_backward|linear_cross_entropy|LinearCrossEntropy|Sparse|triton|without_cudnn|grad_oriented|singular"
    r"|multi_head_attention_forward"
)
# Values are random or uninitialised: only shapes and dtypes are compared.
ARBITRARY = re.compile(
    r"empty|^rand|^(cauchy|exponential|geometric|log_normal|normal|uniform|multinomial|bernoulli|resize_)"
    r"|dropout|rrelu|fractional_max|FractionalMax|_lowrank"
)
PROPERTIES = ("T", "H", "mT", "mH")


class Missing(Exception):
    """The library does not offer this name."""


@dataclass(frozen=True)
class Entry:
    kind: str  # "operator", "module" or "optimizer"
    title: str  # unique: "div@floor_rounding"
    name: str  # shared by an operator's variants: "div"
    path: str  # from the library's root: "div", "Tensor.view", "nn.Linear"
    info: object  # PyTorch's OpInfo, ModuleInfo or OptimizerInfo


def find(lib, path):
    try:
        return reduce(getattr, path.split("."), lib)
    except AttributeError:
        raise Missing(path) from None


def offers(lib, path):
    try:
        found = find(lib, path)
    except Missing:
        return False
    return callable(found) or path.removeprefix("Tensor.") in PROPERTIES  # `torch.float` is no operator


def entries():
    """Every entry in scope that PyTorch itself offers under a public name."""
    listed = [
        *(("operator", info.name, info.variant_test_name, info) for info in op_db),
        *(("module", info.name, "", info) for info in module_db),
        *(("optimizer", f"optim.{info.optim_cls.__name__}", "", info) for info in optim_db),
    ]
    for kind, name, variant, info in listed:
        title = f"{name}@{variant}" if variant else name
        path = next((path for path in (name, f"Tensor.{name}", f"Tensor.{name}_") if offers(torch, path)), None)
        if path and not OUT_OF_SCOPE.search(title):
            yield Entry(kind, title, name, path, info)
