"""Kinds of tensor beside the plain one: named, quantized, nested and sparse. `core/variant.py` says how they work."""

from . import compressed, named, nested, quantized, sparse

__all__ = ["compressed", "named", "nested", "quantized", "sparse"]
