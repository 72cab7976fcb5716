"""Turns IR text into object code. Importing LLVM is slow, so only what compiles imports this."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import llvmlite

# Python would hold the GIL while it opened LLVM, and so hold up the program's output and its exit.
ctypes.CDLL(None).dlopen(os.fsencode(f"{llvmlite.__path__[0]}/binding/libllvmlite.so"), os.RTLD_NOW)

import llvmlite.binding as llvm  # noqa: E402

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

Options = frozenset[str]  # as on LLVM's command line, each ending in "=0" or "=1"
_options: set[str] = set()  # those in force. They belong to the process.
_options_lock = Lock()


@cache
def _machine(level: int, options: Options) -> Any:
    """It is slow to make, and remembers options that it was used with, so each set has its own."""
    # The JIT's default code model would make every call indirect.
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=level,
        reloc="pic",
        codemodel="small",
    )


def _set_options(options: Options) -> None:
    for option in _options - options:
        llvm.set_option("interp", f"-{option[:-1]}{1 - int(option[-1])}")
    for option in options - _options:
        llvm.set_option("interp", f"-{option}")
    _options.clear()
    _options.update(options)


def full_pipeline(builder: Any) -> Any:
    return builder.getModulePassManager()


def passes(*names: str) -> Callable[[Any], Any]:
    def pipeline(builder: Any) -> Any:
        manager = llvm.create_new_module_pass_manager()
        for name in names:
            getattr(manager, f"add_{name}_pass")()
        return manager

    return pipeline


def _optimise(module: Any, machine: Any, pipeline: Callable[[Any], Any]) -> None:
    with llvm.create_pipeline_tuning_options(speed_level=2) as tuning:
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        with llvm.create_pass_builder(machine, tuning) as builder:
            manager = pipeline(builder)
            manager.run(module, builder)
            llvm.NewPassManager._dispose(manager)  # or it is never freed
            manager.detach()


def compile_ir(
    text: str,
    pipeline: Callable[[Any], Any] | None = full_pipeline,
    level: int = 2,
    options: Options = frozenset(),
    emit: str = "object",
) -> Any:
    """Give object code as bytes, or with `emit` of "assembly" or "ir", text."""
    # Only a context of its own gives a module's memory back.
    with (
        _options_lock,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
    ):
        _set_options(options)
        machine = _machine(level, options)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # LLVM aborts the process on bad IR
        if pipeline:
            _optimise(module, machine, pipeline)
        if emit == "ir":
            return str(module)
        return machine.emit_object(module) if emit == "object" else machine.emit_assembly(module)
