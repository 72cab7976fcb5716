"""The sub-profiler. `runcores.profiling` has its parts."""

from runcores.profiling.base import COUNTING, Profiler


class SubProf(Profiler):
    """Counts ops and calls exactly, and measures time."""

    name = "subprof"
    hooks = COUNTING
