"""What embedding costs: calls and data each way, a second VM, loading, and memory over time.

python programs/benchmarks/embedding.py [crossing] [compiling] [start] [load] [churn] [reloads]

It needs `interp` installed. If lupa is installed too, `crossing` times it beside us.
"""

import gc
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tabulate import tabulate

from interp import VM
from jit.options import JitOptions

ROUNDS, ROUND_SECONDS, WARM_SECONDS = 15, 0.02, 0.3
HOST_CALLS = 1000  # in one call of `ask`
LOX = """
fun add(a, b) { return a + b; }
fun ask(n) { var sum = 0; for (var i = 0; i < n; i = i + 1) sum = host(sum, i); return sum; }
fun same(x) { return x; }
fun size(x) { return 1; }
"""
LUA = """
function add(a, b) return a + b end
function ask(n) local sum = 0 for i = 0, n - 1 do sum = host(sum, i) end return sum end
function same(x) return x end
function size(x) return 1 end
"""
ORDER = {
    "id": "A-1042",
    "customer": {"name": "Ada", "country": "GB", "years": 7, "tags": ["trade", "verified"]},
    "total": 412.5,
    "items": [{"sku": f"sku-{n}", "count": n % 3 + 1, "price": 7.5 * n} for n in range(10)],
}
FLOATS = [n / 7 for n in range(10_000)]
# Each kind of rule in Lox and in Lua. There are ten of each, with different thresholds.
RULES = [
    ('return o["total"] > {0} * 20;', "return o.total > {0} * 20"),
    (
        'return o["customer"]["country"] == "GB" and o["customer"]["years"] * 3 > {0};',
        'return o.customer.country == "GB" and o.customer.years * 3 > {0}',
    ),
    (
        'for (var it in o["items"]) if (it["price"] > {0} * 3) return true; return false;',
        "for _, it in ipairs(o.items) do if it.price > {0} * 3 then return true end end"
        " return false",
    ),
    (
        'var n = 0; for (var it in o["items"]) n += it["count"]; return n > {0};',
        "local n = 0 for _, it in ipairs(o.items) do n = n + it.count end return n > {0}",
    ),
]


def lox_rules(version: int) -> str:
    bodies = (RULES[n % 4][0].format(n + version) for n in range(40))
    pushes = (f'push(rules, ["rule {n}", fun (o) {{ {it} }}]);' for n, it in enumerate(bodies))
    return "\n".join(["var rules = [];", *pushes])


LOX += lox_rules(0)
LOX += """fun decide(o) {
  var met = [];
  for (var rule in rules) if (rule[1](o)) push(met, rule[0]);
  return met;
}"""
LUA += "rules = {}" + "".join(
    f' rules[#rules + 1] = {{"rule {n}", function(o) {RULES[n % 4][1].format(n)} end}}\n'
    for n in range(40)
)
LUA += """function decide(o)
  local met = {}
  for _, rule in ipairs(rules) do if rule[2](o) then met[#met + 1] = rule[1] end end
  return met
end"""
Cases = dict[str, Callable[[], object]]
HOT = "fun f(n) { var s = 0; for (var i = 0; i < n; i = i + 1) s = s + len([i]); return s; } f(9);"


def best(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def our_cases(vm: VM, limited: VM) -> Cases:
    for each in (vm, limited):
        each.register("host", lambda a, b: a + b)
        each.run(LOX)
    vm["floats"], vm["order"] = FLOATS, ORDER
    return {
        "A call with two numbers": lambda: vm.call("add", 1.0, 2.0),
        f"{HOST_CALLS:,} calls to the host": lambda: vm.call("ask", HOST_CALLS),
        "A short string, there and back": lambda: vm.call("same", "hello, world"),
        "A string of 10,000 bytes, there and back": partial(vm.call, "same", "x" * 10_000),
        "An order with ten items, to the guest": lambda: vm.call("size", ORDER),
        "The same, to the host": lambda: vm["order"],
        "10,000 floats, to the guest": lambda: vm.call("size", FLOATS),
        "The same, back": lambda: vm["floats"],
        "40 rules on that order": lambda: vm.call("decide", ORDER),
        "The same, with a timeout for us alone": lambda: limited.call("decide", ORDER),
    }


def lupa_cases(module: Any) -> list[Callable[[], object]]:
    """In the same order. lupa leaves it to Python to copy a table back."""
    lua = module.LuaRuntime()
    names, table = lua.globals(), lua.table_from
    names.host = lambda a, b: a + b
    lua.execute(LUA)
    add, ask, same, size, decide = names.add, names.ask, names.same, names.size, names.decide
    order, floats = table(ORDER, recursive=True), table(FLOATS)
    kind = type(order)

    def back(thing: Any) -> object:
        if len(thing):
            return [back(it) if type(it) is kind else it for it in thing.values()]
        return {key: back(it) if type(it) is kind else it for key, it in thing.items()}

    def request() -> object:
        return list(decide(table(ORDER, recursive=True)).values())

    return [
        lambda: add(1.0, 2.0),
        lambda: ask(HOST_CALLS),
        lambda: same("hello, world"),
        partial(same, "x" * 10_000),
        lambda: size(table(ORDER, recursive=True)),
        lambda: back(order),
        lambda: size(table(FLOATS)),
        lambda: list(floats.values()),
        request,
        request,
    ]


def microseconds(works: list[Callable[[], object]], clock: Callable[[], float]) -> list[float]:
    """Each one's best round, once it is warm. They take turns, so that noise falls on all."""
    counts, times = [], [math.inf] * len(works)
    for work in works:
        count, end = 0, clock() + WARM_SECONDS
        while clock() < end:
            count += len([work() for _ in range(10)])
        counts.append(math.ceil(count * ROUND_SECONDS / WARM_SECONDS))
    for _ in range(ROUNDS):
        for number, (work, count) in enumerate(zip(works, counts, strict=True)):
            start = clock()
            for _ in range(count):
                work()
            times[number] = min(times[number], (clock() - start) / count * 1e6)
    return times


def crossing() -> None:
    rivals = {}
    if find_spec("lupa"):
        modules = import_module("lupa"), import_module("lupa.luajit21")
        rivals = {f"lupa, {it.LuaRuntime().lua_implementation}": lupa_cases(it) for it in modules}
    rows = []
    with VM() as vm, VM(timeout=60) as limited:
        for (name, ours), *theirs in zip(
            our_cases(vm, limited).items(), *rivals.values(), strict=True
        ):
            if any(each() != ours() for each in theirs):
                sys.exit(f"{name}: the results differ")
            own, *others = microseconds([ours, *theirs], time.thread_time)
            rows.append([name, own, *others, *[own / min(others, default=1)] * bool(others)])
    headers = ["µs of the thread's CPU", "interp", *rivals, "Ours over the quicker"]
    print(tabulate(rows, headers[: len(rows[0])], "github", floatfmt=",.2f"))


def keep_compiling(done: threading.Event) -> None:
    while not done.is_set():
        with VM(jit=JitOptions(eager=True)) as vm:
            vm.run(HOT)


def compiling() -> None:
    with VM() as vm:
        vm.register("host", lambda a, b: a + b)
        vm.run(LOX)
        works = [partial(vm.call, "add", 1.0, 2.0), partial(vm.call, "ask", HOST_CALLS)]
        done = threading.Event()
        compiler = threading.Thread(target=keep_compiling, args=[done])
        compiler.start()
        there, back = microseconds([*works], time.perf_counter)
        done.set()
        compiler.join()
    print(f"While a JIT compiles, a call: {there:.2f} µs; to the host: {back / HOST_CALLS:.2f} µs")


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


def resident_mib() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def churn() -> None:
    rows = []
    for made in range(1, 1001):
        with VM(jit=JitOptions(eager=made % 2 == 0), timeout=60) as vm:
            vm.run(HOT + "f(20000);")
        if made in (100, 500, 1000):
            gc.collect()
            rows.append([made, resident_mib(), len(os.listdir("/proc/self/task"))])
    print(tabulate(rows, ["VMs closed", "resident MiB", "threads"], "github", floatfmt=".1f"))


def reloads() -> None:
    """Each version's rules are new code, and run until they are compiled. It is very slow."""
    with VM(jit=JitOptions(blocking=True)) as vm:
        vm.run(LOX + "fun heat(o) { for (var i = 0; i < 20000; i += 1) decide(o); }")
        peak = 0.0
        for version in range(1, 10_001):
            vm.run(lox_rules(version))
            vm.call("heat", ORDER)
            peak = max(peak, resident_mib())
            if version % 500 == 0:
                print(f"Reloads {version - 499:,} to {version:,}: {peak:.1f} MiB", flush=True)
                peak = 0.0


if __name__ == "__main__":
    sections = {each.__name__: each for each in (crossing, compiling, start, load, churn, reloads)}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    for name in sys.argv[1:] or sections:
        sections[name]()
        print()
