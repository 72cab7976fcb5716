"""`python -m jit`: explains a saved specialization log."""

import argparse
import sys
from collections.abc import Sequence

from jit.explain import format, text
from jit.explain.format import Decision, Located, Log, Plan, Sub
from profiler.support.command import BAD_FILE, NO_FILE, Failure, exit_code, say, write_report
from profiler.support.names import Named, subs_meant

EXTRAS = {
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
    if args.shown and args.format != "text":
        parser.error(f"{', '.join(EXTRAS)} are for --format text: jsonl always has everything")
    try:
        with open(args.log, "rb") as stream:
            log = format.read(stream)
    except OSError as error:
        raise Failure(NO_FILE, f"{args.log}: {error.strerror}") from None
    except format.LogError as error:
        raise Failure(BAD_FILE, f"{args.log}: {error}") from None
    if not log.complete:
        say("jit", f"warning: {args.log} is cut off; it is read as far as it goes")
    named = (
        Named(it.sub_id, it.plain_name or it.sub, it.sub, it.file, it.line) for it in log.all(Sub)
    )
    subs = None if args.sub is None else subs_meant(args.sub, named, args.log)
    if args.format == "text":
        write_report(text.report(log, subs, [name for names in args.shown for name in names]))
    else:
        lines = format.lines(log) if subs is None else map(format.encode, _records_of(log, subs))
        write_report("".join(line + "\n" for line in lines))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m jit",
        usage="%(prog)s [options] LOG",
        description="Explain a log made by: python -m interp --runcore speshlog --output LOG",
        epilog="exit codes: 2 usage, 65 not a readable log, 66 no such file",
    )
    add = parser.add_argument
    add("log", metavar="LOG")
    add("--sub", metavar="NAME", help="show only the subs of this name")
    add("--format", choices=["text", "jsonl"], default="text")
    for flag, (names, what) in EXTRAS.items():
        add(flag, dest="shown", action="append_const", const=names, default=[], help=f"show {what}")
    return parser


def _records_of(log: Log, subs: set[int]) -> list[Located]:
    """Those at the subs' own lines, and those of whatever was inlined in them."""
    units = {plan.unit for plan in log.all(Plan) if plan.sub_id in subs}
    return [
        each
        for each in log.all(Located)
        if each.sub_id in subs or (isinstance(each, Decision) and each.unit in units)
    ]


if __name__ == "__main__":
    sys.exit(main())
