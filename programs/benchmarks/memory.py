"""Measures the collector against its targets: `python programs/benchmarks/memory.py`."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from run import HERE, OURS, ROOT, write_twins
from tabulate import tabulate

MIB = 1 << 20
NODE = 32  # bytes: a header, the class and two fields
PRELUDE = """
class Node { init(left, right) { this.left = left; this.right = right; } }
fun chain(count) {
  var head;
  for (var i = 0; i < count; i = i + 1) head = Node(head, i);
  return head;
}
var start = clock();
"""
EPILOGUE = "print clock() - start;"
# Each chain outlives several minor collections and then dies, which is the hardest case for memory.
CHURN = """
var kept = List(100, nil);
for (var i = 0; i < 100 * {turns}; i = i + 1) kept[i % 100] = chain({nodes} / 100);
"""
GARBAGE = "var kept = chain(10000); for (var i = 0; i < {chains}; i = i + 1) chain(100);"


class Run(NamedTuple):
    seconds: float
    peak: float  # MiB
    output: str
    errors: str


class Row(NamedTuple):
    what: str
    figures: str
    ratio: float
    most: float


def measure(command: list[str], repeats: int) -> Run:
    """The fastest of several runs."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            child = subprocess.Popen(command, cwd=ROOT, stdout=out, stderr=errors)
            _, status, usage = os.wait4(child.pid, 0)
            seconds, child.returncode = time.perf_counter() - start, status
            out.seek(0)
            errors.seek(0)
            peak = usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024)
            runs.append(Run(seconds, peak, out.read(), errors.read()))
        if status:
            sys.exit(f"{' '.join(command)} failed:\n{runs[-1].errors}")
    return min(runs)


def rows(ours: list[str], repeats: int, scale: int) -> Iterator[Row]:
    def lox(source: str, *options: str) -> Run:
        with tempfile.NamedTemporaryFile("w", suffix=".lox") as file:
            file.write(PRELUDE + source + EPILOGUE)
            file.flush()
            # Compiling at a fixed point puts LLVM's own memory in every run alike.
            blocking = ["--jit-blocking"] * ("--no-jit" not in ours)
            return measure([*ours, *blocking, file.name, *options], repeats)

    lox("")  # this may have to build the runtime
    if shutil.which("luajit"):
        depth = str(19 - scale.bit_length())
        with tempfile.TemporaryDirectory() as folder:
            write_twins(Path(folder), ["binary_trees"])
            peer = measure(["luajit", f"{folder}/binary_trees.lua", "1", depth], repeats)
        trees = measure([*ours, str(HERE / "binary_trees.lox"), "--", "1", depth], repeats)
        if trees.output != peer.output:
            sys.exit(f"binary trees gave {trees.output!r}, and LuaJIT {peer.output!r}")
        figures = f"{trees.seconds:.2f} s, {peer.seconds:.2f} s"
        yield Row(f"Trees of depth {depth}: us, LuaJIT", figures, trees.seconds / peer.seconds, 0.5)

    less, more = (lox(GARBAGE.format(chains=chains // scale)) for chains in (10**5, 10**6))
    figures = f"{more.peak:.1f} MiB, {less.peak:.1f} MiB"
    yield Row("Peak memory: 10 times the garbage, once", figures, more.peak / less.peak, 1.05)

    empty = lox(CHURN.format(turns=2000, nodes=0))  # the same code, and nothing allocated
    for nodes in (500_000 // scale, 5_000_000 // scale):
        run = lox(CHURN.format(turns=8, nodes=nodes), "--vm-log", "gc.resize")
        sizes = re.findall(r"to ([\d.]+) MiB", run.errors)
        live, nursery = nodes * NODE / MIB, max(map(float, sizes), default=2)
        used, allowed = run.peak - empty.peak, 3 * live + nursery
        what = f"Peak above an empty run, 3 x {live:.0f} MiB live + {nursery:.0f} MiB nursery"
        yield Row(what, f"{used:.1f} MiB, {allowed:.1f} MiB", used / allowed, 1)

    small, large = (
        float(lox(CHURN.format(turns=3, nodes=nodes // scale)).output)
        for nodes in (2_000_000, 20_000_000)
    )
    yield Row(
        "Time: 10 times the live data, once", f"{large:.2f} s, {small:.2f} s", large / small, 13
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="keep the fastest of so many runs")
    parser.add_argument("--no-jit", action="store_true", help="only interpret")
    parser.add_argument("--quick", action="store_true", help="a tenth of the work, as a check")
    options = parser.parse_args()
    ours = [*OURS, *["--no-jit"] * options.no_jit]
    table = [
        (*row, "met" if row.ratio <= row.most else "MISSED")
        for row in rows(ours, max(options.repeats, 1), 10 if options.quick else 1)
    ]
    print(
        tabulate(table, ["Compares", "Figures", "Ratio", "At most", ""], "github", floatfmt=".2f")
    )


if __name__ == "__main__":
    main()
