"""What embedding costs: calls each way, a second VM, loading, and 1,000 VMs in a row.

python programs/benchmarks/embedding.py [calls] [start] [load] [churn]

It needs `interp` installed. If lupa is installed too, its calls are timed beside ours.
"""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tabulate import tabulate

from interp import VM
from jit.options import JitOptions

CALLS = 50_000
LOX = """
fun add(a, b) { return a + b; }
fun ask(n) { var sum = 0; for (var i = 0; i < n; i = i + 1) sum = host(sum, i); return sum; }
"""
LUA = """
function add(a, b) return a + b end
function ask(n) local sum = 0 for i = 1, n do sum = host(sum, i) end return sum end
"""
HOT = "fun f(n) { var s = 0; for (var i = 0; i < n; i = i + 1) s = s + len([i]); return s; } f(9);"


def best(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def time_calls(add: Callable[..., object], ask: Callable[..., object]) -> list[float]:
    def tell() -> None:
        for _ in range(CALLS):
            add(1.0, 2.0)

    return [best(tell) / CALLS * 1e6, best(lambda: ask(CALLS)) / CALLS * 1e6]


def keep_compiling(done: threading.Event) -> None:
    while not done.is_set():
        with VM(jit=JitOptions(eager=True)) as vm:
            vm.run(HOT)


def calls() -> None:
    with VM() as vm:
        vm.register("host", lambda a, b: a + b)
        vm.run(LOX)
        ours = partial(vm.call, "add"), partial(vm.call, "ask")
        rows = [["interp", *time_calls(*ours)]]
        done = threading.Event()
        compiler = threading.Thread(target=keep_compiling, args=[done])
        compiler.start()
        rows.append(["interp, while a JIT compiles", *time_calls(*ours)])
        done.set()
        compiler.join()
    try:
        from lupa import LuaRuntime
    except ImportError:
        pass
    else:
        lua = LuaRuntime()
        lua.globals().host = lambda a, b: a + b
        lua.execute(LUA)
        rows.append(["lupa", *time_calls(lua.globals().add, lua.globals().ask)])
    print(tabulate(rows, ["µs a call", "host to guest", "guest to host"], "github", floatfmt=".2f"))


def start() -> None:
    VM().close()
    print(f"A second VM, made and closed: {best(lambda: VM().close(), 20) * 1e3:.1f} ms")


def load_text(text: str) -> None:
    with VM() as vm:
        vm.load(text)


def load() -> None:
    sub = "fun f{0}(a, b) {{\n  var c = a + b * {0};\n  if (c > 9) return c;\n  return b;\n}}\n"
    texts = ["".join(map(sub.format, range(lines // 5))) for lines in (5_000, 50_000)]
    small, large = (best(partial(load_text, text), 2) for text in texts)
    print(f"Loading 5,000 lines: {small:.2f} s; 50,000: {large:.2f} s ({large / small:.1f} times)")


def churn() -> None:
    rows = []
    for made in range(1, 1001):
        with VM(jit=JitOptions(eager=made % 2 == 0), timeout=60) as vm:
            vm.run(HOT + "f(20000);")
        if made in (100, 500, 1000):
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            resident = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
            rows.append([made, resident, len(os.listdir("/proc/self/task"))])
    print(tabulate(rows, ["VMs closed", "resident MiB", "threads"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    sections = {each.__name__: each for each in (calls, start, load, churn)}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    for name in sys.argv[1:] or sections:
        sections[name]()
        print()
