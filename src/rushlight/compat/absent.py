"""Top-level names of what rushlight lacks, which packages use in annotations and in `isinstance`."""

from ..futures import Future
from .refusals import refused_class
from .stand_ins.jit import ScriptModule
from .stand_ins.table import NO_GPU

__all__ = ["Event", "Future", "PyTorchFileReader", "ScriptModule", "Stream", "SymBool", "SymFloat", "SymInt"]

Event, Stream = (refused_class(name, NO_GPU, RuntimeError) for name in ("Event", "Stream"))
SymBool, SymFloat, SymInt = (
    refused_class(name, "rushlight has no symbolic sizes; use a number") for name in ("SymBool", "SymFloat", "SymInt")
)
PyTorchFileReader = refused_class("PyTorchFileReader", "rushlight reads whole checkpoints; use load(path, mmap=True)")
