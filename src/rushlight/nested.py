"""Ragged batches."""

from .variants.nested import as_nested_tensor, nested_tensor, to_padded_tensor

__all__ = ["as_nested_tensor", "nested_tensor", "to_padded_tensor"]
