"""Programs for inference, which replay a model without its Python."""

from ._dims import Dim, dims
from ._program import ExportedProgram, export, load, save

__all__ = ["Dim", "ExportedProgram", "dims", "export", "load", "save"]
