"""Finds runcores by name, importing only the one that is asked for."""

from interp import plugins
from runcores.interface import Runcore

ENTRY_POINTS = "interp.runcores"  # the group in which a package announces its runcores
BUILT_IN = {
    "plain": ("runcores.interface:Runcore", "Runs the program and records nothing."),
    "subprof": (
        "runcores.profiling.runcore:SubProf",
        "Counts ops and calls exactly, and measures time.",
    ),
    "sample": ("runcores.profiling.runcore:Sample", "Samples whole stacks, at nearly full speed."),
    "trace": ("runcores.trace:Trace", "Prints each op with its position and stack."),
    "gcdebug": ("runcores.gcdebug:GcDebug", "Stresses the collector, and checks the heap."),
    "heapprof": ("runcores.heapprof:HeapProf", "Shows the live bytes by the line that made them."),
    "speshlog": ("runcores.speshlog.runcore:SpeshLog", "Logs what the JIT sees and decides."),
}


def find(name: str) -> type[Runcore]:
    """The runcore with a built-in name, at `module:Class`, or that an installed package names."""
    if name in BUILT_IN:
        return _load(BUILT_IN[name][0])
    if ":" in name:
        return _load(name)
    installed = _installed()
    if name not in installed:
        names = ", ".join([*BUILT_IN, *installed])
        raise LookupError(f"unknown runcore {name!r}: choose from {names}, or give module:Class")
    return _load(installed[name])


def available() -> dict[str, str]:
    """Each runcore's name, and a line about it."""
    summaries = {name: summary for name, (_, summary) in BUILT_IN.items()}
    for name, place in _installed().items():
        try:
            summaries[name] = (_load(place).__doc__ or place).strip().partition("\n")[0]
        except LookupError as error:
            summaries[name] = f"({error})"
    return summaries


def _installed() -> dict[str, str]:
    found = plugins.installed(ENTRY_POINTS)
    return {name: place for name, place in found.items() if name not in BUILT_IN}


def _load(place: str) -> type[Runcore]:
    kind: type[Runcore] = plugins.load(place, Runcore, "runcores")
    return kind
