"""Runcores: the ways to run a program. Each is a set of hooks, with set-up and tear-down.

The names here are all that a plug-in needs. docs/runcores.md explains them.
"""

from typing import TYPE_CHECKING

from interp.exports import on_demand
from interp.lowering import Ptr, Struct, address, inline, native
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.state import Frame
from interp.native.state.code import Code, Step
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Thread
from jit.driver.worker import Jit
from runcores.interface import Runcore
from runcores.registry import available, find

if TYPE_CHECKING:
    from runcores.stepping.frames import GuestFrame
    from runcores.stepping.stepper import Stepper
    from runcores.stepping.values import Opaque
    from runcores.steps import StepFacts, hooked_steps, steps_of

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
    "StepFacts",
    "Stepper",
    "Struct",
    "Thread",
    "address",
    "available",
    "find",
    "hooked_steps",
    "inline",
    "native",
    "steps_of",
]

if not TYPE_CHECKING:  # a run with no plug-in doesn't import these
    __getattr__ = on_demand(
        globals(), "runcores.steps", "runcores.stepping.values", "runcores.stepping.stepper"
    )
