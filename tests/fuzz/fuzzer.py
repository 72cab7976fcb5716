"""Runs random programs in the VM and in the reference interpreter, and shrinks those that differ.

    python -m tests.fuzz FIRST_SEED COUNT [--modes MODE ...]
    python -m tests.fuzz --replay FILE [--modes MODE ...]

Even seeds are Lox and odd ones assembly. The VM runs in a child process, which may crash or hang.
In a cached mode a program runs twice, and then edited versions of it run under the same name.
"""

import argparse
import faulthandler
import math
import multiprocessing
import re
import time
import traceback
from contextlib import suppress
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path
from random import Random
from typing import NamedTuple

from interp.bytecode.errors import CompileError
from tests.fuzz import reference
from tests.fuzz.generator import Generator
from tests.fuzz.generator.syntax import Expression, Node, Statement
from tests.fuzz.generator.tangles import Tangle
from tests.fuzz.generator.texts import INPUT
from tests.support import engines

BUDGET = 120_000  # ops. A longer program is cut short by the op limit.
DEFAULT_MODES = ("no-jit", "eager", "stress", "blocking", "gcdebug", "cached", "cached-eager")
EDITS = 2  # of each program, in the modes that keep units in the cache


class Case(NamedTuple):
    text: str
    file: str
    max_ops: int | None  # without a limit, nothing counts ops, and the compiled code differs
    input: bytes = b""


class Fault(NamedTuple):
    mode: str
    kind: str  # "crash", "hang", "exception", or the field of the outcome that differs
    detail: str


program_of = lru_cache(1)(engines.compile_text)  # each mode's VM loads the same program


def _serve(connection):
    faulthandler.enable()
    while job := connection.recv():
        case, mode = job
        try:
            program = program_of(case.text, case.file)
            connection.send(engines.run(program, mode, case.max_ops, case.input))
        except Exception:
            connection.send(traceback.format_exc())


class Worker:
    """A process that runs cases, and is replaced when it dies or hangs."""

    def __init__(self, patience):
        self.patience, self.process = patience, None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
        self.process = None

    def check(self, case, mode, expected):
        if not self.process:
            context = multiprocessing.get_context("spawn")
            self.connection, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self.connection.send((case, mode))
            if self.connection.poll(self.patience):
                return compare(mode, expected, self.connection.recv())
            fault = Fault(mode, "hang", f"no result in {self.patience} s")
        except (EOFError, ConnectionError):
            self.process.join()
            fault = Fault(mode, "crash", f"exit status {self.process.exitcode}")
        self.__exit__()
        return fault


def compare(mode, expected, actual):
    if isinstance(actual, str):
        return Fault(mode, "exception", actual)
    for field, want, got in zip(expected._fields, expected, actual, strict=True):
        if want != got and not (field == "ops" and got is None):
            where = ""
            if field == "output":
                order = sorted if type(want) is reference.Lines else list
                sides = ([*order(each.split(b"\n")), None] for each in (want, got))
                pairs = zip(*sides, strict=False)
                line, (want, got) = next((n, p) for n, p in enumerate(pairs, 1) if p[0] != p[1])
                where = f"line {line}: "
            return Fault(mode, field, f"{where}expected {want!r:.300}, got {got!r:.300}")
    return None


def expect(case):
    """The reference's outcome, or None if the case is too large to use."""
    program = program_of(case.text, case.file)
    try:
        outcome = reference.run(program, case.max_ops or BUDGET, case.input)
    except reference.TooBig:
        return None
    return None if outcome.error == reference.OP_LIMIT and not case.max_ops else outcome


def make_case(generator, seed):
    """Half of the cases count ops, and a third of those are stopped part of the way through."""
    random = Random(seed)
    case = Case(generator.text(), f"seed{seed}{generator.syntax.suffix}", BUDGET, INPUT)
    try:
        expected, choice = expect(case), random.randrange(6)
    except CompileError:
        if type(generator) is Tangle:
            return case, None
        raise
    if expected and choice == 0:
        cut = case._replace(max_ops=random.randint(expected.ops // 2 + 1, expected.ops))
        if outcome := expect(cut):  # which threads never have
            return cut, outcome
    if expected and choice >= 3 and expected.error != reference.OP_LIMIT:
        case = case._replace(max_ops=None)
    return case, expected


def _inner(node, kind):
    """The outermost nodes of a kind inside this one."""
    for part in node:
        if type(part) is kind:
            yield part
        elif isinstance(part, Node):
            yield from _inner(part, kind)


def edits(generator, case, seed):
    """Cases that each differ from this one in a few expressions, with their outcomes."""
    random, nodes = Random(seed), [_whole(generator)]
    for node in nodes:  # which grows meanwhile
        nodes += (part for part in node if isinstance(part, Node))
    expressions = [node for node in nodes if type(node) is Expression and len(str(node)) < 40]
    for _ in range(EDITS):
        chosen = [(node, node[:]) for node in random.sample(expressions, min(3, len(expressions)))]
        for node, _ in chosen:
            node[:] = generator.syntax.constant(float(random.randrange(9)))
        edited = case._replace(text=generator.text())
        for node, before in chosen:
            node[:] = before
        with suppress(CompileError):
            if expected := expect(edited):
                yield edited, expected


def _whole(generator):
    return Node(getattr(generator.syntax, "subs", ""), generator.main.declarations, generator.tree)


def shrink(generator, still_fails, deadline):
    """Cut the generator's tree down for as long as `still_fails(text)`. Give the final text."""

    def visit(node, kinds):
        if type(node) in kinds and node:
            nothing = Node() if type(node) is Statement else generator.syntax.constant(1.0)
            for smaller in (nothing, *_inner(node, type(node))):
                before = node[:]
                if time.monotonic() < deadline and len(str(smaller)) < len(str(node)):
                    node[:] = smaller
                    if still_fails(generator.text()):
                        return visit(node, kinds)
                    node[:] = before
        for part in reversed(node):  # uses go before what they use
            if isinstance(part, Node):
                visit(part, kinds)

    for kinds in ([Statement], [Statement, Expression]):  # the large cuts first
        text = None
        while text != (text := generator.text()):
            visit(_whole(generator), kinds)
    return text


def save(worker, generator, case, fault, folder, seconds):
    def fault_of(text):
        smaller = case._replace(text=text)
        try:
            expected = expect(smaller)
        except CompileError:
            return None
        found = expected and worker.check(smaller, fault.mode, expected)
        return found if found and found.kind == fault.kind else None

    text = shrink(generator, fault_of, time.monotonic() + seconds)
    detail = (fault_of(text) or fault).detail.strip().splitlines()[-1]
    mark = "#" if generator.assembly else "//"
    notes = f"{mark} {fault.kind} in mode {fault.mode}: {detail}\n{mark} max ops: {case.max_ops}\n"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / case.file).write_text(text + notes)  # at the end, so that no line moves
    return folder / case.file


def fuzz(seeds, modes, folder, patience=60, shrink_seconds=60, make=Generator, ran=None):
    """Give a report for each seed that fails, as it is found. `ran` gets the usable seeds."""
    with Worker(patience) as worker:
        for seed in seeds:
            generator = make(seed)
            case, expected = make_case(generator, seed)
            if expected and ran is not None:
                ran.append(seed)
            for mode in modes if expected else ():
                runs = [(case, expected)]
                if "cached" in mode:
                    runs += [*runs, *edits(generator, case, seed), *runs]
                faults = (worker.check(each, mode, outcome) for each, outcome in runs)
                if fault := next(filter(None, faults), None):
                    path = save(worker, generator, case, fault, folder, shrink_seconds)
                    yield f"seed {seed}, {mode}, {fault.kind}: {fault.detail}\n    saved as {path}"
                    break


def replay(path, modes):
    """Run a file in this process, where a debugger can reach it."""
    text = path.read_text()
    limit = re.search(r"max ops: (\d+)", text)
    program, max_ops = engines.compile_text(text, path.name), limit and int(limit[1])
    expected = reference.run(program, max_ops, INPUT)
    for mode in modes:
        if fault := compare(mode, expected, engines.run(program, mode, max_ops, INPUT)):
            yield f"{mode}, {fault.kind}: {fault.detail}"


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__.split("\n")[0])
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("count", type=int, nargs="?", default=100)
    parser.add_argument("--modes", nargs="+", choices=engines.MODES, default=DEFAULT_MODES)
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run a saved program")
    parser.add_argument("--show", action="store_true", help="print the first seed's program")
    parser.add_argument("--small", action="store_true", help="make programs that run sooner")
    parser.add_argument("--tangles", action="store_true", help="make subs with no structure")
    parser.add_argument("--skip", action="store_true", help="take only every other seed")
    parser.add_argument("--threads", action="store_true", help="give every program threads")
    parser.add_argument("--save", type=Path, default=Path("build/fuzz"), metavar="FOLDER")
    parser.add_argument("--patience", type=float, default=60, help="seconds that make a hang")
    parser.add_argument("--shrink", type=float, default=60, help="seconds to shrink each failure")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no seed after this")
    options = parser.parse_args()
    make = (
        Tangle
        if options.tangles
        else partial(Generator, small=options.small, spawns=options.threads)
    )
    if options.show:
        print(make(options.first_seed).text(), end="")
        return 0
    modes = options.modes
    seeds = range(options.first_seed, options.first_seed + options.count, 1 + options.skip)
    end, ran = time.monotonic() + options.seconds, []
    seeds = takewhile(lambda _: time.monotonic() < end, seeds)
    reports = fuzz(seeds, modes, options.save, options.patience, options.shrink, make, ran)
    failures = 0
    for report in replay(options.replay, modes) if options.replay else reports:
        print(report, flush=True)
        failures += 1
    print(
        f"{failures} failed of {1 if options.replay else len(ran)}, in the modes {', '.join(modes)}"
    )
    return int(failures > 0)
