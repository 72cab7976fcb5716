"""A VM is a good guest in its process: under signals, across forks, and at exit."""

import pytest

from interp import VM
from tests.interp.embedding.hosts import host

START = """
    import _thread, asyncio, ctypes, io, os, signal, sys, threading, time
    from interp import VM, Error, JitOptions

    def ending(work, *arguments):
        try:
            return work(*arguments)
        except Error as error:
            return f"{type(error).__name__}: {str(error).splitlines()[0]}"
        except BaseException as error:
            return repr(error)

    def in_child(work):
        sys.stdout.flush()
        if not (pid := os.fork()):
            signal.alarm(60)
            print(ending(work), flush=True)
            os._exit(0)
        assert os.waitpid(pid, 0)[1] == 0

    def soon(number):
        def send():
            time.sleep(0.02)
            os.kill(os.getpid(), number)

        # A Thread's own Python code could swallow what the handler raises.
        return lambda: _thread.start_new_thread(send, ()) and None

    signal.signal(signal.SIGINT, signal.default_int_handler)
    SPIN = "fun spin() { while (true) try { while (true) {} } catch (e) {} }"
"""


@pytest.fixture(autouse=True, scope="module")
def runtime():
    VM().close()


def test_what_a_signals_handler_raises_ends_the_call_unchanged():
    script = """
    class Deadline:
        def __call__(self, number, frame):
            raise TimeoutError("the host's")

    def leave(number, frame):
        del number, frame
        sys.exit(5)

    vm = VM(jit=False)
    vm["begin"], vm["tick"], vm["sleep"] = soon(signal.SIGUSR1), int, lambda: time.sleep(1)
    vm.run(SPIN + "var x = [1]; for (var i = 0; i < 60; i = i + 1) x = [x, x];")
    for work in "spin()", "tick()", "sleep()", "str(x)", "wait(spawn(spin))", "return spawn(spin)":
        vm.run(f"fun f() {{ begin(); while (true) try {{ {work}; }} catch (e) {{}} }}")
        for handler in Deadline(), leave, signal.default_int_handler:
            signal.signal(signal.SIGUSR1, handler)
            print(ending(vm.call, "f"))
        vm.join()
    """
    endings = ['TimeoutError("the host\'s")', "SystemExit(5)", "KeyboardInterrupt()"]
    assert host(START + script) == endings * 6


def test_handlers_run_during_compiled_code_and_no_line_is_lost_or_repeated():
    script = """
    def on_alarm(number, frame):
        seen.append(number)
        if len(seen) == 3:
            raise TimeoutError

    signal.signal(signal.SIGALRM, on_alarm)
    vm = VM(stdout=(out := io.StringIO()), jit=JitOptions(blocking=True))
    vm.run(SPIN + "var n = 0; fun count(end) { while (n < end) { print n; n = n + 1; } }")
    vm.call("count", 5000.0)
    for call in [("count", 1e18)] * 10 + [("spin",)]:
        seen = []
        signal.setitimer(signal.ITIMER_REAL, 0.02 if call == ("spin",) else 0.002, 0.002)
        assert ending(vm.call, *call) == "TimeoutError()"
        signal.setitimer(signal.ITIMER_REAL, 0)
    vm.run('write("");')
    print(out.getvalue().split() == [str(n) for n in range(int(vm["n"]))])
    """
    assert host(START + script) == ["True"]


def test_ctrl_c_stops_a_call_and_a_job_under_asyncio_whose_own_signals_still_arrive():
    script = """
    vm = VM(jit=False, max_ops=sys.maxsize)
    vm["begin"], vm["poke"] = soon(signal.SIGINT), lambda: os.kill(os.getpid(), signal.SIGUSR1)
    vm.run(SPIN + "fun f() { begin(); spin(); }")

    async def main():
        poked = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, poked.set)
        vm.run("poke();")
        await poked.wait()
        vm.call("f")

    async def job():
        vm.start("f").run()

    print(ending(asyncio.run, main()), ending(vm.start("f").run), vm.call("len", "ab"))
    assert ending(asyncio.run, job()) == "KeyboardInterrupt()"
    print(signal.set_wakeup_fd(-1))
    """
    assert host(START + script) == ["KeyboardInterrupt() KeyboardInterrupt() 2.0", "-1"]


def test_a_handler_that_raises_as_a_thread_starts_leaves_the_vm_sound():
    script = """
    def start_and_fail(thread):
        threading.Thread.start = start
        start(thread)
        signal.raise_signal(signal.SIGUSR1)

    def give_up(number, frame):
        raise TimeoutError

    signal.signal(signal.SIGUSR1, give_up)
    start = threading.Thread.start
    count = "fun count(n) { for (var i = 0; i < n; i += 1) {} return n; }"
    for work in (
        lambda: vm.call("count", 1e5),
        lambda: vm.eval("wait(spawn(count, 1))"),
        lambda: vm.start("count", 1).run(),
    ):
        with VM(max_ops=sys.maxsize) as vm:
            vm.run(count)
            threading.Thread.start = start_and_fail
            print(ending(work), vm.eval("wait(spawn(count, 1e5)) + count(1e5)"))
    while threading.active_count() > 1:
        time.sleep(0.01)
    """
    assert host(START + script) == ["TimeoutError() 200000.0"] * 3


@pytest.mark.parametrize("method", ["set_global", "unset"])
def test_ctrl_c_during_the_undoing_of_an_atomic_run_leaves_it_undone(method, monkeypatch):
    def fail_once(*arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    with VM() as vm:
        vm["arm"] = lambda: monkeypatch.setattr(vm.machine, method, fail_once)
        vm.run("var a = 0; var b = 0;")
        with pytest.raises(KeyboardInterrupt):
            vm.run("a = b = 1; var c; var d; arm(); throw 1;", atomic=True)
        assert (vm.globals(), vm["a"], vm["b"]) == (["a", "arm", "b"], 0, 0)


def test_a_handler_that_was_set_in_c_is_left_as_it_was():
    script = """
    def action():
        libc.sigaction(signal.SIGINT, None, words := (ctypes.c_size_t * 32)())
        return words[0], words[17] & 0xFFFFFFFF  # the handler, and the flags

    libc, vm = ctypes.CDLL(None), VM(jit=False)
    libc.signal(signal.SIGINT, libc.getpid)
    before = action()
    vm["is_unchanged"] = lambda: action() == before
    print(vm.eval("is_unchanged()"), action() == before)
    """
    assert host(START + script) == ["True True"]


def test_a_forked_child_has_its_timeout_its_signals_and_its_jit():
    script = """
    vm = VM(timeout=50)
    body = " ".join(f"s = s + i % {k};" for k in range(2, 20))
    for name in "hot", "later":
        vm.run(f"fun {name}(n) {{ var s = 0; for (var i = 0; i < n; i = i + 1) {{ {body} }} }}")
    vm.run(SPIN)

    def compiles(name):
        while not any(each.has_sub(name) for each in vm.jit.compilations):
            vm.call(name, 3000.0)
            time.sleep(0.01)

    def child():
        compiles("hot")
        compiles("later")
        soon(signal.SIGINT)()
        stopped, vm.timeout = ending(vm.call, "spin"), 0.02
        return stopped, ending(vm.call, "spin"), vm.close()

    vm.call("hot", 3000.0)  # so the worker is importing, or compiling
    in_child(child)
    compiles("hot")
    in_child(lambda: VM(jit=JitOptions(eager=True)).eval("1 + 2"))
    """
    assert host(START + script) == [
        "('KeyboardInterrupt()', 'LimitError: Time limit of 0.02 s reached.', None)",
        "3.0",
    ]


def test_threads_are_gone_in_a_forked_child_and_new_ones_work():
    script = """
    vm = VM(jit=False, max_threads=4)
    vm.run('''
        class Box { init(x) { this.x = x; } }
        fun churn(stop) { while (true) { var x = List(50, Box(1)); send(stop, x); } }
        fun twice(n) { return Box(2 * n); }
        var idle = spawn(twice, 1);
        var jobs = Channel(); var blocked = spawn(receive, jobs);
        fun after(thread) {
          var all = [wait(idle).x];
          try { wait(thread); } catch (e) { push(all, e); }
          for (var i = 0; i < 200000; i = i + 1) Box([i]);
          for (var i = 0; i < 6; i = i + 1) push(all, wait(spawn(twice, i)).x);
          return all;
        }
        fun litter(c) { send(c, 1); while (true) List(50, Box(1)); }
        fun during() {
          var c = Channel(); var running = spawn(litter, c); spawn(litter, c);
          receive(c); receive(c);
          if (fork()) return stop();
          print after(running);
        }
    ''')
    in_child(lambda: (vm.eval("after(blocked)"), vm.collect(), vm.join(), vm.close())[0])
    print(vm.run("send(jobs, 7); print wait(blocked);"), flush=True)
    parent = os.getpid()
    vm["fork"], vm["stop"] = lambda: bool(os.fork()) and bool(os.wait()), vm.interrupt
    outcome = ending(vm.call, "during")
    vm.close()
    print(os.getpid() == parent, outcome)
    """
    gone = "The thread is gone: the process forked before it ended."
    assert host(START + script) == [
        str([2.0, gone, 0.0, 2.0, 4.0, 6.0, 8.0, 10.0]),
        "7",
        "None",
        f"[2, {gone}, 0, 2, 4, 6, 8, 10]",
        "False None",
        "True Interrupted: Interrupted.",
    ]


def test_a_vm_that_another_thread_was_running_is_refused_in_the_child_and_exit_is_silent():
    script = """
    def serve(source):
        vm, began = VM(), threading.Event()
        vm["begin"], vm["sleep"] = began.set, threading.Event().wait
        vm.run(SPIN + f"fun f() {{ begin(); {source}; }}")
        threading.Thread(target=lambda: [vm.call("f") for _ in iter(int, 1)], daemon=True).start()
        began.wait()
        return vm

    vms = [serve(each) for each in ("sleep()", "spin()", "wait(spawn(spin))", "spawn(sleep)", "1")]
    paused = VM(max_ops=10)
    paused.run(SPIN)
    paused.start("spin").run()
    in_child(lambda: {ending(vm.call, "len", "") for vm in (*vms[:4], paused)})
    """
    lost = "another thread was using this VM, or its job was paused, when the process forked"
    assert host(START + script) == [str({f"UsageError: {lost}"})]


def test_a_thread_that_calls_while_exit_is_closing_the_vm_ends_silently():
    script = """
    from runcores import Runcore

    class Slow(Runcore):
        def tear_down(self):
            closing.set()
            caller.join()

    def call():
        closing.wait()
        print(ending(vm.call, "len", ""))

    closing, vm = threading.Event(), VM(runcore=Slow())
    (caller := threading.Thread(target=call, daemon=True)).start()
    """
    assert host(START + script) == ["SystemExit()"]
