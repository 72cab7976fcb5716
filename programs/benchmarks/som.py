"""Time Are We Fast Yet's SOM programs beside its JavaScript on Node, and print a Markdown table.

Each program checks its own result. `Warm` is the median of the later half of a process's
iterations, and `First` is a whole process that does one. A ratio below 1 is a win.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

from tabulate import tabulate

ROOT = Path(__file__).resolve().parents[2]
SIZES = {  # that suite's own
    **{"DeltaBlue": 12000, "Richards": 100, "Json": 100, "CD": 250, "Havlak": 1500},
    **{"Bounce": 1500, "List": 1500, "Mandelbrot": 500, "NBody": 250000, "Permute": 1000},
    **{"Queens": 1000, "Sieve": 3000, "Storage": 1000, "Towers": 600},
}


def harness(som: Path, suite: Path) -> list[str]:
    """The command that takes a benchmark's name, its iterations and its size."""
    sources = suite.resolve() / "benchmarks/SOM"
    folders = [each for each in sorted(sources.iterdir()) if each.is_dir()]
    path = os.pathsep.join(map(str, [*folders, som.resolve() / "Smalltalk"]))
    options = ["--no-code-cache", "--class-path", path]
    return [sys.executable, "-m", "interp", *options, str(sources / "Harness.som"), "--"]


def run(command: list[str], name: str, iterations: int) -> tuple[list[float], float]:
    """Milliseconds for each iteration, and for the whole process."""
    started = time.perf_counter()
    done = subprocess.run(
        [*command, name, str(iterations), str(SIZES[name])],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    whole = 1000 * (time.perf_counter() - started)
    times = [float(each) / 1000 for each in re.findall(r"runtime: ([\d.]+)us", done.stdout)]
    if done.returncode or len(times) != iterations:
        sys.exit(f"{name} failed under {command[0]}:\n{done.stdout}{done.stderr}")
    return times, whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("som", type=Path, help="a checkout of SOM-st/SOM")
    parser.add_argument("suite", type=Path, help="a checkout of smarr/are-we-fast-yet")
    parser.add_argument("--only", nargs="+", choices=SIZES, default=list(SIZES), metavar="NAME")
    parser.add_argument("--iterations", type=int, default=20)
    options = parser.parse_args()
    if not (options.suite / "benchmarks/SOM").is_dir():
        parser.error(f"{options.suite} has no folder benchmarks/SOM")
    if options.iterations < 1:
        parser.error("--iterations must be at least 1")
    ours = harness(options.som, options.suite)
    node = ["node", str(options.suite.resolve() / "benchmarks/JavaScript/harness.js")]
    rows = []
    for name in options.only:
        print(name, file=sys.stderr)
        runs = [run(command, name, options.iterations)[0] for command in (ours, node)]
        warm = [median(times[len(times) // 2 :]) for times in runs]
        first = [run(command, name, 1)[1] for command in (ours, node)]
        rows.append([name, *warm, warm[0] / warm[1], *first, first[0] / first[1]])
    means = [geometric_mean(row[column] for row in rows) for column in (3, 6)]
    rows.append(["Geometric mean", None, None, means[0], None, None, means[1]])
    headers = ["", "Warm ms", "Node", "Ratio", "First ms", "Node", "Ratio"]
    print(tabulate(rows, headers, "pipe", floatfmt=["", *[".0f", ".0f", ".2f"] * 2]))


if __name__ == "__main__":
    main()
