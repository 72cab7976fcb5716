"""Turns IR text into object code, and object code into something that can be called."""

import sys
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


@cache
def identity() -> str:
    """What object code depends on, besides its source."""
    features = llvm.get_host_cpu_features().flatten()
    return f"{llvm.llvm_version_info} {sys.platform} {llvm.get_host_cpu_name()} {features}"


def _machine(level: int) -> Any:
    # The JIT's default code model would make every call indirect.
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=level,
        reloc="pic",
        codemodel="small",
    )


def full_pipeline(builder: Any) -> Any:
    return builder.getModulePassManager()


def passes(*names: str) -> Callable[[Any], Any]:
    def pipeline(builder: Any) -> Any:
        manager = llvm.create_new_module_pass_manager()
        for name in names:
            getattr(manager, f"add_{name}_pass")()
        return manager

    return pipeline


def compile_ir(
    text: str, pipeline: Callable[[Any], Any] = full_pipeline, level: int = 2, emit: str = "object"
) -> Any:
    """Give object code as bytes, or with `emit` of "assembly" or "ir", text."""
    # Only a context of its own and an explicit dispose give LLVM's memory back.
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
        _machine(level) as machine,
        llvm.create_pipeline_tuning_options(speed_level=2) as tuning,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # LLVM aborts the process on bad IR
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        with llvm.create_pass_builder(machine, tuning) as builder:
            manager = pipeline(builder)
            manager.run(module, builder)
            llvm.NewPassManager._dispose(manager)
            manager.detach()
        if emit == "ir":
            return str(module)
        return machine.emit_object(module) if emit == "object" else machine.emit_assembly(module)


class Engine:
    """Holds loaded code until it is closed. Objects may refer to earlier ones' symbols."""

    def __init__(self) -> None:
        context = llvm.create_context()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", context), _machine(0))
        # The engine must go before its context, and Python finalises a cycle in any order.
        self._close = weakref.finalize(self, _close_in_order, self._engine, context)
        self._close.atexit = False

    def load(self, code: bytes) -> None:
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))

    def close(self) -> None:
        self._close()


def _close_in_order(*resources: Any) -> None:
    for resource in resources:
        resource.close()


def share(symbol: str, at: int) -> None:
    """Let code in any engine call a symbol."""
    llvm.add_symbol(symbol, at)
