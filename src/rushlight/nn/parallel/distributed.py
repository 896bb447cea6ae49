"""Training one model in several processes, each on its part of the batch.

The replicas start equal and take equal steps, because each backward pass ends by averaging their gradients.
"""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

from ... import distributed
from ...autograd.gradients import after_backward
from ...core.attributes import DeviceLike
from ...core.dispatch import is_recording
from ...core.tensor import Tensor
from ...distributed._groups import GroupLike, require_group
from ...distributed.utils import _broadcast_all, _buckets, _packed, _unpacked
from ...func.trees import leaves
from ...ops.convert import tensor
from ...ops.like import zeros_like
from ..modules.module import Module

__all__ = ["DistributedDataParallel"]

_NAME = "DistributedDataParallel"
_UNSUPPORTED = {
    "batched_grad_copy", "bucket_cap_mb_list", "delay_all_reduce_named_params", "device_mesh", "mixed_precision",
    "param_to_hook_all_reduce",
}  # fmt: skip


class DistributedDataParallel(Module):
    """A module whose gradients are the mean over all ranks of `process_group`.

    It starts with the parameters and buffers of the group's first rank, unless `init_sync` is off, and takes that
    rank's buffers again before each training step, unless `forward_sync_buffers` is off. `broadcast_buffers=False`
    leaves the buffers alone at both times. Tensors travel in buckets of about `bucket_cap_mb` MiB, by default 25.

    A parameter that only some ranks used counts as zero on the others, and one that none used keeps `grad` None. This
    always holds, so `find_unused_parameters`, `static_graph` and `skip_all_reduce_unused_params` ask for nothing more.
    """

    def __init__(
        self, module: Module, device_ids: Sequence[DeviceLike] | None = None, output_device: DeviceLike = None,
        dim: int = 0, broadcast_buffers: bool | None = None, init_sync: bool = True, process_group: GroupLike = None,
        bucket_cap_mb: float | None = None, find_unused_parameters: bool = False, check_reduction: bool = False,
        gradient_as_bucket_view: bool = False, static_graph: bool = False, *,
        skip_all_reduce_unused_params: bool = False, forward_sync_buffers: bool | None = None, **unsupported: object,
    ) -> None:  # fmt: skip
        super().__init__()
        if unknown := unsupported.keys() - _UNSUPPORTED:
            raise TypeError(f"{_NAME}() got an unexpected keyword argument {unknown.pop()!r}")
        if asked := [key for key, value in unsupported.items() if value not in (None, False)]:
            raise NotImplementedError(f"{_NAME}: {', '.join(asked)} is not supported; leave it out")
        if device_ids or output_device is not None:
            raise ValueError(
                f"{_NAME}: got device_ids={device_ids} and output_device={output_device}, but the module is on the "
                "CPU; pass None for both"
            )
        self.module, self.process_group = module, require_group(_NAME, process_group)
        self.device_ids, self.output_device, self.dim = None, None, dim
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.broadcast_buffers = broadcast_buffers is None or broadcast_buffers
        self.forward_sync_buffers = self.broadcast_buffers if forward_sync_buffers is None else forward_sync_buffers
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._awaits_backward = False
        parameters = self._shared(module.named_parameters())
        if not any(parameter.requires_grad for parameter in parameters):
            raise RuntimeError(f"{_NAME}: no parameter of the module requires grad; use the module as it is")
        if init_sync:
            state = parameters + (self._shared(module.named_buffers()) if self.broadcast_buffers else [])
            self._require_same_on_all_ranks(state)
            _broadcast_all(state, self.process_group, self.bucket_bytes_cap)
        self._watch_parameters()

    def forward(self, *inputs: object, **kwargs: object) -> Any:  # whatever the module returns
        if self.forward_sync_buffers and self.require_forward_param_sync:
            _broadcast_all(self._shared(self.module.named_buffers()), self.process_group, self.bucket_bytes_cap)
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = is_recording() and self.require_backward_grad_sync
        if self.require_forward_param_sync:
            self._await_backward(output)
        elif is_recording():
            self._awaits_backward = False
        return output

    @property
    def reducer(self) -> _Reducer:
        """For trainers that run a backward pass inside `forward`, as Lightning does in manual optimization."""
        return _Reducer(self)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """A block whose forward passes lead to local gradients. The first pass after it averages their sum."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def join(self, *args: object, **kwargs: object) -> NoReturn:
        """Raises: all ranks must take equally many steps."""
        raise NotImplementedError(f"{_NAME}.join: not supported; give the ranks equal shares with DistributedSampler")

    def register_comm_hook(self, state: object, hook: object) -> NoReturn:
        """Raises: gradients are always averaged."""
        raise NotImplementedError(f"{_NAME}.register_comm_hook: not supported; use no_sync, and call all_reduce")

    def _get_ddp_logging_data(self) -> dict[str, object]:
        """The settings. Lightning looks here for advice on `static_graph`, and there is none to give."""
        return {
            "rank": self.process_group.rank(),
            "world_size": self.process_group.size(),
            "bucket_cap_bytes": self.bucket_bytes_cap,
        }

    def _await_backward(self, output: object) -> None:
        self._awaits_backward = True
        # The parameters' hooks miss a rank that used none of them, and a second backward pass.
        for x in leaves(output):
            if isinstance(x, Tensor) and x.grad_fn is not None:
                x.register_hook(lambda grad: after_backward(self._average_gradients))

    def _shared(self, named: Iterable[tuple[str, Tensor]]) -> list[Tensor]:
        local = getattr(self.module, "_ddp_params_and_buffers_to_ignore", ())
        return [x for name, x in named if name not in local]

    def _require_same_on_all_ranks(self, state: list[Tensor]) -> None:
        layouts: list[list[str]] = [[]] * self.process_group.size()
        distributed.all_gather_object(layouts, [f"{x.dtype} {list(x.shape)}" for x in state], self.process_group)
        for rank, layout in enumerate(layouts):
            for first, other in zip([*layouts[0], "nothing"], [*layout, "nothing"]):
                if first != other:
                    raise RuntimeError(
                        f"{_NAME}: the module of rank {rank} has {other} where that of rank 0 has {first}; build the "
                        "same model on all ranks"
                    )

    def _watch_parameters(self) -> None:
        hook = functools.partial(_on_gradient, weakref.ref(self))  # the module may outlive its wrapper
        for parameter in self.module.parameters():
            if parameter.requires_grad:
                parameter.register_post_accumulate_grad_hook(hook)

    def _average_gradients(self) -> None:
        """What earlier passes left in `grad` is averaged again, which does not change what all ranks agree on."""
        self._awaits_backward = False
        group, parameters = self.process_group, self._shared(self.module.named_parameters())
        used = tensor([parameter.requires_grad and parameter.grad is not None for parameter in parameters])
        distributed.all_reduce(used, distributed.ReduceOp.MAX, group)
        for bucket in _buckets([x for x, flag in zip(parameters, used.tolist()) if flag], self.bucket_bytes_cap):
            flat = _packed([zeros_like(x) if x.grad is None else x.grad.detach() for x in bucket])
            distributed.all_reduce(flat, distributed.ReduceOp.AVG, group)
            for parameter, mean in _unpacked(flat, bucket):
                if parameter.grad is None or self.gradient_as_bucket_view:
                    parameter.grad = mean.detach()  # a view could not be detached in place, as zero_grad does
                else:
                    parameter.grad.detach().copy_(mean)

    def __getstate__(self) -> dict[str, object]:
        if self.process_group is not distributed.group.WORLD:
            raise RuntimeError(f"{_NAME}: only the default process group can be copied or saved; take .module instead")
        return {key: value for key, value in vars(self).items() if key != "process_group"}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self.process_group = require_group(_NAME, None)
        self._watch_parameters()


class _Reducer:
    def __init__(self, model: DistributedDataParallel) -> None:
        self._model = model

    def prepare_for_backward(self, outputs: Sequence[Tensor]) -> None:
        """Have the next backward pass end by averaging the gradients."""
        self._model._await_backward(outputs)

    def _rebuild_buckets(self) -> bool:
        """Whether they were stale: never, since each pass fills its own."""
        return False

    def _delay_all_reduce(self) -> None:
        """Nothing is put off, even in the first pass of a static graph, so nothing is left to send."""


def _on_gradient(wrapper: weakref.ref[DistributedDataParallel], parameter: Tensor) -> None:
    if (model := wrapper()) is not None and model._awaits_backward:
        after_backward(model._average_gradients)
