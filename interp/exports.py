"""Lets a package export names without importing their modules until they are asked for."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def on_demand(package: dict[str, Any], *modules: str) -> Callable[[str], Any]:
    """A `__getattr__` that looks for a name of `__all__` in each module, in turn."""

    def find(name: str) -> Any:
        for module in modules if name in package["__all__"] else ():
            if found := getattr(import_module(module), name, None):
                return found
        raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")

    return find
