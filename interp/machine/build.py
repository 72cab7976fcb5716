"""Builds the runtime, or finds it in the cache. It is loaded once and shared by every VM."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from interp.lowering.functions import SubsetError, marks_of, symbol_of
from interp.lowering.library import Library, cached, fingerprint
from interp.native.state.hooks import Hooks

ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
# All that our own native code is made from. A test holds that it imports nothing else.
SOURCES = ["interp/native", "interp/lowering", "interp/bytecode"]
SOURCES += ["interp/inspect/native", "runcores/profiling/native", "profiler/terms.py"]


def python_files(path: str) -> list[str]:
    """Those at or under a path from the root."""
    if path.endswith(".py"):
        return [f"{ROOT}/{path}"]
    with os.scandir(f"{ROOT}/{path}") as listing:
        names = [it.name for it in listing if it.name.endswith(".py") or it.is_dir()]
    wanted = (name for name in sorted(names) if name != "__pycache__" and name[0] != ".")
    return [file for name in wanted for file in python_files(f"{path}/{name}")]


@cache
def _sources() -> frozenset[str]:
    return frozenset(file for path in SOURCES for file in python_files(path))


@cache
def _fingerprint() -> str:
    return fingerprint(_sources())


def _modules(*folders: str) -> list[ModuleType]:
    """Importing them registers what they declare, so a new file needs no mention anywhere."""
    wanted = tuple(f"{ROOT}/interp/native/{folder}" for folder in folders)
    names = (
        file.removeprefix(ROOT + "/").removesuffix(".py").replace("/", ".")
        for file in _sources()
        if file.startswith(wanted) and not file.endswith("/__init__.py")
    )
    return [import_module(name) for name in sorted(names)]


def import_declarations() -> None:
    """Fill the registry of ops and built-ins. Only what compiles needs it."""
    _modules("ops", "builtins")


@cache
def runtime() -> Library:
    """Everything but the interpreter, which each runcore has its own copy of."""

    def roots() -> list[Any]:
        from interp.native.registry import BUILTINS, OP_FUNCTIONS

        import_declarations()
        found = [each.function for each in OP_FUNCTIONS.values()]
        found += [each.function for each in BUILTINS.values()]
        for module in _modules(
            *("errors.py", "heap", "gc", "ops", "tiering", "cpython", "calls", "threads"),
            *("builtins", "reclaim.py"),
        ):
            found += [
                it
                for it in vars(module).values()
                if (marks := marks_of(it)) and "noinline" in marks.attributes
            ]
        return found

    return Library(f"the runtime-{_fingerprint()}", roots)


@cache
def builtins() -> dict[str, tuple[str, int, int, bool]]:
    """Each one's symbol, its fewest and most arguments, and whether it may call guest code."""

    def describe() -> dict[str, tuple[str, int, int, bool]]:
        from interp.native.registry import BUILTINS

        import_declarations()
        return {
            name: (symbol_of(each.function), each.fewest, each.most, each.reenters)
            for name, each in sorted(BUILTINS.items())
        }

    return cached(f"the list of built ins-{_fingerprint()}", describe)  # type: ignore[no-any-return]


def name_for(title: str, functions: list[Any]) -> str:
    """A cache name for something built from the runtime and these other functions.

    A plug-in's functions may read any file, or constants that a factory gave them. The only thing
    sure to cover all that they read is their IR.
    """
    facts = [symbol_of(each) for each in functions]
    if any(each.__closure__ or each.__code__.co_filename not in _sources() for each in functions):
        from interp.lowering.module import Module

        facts.append(Module(runtime().addresses).lower(functions))
    return f"{title}-{fingerprint((), _fingerprint(), facts)}"


@cache
def extension(title: str, *functions: Any) -> Library:
    """Native functions from outside the runtime, such as a runcore's, that may call into it."""
    return Library(name_for(title, list(functions)), lambda: functions, runtime())


def _refuse_allocation(hooks: Hooks) -> None:
    """A hook that can't reach the allocator needs no check as it runs."""
    from interp.lowering.module import Module
    from interp.native.heap.allocation import enter_slow_path

    for hook in hooks.functions:
        module, code = Module(()), hook.__code__
        module.lower([hook])
        if symbol_of(enter_slow_path) in module.functions:
            reason = f"`{hook.__name__}` may allocate on the guest's heap, which no hook can"
            raise SubsetError(f"{code.co_filename}:{code.co_firstlineno}: {reason}")


@cache
def handlers(hooks: Hooks) -> Library:
    def roots() -> list[Any]:
        import_declarations()
        _modules("interpreter")
        _refuse_allocation(hooks)
        entries = import_module("interp.native.interpreter.dispatch").ENTRY_POINTS
        owners: dict[str, Any] = {}
        for each in entries:  # some, such as `step.watch`, belong to no op
            if owners.setdefault(symbol_of(each), each) is not each:
                raise SubsetError(f"two handlers are named {symbol_of(each)}: rename the new op")
        return [*hooks.functions, *entries]

    hooks.validate()
    return Library(name_for(hooks.title, hooks.functions), roots, runtime(), hooks=hooks)
