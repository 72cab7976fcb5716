"""Runs SOM on a small library of the tests' own, in each tier."""

import io
from pathlib import Path

from interp import VM
from interp.som import Som
from tests.support.engines import HOT_AFTER, JITS

LIBRARY, CLASSES = (Path(__file__).parent / name for name in ("library", "classes"))
OURS = Som([CLASSES, LIBRARY])
TIERS = {  # a runcore and a JIT. Most compile only what is hot, which takes far less time.
    **{name: ("plain", name) for name in JITS},
    **{name: (name, "blocking") for name in ("subprof", "sample", "speshlog", "gcdebug")},
    "cached": ("plain", "blocking"),
}


def run(source, tier, lang=OURS, **options):
    runcore, jit = TIERS[tier]
    with VM(runcore=runcore, jit=JITS[jit], code_cache=tier == "cached", **options) as vm:
        if jit in ("jit", "blocking"):
            vm.machine.thread.vm.tiering.hot_after = HOT_AFTER
        vm.run(source, lang=lang)


def output(source, tier="no-jit", lang=OURS, **options):
    stdout = io.StringIO()
    run(source, tier, lang, stdout=stdout, **options)
    return stdout.getvalue()
