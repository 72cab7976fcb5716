"""Under a limit on addresses, a VM maps what it uses, and says so when there are no more."""

from interp import VM
from tests.interp.embedding.hosts import host

LIMITED = """
    import resource
    from interp import VM, LimitError
    resource.setrlimit(resource.RLIMIT_AS, ({0} << 10, {0} << 10))
"""
GROWING = """
    fun deep(n) { if (n == 0) return 0; return 1 + deep(n - 1); }
    fun wide(n) { LOCALS if (n == 0) return 0; return wide(n - 1) + 1 + v0 * v899; }
    fun sink(n) { if (n == 0) return yield(0); return 1 + sink(n - 1); }
    fun resumed(c, n) { if (n == 0) return resume(c, 0); return resumed(c, n - 1) + 1; }
    fun chain(n) { var x; for (var i = 0; i < n; i = i + 1) x = [x, List(i % 9, i)]; return x; }
    fun count(x) { var n = 0; for (; x; x = x[0]) n = n + 1; return n; }
    fun all() {
      var c = Coroutine(sink);
      resume(c, 3000);
      var nested = resumed(c, 3000);
      return [nested, wide(5000), deep(50000), count(chain(200000)), wait(spawn(deep, 20000))];
    }
""".replace("LOCALS", " ".join(f"var v{n} = n * {n};" for n in range(900)))


def test_a_hundred_idle_vms_fit_and_the_one_too_many_says_what_ran_out():
    VM().close()  # which builds the runtime
    script = """
    made = []
    try:
        while True:
            made.append(VM(timeout=60))
    except MemoryError as error:
        print(len(made) > 100, error)
    made.pop().close()
    print(VM().call("len", "ab"))
    for vm in made[:40]:  # too many for each JIT to have a thread
        vm.run("for (var i = 0; i < 1e5; i += 1) {}")
    """
    assert host(LIMITED.format(6_000_000) + script) == [
        "True the process has used up its 5,859 MiB of address space (ulimit -v)",
        "2.0",
    ]


def test_the_stack_and_the_heap_grow_in_steps_until_the_addresses_run_out():
    script = f"""
    vm = VM(jit=False)
    vm.run({GROWING!r})
    print(vm.call("all"))
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (398 << 20),) * 2)
    for work in ("deep", 150000), ("chain", 1e9), ("List", 1e8, 0):
        try:
            vm.call(*work)
        except LimitError as error:
            print(error.limit, error.message.endswith("MiB of address space (ulimit -v)."))
    print(vm.call("deep", 1000))
    """
    assert host(LIMITED.format(3_000_000) + script) == [
        "[6000.0, 5000.0, 50000.0, 200000.0, 20000.0]",
        *["max_heap True"] * 3,
        "1000.0",
    ]
