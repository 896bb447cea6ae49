"""Carry PyTorch's samples into a library, and results out of it."""

import numpy as np
import torch


class Unusable(Exception):
    """The sample cannot be judged: it has no meaning outside PyTorch, or none for this check."""


def short(name):
    """`float32` for either library's `float32`."""
    return str(name).rpartition(".")[2]


def carry(lib, value):
    """A copy of a sample's value, made of `lib`'s objects."""
    if isinstance(value, torch.Tensor):
        return _carry_tensor(lib, value)
    if isinstance(value, (torch.dtype, torch.memory_format, torch.layout)):
        if value in (torch.chalf, torch.sparse_coo, torch.sparse_csr):
            raise Unusable
        return getattr(lib, short(value))
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(carry(lib, item) for item in value)
    if isinstance(value, dict):
        return {key: carry(lib, item) for key, item in value.items()}
    if callable(value) or type(value).__module__.startswith("torch"):
        raise Unusable
    return value


def _carry_tensor(lib, tensor):
    """The whole storage travels, so that the copy has the same strides and offset."""
    if tensor.layout != torch.strided or tensor.dtype == torch.chalf or tensor.device.type != "cpu":
        raise Unusable
    plain = tensor.detach().resolve_conj().resolve_neg()
    storage = torch.empty(0, dtype=tensor.dtype).set_(plain.untyped_storage())
    if tensor.dtype == torch.bfloat16:
        flat = lib.from_numpy(storage.float().numpy()).to(lib.bfloat16)
    else:
        flat = lib.from_numpy(storage.numpy().copy())
    copy = flat.as_strided(tuple(plain.shape), plain.stride(), plain.storage_offset())
    return copy.detach().requires_grad_() if tensor.requires_grad else copy


def leaves(tree):
    if isinstance(tree, (list, tuple, dict)):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(branch)
    else:
        yield tree


def tensors(lib, tree):
    return [leaf for leaf in leaves(tree) if isinstance(leaf, lib.Tensor)]


def as_array(tensor):
    tensor = tensor.detach()
    return (tensor.float() if short(tensor.dtype) == "bfloat16" else tensor).numpy(force=True)


def wave(lib, like, phase=0):
    """Fixed, uneven values in the shape and dtype of `like`: the same in both libraries, unlike random ones."""
    values = np.sin(np.arange(1.0, like.numel() + 1) * (1.7 + phase)).reshape(tuple(like.shape))
    return lib.from_numpy(np.array(values)).to(like.device, like.dtype)


def describe(value):
    """A sample in one line, with each tensor as `dtype[shape]/[strides]`."""
    if isinstance(value, torch.Tensor):
        strides = "" if value.is_contiguous() else f"/{list(value.stride())}"
        return f"{short(value.dtype)}{list(value.shape)}{strides}"
    if isinstance(value, dict):
        return ", ".join(f"{key}={describe(item)}" for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return f"({', '.join(map(describe, value))})"
    return repr(value)
