"""The command line's options."""

from collections.abc import Sequence
from typing import Any

UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


class Options:
    """The values of the options that aren't given."""

    program: str | None = None
    args: Sequence[str] = ()
    lang: str | None = None
    disasm = stack_maps = False
    runcore = "plain"
    list_runcores = False
    output: str | None = None
    ticks: str | None = None
    rate: int | None = None
    gc_every: int | None = None
    no_jit = jit_eager = jit_blocking = stress_deopt = jit_stats = False
    no_inline = no_osr = no_escape_analysis = perf_map = False
    jit_limit: int | None = None
    max_ops: int | None = None
    timeout: float | None = None
    max_heap: int | None = None
    nursery: int | None = None
    tlab: int | None = None
    gc_stats = False
    vm_log: str | None = None
    vm_log_mode: str | None = None
    heap_snapshot: str | None = None


def parse(argv: list[str]) -> Options:
    """Exits with code 2 if the options can't be read."""
    options = Options()
    if "--" in argv:
        argv, options.args = argv[: argv.index("--")], argv[argv.index("--") + 1 :]
    if len(argv) == 1 and not argv[0].startswith("-"):
        options.program = argv[0]  # building the parser would take longer than many programs do
        return options
    parser = _parser()
    _, unknown = parser.parse_known_args(argv, options)
    if unknown:
        hint = "" if unknown[0].startswith("-") else " (the program's own arguments go after --)"
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return options


def _parser() -> Any:
    import argparse
    import re

    def number(kind: type, least: float, most: float, wanted: str) -> Any:
        def read(text: str) -> Any:
            try:
                if least <= (value := kind(text)) <= most:
                    return value
            except ValueError:
                pass
            raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

        return read

    def size(least: int, most: int, wanted: str) -> Any:
        def to_bytes(text: str) -> int:
            match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)(?:i?b)?", text.lower())
            return int(float(match[1]) * UNITS[match[2]]) if match else -1

        return number(to_bytes, least, most, f"a size {wanted}, such as 512K or 64M")  # type: ignore[arg-type]

    count = number(int, 0, 2**63 - 1, "a whole number")
    positive = number(int, 1, 2**31 - 1, "a whole number above 0")
    tlab = size(0, 1 << 30, "up to 1G")
    parser = argparse.ArgumentParser(
        prog="python -m interp",
        usage="%(prog)s [options] PROGRAM [-- ARGS...]",
        description="Run a program: .lox is Lox, anything else is assembly, and - is stdin. "
        "With --lang lox and no PROGRAM, a terminal gets a REPL.",
        epilog="exit codes: 2 usage, 65 a bad program, 66 no such file, "
        "70 a runtime error or a limit, 130 Ctrl-C",
        allow_abbrev=False,
    )
    parser.add_argument("program", nargs="?", metavar="PROGRAM", help=argparse.SUPPRESS)

    def group(title: str) -> Any:
        def add(flag: str, help: str, metavar: str | None = None, **more: Any) -> None:
            more = more | {"metavar": metavar} if metavar or more else {"action": "store_true"}
            section.add_argument(flag, help=help, **more)

        section = parser.add_argument_group(title)
        return add

    add = group("the program")
    add("--lang", "its language, whatever its name", choices=["asm", "lox"])
    add("--disasm", "print it as assembly, and don't run it")
    add("--stack-maps", "with --disasm, show the live slots at each safepoint")
    add = group("runcores")
    add("--runcore", "a name, or module:Class (default: plain)", "NAME")
    add("--list-runcores", "list the runcores, and exit")
    add("--output", "save the runcore's dump or log", "FILE")
    add("--ticks", "how a profiler measures time", choices=["sampled", "exact"])
    add("--rate", "a profiler's samples per second", "HZ", type=positive)
    add("--gc-every", "gcdebug collects after every N allocations", "N", type=positive)
    add = group("limits")
    add("--max-ops", "stop after this many ops", "N", type=count)
    add("--timeout", "stop after this long", "SECONDS", type=number(float, 1e-9, 1e9, "a duration"))
    add("--max-heap", "cap the heap", "SIZE", type=size(64 << 10, 1 << 60, "of 64K or more"))
    add = group("the JIT")
    add("--no-jit", "only interpret")
    add("--jit-eager", "compile everything at once, on the program's thread")
    add("--jit-blocking", "compile hot code on the program's thread, so that runs repeat")
    add("--jit-limit", "stop compiling after N compiles", "N", type=count)
    add("--stress-deopt", "make guards fail on a fixed schedule")
    add("--no-inline", "don't inline calls")
    add("--no-osr", "don't compile a loop while it runs")
    add("--no-escape-analysis", "don't remove allocations")
    add("--jit-stats", "print the count of compiles and deopts")
    add("--perf-map", "name compiled code for Linux perf")
    add = group("the heap")
    add("--nursery", "fix the nursery's size", "SIZE", type=size(1024, 1 << 34, "from 1K to 16G"))
    add("--tlab", "the TLAB's size", "SIZE|off", type=lambda s: 0 if s == "off" else tlab(s))
    add("--gc-stats", "print the collector's statistics")
    add("--vm-log", "turn on these loggers, separated by commas", "LOGGERS")
    add(
        "--vm-log-mode", "print each record at once, or the last at exit", choices=["trace", "dump"]
    )
    add("--heap-snapshot", "save the live heap at exit", "FILE")
    return parser
