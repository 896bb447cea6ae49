"""Bringing a module that PyTorch pickled up to date. A pickle holds the attributes of the release that wrote it.

Each upgrade fills in only what is missing, so that the module computes what it computed then.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...core import dtypes
from ...core.attributes import CPU
from ...core.naming import is_ours
from ...ops.create import zeros
from .. import functional as F
from ._hooks import Configured
from ._registry import _TABLES
from ._state import _WithModule

if TYPE_CHECKING:
    from .module import Module

HOOK_TABLES = (
    "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks", "_state_dict_pre_hooks",
    "_state_dict_hooks", "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks",
)  # fmt: skip


class Unneeded:
    """What is read in the place of PyTorch's machinery that rushlight does without, such as the THNN backend."""

    def __setstate__(self, state: object) -> None:
        pass


class WrappedHook:
    """What is read in the place of PyTorch's wrapper around a load hook."""

    hook: Callable[..., object]
    with_module = False


# The settings that each class gained over time, with the value that it behaved as if it had before.
_ADDED: dict[str, dict[str, object]] = {
    "_ConvNd": {"padding_mode": "zeros"},
    "_MaxPoolNd": {"dilation": 1, "return_indices": False, "ceil_mode": False},
    "_AvgPoolNd": {"padding": 0, "ceil_mode": False, "count_include_pad": True},
    "_Table": {"sparse": False, "padding_idx": None},
    "EmbeddingBag": {"include_last_offset": False},
    **{name: {"dim": None} for name in ("Softmax", "Softmin", "LogSoftmax")},
    "GELU": {"approximate": "none"},
    "PairwiseDistance": {"keepdim": True},
    "UpsamplingNearest2d": {"mode": "nearest"},
    "UpsamplingBilinear2d": {"mode": "bilinear"},
    "RNNBase": {"proj_size": 0},
    "MultiheadAttention": {
        "_qkv_same_embed_dim": True, "batch_first": False, "q_proj_weight": None, "k_proj_weight": None,
        "v_proj_weight": None,
    },
    "_TransformerLayer": {"activation": F.relu, "norm_first": False},
    "Transformer": {"batch_first": False},
    "NLLLoss": {"ignore_index": -100},
    "CrossEntropyLoss": {"ignore_index": -100, "label_smoothing": 0.0},
    "BCEWithLogitsLoss": {"pos_weight": None},
    "SmoothL1Loss": {"beta": 1.0},
    "KLDivLoss": {"log_target": False},
    "PoissonNLLLoss": {"eps": 1e-8},
    "CTCLoss": {"zero_infinity": False},
}  # fmt: skip


def _has(module: Module, name: str) -> bool:
    return name in vars(module) or any(name in vars(module).get(table, ()) for table in _TABLES)


def _add(module: Module, **settings: object) -> None:
    vars(module).update({name: value for name, value in settings.items() if not _has(module, name)})


def _convolution(module: Module) -> None:
    if _has(module, "_reversed_padding_repeated_twice") or not _has(module, "padding"):
        return
    # Up to 1.4, "circular" split the padding between the two sides and dropped one of 1. Other modes meant zeros.
    halves = [side * (width > 1) for width in reversed(module.padding) for side in ((width + 1) // 2, width // 2)]
    _add(module, _reversed_padding_repeated_twice=vars(module).get("_padding_repeated_twice", halves))
    if module.padding_mode != "circular" and not _has(module, "_padding_repeated_twice"):
        vars(module)["padding_mode"] = "zeros"


def _norm(module: Module) -> None:
    _add(module, track_running_stats=True)
    if not _has(module, "num_batches_tracked") and _has(module, "running_mean"):
        module._buffers["num_batches_tracked"] = (
            zeros((), dtype=dtypes.int64, device=CPU) if module.track_running_stats else None
        )


def _instance_norm(module: Module) -> None:
    _add(module, track_running_stats=vars(module).get("_use_running_stats", False))


def _upsample(module: Module) -> None:
    # Corners were aligned up to 0.3. Scales were computed from the sizes up to 1.5, which is also the last release
    # without non-persistent buffers.
    _add(module, align_corners=True if "linear" in vars(module).get("mode", "") else None)
    recomputes = not _has(module, "_non_persistent_buffers_set") and vars(module).get("scale_factor") is not None
    _add(module, recompute_scale_factor=recomputes or None)


def _loss(module: Module) -> None:
    own = vars(module)
    _add(
        module, reduction="none" if not own.get("reduce", True) else "mean" if own.get("size_average", True) else "sum"
    )
    if own.get("reduction") == "elementwise_mean":
        own["reduction"] = "mean"


def _recurrent(module: Module) -> None:
    own = vars(module)
    if not (weights := own.pop("all_weights", own.get("_all_weights"))):
        return
    if not isinstance(weights[0][0], str):  # the first releases listed the parameters themselves
        names = {id(parameter): name for name, parameter in module._parameters.items()}
        weights = [[names[id(parameter)] for parameter in layer] for layer in weights]
    own["_all_weights"] = weights
    _add(module, _flat_weights_names=[name for layer in weights for name in layer])


def _lazy(module: Module) -> None:
    """PyTorch's lazy modules work by two hooks, and ours need none."""
    for name in "_initialize_hook", "_load_hook":
        if (handle := vars(module).pop(name, None)) is not None:
            handle.remove()


_UPGRADES: dict[str, Callable[[Module], None]] = {
    "_ConvNd": _convolution, "_NormBase": _norm, "_InstanceNorm": _instance_norm, "Upsample": _upsample,
    "_Loss": _loss, "RNNBase": _recurrent, "LazyModuleMixin": _lazy,
    "ParameterList": lambda module: _add(module, _size=len(module._parameters)),
    "ParameterDict": lambda module: _add(module, _keys=dict.fromkeys(module._parameters)),
}  # fmt: skip


def _hooks(module: Module) -> None:
    """PyTorch keeps a hook's options in tables of their own, and wraps the load hooks."""
    own = vars(module)
    _add(module, **{table: OrderedDict() for table in HOOK_TABLES})
    for table in HOOK_TABLES:
        with_kwargs, always_call = own.pop(f"{table}_with_kwargs", ()), own.pop(f"{table}_always_called", ())
        for key, hook in list(own[table].items()):
            if isinstance(hook, WrappedHook):
                own[table][key] = hook = _WithModule(hook.hook) if hook.with_module else hook.hook
            if isinstance(hook, Unneeded):
                del own[table][key]
            elif key in with_kwargs or key in always_call:
                own[table][key] = Configured(hook, key in with_kwargs, key in always_call)


def upgrade(module: Module) -> None:
    for kind in type(module).__mro__:
        if is_ours(kind):
            _add(module, **_ADDED.get(kind.__name__, {}))
            if kind.__name__ in _UPGRADES:
                _UPGRADES[kind.__name__](module)
    _hooks(module)
    _add(module, _non_persistent_buffers_set=set())
    if isinstance(vars(module).get("_backend"), Unneeded):
        del vars(module)["_backend"]
