"""Times coroutines beside LuaJIT, and two threads beside one. It needs two idle cores."""

import os
import subprocess
import sys
from pathlib import Path

from tabulate import tabulate

HERE = Path(__file__).parent
SWITCHES = "generator", "for-in", "helper", "recursive", "new"
JOBS = "arithmetic", "small-trees", "large-trees"


def start(program: str, *arguments: str) -> subprocess.Popen[str]:
    ours = [sys.executable, "-m", "interp", "--no-code-cache", str(HERE / program), "--"]
    command = ours if program.endswith(".lox") else ["luajit", str(HERE / program)]
    return subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True)


def output(process: subprocess.Popen[str]) -> str:
    text = process.communicate()[0]
    if process.returncode:
        sys.exit(f"{process.args!r} failed")
    return text


def switches() -> str:
    rows = []
    for name in SWITCHES:
        ours, theirs = (float(output(start(f"switches.{it}", name))) for it in ("lox", "lua"))
        rows.append((name, ours, theirs, ours / theirs))
    headers = "Resume and yield", "ns", "LuaJIT ns", "Ratio"
    return tabulate(rows, headers, "github", ("", ".1f", ".1f", ".2f"))


def scaling() -> str:
    """Two processes share nothing, so they show the most that the machine allows."""
    rows = []
    for job in JOBS:
        one, two = (float(output(start("scaling.lox", job, count))) for count in "12")
        apart = max(float(output(it)) for it in [start("scaling.lox", job, "1") for _ in "12"])
        rows.append((job, 2 * one / two, 2 * one / apart))
    return tabulate(rows, ("Speed-up", "Two threads", "Two processes"), "github", ".2f")


def memory() -> str:
    peak = os.wait4(start("million.lox").pid, 0)[2].ru_maxrss / 1024
    return f"A million suspended coroutines: the process peaks at {peak:.0f} MiB"


def main() -> None:
    for measure in switches, memory, scaling:
        print(measure(), end="\n\n", flush=True)
    print("Microseconds for:", output(start("messages.lox")), sep="\n", end="")


if __name__ == "__main__":
    main()
