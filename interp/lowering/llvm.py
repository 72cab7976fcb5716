"""Turns IR text into object code. Opening LLVM is slow, so only what compiles imports this.

It calls the C functions of llvmlite's library. Importing their Python wrappers would take a third
of the time until a program's first unit. A new series of llvmlite may change them, so it is pinned.
"""

import ctypes
from contextlib import ExitStack
from functools import cache
from threading import Lock
from typing import Any

import llvmlite

from interp.lowering.isolation import open_isolated, open_library

_PATH = f"{llvmlite.__path__[0]}/binding/libllvmlite.so"
# LLVM's options are variables of its library, so Numba would see them, and we would see Numba's.
# Where we must share it we set none, which costs only compile time and some detail in profiles.
try:
    _library = open_isolated(_PATH)
    IS_OURS = not _library.LLVMPY_IsDynamicLLVMLinkageBuild()
except OSError:
    _library, IS_OURS = open_library(_PATH), False

Options = frozenset[str]  # as on LLVM's command line, each ending in "=0" or "=1"
Passes = tuple[str, ...]  # by llvmlite's names
ALL_PASSES = ("O2",)
_options: set[str] = set()  # those in force
_lock = Lock()


class _Pointer(ctypes.c_void_p):
    """As a result it stays a pointer, where its base would become an int."""


def _call(name: str, *arguments: Any, gives: type = _Pointer) -> Any:
    function = _library[f"LLVMPY_{name}"]
    function.restype = gives
    return function(*arguments)


def _with_text(name: str, *arguments: Any, gives: type = _Pointer) -> tuple[Any, bytes]:
    """For a function whose last parameter is where to put a string: an answer, or an error."""
    place = ctypes.c_char_p()
    result, text = _call(name, *arguments, ctypes.byref(place), gives=gives), place.value or b""
    _call("DisposeString", place)
    return result, text


def _make(name: str, *arguments: Any) -> Any:
    made, error = _with_text(name, *arguments)
    if not made:
        raise RuntimeError(error.decode())
    return made


_call("InitializeNativeTarget")
_call("InitializeNativeAsmPrinter")
TRIPLE = _with_text("GetDefaultTargetTriple")[1]


@cache
def _machine(level: int, options: Options) -> tuple[Any, bytes]:
    """And its data layout. It remembers options that it was used with, so each set has its own."""
    cpu = (_with_text(f"GetHostCPU{fact}")[1] for fact in ("Name", "Features"))
    target = _make("GetTargetFromTriple", TRIPLE)
    # The JIT's default code model would make every call indirect.
    machine = _call("CreateTargetMachine", target, TRIPLE, *cpu, level, b"pic", b"small", 0, 0, b"")
    layout = _call("CreateTargetMachineData", machine)
    return machine, _with_text("CopyStringRepOfTargetData", layout)[1]


def _set_options(options: Options) -> None:
    undone = [f"{option[:-1]}{1 - int(option[-1])}" for option in _options - options]
    for option in *undone, *(options - _options):
        _call("SetCommandLine", b"interp", f"-{option}".encode())
    _options.clear()
    _options.update(options)


def _optimise(module: Any, machine: Any, passes: Passes) -> None:
    tuning = _call("CreatePipelineTuningOptions")
    for unwanted in "LoopUnrolling", "LoopVectorization", "SLPVectorization":
        _call(f"PTOSet{unwanted}", tuning, False)
    builder = _call("CreatePassBuilder", machine, tuning)
    if passes == ALL_PASSES:
        manager = _call("buildPerModuleDefaultPipeline", builder, 2)
    else:
        manager = _call("CreateNewModulePassManager")
        for name in passes:
            _call(f"module_Add{name}Pass", manager)
    _call("RunNewModulePassManager", manager, module, builder)
    _call("DisposeNewModulePassManger", manager)  # as llvmlite spells it
    _call("DisposePassBuilder", builder)
    _call("DisposePipelineTuningOptions", tuning)


def compile_ir(
    text: str,
    passes: Passes = ALL_PASSES,
    level: int = 2,
    options: Options = frozenset(),
    emit: str = "object",
) -> Any:
    """Give object code as bytes, or with `emit` of "assembly" or "ir", text."""
    options = options if IS_OURS else frozenset()
    with _lock, ExitStack() as finish:
        context = _call("ContextCreate")  # only one of its own gives a module's memory back
        finish.callback(_call, "ContextDispose", context)  # and the module too
        module = _make("ParseAssembly", context, text.encode())
        _set_options(options)
        machine, layout = _machine(level, options)
        _call("SetTarget", module, TRIPLE)
        _call("SetDataLayout", module, layout)
        is_bad, fault = _with_text("VerifyModule", module, gives=ctypes.c_bool)
        if is_bad:  # LLVM would abort the process
            raise RuntimeError(fault.decode())
        if passes:
            _optimise(module, machine, passes)
        if emit == "ir":
            return _with_text("PrintModuleToString", module)[1].decode()
        buffer = _make("TargetMachineEmitToMemory", machine, module, emit == "object")
        finish.callback(_call, "DisposeMemoryBuffer", buffer)
        size = _call("GetBufferSize", buffer, gives=ctypes.c_size_t)
        code = ctypes.string_at(_call("GetBufferStart", buffer), size)
        return code if emit == "object" else code.decode()
