"""`python -m interp.inspect`, which reads saved heap snapshots."""

import argparse
import sys

from interp.inspect.leaks import ROWS, HeapSnapshot, load
from profiler.support.command import BAD_FILE, NO_FILE, Failure, exit_code, write_report

COMMAND = "interp.inspect"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"python -m {COMMAND}", description="Show what keeps a heap snapshot's objects alive."
    )
    parser.add_argument("snapshot", metavar="SNAPSHOT")
    parser.add_argument("--compare", metavar="OLD", help="show what has changed since this one")
    parser.add_argument(
        "--top", type=int, default=ROWS, metavar="N", help=f"rows in each table (default: {ROWS})"
    )
    return parser


def _read(path: str) -> HeapSnapshot:
    try:
        return load(path)
    except OSError as error:
        raise Failure(NO_FILE, f"can't read {path}: {error.strerror}") from None
    except ValueError as error:
        raise Failure(BAD_FILE, f"{path} is not a heap snapshot: {error}") from None


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if options.top < 1:
        _parser().error("--top must be 1 or more")

    def work() -> None:
        new, old = _read(options.snapshot), options.compare and _read(options.compare)
        write_report((new.compare(old, options.top) if old else new.report(options.top)) + "\n")

    return exit_code(COMMAND, work)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
