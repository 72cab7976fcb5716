"""How far are sampled shares from the truth? Run it on a quiet machine.

In each program the split is known by construction: the parts repeat the same work in a fixed
proportion. That work is a chain of divisions, each waiting for the last, so the processor can't
overlap it with its neighbours, and the loop around it costs next to nothing.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

import runcores
from interp import VM
from jit.options import JitOptions
from profiler.report import Report
from profiler.terms import Tier

TOLERANCE = 3.0  # points
TIERS: dict[str, bool | JitOptions] = {"interpreter": False, "JIT": JitOptions(blocking=True)}


class Case(NamedTuple):
    name: str
    source: str
    truth: dict[int, float]  # each line's share of the time, in percent
    must_inline: bool = False


def work(units: int) -> str:
    return "x = c / x; " * units


def main_loop(*lines: str) -> str:
    body = "\n".join(lines)
    loop = f"for (var i = 0; i < n; i = i + 1) {{\n{body}\n}}"
    return f"fun main(n, c) {{ var x = 1.7; {loop} return x; }}"


def spinner(name: str, turns: int) -> str:
    loop = f"for (var i = 0; i < {turns}; i = i + 1) {{ {work(8)}}}"
    return f"fun {name}(x, c) {{ {loop} return x; }}\n"


CASES = [
    Case("lines of a loop", main_loop(work(15), work(45), work(90)), {2: 10, 3: 30, 4: 60}),
    Case(
        "subs",
        spinner("a", 100)
        + spinner("b", 300)
        + spinner("d", 600)
        + main_loop("x = a(x, c); x = b(x, c); x = d(x, c);"),
        {1: 10, 2: 30, 3: 60},
    ),
    Case(
        "a small callee",
        f"fun small(x, c) {{ {work(8)}return x; }}\n" + main_loop(work(32), "x = small(x, c);"),
        {1: 20, 3: 80},
        must_inline=True,
    ),
]


def measure(case: Case, runcore: str, jit: bool | JitOptions, seconds: float) -> Report:
    with VM(runcore=runcores.find(runcore)(), jit=jit) as vm:
        vm.run(case.source)
        turns, spent = 100, 0.0
        while spent < seconds:
            vm.call("main", float(turns), 3.3)
            spent = vm.runcore.profile().wall_seconds
            turns *= 2 if spent < seconds / 8 else 1
        return Report(vm.runcore.profile())


def shares(report: Report, jit: bool | JitOptions) -> dict[int, float]:
    """With the JIT, of compiled code alone: the time before it is ready has no known split."""
    ticks = {row.line: 0 for row in report.lines}
    for row in report.lines:
        ticks[row.line] += row.ticks[Tier.COMPILED] if jit else row.time
    return {line: 100 * each / max(sum(ticks.values()), 1) for line, each in ticks.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="for each run (6)")
    parser.add_argument("--runcore", choices=["sample", "subprof"], default="sample")
    options, rows, passed = parser.parse_args(), [], True
    for case in CASES:
        for tier, jit in TIERS.items():
            report = measure(case, options.runcore, jit, options.seconds)
            profile, found = report.profile, shares(report, jit)
            error = max(abs(found[line] - share) for line, share in case.truth.items())
            verdict = "ok" if error <= TOLERANCE else "too far"
            if jit and case.must_inline and not any(each.inlined for each in profile.compiles):
                verdict = "not inlined"
            passed &= verdict == "ok"
            truth = " / ".join(f"{share:g}" for share in case.truth.values())
            sampled = " / ".join(f"{found[line]:.1f}" for line in case.truth)
            counts = profile.samples, profile.lost_samples
            rows.append([case.name, tier, truth, sampled, f"{error:.1f}", *counts, verdict])
    headers = ["program", "tier", "truth %", "sampled %", "error", "samples", "lost", ""]
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
