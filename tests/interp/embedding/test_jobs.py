"""A job pauses when its ops are used up, and goes on as if it never had."""

import io
import sys
import threading

import pytest

from interp import VM, GuestError, Interrupted, LimitError, UsageError
from tests.interp.embedding.test_limits import tiers

WORK = """
    fun fib(n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
    fun numbers() { for (var i = 0; i < 30; i = i + 1) yield([fib(i % 9), i]); }
    fun less(a, b) { return a[0] + fib(3) < b[0] + fib(3); }
    fun work(n) {
      var all = [];
      for (var each in Coroutine(numbers)) { push(all, each); print each[0]; }
      sort(all, less);
      return [all[29][0], through_host(fib, n), wait(spawn(abs, -1))];
    }
    var turns = 0;
    fun spin() { while (true) turns = turns + 1; }
"""


def guest(**keywords):
    vm = VM(max_ops=sys.maxsize, **keywords)
    vm["through_host"] = lambda function, n: function(n)
    vm.run(WORK)
    return vm


@tiers
def test_slices_add_up_to_the_whole_call(jit):
    whole, sliced = io.StringIO(), io.StringIO()
    with guest(jit=False, stdout=whole) as plain, guest(jit=jit, stdout=sliced) as vm:
        expected, job, slices = plain.call("work", 15.0), vm.start("work", 15.0), 1
        while not job.run(300):
            slices += 1
        assert job.result == expected == [21, 610, 1] and job.done and vm.job is None
        assert (sliced.getvalue(), vm.ops) == (whole.getvalue(), plain.ops)
        assert vm.ops / 330 < slices <= vm.ops / 300 + 1


def test_guests_take_turns_and_can_be_read_while_they_are_paused():
    with guest() as first, guest() as second:
        second.max_ops = 2000
        jobs = first.start("spin"), second.start("spin")
        for _ in range(5):
            assert not jobs[0].run(1000) and not jobs[1].run()
        assert first["turns"] > 0 and second["turns"] == pytest.approx(2 * first["turns"], rel=0.02)
        with pytest.raises(UsageError, match="a job is paused"):
            first.call("fib", 5)
        with pytest.raises(UsageError, match="a job is paused"):
            first.start("spin").run(10)
        with pytest.raises(UsageError, match="isn't done"):
            _ = jobs[0].result
        first.job.cancel()
        with pytest.raises(Interrupted, match="in spin"):
            jobs[0].run()
        assert first.call("fib", 10) == 55
    assert jobs[1].done  # closing has cancelled it


def test_the_other_limits_and_errors_end_a_job():
    with guest() as vm:
        job = vm.start("spin")
        job.run(10)
        vm.timeout = 0.02
        with pytest.raises(LimitError, match="Time limit"):
            job.run()
        vm.timeout = None
        with pytest.raises(GuestError):
            vm.start("fib", None).run(1000)
        with vm.start("spin") as job:
            job.run(10)
            threading.Timer(0.02, vm.interrupt).start()
            with pytest.raises(Interrupted):
                job.run()
        assert vm.call("fib", 10) == 55


def test_a_job_says_when_it_cannot_pause():
    with VM() as vm, pytest.raises(UsageError, match="make it with max_ops"):
        vm.start("len", "")
    with guest() as vm, pytest.raises(LimitError) as caught:
        vm.run("fun both() { wait(spawn(spin)); }")
        vm.start("both").run(10_000)
    assert "can't be paused while other threads" in caught.value.with_notes()


def test_a_slice_of_no_ops_does_nothing_and_a_job_can_cancel_itself():
    with VM(jit=False, max_ops=sys.maxsize) as vm:
        vm.run(WORK + "fun give_up(cancel) { fib(9); cancel(); spin(); }")
        job = vm.start("give_up", lambda: job.cancel())
        assert [job.run(ops) for ops in (0, 10, 0)] == [False] * 3
        with pytest.raises(Interrupted):
            job.run()
        assert vm.call("fib", 2) == 1
