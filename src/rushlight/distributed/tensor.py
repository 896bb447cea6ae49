"""Tensors that are spread over ranks, which rushlight lacks."""

from ..compat.refusals import refused_class

DTensor = refused_class("distributed.tensor.DTensor", "rushlight does not shard tensors; use DistributedDataParallel")
