"""`python -m profiler`."""

import argparse
import json
import math
import os
from collections.abc import Sequence

from profiler import dump
from profiler.compare import Comparison
from profiler.formats import callgrind, chrome, export, folded, pprof, speedscope, text
from profiler.formats.html import page
from profiler.formats.tracks import tracks
from profiler.merge import MergeError, just_thread, merge
from profiler.model import Profile
from profiler.report import ORDERS, Report, at_assembly_positions
from profiler.stacks import weights
from profiler.support.command import BAD_FILE, NO_FILE, USAGE, Failure, exit_code, say, write_report
from profiler.support.files import same_file, write_atomically
from profiler.support.invocation import VERSION, command_for
from profiler.support.names import Named, subs_meant
from profiler.support.wording import writing_to

GREW = 1  # an exit code
FORMATS = ["text", "json", "html", "callgrind", "folded", "pprof", "speedscope", "chrome", "dump"]
NEED_COUNTS = {"ops", "total-ops", "hits", "calls", "allocated"}  # of the weights and orders


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code("profiler", lambda: _run(_parser().parse_intermixed_args(argv)))


def _run(args: argparse.Namespace) -> None:
    _check_options(args)
    report = _report(args.dumps, args)
    with writing_to(1 if args.output is None else None):
        if args.compare is None:
            _write(_render(report, args), args)
        else:
            _compare(Comparison(_report([args.compare], args), report), args)


def _parser() -> argparse.ArgumentParser:
    def count(word: str) -> int:
        if int(word) < 0:
            raise ValueError
        return int(word)

    def percentage(word: str) -> float:
        value = float(word.removesuffix("%"))
        if not 0 <= value < math.inf:
            raise ValueError
        return value

    parser = argparse.ArgumentParser(
        prog=command_for("profiler"),
        usage="%(prog)s [options] DUMP [DUMP ...]",
        description="Report on a dump made by: "
        f"{command_for('interp')} --runcore subprof --output DUMP",
        epilog="exit codes: 1 over the threshold, 2 usage, 65 not a readable dump, 66 no such file",
    )
    add = parser.add_argument
    add(
        "--version",
        action="version",
        version=f"interp {VERSION}",
        help="show the version, and exit",
    )
    add("dumps", metavar="DUMP", nargs="+", help="several are merged into one")
    add("--format", choices=FORMATS, default="text")
    add("--thread", metavar="NAME", help="show only this guest thread")
    add("--output", metavar="FILE", help="write here instead of to stdout")
    add("--by", choices=["sub", "line", "op"], help="what a row or a folded frame is (sub)")
    add("--position", choices=["source", "asm"], default="source", help="which lines to cite")
    add("--levels", action="store_true", help="keep recursion levels apart in calls: f, f'1, ...")
    add("--weight", choices=["time", "ops"], help="the cost in folded stacks and flame graphs")
    add = parser.add_argument_group("text reports").add_argument
    add("--sort", choices=list(ORDERS), help="the order of rows (time); a sub's hits are its calls")
    add("--top", type=count, metavar="N", help="show N rows (20); 0 shows all")
    add("--sub", metavar="NAME", help="show only the subs of this name")
    add("--annotate", action="store_true", help="show the source, with each line's cost")
    add("--calls", action="store_true", help="show callers and callees")
    add("--jit", action="store_true", help="show compiles and deopts")
    add = parser.add_argument_group("comparing").add_argument
    add("--compare", metavar="OLD", help="show what changed from the dump OLD to DUMP")
    add("--threshold", type=percentage, metavar="PERCENT", help="exit 1 if total ops grew by more")
    return parser


def _check_options(args: argparse.Namespace) -> None:
    def refuse(names: str, reason: str) -> None:
        for name in names.split():
            value = getattr(args, name)
            if value is not None and value is not False:
                raise Failure(USAGE, f"--{name} {reason}")

    if args.format != "text":
        refuse("sort top sub annotate calls jit", "is only for --format text")
    if args.format not in ("folded", "html", "pprof", "speedscope"):
        refuse("weight", "is only for --format folded, html, pprof or speedscope")
    if args.format not in ("text", "json", "html"):
        refuse("levels", "is only for --format text, json or html")
    if args.compare is None:
        refuse("threshold", "needs --compare")
    else:
        refuse("sort sub annotate calls jit levels", "does not go with --compare")
        if args.format not in ("text", "json", "html") or args.by == "op":
            raise Failure(USAGE, "--compare gives text, json or html, by sub or line")
    if args.format == "pprof" and args.output is None and os.isatty(1):
        raise Failure(USAGE, "--format pprof is binary: give --output")
    if args.output and any(same_file(args.output, p) for p in (*args.dumps, args.compare) if p):
        raise Failure(USAGE, f"--output would overwrite the dump {args.output}")
    args.dump = " + ".join(args.dumps)
    args.top = 20 if args.top is None else args.top


def _report(paths: Sequence[str], args: argparse.Namespace) -> Report:
    profiles = [_load(path) for path in paths]
    try:
        profile = merge(profiles) if paths[1:] else profiles[0]
    except MergeError as error:
        raise Failure(USAGE, f"can't merge {paths[0]} with {paths[error.index]}: {error}") from None
    for file in sorted(profile.sources.keys() - {f for each in profiles for f in each.sources}):
        say("profiler", f"the dumps have different texts of one file, so one is shown as {file}")
    if args.thread is not None:
        profile = _thread(profile, args.thread, " + ".join(paths))
    return Report(at_assembly_positions(profile) if args.position == "asm" else profile)


def _load(path: str) -> Profile:
    try:
        return dump.load(path)
    except OSError as error:
        raise Failure(NO_FILE, f"{path}: {error.strerror}") from None
    except dump.DumpError as error:
        raise Failure(BAD_FILE, f"{path}: {error}") from None


def _thread(profile: Profile, name: str, path: str) -> Profile:
    for thread in profile.threads:
        if thread.name == name:
            return just_thread(profile, thread)
    names = ", ".join(thread.name for thread in profile.threads)
    known = f"it has {names}" if names else "the run had only one"
    raise Failure(USAGE, f"{path} has no thread named {name}: {known}")


def _render(report: Report, args: argparse.Namespace) -> str | bytes:
    counted = report.profile.counted
    if not counted and {args.weight, args.sort} & NEED_COUNTS:
        raise Failure(USAGE, f"{args.dump} has no counts: make it with --runcore subprof")
    # A run too short to be sampled still has its ops to show.
    weight = args.weight or ("ops" if counted and not report.total_ticks else "time")
    match args.format:
        case "json":
            return json.dumps(export.data(report, args.levels), indent=1) + "\n"
        case "callgrind":
            return callgrind.render(report)
        case "chrome":
            if not tracks(report):
                raise Failure(USAGE, f"{args.dump} has no timeline: it is old, or of several runs")
            return chrome.render(tracks(report))
        case "dump":
            return dump.dumps(report.profile)
        case "html":
            return page.render(report, weight, args.levels)
        case "folded":
            _warn_of_graphs(report, [weight])
            return folded.render(report, weight, args.by or "sub")
        case "pprof":
            _warn_of_graphs(report, weights(report.profile))
            return pprof.render(report, weight)
        case "speedscope":
            _warn_of_graphs(report, weights(report.profile))
            return speedscope.render(report, weight, args.by or "sub")
    return _text(report, args)


def _warn_of_graphs(report: Report, shown: Sequence[str]) -> None:
    for caveat in dict.fromkeys(text.graph_caveat(report, weight) for weight in shown):
        if caveat:
            say("profiler", caveat)


def _text(report: Report, args: argparse.Namespace) -> str:
    named = [
        Named(index, sub.name, sub.qualified_name, sub.file, sub.line)
        for index, sub in enumerate(report.profile.subs)
    ]
    subs = range(len(named)) if args.sub is None else sorted(subs_meant(args.sub, named, args.dump))
    by, order, calls = args.by or "sub", args.sort or "time", args.calls or args.levels
    parts = [text.heading(report)]
    if report.profile.threads:
        parts.append(text.threads(report, args.top))
    if args.by or not (args.annotate or calls or args.jit):
        rows = [row for row in report.rows(by, order) if row.sub in subs]
        parts.append(text.costs(report, by, rows, args.top, keep=order))
    if args.annotate:
        parts.append(text.annotated(report, subs))
    if calls:
        rows = [row for row in report.rows("sub", order) if row.sub in subs]
        parts.append(text.calls(report, rows, args.top, args.levels))
    if args.jit:
        parts.append(text.jit(report, subs))
    return "\n\n".join(parts) + "\n"


def _compare(comparison: Comparison, args: argparse.Namespace) -> None:
    if args.threshold is not None and not comparison.counted:
        raise Failure(USAGE, "--threshold needs counts: make both dumps with --runcore subprof")
    if args.format == "json":
        _write(json.dumps(comparison.data(), indent=1) + "\n", args)
    elif args.format == "html":
        if args.weight == "ops" and not comparison.counted:
            raise Failure(USAGE, "--weight ops needs counts: make both with --runcore subprof")
        weight = args.weight or ("ops" if comparison.counted else "time")
        _write(page.render(comparison.new, weight, comparison=comparison), args)
    else:
        _write(comparison.text([args.by] if args.by else ["sub", "line"], args.top) + "\n", args)
    old, new = comparison.old, comparison.new
    if old.profile.ending != new.profile.ending:
        differently = f"the runs ended differently: {old.profile.ending}, then {new.profile.ending}"
        if args.threshold is not None:  # a run that was cut short must not pass for a cheap one
            raise Failure(GREW, differently)
        say("profiler", differently)
    if args.threshold is not None and comparison.exceeds(args.threshold):
        growth = f"from {old.total_ops:,} to {new.total_ops:,}"
        raise Failure(GREW, f"ops grew {growth}, over the threshold of {args.threshold:g}%")


def _write(content: str | bytes, args: argparse.Namespace) -> None:
    if args.output is None:
        write_report(content, None if args.format == "text" else "utf-8")
        return
    try:
        write_atomically(args.output, content.encode() if isinstance(content, str) else content)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise Failure(USAGE, f"can't write {args.output}: {error.strerror}") from None
