"""Run the benchmarks against the peers that are installed, and print Markdown tables.

Every ratio is our figure over theirs, so below 1 is a win. README.md gives the method.
"""

import argparse
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from tabulate import tabulate

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]  # from here, `-m interp` needs no installing

# A program's full size is its own default. A tiny size only checks the output, and a short one
# takes about 0.2 s without the JIT.
SIZES = {
    "fib": {"tiny": 15, "short": 32},
    "richards": {"tiny": 1, "short": 7},
    "deltablue": {"tiny": 1, "short": 110},
    "nbody": {"tiny": 100, "short": 70_000},
    "binary_trees": {"tiny": 6, "short": 13},
    "fannkuch": {"tiny": 6, "short": 9},
    "spectral_norm": {"tiny": 10, "short": 280},
    "json": {"tiny": 1, "short": 10},
    "strings": {"tiny": 1, "short": 90},
    "maps": {"tiny": 1, "short": 8},
    "sorting": {"tiny": 1, "short": 5},
    "closures": {"tiny": 2, "short": 350},
    "exceptions": {"tiny": 1, "short": 130},
    "compiler": {"tiny": 1, "short": 18},
    "interpreter": {"tiny": 1, "short": 20},
    "queries": {"tiny": 1, "short": 60},
    "markdown": {"tiny": 1, "short": 80},
    "hashing": {"tiny": 1, "short": 60},
    "filter": {"tiny": 500, "short": 300_000, "full": 2_000_000},  # lines of input
}
PROGRAMS = [*SIZES, "one_line"]

NO_CODE_CACHE = ("--no-code-cache",)
PRIMING_RUNS = 2
INTERP = (sys.executable, "-m", "interp")
OURS = (*INTERP, *NO_CODE_CACHE)
PEERS = {
    "node": ("node",),
    # At its default limits LuaJIT keeps flushing its traces on `compiler`, and is 4 times slower.
    "luajit": ("luajit", "-Omaxtrace=20000", "-Omaxmcode=65536"),
    "luajit-joff": ("luajit", "-joff"),
    "lua5.4": ("lua5.4",),
    "cpython": (sys.executable,),
}
ENGINES = {"jit": (*OURS, "--jit-stats"), "no-jit": (*OURS, "--no-jit"), "cached": INTERP, **PEERS}
RUNCORES = {
    "sample": (*ENGINES["jit"], "--runcore", "sample"),
    "sample-saved": (*ENGINES["jit"], "--runcore", "sample", "--output", os.devnull),
    "subprof": (*ENGINES["jit"], "--runcore", "subprof"),
    "speshlog": (*ENGINES["jit"], "--runcore", "speshlog"),
    "subprof-exact": (*ENGINES["jit"], "--runcore", "subprof", "--ticks", "exact"),
    "subprof-no-jit": (*ENGINES["no-jit"], "--runcore", "subprof"),
}
COMMANDS = ENGINES | RUNCORES


class Job(NamedTuple):
    """One command line."""

    name: str
    engine: str
    size: str
    rounds: int


class Result(NamedTuple):
    """What a job took, in seconds and MiB."""

    process: float
    last_round: float
    compiling: float | None
    memory: float


class Ratio(NamedTuple):
    """A column that divides one engine's figure by another's, with the most that it should be."""

    ours: str
    theirs: str
    target: float | None = None
    goal: float | None = None
    on_worst: bool = False  # whether the worst program is judged, rather than the mean


@dataclass(frozen=True)
class Section:
    """One table: a figure for each engine, and ratios between them."""

    title: str
    ratios: list[Ratio]
    figure: Callable[[Result], float] = lambda result: result.process
    unit: str = "s"
    size: str = "full"
    names: tuple[str, ...] = tuple(SIZES)
    rounds: int | None = 1  # None for as many as --rounds says
    shows_compiling: bool = False


SECTIONS = {
    "jit": Section(
        "Whole process, with the JIT",
        [
            Ratio("jit", "luajit", 0.5),
            Ratio("jit", "node", 0.7),
            Ratio("jit", "node", 1.5, on_worst=True),
            Ratio("jit", "no-jit", 1.05, on_worst=True),
        ],
        shows_compiling=True,
    ),
    "cached": Section("Whole process, with the code cache", [Ratio("cached", "node", 0.5)]),
    "filter": Section("A line filter", [Ratio("jit", "cpython", 1)], names=("filter",)),
    "start-up": Section(
        "A one-line program", [Ratio("jit", "node")], names=("one_line",), rounds=0
    ),
    "start-up-memory": Section(
        "A one-line program's peak memory",
        [Ratio("jit", "node", 1)],
        figure=lambda result: result.memory,
        unit="MiB",
        names=("one_line",),
        rounds=0,
    ),
    "interpreter": Section(
        "Whole process, interpreters",
        [Ratio("no-jit", "lua5.4", 0.4), Ratio("no-jit", "luajit-joff", 1.2, 0.75)],
    ),
    "memory": Section(
        "Peak memory", [Ratio("jit", "node", 2, 1)], figure=lambda result: result.memory, unit="MiB"
    ),
    "warm": Section(
        "Warmed up",
        [Ratio("jit", "node", 1.2, 0.7), Ratio("jit", "luajit")],
        figure=lambda result: result.last_round,
        names=tuple(name for name in SIZES if name != "filter"),  # its input lasts one round
        rounds=None,
    ),
    "short": Section(
        "Whole process, short runs",
        [Ratio("jit", "no-jit", 1.1, 1.0)],
        size="short",
        shows_compiling=True,
    ),
    "runcores": Section(
        "Runcores, with the JIT",
        [
            Ratio("sample", "jit", 1.02),
            Ratio("sample-saved", "jit"),
            Ratio("subprof", "jit", 1.2),
            Ratio("speshlog", "jit", 1.1),
            Ratio("subprof-exact", "jit"),
        ],
    ),
    "runcores-running": Section(
        "Runcores, with the JIT but without start-up or the report",
        [Ratio("sample", "jit"), Ratio("subprof", "jit")],
        figure=lambda result: result.last_round,
    ),
    # An interpreter's pace is steady, so a short run will do once start-up is left out.
    "runcores-no-jit": Section(
        "Runcores, without the JIT or start-up",
        [Ratio("subprof-no-jit", "no-jit", 1.3)],
        figure=lambda result: result.last_round,
        size="short",
    ),
}


class RunFailed(Exception):
    """A job gave no result that can be trusted."""


def write_twins(folder: Path, names: Iterable[str]) -> None:
    """In another process, since a child's peak memory cannot read below ours."""
    sources = [path for name in names if (path := HERE / f"{name}.lox").exists()]
    command = [sys.executable, "-m", "programs.benchmarks.twins", str(folder), *map(str, sources)]
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit("The twins could not be written.")


def source_file(name: str, engine: str, scratch: Path) -> Path | None:
    """The version of a program that an engine runs, if there is one."""
    if engine == "cpython":
        paths = [HERE / f"{name}.py"]
    elif engine in PEERS:
        paths = [scratch / (name + (".js" if engine == "node" else ".lua"))]
    else:
        paths = [HERE / f"{name}.lox", HERE / f"{name}.txt"]
    return next((path for path in paths if path.exists()), None)


def input_file(job: Job, scratch: Path) -> Path:
    """The filter reads a web server's log, which is the same on every run."""
    if job.name != "filter":
        return Path(os.devnull)
    if not (path := scratch / f"{job.size}.log").exists():
        draw = random.Random(1).randrange
        with path.open("w") as log:
            for _ in range(SIZES["filter"][job.size]):
                page, status = draw(1 + draw(500)), (500, 404, 304, 200)[min(draw(50), 3)]
                log.write(f"10.0.{draw(256)}.{draw(256)} GET /page/{page} {status} {draw(9999)}\n")
    return path


def command_line(job: Job, scratch: Path) -> list[str]:
    separator = [] if job.engine in PEERS else ["--"]
    size = SIZES.get(job.name, {}).get(job.size)
    arguments = [str(job.rounds), *([str(size)] if size else [])]
    program = str(source_file(job.name, job.engine, scratch))
    return [*COMMANDS[job.engine], program, *separator, *arguments]


def measure(job: Job, scratch: Path, timeout: float) -> tuple[Result, str]:
    """Run a job once, and give its figures and its checksum."""
    cache = {"XDG_CACHE_HOME": str(scratch)} if job.engine == "cached" else {}
    with (
        input_file(job, scratch).open("rb") as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        start = time.perf_counter()
        child = subprocess.Popen(
            command_line(job, scratch),
            cwd=ROOT,
            # As after an install, and with output buffered as usual.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""} | cache,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )
        watchdog = threading.Timer(timeout, os.kill, (child.pid, signal.SIGKILL))
        watchdog.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            watchdog.cancel()
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        checksum, log = (file.read().decode(errors="replace").strip() for file in (stdout, stderr))

    if child.returncode and seconds >= timeout:
        raise RunFailed(f"stopped after {timeout:g} s")
    if child.returncode:
        raise RunFailed(f"exit code {child.returncode}: {log[-400:]}")
    rounds = re.findall(r"^\d+(?:\.\d+)?(?:e-\d+)?$", log, re.MULTILINE)
    if not checksum or len(rounds) < job.rounds:
        raise RunFailed("it did not print a checksum and a time for each round")
    stats = re.search(r"^jit: [\d,]+ compiles? in ([\d.]+) s", log, re.MULTILINE)
    result = Result(
        process=seconds,
        last_round=max(float(rounds[job.rounds - 1]) if job.rounds else 0, 1e-6),  # it may read 0
        compiling=float(stats[1]) if stats else None,
        memory=usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    )
    return result, checksum


def measure_all(jobs: list[Job], scratch: Path, repeats: int, timeout: float) -> dict[Job, Result]:
    """Give each job's fastest run. A job that fails or disagrees is reported and left out."""
    # Our runtime builds each runcore on first use, which is no part of what is measured.
    for engine in unique(job.engine for job in jobs if job.engine not in PEERS):
        try:
            measure(Job("fib", engine, "tiny", 1), scratch, timeout)
        except RunFailed as failure:
            note(f"FAILED {engine} cannot run a first program: {failure}")
            jobs = [job for job in jobs if job.engine != engine]

    # Engines take turns on each program, so that a change in the machine's load hits them alike.
    # Peers go first, so that theirs is the checksum to match.
    queue = jobs * repeats
    queue.sort(key=lambda job: PROGRAMS.index(job.name))
    runs: dict[Job, list[Result]] = {job: [] for job in jobs}
    checksums: dict[tuple[str, str], tuple[str, str]] = {}
    for number, job in enumerate(queue, 1):
        if job not in runs:
            continue
        label = f"[{number}/{len(queue)}] {job.name}, {job.engine}, {job.size} x{job.rounds}"
        try:
            for _ in range(PRIMING_RUNS if job.engine == "cached" and not runs[job] else 0):
                measure(job, scratch, timeout)
            result, checksum = measure(job, scratch, timeout)
            witness, expected = checksums.setdefault((job.name, job.size), (job.engine, checksum))
            if checksum != expected:
                raise RunFailed(f"it printed {checksum[-80:]!r}, and {witness} {expected[-80:]!r}")
        except RunFailed as failure:
            note(f"{label}: FAILED, {failure}")
            del runs[job]
        else:
            note(f"{label}: {result.process:.2f} s")
            runs[job].append(result)
    return {job: min(results, key=lambda result: result.process) for job, results in runs.items()}


def plan(
    section: Section, engines: list[str], scratch: Path, options: argparse.Namespace
) -> list[Job]:
    """The jobs that a section needs. Sections that need the same job share its result."""
    wanted = unique(engine for ratio in section.ratios for engine in (ratio.ours, ratio.theirs))
    rounds = options.rounds if section.rounds is None else section.rounds
    return [
        Job(name, engine, options.size or section.size, rounds)
        for name in options.names
        for engine in wanted
        if name in section.names and engine in engines and source_file(name, engine, scratch)
    ]


def report(section: Section, jobs: list[Job], results: dict[Job, Result]) -> list[list[str]]:
    """Print a section's table, and give its rows for the table of targets."""
    names = unique(job.name for job in jobs)
    engines = unique(job.engine for job in jobs)
    columns = {"program": [*names, "geometric mean"]}
    figures: dict[str, dict[str, float]] = {}

    def add_column(heading: str, values: dict[str, float], digits: int, mean: bool = True) -> None:
        cells = [f"{values[name]:.{digits}f}" if name in values else "-" for name in names]
        last = f"{geometric_mean(values.values()):.{digits}f}" if mean and values else ""
        columns[heading] = [*cells, last]

    for engine in engines:
        done = {job.name: results[job] for job in jobs if job.engine == engine and job in results}
        figures[engine] = {name: section.figure(result) for name, result in done.items()}
        add_column(f"{engine} ({section.unit})", figures[engine], 3 if section.unit == "s" else 0)
        if engine == "jit" and section.shows_compiling:
            compiling = {n: r.compiling for n, r in done.items() if r.compiling is not None}
            add_column("compiling (s)", compiling, 3, mean=False)

    verdicts = []
    for ratio in section.ratios:
        ours, theirs = figures.get(ratio.ours, {}), figures.get(ratio.theirs, {})
        if values := {name: ours[name] / theirs[name] for name in ours if name in theirs}:
            add_column(f"{ratio.ours} / {ratio.theirs}", values, 2)
            verdicts.append([section.title, *judge(ratio, values)])
    print_table(section.title, list(columns), zip(*columns.values(), strict=True))
    return verdicts


def judge(ratio: Ratio, values: dict[str, float]) -> list[str]:
    label = f"{ratio.ours} / {ratio.theirs}"
    value = geometric_mean(values.values())
    if ratio.on_worst:
        worst = max(values, key=values.__getitem__)
        label, value = f"{label}, worst ({worst})", values[worst]
    if ratio.target is None:
        verdict = ""
    elif value > ratio.target:
        verdict = "MISSED"
    else:
        verdict = "goal met" if ratio.goal and value <= ratio.goal else "met"
    limits = [f"{limit:.2f}" if limit else "" for limit in (ratio.target, ratio.goal)]
    return [label, str(len(values)), f"{value:.2f}", *limits, verdict]


def print_table(
    title: str, headers: list[str], rows: Iterable[Iterable[str]], text_columns: int = 1
) -> None:
    alignment = ["left"] * text_columns + ["right"] * (len(headers) - text_columns)
    table = tabulate(list(rows), headers, "pipe", disable_numparse=True, colalign=alignment)
    print(f"### {title}\n\n{table}\n")


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def list_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for word in text.split(","):
            if word not in choices:
                raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(choices)}")
        return unique(text.split(","))

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PROGRAMS)} (default: all)")
    add(
        "--sections",
        type=list_of(SECTIONS),
        default=list(SECTIONS),
        metavar="A,B",
        help=f"any of {', '.join(SECTIONS)} (default: all)",
    )
    add(
        "--engines",
        type=list_of(COMMANDS),
        default=list(COMMANDS),
        metavar="A,B",
        help=f"any of {', '.join(COMMANDS)} (default: all that are installed)",
    )
    add("--size", choices=["tiny", "short", "full"], help="use this size in every section")
    add("--repeats", type=positive, default=1, metavar="N", help="keep the fastest of N runs")
    add("--rounds", type=positive, default=3, metavar="N", help="round N is warm (default: 3)")
    add("--timeout", type=positive, default=300, metavar="SECONDS", help="a run's (default: 300)")
    options = parser.parse_intermixed_args()
    for name in options.names:
        if name not in PROGRAMS:
            parser.error(f"{name!r} is not one of {', '.join(PROGRAMS)}")
    options.names = unique(options.names or PROGRAMS)
    return options


def main(scratch: Path) -> int:
    options = parse_options()
    engines = [engine for engine in options.engines if shutil.which(COMMANDS[engine][0])]
    if missing := [engine for engine in options.engines if engine not in engines]:
        note(f"Not installed, so left out: {', '.join(missing)}")
    write_twins(scratch, options.names)
    plans = {name: plan(SECTIONS[name], engines, scratch, options) for name in options.sections}
    jobs = list(dict.fromkeys(job for planned in plans.values() for job in planned))
    if not jobs:
        note("Nothing to run: those sections have no use for those engines and programs.")
        return 2
    jobs.sort(key=lambda job: job.engine not in PEERS)
    results = measure_all(jobs, scratch, options.repeats, options.timeout)

    verdicts = []
    for name, planned in plans.items():
        section = SECTIONS[name]
        if options.size not in (None, section.size):
            section = replace(section, title=f"{section.title} ({options.size} size)")
        if planned:
            verdicts += report(section, planned, results)
    if verdicts:
        headers = ["section", "ratio", "programs", "measured", "target", "goal", "verdict"]
        print_table("Targets", headers, verdicts, text_columns=2)
    if failed := len(jobs) - len(results):
        note(f"{failed} of {len(jobs)} runs failed, and are left out of the tables.")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(main(Path(folder)))
    except KeyboardInterrupt:
        sys.exit(130)
