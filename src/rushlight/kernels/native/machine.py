"""From LLVM's language to a function in memory, by way of the cache. Every call here is a step for `loading.build`."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from .. import cache

_LEVELS = {
    "x86-64-v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx2", "fma", "f16c"},
    "x86-64-v3": {"avx2", "fma", "f16c"},
    "x86-64-v2": {"sse4.2", "popcnt"},
}
_PYTHON_FUNCTIONS = """
    PyEval_SaveThread PyEval_RestoreThread PyBool_FromLong PyBytes_FromStringAndSize PyLong_AsLongLongAndOverflow
    PyTuple_New PyType_IsSubtype Py_IncRef
"""
PATIENCE = 1.0  # seconds of compiling after which a terminal is told why it waits
_spent = 0.0


class Target(NamedTuple):
    """What code is compiled for: a level of the instruction set, so that one cache serves many models of CPU."""

    triple: str
    cpu: str

    @property
    def has_avx2(self) -> bool:
        return self.cpu in ("x86-64-v3", "x86-64-v4")

    @property
    def has_avx512(self) -> bool:
        return self.cpu == "x86-64-v4"

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))


def _host() -> Target:
    """numba's variables can hold the kernels to fewer instructions than the CPU has."""
    triple, listed = llvm.get_process_triple(), os.environ.get("NUMBA_CPU_FEATURES")
    if not triple.startswith("x86_64"):
        return Target(triple, "")
    if listed is None:
        listed = "" if os.environ.get("NUMBA_CPU_NAME") == "generic" else llvm.get_host_cpu_features().flatten()
    features = {feature[1:] for feature in listed.split(",") if feature.startswith("+")}
    return Target(triple, next((level for level, needs in _LEVELS.items() if needs <= features), "x86-64"))


llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
TARGET = _host()


def _machine() -> llvm.TargetMachine:
    target = llvm.Target.from_triple(TARGET.triple)
    return target.create_target_machine(
        TARGET.cpu, opt=2, reloc="static" if "x86" in target.name else "default", jit=True
    )


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    for name in _PYTHON_FUNCTIONS.split():
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))  # a worker may still run its code while Python shuts down
    return engine


_compiler = functools.cache(_machine)  # the engine owns the other one
_addresses: dict[str, int] = {}


def address_of(name: str, circumstances: object, write: Callable[[str], str]) -> int:
    """Where a function lies. `write(symbol)` gives its source, which only the repr of `circumstances` may change."""
    layout = object.__basicsize__  # of Python's objects, whose fields the code reads
    file_name = cache.file_name(name, (circumstances, TARGET, llvmlite.__version__, layout))
    if file_name not in _addresses:
        symbol = file_name.replace("-", "_").replace(".", "_")
        if (code := cache.load(file_name)) is None:
            cache.store(file_name, code := _compile(write, symbol))
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
        _addresses[file_name] = _engine().get_function_address(symbol)
    return _addresses[file_name]


def _compile(write: Callable[[str], str], symbol: str) -> bytes:
    start = time.perf_counter()
    module = llvm.parse_assembly(write(symbol))
    module.triple, module.data_layout = TARGET.triple, str(_compiler().target_data)
    module.verify()
    # The source is vectorised and hoisted already. LLVM's usual passes would take several times as long as these.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, llvm.create_pass_builder(_compiler(), llvm.create_pipeline_tuning_options(2)))
    code: bytes = _compiler().emit_object(module)
    spend(time.perf_counter() - start)
    return code


def optimized(source: str, symbol: str) -> str:
    """For source that is not written in vectors: the function `symbol` alone, after all of LLVM's usual passes."""
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = TARGET.triple, str(_compiler().target_data)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    builder = llvm.create_pass_builder(_compiler(), llvm.create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(module, builder)
    return str(module)


def spend(seconds: float) -> None:
    """Count time that compiling took, or is about to take."""
    global _spent
    before, _spent = _spent, _spent + seconds
    if before < PATIENCE <= _spent and sys.stderr is not None and sys.stderr.isatty():
        print("rushlight: compiling kernels; they are kept, so later runs start sooner", file=sys.stderr)
