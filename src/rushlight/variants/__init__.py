"""Kinds of tensor beside the plain one: named, quantized, nested and sparse. `core/variant.py` says how they work."""

from . import named, nested, quantized, sparse

__all__ = ["named", "nested", "quantized", "sparse"]
