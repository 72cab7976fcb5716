"""Runcores: the ways to run a program. Each is a set of hooks, with set-up and tear-down.

The names here are all that a plug-in needs. docs/runcores.md explains them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from interp.lowering import Ptr, Struct, address, inline, native
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.state import Frame
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Code, Step, Thread
from jit.driver.worker import Jit
from runcores.interface import Runcore, hooked_steps
from runcores.registry import available, find

if TYPE_CHECKING:
    from runcores.stepping.frames import GuestFrame
    from runcores.stepping.stepper import Stepper
    from runcores.stepping.values import Opaque

__all__ = [
    "Code",
    "Frame",
    "GuestFrame",
    "Hooks",
    "Jit",
    "LoadedSub",
    "Machine",
    "Opaque",
    "Ptr",
    "Runcore",
    "Step",
    "Stepper",
    "Struct",
    "Thread",
    "address",
    "available",
    "find",
    "hooked_steps",
    "inline",
    "native",
]
_ON_DEMAND = {"GuestFrame": "frames", "Stepper": "stepper", "Opaque": "values"}


def __getattr__(name: str) -> Any:
    """A run with no hooks in Python doesn't import their machinery."""
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"runcores.stepping.{_ON_DEMAND[name]}"), name)
