"""The JIT's switches."""

from typing import NamedTuple


class JitOptions(NamedTuple):
    compiles: bool = True  # if not, it only logs
    eager: bool = False  # compile at once, on the program's thread
    blocking: bool = False  # compile hot code on the program's thread, so that decisions repeat
    limit: int | None = None  # on the number of compiles
    stress_deopt: bool = False  # guards fail on a fixed schedule
    inlining: bool = True
    osr: bool = True
    escape_analysis: bool = True
    perf_map: bool = False  # name compiled subs for Linux perf
    explains: bool = False  # keep the entries and the code, and never stop watching a step
    strict: bool = False  # a compile that fails ends the process: for tests
