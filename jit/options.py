"""The JIT's switches."""

from typing import NamedTuple

STAGES = ("ir", "llvm", "asm")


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
    dump: str | None = None  # "ir", "llvm" or "asm": print this stage of each compile, and block
    sub: str | None = None  # dump only the units that have the code of a sub of this name
    explains: bool = False  # keep the entries and the code, and count what comes
    strict: bool = False  # verify each graph, and end the process if a compile fails: for tests
    cache: bool = False  # keep units in the cache folder. The VM sets it, from its `code_cache`.


class Switch(NamedTuple):
    """How the command line sets a field of JitOptions. A plain flag inverts the default."""

    flag: str
    field: str
    help: str
    value: str = ""  # what the help calls it, if the flag takes one. "N" is a count.
    choices: tuple[str, ...] | None = None
    decides: bool = True  # it can change what gets compiled, so a log names it


SWITCHES = (
    Switch("--no-jit", "compiles", "only interpret"),
    Switch("--jit-eager", "eager", "compile everything at once, on the program's thread"),
    Switch(
        "--jit-blocking",
        "blocking",
        "compile hot code on the program's thread, so that runs repeat",
    ),
    Switch("--jit-limit", "limit", "stop compiling after N compiles", "N"),
    Switch("--stress-deopt", "stress_deopt", "make guards fail on a fixed schedule"),
    Switch("--no-inline", "inlining", "don't inline calls"),
    Switch("--no-osr", "osr", "don't compile a loop while it runs"),
    Switch("--no-escape-analysis", "escape_analysis", "don't remove allocations"),
    Switch(
        "--jit-dump",
        "dump",
        "print this stage of each compile",
        "STAGE",
        STAGES,
        decides=False,
    ),
    Switch("--sub", "sub", "with --jit-dump, only the code of this sub", "NAME", decides=False),
    Switch("--perf-map", "perf_map", "name compiled code for Linux perf", decides=False),
)


def as_flags(options: JitOptions) -> str:
    """The switches that bear on the JIT's decisions, as they would be typed."""
    flags = []
    for switch in SWITCHES:
        value = getattr(options, switch.field)
        if switch.decides and value != getattr(JitOptions(), switch.field):
            flags.append(f"{switch.flag} {value}" if switch.value else switch.flag)
    return " ".join(flags)
