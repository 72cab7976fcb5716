"""The sampling profiler. `runcores.profiling` has its parts."""

from runcores.profiling.base import SAMPLING, Profiler


class Sample(Profiler):
    """Samples whole stacks, at nearly full speed. With exact ticks, it is `subprof`."""

    name = "sample"
    hooks = SAMPLING
