"""`acall`, and host functions that are async."""

import asyncio
import contextvars
import time

import pytest

from interp import GuestError, LimitError, UsageError
from tests.interp.embedding.test_conversion import open_vm

PRELUDE = """
fun spin(f) { f(); while (true) try {} catch (e) {} }
fun attempt(f) { try { return f(); } catch (e) { return ["caught", e]; } }
fun apart(f) { var a = spawn(f); var b = spawn(f); return [wait(a), wait(b)]; }
"""


@pytest.fixture
def vm():
    with open_vm() as vm:
        vm.run(PRELUDE)
        yield vm


def run(main):
    return asyncio.run(asyncio.wait_for(main(), 60))


def test_async_host_functions_are_awaited_on_the_loop(vm):
    request = contextvars.ContextVar("request")

    async def fetch(key):
        await asyncio.sleep(0)
        return {"a": [request.get(), id(asyncio.get_running_loop())]}[key]

    async def main():
        request.set(7)
        assert await vm.acall("apply", fetch, "a") == [7, id(asyncio.get_running_loop())]
        assert await vm.acall("attempt", lambda: fetch("b")) == ["caught", "KeyError: 'b'"]
        with pytest.raises(GuestError) as caught:
            await vm.acall("apply", fetch, "b")
        assert isinstance(caught.value.__cause__, KeyError)
        with pytest.raises(KeyError):
            await vm.acall("nothing")

    run(main)
    with pytest.raises(GuestError, match="only under `await vm.acall"):
        vm.call("apply", fetch, "a")


def test_calls_take_turns_in_any_loop(vm):
    async def main():
        seen = []

        async def note(n):
            seen.append(n)
            await asyncio.sleep(0)
            seen.append(n)

        await asyncio.gather(*(vm.acall("apply", note, n) for n in range(5)))
        return seen

    assert run(main) == run(main) == sorted([*range(5)] * 2)


def test_an_async_host_function_can_call_the_guest(vm):
    async def down(n):
        with pytest.raises(UsageError, match="another thread"):
            vm.call("same", 1)
        return n and sum(await asyncio.gather(vm.acall("apply", down, n - 1), vm.acall("same", n)))

    assert run(lambda: vm.acall("apply", down, 4)) == 10


def test_guest_threads_await_at_the_same_time(vm):
    async def main():
        return await vm.acall("apart", asyncio.Barrier(2).wait)

    assert sorted(run(main)) == [0, 1]


@pytest.mark.parametrize("waits", [False, True], ids=["running", "awaiting"])
def test_cancelling_stops_the_guest_and_no_other_call(vm, waits):
    async def main():
        began, tidied = asyncio.Event(), []

        async def host():
            began.set()
            try:
                await asyncio.sleep(60 * waits)
            finally:
                tidied.append(True)

        first = asyncio.create_task(vm.acall("spin", host))
        queued = asyncio.create_task(vm.acall("apply", tidied.append, False))
        last = asyncio.create_task(vm.acall("square", 3))
        await began.wait()
        await asyncio.sleep(0.01)
        queued.cancel(), first.cancel()
        assert await last == 9 and first.cancelled() and queued.cancelled() and tidied == [True]

    run(main)


def test_a_call_can_be_cancelled_at_any_moment(vm):
    async def main():
        for turns in range(60):
            call = asyncio.create_task(vm.acall(*[("spin", vm["clock"]), ("same", 1)][turns % 2]))
            for _ in range(turns // 4):
                await asyncio.sleep(0)
            call.cancel()
            await asyncio.wait([call])
            assert call.cancelled() or call.result() == 1
            assert vm.call("square", 2) == 4

    run(main)


def test_a_timeout_ends_an_await():
    with open_vm(timeout=0.2) as vm, pytest.raises(LimitError, match="Time limit"):
        run(lambda: vm.acall("apply", asyncio.sleep, 60))


def test_a_cancelled_future_reaches_the_caller_as_it_would_in_python(vm):
    async def main():
        future = asyncio.get_running_loop().create_future()
        future.cancel("given up")
        with pytest.raises(asyncio.CancelledError, match="given up"):
            await vm.acall("attempt", lambda: future)
        return await vm.acall("same", 1)

    assert run(main) == 1


def test_cancelling_ends_the_conversion_of_the_arguments():
    async def main():
        task = asyncio.create_task(vm.acall("same", [complex(n) for n in range(10_000)]))
        while not hooked:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return await vm.acall("same", 1)

    hooked = []
    with open_vm(convert={complex: lambda it: hooked.append(time.sleep(0.01))}) as vm:
        assert run(main) == 1 and len(hooked) < 10_000
