"""Freeing what is no longer reachable, and the host's ways to replace code."""

import gc
import io
import pickle
import signal
import weakref

import pytest

from interp import VM, CompileError, GuestError, JitOptions, LimitError, precompile
from interp.embedding import reclaim
from interp.machine import machine

BLOCKING = JitOptions(strict=True, blocking=True)
both_tiers = pytest.mark.parametrize("jit", [False, BLOCKING], ids=["interpreted", "compiled"])


def rules(version):
    return f"""
    class Order {{ init(n) {{ this.n = n; this.only{version} = 1; }}
      tax() {{ return {version}; }} }}
    fun rule(order) {{ return order.n + order.tax() + len("text {version:03}"); }}
    fun check(n) {{ return rule(Order(n)); }}"""


DRIVER = "fun hot() { var s = 0; for (var i = 0; i < 1500; i += 1) s += check(0); return s; }"


def holdings(vm):
    vm.collect()
    shared, group = vm.machine.shared, vm.machine.thread.group
    units = len(vm.jit.pipeline.linker.units) if vm.jit else 0
    native = vm.machine.thread.heap.immortal_bytes, group.shape_count
    return len(vm.machine.programs), len(vm.machine.subs), len(shared.constants), units, *native


@both_tiers
def test_reloading_leaves_nothing_behind(jit):
    with VM(jit=jit) as vm:
        vm.run(DRIVER)
        seen = []
        for version in range(100, 108):
            vm.run(rules(version))
            assert vm.call("hot") == 1500 * (version + 8)
            seen.append(holdings(vm))
        assert seen[-1][0] == 2
        assert all(new <= old for old, new in zip(map(max, *seen[:4]), seen[-1], strict=True))


def test_code_is_freed_without_being_asked(monkeypatch):
    for module in machine, reclaim:
        monkeypatch.setattr(module, "CODE_ALLOWANCE", 64 << 10)
    with VM(jit=False) as vm:
        for version in range(12):
            vm.run(rules(version))
        assert len(vm.machine.programs) < 12 and vm.call("check", 1) == 20


KEEPERS = {
    "closure": ("var kept = fun () { return rule; };", "kept()(Order(1))"),
    "instance": ("var kept = Order(1);", "rule(kept)"),
    "string": ('var kept = "a constant of its own";', "len(kept)"),
    "coroutine": (
        "var kept = Coroutine(fun () { yield(); return len([1]); }); resume(kept);",
        "resume(kept)",
    ),
    "message": ("var kept = Channel(1); send(kept, Order(2));", "rule(receive(kept))"),
    "thread's error": (
        "var kept = spawn(fun () { throw 4; }); try { wait(kept); } catch (e) {}",
        "fun () { try { wait(kept); } catch (e) { return e; } }()",
    ),
}


@pytest.mark.parametrize("name", KEEPERS)
def test_what_is_reachable_keeps_its_code(name):
    keep, use = KEEPERS[name]

    def result(collects):
        with VM(jit=False) as vm:
            vm.run(rules(1) + keep)
            for version in 2, 3, 4:  # later programs take the places of whatever was freed
                vm.run(rules(version) + 'var other = "another constant here";')
                if collects:
                    vm.collect()
            vm.run(f"var result = {use}; var text = str(kept);")
            return vm["result"], vm["text"]

    assert result(True) == result(False)


def test_running_code_outlasts_its_replacement():
    with VM(jit=BLOCKING) as vm:
        vm.register("reload", lambda n: (vm.run(rules(int(n))), vm.collect())[0])
        vm.run(rules(0))
        vm.run("""
        var total = 0;
        for (var i = 0; i < 6000; i += 1) {
          total += check(0);
          if (i % 1500 == 1499) reload(i);
        }""")
        assert vm["total"] == 1500 * (8 + 1508 + 3008 + 4508)


def test_a_blocked_worker_follows_reloads():
    with VM(jit=BLOCKING) as vm:
        vm.run("""var jobs = Channel(); var results = Channel();
        spawn(fun () { for (var o in jobs) send(results, o.tax()); });
        fun ask() { send(jobs, Order(1)); return receive(results); }
        fun other() { return wait(spawn(hot)); }""")
        vm.run(DRIVER)
        for version in range(4):
            vm.run(rules(version))
            assert (vm.call("ask"), vm.call("other")) == (version, 1500 * (version + 8))
            vm.collect()


@both_tiers
def test_shapes_that_no_instance_has_are_freed(jit):
    fields = "".join(f"if (band(bits, {1 << n}) != 0) r.f{n} = bits;" for n in range(18))
    with VM(jit=jit, max_heap=2 << 20) as vm:
        vm.run(f"""class Record {{ init() {{ this.id = 1; }} }}
        fun make(bits) {{ var r = Record(); {fields} return r; }}
        var kept = []; var count = 0;
        for (var i = 1; i < 60000; i += 1) {{
          var r = make(i * 3); count += r.id;
          if (i % 1000 == 1) push(kept, r);
        }}
        for (var r in kept) count += r.f0;""")
        assert vm["count"] == 59999 + sum(3 * i for i in range(1, 60000, 1000))


def test_host_functions_are_freed():
    def make():
        return lambda: 1

    passed, registered, held = make(), make(), make()
    watchers = [weakref.ref(each) for each in (passed, registered, held)]
    with VM() as vm:
        vm.register("registered", registered)
        vm.run("var held; fun use(f) { return f() + registered(); } fun hold(f) { held = f; }")
        assert vm.call("use", passed) == 2
        vm.call("hold", held)
        del vm["registered"], passed, registered, held
        vm.collect()
        gc.collect()
        assert [each() is None for each in watchers] == [True, True, False]
        assert vm.call("held") == 1


@pytest.mark.parametrize(
    "add",
    [
        lambda vm, n: vm.call("use", lambda: n),
        lambda vm, n: vm.register("f", lambda: n),
        lambda vm, n: (vm.__setitem__(f"g{n}", n), vm.__delitem__(f"g{n}")),
    ],
    ids=["passed", "registered", "globals"],
)
def test_what_a_host_adds_is_freed_though_the_guest_allocates_nothing(add):
    with VM(jit=False) as vm:
        vm.run("fun use(f) { return f(); }")
        vm.machine.shared.reclaim_at = vm.machine.shared.code_bytes + 100_000
        before = len(vm.machine.globals) + len(vm._bridge.functions)
        for n in range(300):
            add(vm, n)
        assert len(vm.machine.globals) + len(vm._bridge.functions) < before + 250


def test_code_counts_against_the_heap_until_it_is_dropped(monkeypatch):
    monkeypatch.setattr(machine, "CODE_ALLOWANCE", 0)
    with VM(jit=False, max_heap=256 << 10) as vm:
        kept = []
        with pytest.raises(LimitError, match="Out of memory"):
            for version in range(100):
                kept.append(vm.load(rules(version)))
        assert len(kept) > 3
        kept.clear()
        vm.run(rules(1))
        assert vm.call("check", 1) == 10


def test_ctrl_c_during_a_collection_ends_that_and_not_the_next_call(monkeypatch):
    monkeypatch.setattr(reclaim.Reclaim, "find", lambda _: signal.default_int_handler(2, None))
    with VM(jit=False) as vm:
        with pytest.raises(KeyboardInterrupt):
            vm.collect()
        assert vm.call("len", "ab") == 2


def test_a_profile_keeps_all_the_code():
    with VM(runcore="subprof", jit=False) as vm:
        for version in range(3):
            vm.run(rules(version) + "check(1);")
            vm.collect()
        assert [each.name for each in vm.runcore.profile().subs].count("check") == 3


def test_one_compile_serves_many_vms():
    compiled = precompile("var n = 1; fun f() { n += 1; return -nil; }", file="rules.lox")
    for each in compiled, compiled, pickle.loads(pickle.dumps(compiled)):
        with VM() as vm:
            vm.run(each)
            with pytest.raises(GuestError, match=r"\[line 1\] in f\(\)\n"):
                vm.call("f")
            assert vm["n"] == 2
    with pytest.raises(CompileError):
        precompile("add", lang="asm")


def test_a_new_version_is_all_or_nothing():
    with VM(jit=BLOCKING, stdout=io.BytesIO()) as vm:
        vm.run(rules(1) + DRIVER)
        before = vm.globals()
        with pytest.raises(GuestError):
            vm.run(rules(2) + "var added = hot(); len = nil; throw 1;", atomic=True)
        assert (vm.globals(), vm.call("hot")) == (before, 1500 * 9)
        vm.run(rules(3), atomic=True)
        assert vm.call("hot") == 1500 * 11


def test_imports_are_undone_too_and_run_again_once_they_change(tmp_path):
    (folder := tmp_path / "rules (copy)").mkdir()
    main, rate = folder / "main.lox", folder / "rate.lox"
    (folder / "fee.lox").write_text('import "rate"; var fee = 10 * rate; print "ran";')
    rate.write_text("var rate = 1;")
    with VM(jit=False, stdout=(out := io.StringIO())) as vm:
        main.write_text('import "fee"; throw 1;')
        with pytest.raises(GuestError):
            vm.run(main, atomic=True)
        assert vm.globals() == []
        main.write_text('import "fee"; fun price() { return fee; }')
        for version in 1, 1, 2, 1:
            rate.write_text(f"var rate = {version};")
            vm.run(main, atomic=True)
            assert vm.call("price") == 10 * version
    assert out.getvalue() == "ran\n" * 4


def test_deleting_a_global_brings_back_the_builtin_that_it_hid():
    with VM(jit=False) as vm:
        vm.run('fun f() { return [len("ab"), upper("a")]; }')
        vm.run("var len; var upper;")
        del vm["len"], vm["upper"]
        assert (vm.globals(), vm.call("f")) == (["f"], [2, "A"])
        del vm["len"]
        assert "len" not in vm


@both_tiers
def test_globals_can_be_listed_and_deleted(jit):
    with VM(jit=jit) as vm:
        vm.register("forget", lambda: vm.__delitem__("step"))
        vm.run("""var abs = 1; var step = [1]; step = [2]; print trim("");
        fun sum(n) {
          var s = 0;
          for (var i = 0; i < 3000; i += 1) { s += step[0]; if (i == n) forget(); }
          return s;
        }""")
        assert vm.globals() == ["abs", "forget", "step", "sum"]
        for _ in range(2):
            assert vm.call("sum", -1) == 6000
            with pytest.raises(GuestError, match="Undefined variable 'step'"):
                vm.call("sum", 2500)
            assert "step" not in vm
            vm["step"] = [2]
        with pytest.raises(KeyError):
            del vm["missing"]


@both_tiers
@pytest.mark.parametrize("runcore", ["plain", "subprof", "sample", "speshlog", "heapprof"])
def test_a_host_function_calls_back_after_a_search_for_unreachable_code(runcore, jit):
    with VM(runcore=runcore, jit=jit) as vm:
        vm.register("host", lambda: (vm.collect(), vm.call("check", 1), vm.run(rules(2)))[1])
        vm.run(rules(1) + "fun ask() { return host() + check(1); }")
        assert vm.call("ask") == 10 + 11
