"""Models that are spread over ranks, which rushlight lacks."""

from ..compat.refusals import refusal, refused_class
from ..core.lazy import also_known_as

__all__ = ["FSDPModule", "FullyShardedDataParallel", "fully_shard"]

_ADVICE = "rushlight does not shard models; use DistributedDataParallel"

FullyShardedDataParallel = refused_class("distributed.fsdp.FullyShardedDataParallel", _ADVICE)
FSDPModule = refused_class("distributed.fsdp.FSDPModule", _ADVICE)
fully_shard = refusal("distributed.fsdp.fully_shard", _ADVICE)

also_known_as(__name__, "fully_sharded_data_parallel")
