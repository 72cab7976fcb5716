"""The VM class, as a host uses it."""

import contextlib
import gc
import io
import math
import os
import pickle
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import interp
from interp import VM, Builder, CompileError, GuestError, GuestExit, Handle, UsageError
from interp.machine.machine import HeapOptions
from jit.options import JitOptions

PRELUDE = """
fun same(x) { return x; }
fun apply(f, x) { return f(x); }
fun attempt(f) { try { return f(); } catch (e) { return ["caught", e]; } }
fun churn() { for (var i = 0; i < 3000; i = i + 1) List(20, i); }
class Point { init(x) { this.x = x; } plus(n) { return this.x + n; } }
"""


@pytest.fixture(params=[False, JitOptions(eager=True, strict=True)], ids=["interpreted", "eager"])
def vm(request):
    small = HeapOptions(nursery=64 << 10, largest_nursery=64 << 10)  # so that objects move often
    with VM(jit=request.param, heap=small) as vm:
        vm.run(PRELUDE)
        yield vm


def fail(error):
    raise error


def names(error):
    return [frame.name for frame in error.traceback]


def test_every_kind_of_source_sees_the_same_globals(vm, tmp_path):
    vm.run("var a = 1;")
    vm.run("load_global a\npush 1\nadd\nstore_global b", lang="asm")
    (tmp_path / "c.lox").write_text("var c = b + 1;")
    vm.run(tmp_path / "c.lox")
    builder = Builder()
    builder.main.emit("load_global", "c")
    builder.main.emit("ret")
    assert vm.run(builder) == 3


def test_a_loaded_program_runs_only_when_called(vm):
    vm["n"] = 0
    main = vm.load("n = n + 1;")
    assert vm["n"] == 0
    main()
    main()
    assert vm["n"] == 2


def test_a_missing_global_is_a_key_error(vm):
    vm.run("fun f() { return later; }")
    assert "later" not in vm and "same" in vm
    with pytest.raises(KeyError):
        vm["later"]
    with pytest.raises(KeyError):
        vm.call("nothing")


def test_running_code_sees_a_global_that_the_host_changes(vm):
    vm["k"] = 1.0
    vm.register("change", lambda i: i == 1500 and vm.__setitem__("k", 2.0))
    vm.run("var s = 0; for (var i = 0; i < 3000; i = i + 1) { change(i); s = s + k; }")
    assert vm["s"] == 4500


def test_a_refused_program_leaves_the_vm_usable(vm):
    with pytest.raises(CompileError, match="Expect expression"):
        vm.run("print ;")
    with pytest.raises(CompileError, match="add"):
        vm.run("add", lang="asm")
    assert vm.call("same", 1) == 1


VALUES = [None, True, False, 0, -1, 2**47 - 1, 2**47, -(2**47), -(2**47) - 1, -(2**63), 2**63 - 1]
VALUES += [0.5, -0.0, -math.inf, 5e-324, "", "a", "é\0\udcff", "x" * 50_000, [], {}]
VALUES += [[1, [2.5, {"a": [None]}]], {None: 1, 2: "b", 2.5: {}}, [[n] for n in range(5000)]]


def test_values_survive_the_round_trip(vm):
    for value in VALUES:
        vm["x"] = value
        for back in (vm["x"], vm.call("same", value), vm.call("apply", lambda x: x, value)):
            assert repr(back) == repr(value)


def test_values_that_change_their_type_on_the_way(vm):
    assert vm.call("same", (1, b"ab")) == [1, "ab"]
    vm.run('var s = ""; for (var i = 0; i < 300; i = i + 1) s = s + "ab";')
    assert vm["s"] == "ab" * 300
    vm.run('var m = Map(); m["gone"] = 1; m[[1]] = 2; remove(m, "gone");')
    assert [(str(key), value) for key, value in vm["m"].items()] == [("[1]", 2)]


def test_a_nan_cannot_pass_for_a_pointer(vm):
    (nan,) = struct.unpack("d", struct.pack("Q", 0xFFFA_0000_0000_0008))
    vm.run("fun kind(f) { return type(f()); }")
    assert vm.call("type", nan) == vm.call("kind", lambda: nan) == "number"


def test_an_integer_of_any_size_passes_both_ways(vm):
    vm.run("fun same(x) { return x; }")
    sizes = [2**bits + step for bits in (47, 63, 64, 95, 96, 1000) for step in (-1, 0, 1)]
    integers = [sign * size for size in sizes for sign in (1, -1)]
    assert vm.call("same", integers) == integers
    assert [vm.text(each) for each in integers] == [str(each) for each in integers]


@pytest.mark.parametrize(("value", "error"), [([1j], TypeError), ({math.nan: 1}, ValueError)])
def test_values_that_the_guest_lacks_are_refused(vm, value, error):
    with pytest.raises(error):
        vm.call("same", value)
    assert vm.call("attempt", lambda: value)[1].startswith(error.__name__)


def test_cycles_sharing_and_depth_are_kept(vm):
    cycle = [{}]
    cycle[0]["up"] = cycle
    first, second = vm.call("same", [cycle, cycle])
    assert first is second is first[0]["up"]
    deep = []
    for _ in range(5000):
        deep = [deep]
    deep, depth = vm.call("same", deep), 0
    while deep:
        deep, depth = deep[0], depth + 1
    assert depth == 5000


def test_handles_follow_their_objects(vm):
    points = [vm.call("Point", n) for n in range(50)]
    table = dict(zip(points, range(50), strict=True))
    vm.call("churn")
    del points[::2]
    vm.collect()
    assert [vm.field(point, "plus")(1) for point in points] == list(range(2, 51, 2))
    assert table[vm.call("same", points[0])] == 1 and points[0] != points[1]
    assert isinstance(points[0], Handle) and str(points[0]) == "Point instance"


def test_a_list_can_be_shared_rather_than_copied(vm):
    vm.register("grow", lambda items: vm.call("push", items, "more"), copy=False)
    vm.run("var items = []; grow(items);")
    vm.call("push", vm.handle("items"), "most")
    assert vm["items"] == ["more", "most"]


def test_dropping_a_handle_frees_its_object():
    with VM(max_heap=4 << 20) as vm:
        vm.run("class Box {} fun box() { var b = Box(); b.items = List(100000, 0); return b; }")
        assert all(isinstance(vm.call("box"), Handle) for _ in range(20))


def test_a_handle_belongs_to_one_vm(vm):
    with VM() as other, pytest.raises(UsageError, match="another VM"):
        other["f"] = vm["same"]


def test_calls_nest_and_keep_their_values_through_collections(vm):
    vm.register("host", lambda n: vm.call("guest", n - 1))
    vm.run("fun guest(n) { var mine = [n]; List(900, 0); return n > 0 and [host(n), mine[0]]; }")
    result = vm.call("guest", 100)
    for n in range(100, 0, -1):
        result, mine = result
        assert mine == n


@pytest.mark.parametrize("stack_size", [0, 256 << 10])
def test_endless_nesting_is_an_error(vm, stack_size):
    vm.register("host", lambda: vm.call("guest"))
    vm.run("fun guest() { return host(); }")
    before = threading.stack_size(stack_size)
    try:
        with ThreadPoolExecutor(1) as pool:
            error = pool.submit(vm.call, "guest").exception()
    finally:
        threading.stack_size(before)
    assert error.message == "Stack overflow."
    assert vm.call("same", 1) == 1


def test_a_python_exception_is_thrown_and_comes_back_as_the_cause(vm):
    vm.register("divide", lambda n: 1 // n, arity=1)
    vm.register("host", lambda: vm.call("inner"))
    vm.run("fun inner() { return divide(floor(0)) + 1; }\nfun outer() { return host() + 1; }")
    assert vm.call("attempt", vm["outer"])[1].startswith("ZeroDivisionError: ")
    with pytest.raises(GuestError) as caught:
        vm.call("outer")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert str(caught.value).split("\n")[1:] == ["[line 1] in inner()", "[line 2] in outer()"]
    assert vm.call("attempt", vm["divide"]) == ["caught", "Expected 1 arguments but got 0."]


def test_a_thrown_value_keeps_its_identity_through_the_host(vm):
    vm.register("host", lambda f: f())
    vm.run("var thing = [1]; fun thrower() { throw thing; } var seen;")
    vm.run("try { host(thrower); } catch (e) { seen = e == thing; }")
    assert vm["seen"] is True
    with pytest.raises(GuestError) as caught:
        vm.run("host(thrower);")
    error = caught.value
    assert (error.value, error.message, error.__cause__) == ([1], "[1]", None)
    assert names(error) == ["thrower", "script"]


def test_a_host_function_can_throw_any_value(vm):
    assert vm.call("attempt", lambda: fail(GuestError({"code": 7}))) == ["caught", {"code": 7}]


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit])
def test_the_guest_cannot_catch_what_ends_python(vm, error):
    with pytest.raises(error):
        vm.call("attempt", lambda: fail(error))
    assert vm.call("same", 1) == 1


def test_exit_ends_only_the_call(vm):
    with pytest.raises(GuestExit) as caught:
        vm.call("attempt", lambda: vm.call("exit", 3))
    assert caught.value.code == 3 and names(caught.value) == ["attempt"]
    assert vm.call("same", 1) == 1


def test_a_guest_has_no_files_input_or_arguments_of_its_own(vm):
    assert "read_file" not in vm and "write_file" not in vm
    assert (vm.call("readline"), vm.call("getc"), vm.call("args")) == (None, -1, [])


@pytest.mark.parametrize("make", [str, str.encode, io.StringIO, lambda s: io.BytesIO(s.encode())])
def test_input(make):
    with VM(stdin=make("aé\r\n\nend")) as vm:
        assert vm.call("getc") == 97
        assert [vm.call("readline") for _ in range(4)] == ["é", "", "end", None]


def test_output_keeps_its_order_among_the_hosts():
    out = io.StringIO()
    with VM(stdout=out, stderr=out, args=["é"]) as vm:
        vm.register("host", lambda: out.write("2\n"))
        vm.run("print 1; host(); print 3; print_error([4]); write(args()[0]);")
    assert out.getvalue() == "1\n2\n3\n[4]\né"


def test_output_goes_to_the_current_stdout_by_default(vm):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        vm.run("print 1;")
    assert out.getvalue() == "1\n"


@pytest.mark.parametrize("work", ["print 1;", "print 1; getc();", "print List(99999, 0);"])
def test_a_failed_write_stops_the_guest(work):
    out = io.StringIO()
    with VM(stdout=out) as vm, pytest.raises(ValueError, match="closed file"):
        out.close()
        vm.run(f"while (true) try {{ {work} }} catch (e) {{}}")


def test_only_a_host_function_may_call_a_running_guest():
    class Meddler(io.StringIO):
        def write(self, text):
            return vm.call("clock")

    with VM(stdout=Meddler()) as vm, pytest.raises(UsageError, match="host function"):
        vm.run("while (true) print 1;")


def test_a_closed_vm_refuses_everything(vm):
    same = vm["same"]
    assert "while its guest is running" in vm.call("attempt", vm.close)[1]
    vm.close()
    for use in (same, same.__str__, vm.collect, lambda: vm["same"], lambda: vm.run("")):
        with pytest.raises(UsageError, match="closed"):
            use()


def test_one_thread_at_a_time(vm):
    with ThreadPoolExecutor(1) as pool:
        message = vm.call("apply", lambda _: str(pool.submit(vm.call, "clock").exception()), 0)
        assert message == "the VM is in use on another thread"
        assert pool.submit(vm.call, "same", 1).result() == 1


def test_vms_on_separate_threads_run_at_once_and_share_nothing():
    meeting = threading.Barrier(3, timeout=60)

    def work(n):
        with VM() as vm:
            vm["n"], vm["meet"] = n, meeting.wait
            vm.run("meet(); var s = 0; for (var i = 0; i < 200000; i = i + 1) s = s + [n][0];")
            return vm["s"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [1, 2, 3])) == [200_000, 400_000, 600_000]


def test_closed_and_dropped_vms_leave_no_threads():
    gc.collect()
    VM().close()
    before = threading.active_count()
    for close in (VM.close, id):
        vm = VM(timeout=60)
        vm.run("for (var i = 0; i < 300000; i = i + 1) {}")
        close(vm)
    del vm
    gc.collect()
    VM().close()
    assert threading.active_count() == before


def test_a_handle_keeps_its_vm_open():
    length = VM()["len"]
    gc.collect()
    VM().close()
    assert length("abc") == 3


def test_the_profile_and_the_heap_statistics_are_objects():
    with VM(runcore="subprof") as vm:
        vm.run("fun f() { return 1; } f(); f();")
        profile = vm.runcore.profile()
        assert sum(op.count for sub in profile.subs for op in sub.ops) == vm.ops > 0
        before = vm.heap_statistics()
        vm.collect()
        assert vm.heap_statistics().major_collections == before.major_collections + 1


def test_the_exports_exist():
    assert [getattr(interp, name).__name__ for name in interp.__all__] == interp.__all__


@pytest.mark.parametrize(
    "code",
    [
        "from interp import Builder, CompileError, Error, GuestError, Program, SubBuilder\n"
        "import interp.lox, interp.bytecode.assembler, sys; sys.exit('llvmlite' in sys.modules)",
        "from interp import VM; vm = VM(); vm.run('for (var i = 0; i < 99999; i = i + 1) {}')",
    ],
    ids=["compilers load no LLVM", "python may exit with a VM open"],
)
def test_in_a_new_process(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_runcore_serves_one_vm():
    with VM(runcore="subprof") as first, pytest.raises(UsageError, match="one VM"):
        VM(runcore=first.runcore)


@pytest.mark.parametrize(
    "keywords", [{"max_ops": 1e6}, {"max_heap": 1e8}, {"args": "abc"}, {"runcore": object}]
)
def test_a_keyword_of_the_wrong_type_is_refused_by_name(keywords):
    with pytest.raises(TypeError, match=f"^{[*keywords][0]} must be"):
        VM(**keywords)


def test_a_profile_quotes_each_of_two_texts_of_one_name():
    texts = ["fun f() {} f();", "fun g() {} g();"]
    with VM(runcore="subprof") as vm:
        for text in texts:
            vm.run(text)
        profile = vm.runcore.profile()
    assert [profile.sources[sub.file] for sub in profile.subs if sub.name in "fg"] == texts


def test_a_guest_error_can_be_pickled():
    with VM() as vm, pytest.raises(GuestError) as caught:
        vm.run("throw [1];")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.value, str(copy)) == ([1], str(caught.value))


def test_a_vm_closes_while_another_process_holds_its_workers_pipe():
    vm = VM()
    vm.run("for (var i = 0; i < 5000; i = i + 1) {}")
    copy = os.dup(vm.machine.thread.vm.tiering.wake_file)  # as a forked child has
    closing = threading.Thread(target=vm.close, daemon=True)
    closing.start()
    closing.join(60)
    stuck = closing.is_alive()
    os.close(copy)
    assert not stuck
