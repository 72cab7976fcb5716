"""Profiles built without the VM, by a recorder that follows the rules in `profiler.model`."""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from profiler.model import Call, Compile, Deopt, Op, Profile, StackNode, Sub
from profiler.terms import NO_OP, ROOT, Tier
from profiler.timeline import Event, Slice, Timeline

LEVEL_CAP = 3
TICKS_PER_OP = 10

SOURCE = """\
fun fib(n) {
  if (n < 2) return n;
  return fib(n - 1) + fib(n - 2);
}
fun even(n) { return n == 0 or odd(n - 1); }
fun odd(n) { return n != 0 and even(n - 1); }
fun unused() { return nil; }

print fib(6);
print even(9);
"""
HOSTILE_NAMES = [
    "</script><img src=x onerror=alert(1)><!--",
    "a;b 12",
    "two\nlines\r\x1b[2J",
    "(7) \"quoted\" 'too' $style",
    "naïve 関数 \udcff",
    "",
    "twin",
    "twin",
]


class Recorder:
    def __init__(self, subs: list[Sub], sources: dict[str, str]) -> None:
        self.profile = Profile(
            runcore="subprof", program=subs[0].file, counted=True, subs=subs, sources=sources
        )
        self.stack: list[tuple[Call, int]] = []  # each frame's edge, and its caller's node
        self.edges: dict[tuple[int, ...], Call] = {}
        self.nodes: dict[tuple[int, int, int], int] = {}
        self.ops = self.ticks = 0

    @contextmanager
    def call(self, callee: int, site: int = NO_OP) -> Iterator[None]:
        caller, level, node = ROOT, 0, ROOT
        if self.stack:
            caller, level = self.stack[-1][0].callee, self.stack[-1][0].callee_level
            node = self._node(site)
        depth = sum(edge.callee == callee for edge, _ in self.stack)
        key = caller, level, site, callee, min(depth, LEVEL_CAP)
        edge = self.edges.setdefault(key, Call(*key))
        outermost = all(edge is not other for other, _ in self.stack)
        ops, ticks = self.ops, self.ticks
        self.stack.append((edge, node))
        yield
        self.stack.pop()
        edge.calls += 1
        if outermost:
            edge.ops += self.ops - ops
            edge.ticks += self.ticks - ticks

    def run(self, *indices: int, tier: Tier = Tier.INTERPRETED, times: int = 1) -> None:
        for index in indices:
            op = self.profile.subs[self.stack[-1][0].callee].ops[index]
            op.count += times
            op.ticks[tier] += times * TICKS_PER_OP
            self.profile.stacks[self._node(index)].ticks[tier] += times * TICKS_PER_OP
            self.ops += times
            self.ticks += times * TICKS_PER_OP

    def finish(self) -> Profile:
        facts = {"wall_seconds": self.ticks * 1.1e-4, "rate": 1000.0, "samples": self.ops}
        return evolve(self.profile, calls=[*self.edges.values()], seconds_per_tick=1e-4, **facts)

    def _node(self, op: int) -> int:
        edge, parent = self.stack[-1]
        key = parent, edge.callee, op
        if key not in self.nodes:
            self.nodes[key] = len(self.nodes)
            self.profile.stacks.append(StackNode(*key))
        return self.nodes[key]


def sub(name: str, line: int, *ops: tuple[str, int], file: str = "demo.lox") -> Sub:
    return Sub(name, file, line, [Op(text, file, at) for text, at in ops])


def recursive(n: int = 6) -> Profile:
    """fib(6) is 25 calls, 13 of them leaves: 13 * 2 + 12 * 4 = 74 ops. even(9) is 10 calls and 19
    ops, and the script has 3: 96 in all."""
    subs = [
        sub("script", 1, ("call 1", 9), ("call 1", 10), ("print", 10)),
        sub("fib", 1, ("lt", 2), ("ret", 2), ("call 1", 3), ("call 1", 3), ("add", 3)),
        sub("even", 5, ("eq", 5), ("call 1", 5)),
        sub("odd", 6, ("eq", 6), ("call 1", 6)),
        sub("unused", 7, ("ret", 7)),
    ]
    recorder = Recorder(subs, {"demo.lox": SOURCE})

    def fib(n: int, site: int) -> None:
        with recorder.call(1, site):
            recorder.run(*((0, 1) if n < 2 else (0, 2, 3, 4)), tier=Tier.COMPILED)
            if n >= 2:
                fib(n - 1, 2)
                fib(n - 2, 3)

    def parity(index: int, n: int) -> None:
        with recorder.call(index, 1):
            recorder.run(0)
            if n:
                recorder.run(1)
                parity(5 - index, n - 1)

    with recorder.call(0):
        recorder.run(0, 1)
        fib(n, 0)
        parity(2, 9)
        recorder.run(2, tier=Tier.BUILTIN)
    subs[0].ops[2].allocated = 2048
    profile = recorder.finish()
    profile.lost_samples = 2
    profile.compiles = [Compile(1, 0, 0.012, 640, [1]), Compile(0, 9, 0.003, 96)]
    profile.deopts = [Deopt(1, 4, "int", "float", 3)]
    return profile


def timed(origin: int = 0) -> Profile:
    """`recursive` over 100 ms, in the last quarter of which the guest is not running."""
    ms = 1_000_000
    tiers = [25 * ms, 0, 0, 0], [0, 23 * ms, 2 * ms, 0], [0, 25 * ms, 0, 0]
    slices = [Slice(tiers[0], 2), Slice(tiers[1], 1), Slice(tiers[2], 1), Slice()]
    events = [
        Event("compile", 10 * ms, 12 * ms, total=12 * ms, sub=1, reason="hot after 1,024 calls"),
        Event("install", 23 * ms, sub=1),
        Event("major", 40 * ms, 2 * ms, total=2 * ms, used=4096, kept=1024),
        Event("deopt", 60 * ms, count=3, sub=1, op=4, reason="expected int, found float"),
    ]
    return evolve(recursive(), timeline=Timeline(origin, 100 * ms, slices, events))


def hostile() -> Profile:
    """The script runs one op, and calls subs whose names and source could break a format."""
    file = "(1) <b>;\n'ü'.lox"
    subs = [sub(name, 1, (name, 1), file=file) for name in ["script", *HOSTILE_NAMES]]
    recorder = Recorder(subs, {file: HOSTILE_NAMES[0] + "\x0c\x1b[2J\udcff" + "関" * 90})
    with recorder.call(0):
        recorder.run(0)
        for index in range(1, len(subs)):
            with recorder.call(index, 0):
                recorder.run(0)
    deopts = [Deopt(1, 0, HOSTILE_NAMES[0], HOSTILE_NAMES[2])]
    return evolve(recorder.finish(), deopts=deopts, ending=HOSTILE_NAMES[2])


def sampled(profile: Profile) -> Profile:
    """The same run as the `sample` runcore sees it."""
    subs = [
        evolve(sub, ops=[evolve(op, count=0, allocated=0) for op in sub.ops])
        for sub in profile.subs
    ]
    return evolve(profile, runcore="sample", counted=False, subs=subs, calls=[])


def exact(profile: Profile) -> Profile:
    return evolve(profile, tick_method="exact", stacks=[], rate=0.0, samples=0, lost_samples=0)
