"""Mixed precision. On the CPU, autocast runs products in a half type, and what needs the range in float32."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Self

from ._grad_scaler import GradScaler as GradScaler
from .core import dtypes
from .core.arguments import warn
from .core.attributes import device as _device
from .core.autocasting import cast, caster
from .core.interception import calls, intercept_all_operators
from .core.lazy import attach_stand_ins

__all__ = [
    "GradScaler", "autocast", "clear_autocast_cache", "get_autocast_cpu_dtype", "get_autocast_dtype",
    "get_autocast_gpu_dtype", "is_autocast_cache_enabled", "is_autocast_cpu_enabled", "is_autocast_enabled",
    "set_autocast_cache_enabled", "set_autocast_dtype", "set_autocast_enabled",
]  # fmt: skip

_Method = Callable[..., object]


class _Settings(threading.local):
    dtype = dtypes.bfloat16
    cache_enabled = True  # only remembered: a weight is converted at each use, so it is never out of date
    outer: tuple[tuple[bool, dtypes.dtype, bool], ...] = ()  # what each open block will restore


_settings = _Settings()


def _is_cpu(name: str, device_type: str) -> bool:
    if not isinstance(device_type, str):
        raise ValueError(f'{name}: device_type is {device_type!r}; pass a string such as "cpu"')
    return _device(device_type).type == "cpu"


def _configure(enabled: bool, dtype: dtypes.dtype, cache_enabled: bool) -> None:
    if enabled:
        intercept_all_operators()
    calls.cast = caster(dtype) if enabled else None
    _settings.dtype, _settings.cache_enabled = dtype, cache_enabled


class autocast(contextlib.ContextDecorator):
    """A block or a function in which this thread's products run in bfloat16 or float16. Only "cpu" has an effect.

    >>> with torch.autocast("cpu"):
    ...     torch.nn.Linear(2, 2)(torch.ones(2)).dtype
    torch.bfloat16
    """

    def __init__(
        self, device_type: str, dtype: dtypes.dtype | None = None, enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:  # fmt: skip
        self._on_cpu, self.device = _is_cpu("autocast", device_type), device_type
        self.fast_dtype, self._cache_enabled = dtype or get_autocast_dtype(device_type), cache_enabled
        self._enabled = enabled and self.fast_dtype in (dtypes.bfloat16, dtypes.float16)
        if self._on_cpu and enabled and not self._enabled:
            warn(f"autocast: cannot lower to {dtype}, so it is off; pass torch.bfloat16 or torch.float16")

    def __setstate__(self, state: dict[str, object]) -> None:
        older = autocast("cpu", enabled=bool(state.get("_unheeded")))  # all that a pickle of version 1 says
        vars(self).update(state if "device" in state else vars(older))

    def __enter__(self) -> Self:
        _settings.outer += ((is_autocast_cpu_enabled(), _settings.dtype, _settings.cache_enabled),)
        if self._on_cpu:
            cache_enabled = _settings.cache_enabled if self._cache_enabled is None else self._cache_enabled
            _configure(self._enabled, self.fast_dtype, cache_enabled)
        return self

    def __exit__(self, *exception: object) -> None:
        _configure(*_settings.outer[-1])
        _settings.outer = _settings.outer[:-1]


def _as_now() -> autocast:
    """A block that brings back the present settings, for work that is done again in the backward pass."""
    return autocast("cpu", _settings.dtype, is_autocast_cpu_enabled())


def custom_fwd(
    fwd: _Method | None = None, *, device_type: str = "cuda", cast_inputs: dtypes.dtype | None = None
) -> _Method:
    """Decorate a Function's `forward`. Under autocast, `cast_inputs` converts its inputs and turns autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: object, *args: object, **kwargs: object) -> object:
        if cast_inputs is None or not is_autocast_enabled(device_type):
            vars(ctx)["_autocast"] = _as_now()
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            options = {key: cast(value, cast_inputs) for key, value in kwargs.items()}
            return forward(ctx, *[cast(value, cast_inputs) for value in args], **options)

    return forward if _is_cpu("custom_fwd", device_type) else fwd


def custom_bwd(bwd: _Method | None = None, *, device_type: str = "cuda") -> _Method:
    """Decorate a Function's `backward`, so that it runs under the autocast of its `custom_fwd`."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: object, *grads: object) -> object:
        with vars(ctx).get("_autocast") or contextlib.nullcontext():
            return bwd(ctx, *grads)

    return backward if _is_cpu("custom_bwd", device_type) else bwd


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` knows the type of device. It does not know "meta"."""
    return _device(device_type).type != "meta"


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether autocast is on in this thread."""
    return calls.cast is not None and _is_cpu("is_autocast_enabled", device_type)


def set_autocast_enabled(device_type: str | bool, enabled: bool = False) -> None:
    """Turn autocast on or off in this thread. With a bool alone it means "cuda"."""
    if isinstance(device_type, str) and _is_cpu("set_autocast_enabled", device_type):
        _configure(enabled, _settings.dtype, _settings.cache_enabled)


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The dtype that autocast lowers to."""
    return _settings.dtype if _is_cpu("get_autocast_dtype", device_type) else dtypes.float16


def set_autocast_dtype(device_type: str, dtype: dtypes.dtype) -> None:
    """Set the dtype that autocast lowers to in this thread."""
    if _is_cpu("set_autocast_dtype", device_type):
        _configure(is_autocast_cpu_enabled(), dtypes.as_dtype("set_autocast_dtype", dtype), _settings.cache_enabled)


def is_autocast_cache_enabled() -> bool:
    """What `set_autocast_cache_enabled` was given."""
    return _settings.cache_enabled


def set_autocast_cache_enabled(enabled: bool) -> None:
    """The setting is remembered, and changes no result."""
    _settings.cache_enabled = enabled


def clear_autocast_cache() -> None:
    """There is no cache to clear."""


def is_autocast_cpu_enabled() -> bool:
    """`is_autocast_enabled("cpu")`."""
    return calls.cast is not None


def get_autocast_cpu_dtype() -> dtypes.dtype:
    """`get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> dtypes.dtype:
    """`get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


attach_stand_ins(__name__)
