"""The command line's options. Each is declared once: here, or for the JIT in jit/options.py."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from interp.native.heap.state import RefillPolicy
from jit.options import SWITCHES, JitOptions

UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
PROGRAM, RUNCORES, LIMITS, JIT, HEAP = "the program", "runcores", "limits", "the JIT", "the heap"
OWN = "language."  # starts the name of an attribute that holds one of the language's own options


def _number(convert: Callable[[str], Any], least: float, most: float, wanted: str) -> Any:
    def read(text: str) -> Any:
        from argparse import ArgumentTypeError

        try:
            if least <= (value := convert(text)) <= most:
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"{text!r} is not {wanted}")

    return read


def _size(least: int, most: int, wanted: str, off: bool = False) -> Any:
    def to_bytes(text: str) -> int:
        if match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)(?:i?b)?", text.lower()):
            return int(float(match[1]) * UNITS[match[2]])
        return 0 if off and text == "off" else -1

    return _number(to_bytes, least, most, f"a size {wanted}, such as 512K or 64M")


COUNT = _number(int, 0, 2**63 - 1, "a whole number")
POSITIVE = _number(int, 1, 2**31 - 1, "a whole number above 0")
THREADS = _number(int, 0, 10_000, "a whole number up to 10,000")
LOG_SIZE = _number(int, 1, 1 << 24, "a whole number from 1 to 16,777,216")
DURATION = _number(float, 1e-9, 1e9, "a duration")
HEAP_SIZE = _size(64 << 10, 1 << 60, "of 64K or more")
NURSERY_SIZE = _size(1024, 1 << 34, "from 1K to 16G")
TLAB_SIZE = _size(0, 1 << 30, "up to 1G", off=True)


class _Option:
    """An attribute of Options, which reads as its default until the parser sets it."""

    def __init__(self, section: str, keyword: str = "", **for_argparse: Any) -> None:
        self.section, self.keyword, self.for_argparse = section, keyword, for_argparse

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.flag = name, "--" + name.replace("_", "-")

    def __get__(self, options: object, owner: type) -> Any:
        return self.for_argparse.get("default")


def flag(section: str, help: str) -> Any:
    return _Option(section, help=help, action="store_true", default=False)


def option(section: str, help: str, value: str | None = None, read: Any = str, **more: Any) -> Any:
    """`more` is for argparse, except `keyword`: a runcore's constructor gets the value by that."""
    return _Option(section, help=help, metavar=value, type=read, **more)


class Options:
    program: str | None = None
    help = False
    args: Sequence[str] = ()
    jit = JitOptions()

    lang: str | None = option(PROGRAM, "its language: one of those below, or module:Class", "NAME")
    disasm: bool = flag(PROGRAM, "print it as assembly, and don't run it")
    stack_maps: bool = flag(PROGRAM, "with --disasm, show the live slots at each safepoint")
    steps: bool = flag(PROGRAM, "with --disasm, show the steps that the ops are folded into")
    no_code_cache: bool = flag(PROGRAM, "don't use or keep its compiled form in the cache folder")

    runcore: str = option(
        RUNCORES, "a name, or module:Class (default: plain)", "NAME", default="plain"
    )
    runcore_option: list[str] | None = option(
        RUNCORES, "a keyword for its constructor; may be repeated", "NAME=VALUE", action="append"
    )
    list_runcores: bool = flag(RUNCORES, "list the runcores, and exit")
    output: str | None = option(RUNCORES, "save the runcore's dump or log", "FILE")
    ticks: str | None = option(
        RUNCORES, "how a profiler measures time", choices=["sampled", "exact"], keyword="ticks"
    )
    rate: int | None = option(
        RUNCORES, "a profiler's samples per second", "HZ", POSITIVE, keyword="rate"
    )
    gc_every: int | None = option(
        RUNCORES, "gcdebug collects after every N allocations", "N", POSITIVE, keyword="every"
    )

    max_ops: int | None = option(LIMITS, "stop after this many ops", "N", COUNT)
    timeout: float | None = option(LIMITS, "stop after this long", "SECONDS", DURATION)
    max_heap: int | None = option(LIMITS, "cap the heap", "SIZE", HEAP_SIZE)
    max_threads: int | None = option(
        LIMITS, "cap the unfinished threads (default: 256)", "N", THREADS
    )

    jit_stats: bool = flag(JIT, "print the count of compiles and deopts")

    nursery: int | None = option(HEAP, "fix the nursery's size", "SIZE", NURSERY_SIZE)
    tlab: int | None = option(HEAP, "the TLAB's size", "SIZE|off", TLAB_SIZE)
    tlab_policy: str | None = option(
        HEAP, "when a TLAB is replaced", choices=[each.name.lower() for each in RefillPolicy]
    )
    verify_maps: bool = flag(HEAP, "check the stack maps at each collection")
    gc_stats: bool = flag(HEAP, "print the collector's statistics")
    vm_log: str | None = option(HEAP, "turn on these loggers, separated by commas", "LOGGERS")
    vm_log_mode: str | None = option(
        HEAP, "print each record at once, or the last at exit", choices=["trace", "dump"]
    )
    vm_log_size: int | None = option(
        HEAP, "the records that a dump has of each thread (default: 4096)", "N", LOG_SIZE
    )
    vm_log_file: str | None = option(HEAP, "write the records here, and not to stderr", "FILE")
    skip_scans: int | None = option(HEAP, "log nothing of the first N stack scans", "N", COUNT)
    heap_snapshot: str | None = option(HEAP, "save the live heap, and show its owners", "FILE")
    heap_snapshot_at: str | None = option(
        HEAP, "when to take it (default: the end, unless little is left)", choices=["end", "peak"]
    )

    def for_runcore(self) -> list[tuple[str, str, Any]]:
        """The flag, the keyword and the value of each option given for the runcore."""
        found = [(each.flag, each.keyword, getattr(self, each.name)) for each in _DECLARED]
        return [
            (flag, keyword, value)
            for flag, keyword, value in found
            if keyword and value is not None
        ]

    def for_language(self) -> dict[str, Any]:
        """The options given for the language, by keyword."""
        found = vars(self).items()
        return {name.removeprefix(OWN): value for name, value in found if name.startswith(OWN)}


_DECLARED = [each for each in vars(Options).values() if isinstance(each, _Option)]


def parse(argv: list[str]) -> Options:
    """Exits with code 2 if the options can't be read."""
    options = Options()
    if "--" in argv:
        argv, options.args = argv[: argv.index("--")], argv[argv.index("--") + 1 :]
    if _parse_plainly(argv, options):
        return options
    from interp.cli import languages

    parser = _parser()
    first, unknown = parser.parse_known_args(argv, Options())
    if ":" in f"{first.lang}{first.runcore}" and not sys.flags.safe_path:
        sys.path.append("")  # unlike `python -m`, a command doesn't look in the working directory
    if first.help:
        print(parser.format_help(), languages.help_text(first.lang), sep="\n", end="", flush=True)
        parser.exit()
    if unknown and (kind := languages.guess(first.lang, argv, _parser)):
        languages.add_options(parser, kind, OWN)
    _, unknown = parser.parse_known_args(argv, options)
    if unknown:
        hint = "" if unknown[0].startswith("-") else " (the program's own arguments go after --)"
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    options.jit = JitOptions(**{each.field: vars(options).pop(each.flag) for each in SWITCHES})
    return options


def _parse_plainly(argv: list[str], options: Options) -> bool:
    """Reads a program and flags that take no value, as argparse takes longer than many runs."""
    own = {each.flag: each.name for each in _DECLARED if "type" not in each.for_argparse}
    switches = {each.flag: each.field for each in SWITCHES if not each.value}
    rest = [word for word in argv if word not in own and word not in switches]
    if len(rest) != 1 or rest[0].startswith("-"):
        return False
    options.program = rest[0]
    vars(options).update({own[word]: True for word in argv if word in own})
    fields = [switches[word] for word in argv if word in switches]
    options.jit = JitOptions(**{field: not getattr(Options.jit, field) for field in fields})  # type: ignore[arg-type]
    return True


def _parser() -> Any:
    import argparse

    from profiler.support.invocation import VERSION, command_for

    parser = argparse.ArgumentParser(
        prog=command_for("interp"),
        usage="%(prog)s [options] PROGRAM [-- ARGS...]",
        description="Run a program. Its suffix tells its language, and - is stdin. "
        "With --lang and no PROGRAM, a terminal gets a REPL.",
        epilog="exit codes: 2 usage, 65 a bad program, 66 no such file, "
        "70 a runtime error or a limit, 130 Ctrl-C",
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this help, and exit")
    parser.add_argument(
        "--version",
        action="version",
        version=f"interp {VERSION}",
        help="show the version, and exit",
    )
    parser.add_argument("program", nargs="?", metavar="PROGRAM", help=argparse.SUPPRESS)
    titles = dict.fromkeys(each.section for each in _DECLARED)
    sections = {title: parser.add_argument_group(title) for title in titles}
    for switch in SWITCHES:
        default = getattr(Options.jit, switch.field)
        how: dict[str, Any] = {"action": "store_const", "const": not default}
        if switch.value:
            read = COUNT if switch.value == "N" else str
            how = {"metavar": switch.value, "type": read, "choices": switch.choices}
        sections[JIT].add_argument(
            switch.flag, dest=switch.flag, default=default, help=switch.help, **how
        )
    for each in _DECLARED:
        sections[each.section].add_argument(each.flag, **each.for_argparse)
    return parser
