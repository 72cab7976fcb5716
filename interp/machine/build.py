"""Builds the runtime, or finds it in the cache. It is loaded once and shared by every VM."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from interp.lowering.functions import marks_of, symbol_of
from interp.lowering.library import Library, fingerprint
from interp.native.registry import BUILTINS, MEANINGS
from interp.native.state.hooks import Hooks

PACKAGE = Path(__file__).parent.parent


@cache
def _fingerprint() -> str:
    files = list(PACKAGE.glob("native/**/*.py"))
    return fingerprint([*files, PACKAGE / "bytecode/ops.py", PACKAGE / "bytecode/steps.py"])


for _file in PACKAGE.glob("native/*/*.py"):
    __import__("interp.native." + _file.parent.name + "." + _file.stem)


def _shared_functions() -> list[Any]:
    found = [each.function for each in MEANINGS.values()]
    found += [each.function for each in BUILTINS.values()]
    for name, module in list(sys.modules.items()):
        if name.startswith("interp.native."):
            for each in vars(module).values():
                if (marks := marks_of(each)) and "noinline" in marks.attributes:
                    found.append(each)
    return found


@cache
def runtime() -> Library:
    return Library(f"the runtime-{_fingerprint()}", _shared_functions)


def name_for(title: str, functions: list[Any]) -> str:
    """A cache name for something built from the runtime and these other functions."""
    files = [Path(each.__code__.co_filename) for each in functions]
    return f"{title}-{fingerprint(files, _fingerprint(), [symbol_of(each) for each in functions])}"


@cache
def extension(title: str, *functions: Any) -> Library:
    """Native functions from outside the runtime, such as a runcore's, that may call into it."""
    return Library(name_for(title, list(functions)), lambda: functions, runtime())


@cache
def handlers(hooks: Hooks) -> Library:
    def roots() -> list[Any]:
        from interp.native.interpreter.handlers import all_handlers

        return all_handlers(hooks)

    hooks.validate()
    return Library(name_for(hooks.title, hooks.functions), roots, runtime())
