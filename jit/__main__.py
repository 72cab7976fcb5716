"""`python -m jit`: explains a saved specialization log."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from jit.explain import format, text
from jit.explain.format import Compile, Decision, Located, Log, Plan, Sub
from profiler.support.command import BAD_FILE, NO_FILE, USAGE, Failure, exit_code, say, write_report
from profiler.support.invocation import VERSION, command_for
from profiler.support.names import Named, is_meant, subs_meant

MAIN = "main"  # the first thread
EXTRAS = {
    "--events": (["events"], "what the JIT did, in order of time"),
    "--entries": (["entries"], "the raw entries"),
    "--code": (["bytecode", "specialised"], "the code before and after specialisation"),
    "--llvm": (["llvm"], "the LLVM IR"),
    "--asm": (["assembly"], "the machine code"),
}


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code("jit", lambda: _run(argv))


def _run(argv: Sequence[str] | None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if (args.shown or args.top is not None) and args.format != "text":
        parser.error(
            f"--top, --all, {', '.join(EXTRAS)} are for --format text: jsonl always has everything"
        )
    try:
        with open(args.log, "rb") as stream:
            log = format.read(stream)
    except OSError as error:
        raise Failure(NO_FILE, f"{args.log}: {error.strerror}") from None
    except format.LogError as error:
        raise Failure(BAD_FILE, f"{args.log}: {error}") from None
    if not log.complete:
        say("jit", f"warning: {args.log} is cut off; it is read as far as it goes")
    if args.thread is not None:
        log = _thread(log, args.thread, args.log)
    chosen = [(log, None)] if args.sub is None else _having(log, args.sub, args.log)
    if args.format == "text":
        shown = [name for names in args.shown for name in names]
        # Whoever asks about one sub wants all that there is to say of it.
        top = args.top if args.top is not None else text.TOP if args.sub is None else 0
        write_report("\n".join(text.report(it, subs, shown, top or None) for it, subs in chosen))
    else:
        write_report("".join(line + "\n" for each in chosen for line in _lines(*each)))


def _thread(log: Log, spelling: str, path: str) -> Log:
    """A function may name several threads. The others then follow the first, as its `threads`."""
    names = [each.header.thread or MAIN for each in (log, *log.threads)]
    found = [number for number, name in enumerate(names) if spelling in _spellings(name)]
    if not found:
        raise Failure(USAGE, f"{path} has no thread named {spelling}: try {', '.join(names[:20])}")
    first, *others = found
    return replace(log.by_thread()[first], threads=[log.threads[it - 1] for it in others])


def _spellings(name: str) -> tuple[str, ...]:
    """`thread 2 (f) and 3 later` also goes by `thread 2 (f)`, `thread 2`, `2` and `f`."""
    parts = re.fullmatch(r"((thread (\d+)) \((.*)\))(?: and .* later)?", name, re.DOTALL)
    return name, *(parts.groups() if parts else ())


def _having(log: Log, spelling: str, path: str) -> list[tuple[Log, set[int] | None]]:
    """The threads that have such subs, each with its own ids for them."""
    threads = log.by_thread()
    named = [
        [
            Named(it.sub_id, it.plain_name or it.sub, it.sub, it.file, it.line)
            for it in each.all(Sub)
        ]
        for each in threads
    ]
    subs_meant(spelling, chain(*named), path)
    found = ({it.number for it in each if is_meant(spelling, it)} for each in named)
    return [(each, subs) for each, subs in zip(threads, found, strict=True) if subs]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=command_for("jit"),
        usage="%(prog)s [options] LOG",
        description="Explain a log made by: "
        f"{command_for('interp')} --runcore speshlog --output LOG",
        epilog="exit codes: 2 usage, 65 not a readable log, 66 no such file",
    )
    add = parser.add_argument
    add(
        "--version",
        action="version",
        version=f"interp {VERSION}",
        help="show the version, and exit",
    )
    add("log", metavar="LOG")
    add("--sub", metavar="NAME", help="show only the subs of this name, and what inlined them")
    add("--thread", metavar="NAME", help=f"show only this thread. The first is {MAIN}.")
    rows = parser.add_mutually_exclusive_group().add_argument
    rows("--top", type=_count, metavar="N", help=f"show N findings ({text.TOP}); 0 shows all")
    rows("--all", dest="top", action="store_const", const=0, help="show all of them")
    add("--format", choices=["text", "jsonl"], default="text")
    for flag, (names, what) in EXTRAS.items():
        add(flag, dest="shown", action="append_const", const=names, default=[], help=f"show {what}")
    return parser


def _count(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number")
    return int(word)


def _lines(log: Log, subs: set[int] | None) -> Iterator[str]:
    """For subs, the records of their own lines, of what they inlined, and of what inlined them."""
    if subs is None:
        yield from format.lines(log)
        return
    units = {plan.unit for plan in log.all(Plan) if plan.sub_id in subs}
    calls = text.inlinings(log, subs)
    callers, wanted = {call.unit for call in calls}, set(map(id, calls))
    if log.header.thread:
        yield format.encode(replace(log.header, kind="thread"))
    for each in log.all(Located):
        unit = each.unit if isinstance(each, Decision) else None
        is_caller = unit in callers and (isinstance(each, Plan | Compile) or id(each) in wanted)
        if each.sub_id in subs or unit in units or is_caller:
            yield format.encode(each)


if __name__ == "__main__":
    sys.exit(main())
