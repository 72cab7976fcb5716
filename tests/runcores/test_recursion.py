"""Totals, edges, levels and graphs of generated recursive programs, against a plain tracer."""

import random
import time
from collections import Counter
from functools import cache
from itertools import count, groupby

import pytest

import runcores
from interp import VM, JitOptions
from profiler.formats import folded, text
from profiler.stacks import cut_share
from runcores.profiling.native import counting
from runcores.profiling.native.calls import LAST_LEVEL
from runcores.profiling.record import sampler, tallies
from tests.support.runs import TIERS, profiled, report_of, sub_row

WARM = JitOptions(strict=True, blocking=True)  # with feedback, so that it inlines


def program(seed, tail_calls=True, turns=6):
    """Subs that call each other until their fuel `n` is spent, steered by the global `dice`."""
    rng, labels = random.Random(seed), count()
    names = [f"s{number}" for number in range(rng.randint(1, 5))]

    def sometimes(code):
        label = f"skip{next(labels)}"
        roll = "load_global dice,push 75,mul,push 74,add,push 65537,mod,dup,store_global dice"
        return f"{roll},push {rng.randint(15000, 60000)},gt,jump_if_true {label},{code},{label}:"

    def statement(spend):
        label, callee = f"l{next(labels)}", rng.choice(names)
        call = f"load_global {callee},load n,push {spend},sub"
        choices = [f"{call},call 1,pop"] * 4 + [
            f"try {label},{call},call 1,end_try,{label}:,pop",
            f"load_global each,load_global {callee},load n,push {spend},sub,call 2,pop",
            "load_global pair,load n,call 1,load_global leaf,load n,call 1,add,pop",
            sometimes("push 1,throw"),
            *[f"{call},tail_call 1"] * tail_calls,
        ]
        return f".line {rng.randint(1, 3)}," + sometimes(rng.choice(choices))

    subs = [
        f".sub {name} n,load n,push 0,lt,jump_if_true done,"
        + ",".join(statement(spend) for spend in (2, 2, 3))
        + f",load n,push 8,gt,jump_if_false done,load_global {rng.choice(names)},"
        "load n,push 1,sub,call 1,ret,done:,load_global probe,call 0,ret,.end"
        for name in names
    ]
    return ",".join(
        [
            ".sub leaf n,load n,push 1,add,ret,.end",
            ".sub pair n,load_global leaf,load_global leaf,load n,call 1,call 1,ret,.end",
            ".sub each f n,load f,load n,call 1,ret,.end",
            ".sub deep n,load n,push 0,gt,jump_if_false end,load_global deep,load n,push 1,sub",
            "call 1,ret,end:,try out,load_global s0,push 7,call 1,end_try,out:,ret,.end",
            *subs,
            f"push {seed},store_global dice,push 0,store i,again:",
            f"load_global deep,load i,push 7,mod,push {LAST_LEVEL // 4},mul,call 1,pop",
            f"load i,push 1,add,store i,load i,push {turns},lt,jump_if_true again",
        ]
    ).replace(",", "\n")


class Tracer(runcores.Stepper):
    """Keeps the whole stack, and charges each op to all that is on it."""

    def __init__(self):
        self.stack, self.site = (), ("(root)", 0, 0)
        self.stacks, self.calls = Counter(), Counter()

    def on_op(self, frame):
        self.stacks[self.stack] += 1
        self.site = frame.name, self.stack[-1][-1], frame.line

    def on_call(self, frame):
        level = sum(name == frame.name for *_, name, _ in self.stack)
        self.stack += ((*self.site, frame.name, level),)
        self.calls[self.stack[-1]] += 1

    def on_return(self, frame):
        self.stack = self.stack[:-1]


def figures_of(stacks):
    """Each sub's total, each edge's, each pair of levels', and each folded stack's own cost."""
    subs, edges, levels, graph = Counter(), Counter(), Counter(), Counter()
    for stack, cost in stacks.items():
        names = [callee for *_, callee, _ in stack]
        subs.update(dict.fromkeys(names, cost))
        edges.update({(caller, line, callee): cost for caller, _, line, callee, _ in stack})
        levels.update({capped(*call): cost for call in stack if call[-1] <= LAST_LEVEL})
        is_first = [name not in names[:at] for at, name in enumerate(names)] + [True]
        kept = [name for at, name in enumerate(names) if is_first[at] or is_first[at + 1]]
        graph[";".join(name for name, _ in groupby(kept))] += cost
    return subs, edges, levels, graph


def capped(caller, caller_level, line, callee, level):
    return caller, min(caller_level, LAST_LEVEL), line, callee, min(level, LAST_LEVEL)


def reported(report, cost):
    def edge(call):
        line = report.position(call.caller, call.site)[1]
        return report.name(call.caller), line, report.name(call.callee)

    levels = Counter()
    for call in report.edges(levels=True):
        caller, line, callee = edge(call)
        levels[caller, call.caller_level, line, callee, call.callee_level] = getattr(call, cost)
    subs = {report.name(row.sub): getattr(row, f"total_{cost}", 0) for row in report.subs}
    edges = {edge(call): getattr(call, cost) for call in report.edges()}
    stacks = folded.render(report, "time" if cost == "ticks" else "ops").splitlines()
    graph = {path: int(cost) for path, cost in (stack.rsplit(" ", 1) for stack in stacks)}
    return +Counter(subs), +Counter(edges), +levels, Counter(graph)


PROBE = ".sub probe\npush 0\nret\n.end\n"


@cache
def traced(source):
    with VM(runcore=Tracer()) as vm:
        vm.run(source, lang="asm")
        return vm.runcore


def check_counts(source, jit, ticks="sampled"):
    tracer, report = traced(source), profiled(source, jit, lang="asm", options={"ticks": ticks})
    assert reported(report, "ops") == figures_of(tracer.stacks)
    calls = Counter()
    for call, made in tracer.calls.items():
        calls[capped(*call)] += made
    assert reported(report, "calls")[2] == calls
    return report


@pytest.fixture(params=[0, 4, 40, tallies.WHOLE])
def any_room(request, monkeypatch):
    """A large program has no room for all its contexts, and counts the rest in a slower way."""
    monkeypatch.setattr(tallies, "WHOLE", request.param)


@pytest.mark.parametrize("seed", range(10))
def test_counts_are_exact(seed, any_room):
    check_counts(PROBE + program(seed), False)


@pytest.mark.parametrize(("seed", "tier"), [(1, "eager"), (2, "stress")])
def test_counts_are_exact_in_compiled_code(seed, tier):
    check_counts(PROBE + program(seed), TIERS[tier])


def test_counts_are_exact_where_calls_are_inlined(any_room):
    source = """.sub leaf n,load n,push 1,add,ret,.end
    .sub pair n,load_global leaf,load_global leaf,load n,call 1,call 1,ret,.end
    .sub tree n,load_global pair,load n,call 1,pop,load n,push 2,lt,jump_if_true done
    load_global tree,load n,push 1,sub,call 1,load_global tree,load n,push 2,sub,call 1,add,ret
    done:,push 1,ret,.end
    .sub twice n,load_global tree,load n,call 1,ret,.end
    load_global tree,push 14,call 1,pop,load_global twice,push 8,call 1,pop
    load_global tree,push 0,call 1,pop""".replace(",", "\n")
    report = check_counts(source, WARM)
    assert any(sub_row(report, "leaf").sub in each.inlined for each in report.profile.compiles)


@pytest.mark.parametrize("seed", range(3))
def test_exact_ticks_agree_with_their_graph(seed):
    report = check_counts(PROBE + program(seed), False, "exact")
    subs, _, _, graph = reported(report, "ticks")
    assert graph.total() == report.total_ticks
    for name, total in subs.items():
        assert total == sum(cost for path, cost in graph.items() if name in path.split(";"))
    assert all(row.time for row in report.ops if row.ops)


@pytest.mark.skipif(not sampler.SUPPORTED, reason="there is no timer for a thread here")
@pytest.mark.parametrize("name", ["sample", "subprof"])
@pytest.mark.parametrize("seed", range(6))
def test_a_sample_goes_to_all_that_is_on_its_stack_and_nothing_else(seed, name):
    """One call of the probe waits, and so is sure to be sampled."""
    source, seen = program(seed, tail_calls=False), []
    with VM(runcore=Tracer()) as vm:
        site = lambda: (*vm.runcore.stack, (*vm.runcore.site, "wait", 0))  # noqa: E731
        vm.register("probe", lambda: seen.append(site()) or 0)
        vm.run(source, lang="asm")
    chosen = max(range(len(seen)), key=lambda at: len(seen[at]))
    with VM(runcore=name, jit=False) as vm:
        turns = count()

        def wait():
            if next(turns) == chosen:
                vm.runcore.reset()
                time.sleep(0.005)
                vm.runcore.pause()
            return 0

        vm["probe"] = wait
        vm.run(source, lang="asm")
        report = report_of(vm)
    assert report.total_ticks
    assert reported(report, "ticks") == figures_of({seen[chosen]: report.total_ticks})


def test_a_graph_that_is_cut_says_so_and_totals_stay_exact():
    """Each sub calls all the later ones, so each subset of them is a stack."""
    size = counting.FOLDED.bit_length() + 2
    subs = [
        f"fun f{a}() {{ {''.join(f'f{b}();' for b in range(a + 1, size))} }}" for a in range(size)
    ]
    report = profiled("\n".join(subs) + "f0();")
    total = 0
    for number in reversed(range(1, size)):
        row = sub_row(report, f"f{number}")
        assert row.hits == 2 ** (number - 1)
        assert row.total_ops == row.ops + total * row.hits
        total += row.total_ops // row.hits
    assert len(report.profile.paths) < 2.1 * counting.FOLDED
    assert sum(node.ops for node in report.profile.paths) == report.total_ops
    share = cut_share(report.profile, "ops")
    assert 0.5 < share < 0.9 and f"{share:.1%}" in text.graph_caveat(report, "ops")
