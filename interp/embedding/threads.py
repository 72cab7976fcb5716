"""The host's side of guest threads: making workers, and what becomes of them as a call ends.

The host's call lasts until every other thread has ended or is blocked. So limits cover them all,
and between calls nothing runs in the heap.
"""

from _thread import allocate_lock, get_ident
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from interp.embedding.bridge import DEADLOCK, Bridge
from interp.embedding.builtins import host_builtins
from interp.embedding.conversion import Cell, decode
from interp.errors import Deadlock, GuestError, Interrupted, RunError, UsageError
from interp.lowering import Value, address
from interp.machine.loader import Loader
from interp.machine.machine import HeapOptions, Machine
from interp.machine.natives import address_of, natives
from interp.machine.reach import Reach
from interp.machine.signals import is_from_signal
from interp.machine.subs import LoadedSub
from interp.machine.threads import start_thread
from interp.machine.words import thread_label
from interp.native.heap.objects import Task
from interp.native.heap.values import NIL, PAYLOAD
from interp.native.state.group import Waits
from interp.native.state.thread import NO_LIMIT, Halt, Request
from jit.driver.worker import Jit

Failure = tuple[RunError, list[LoadedSub]]
PATIENCE = 10**9  # nanoseconds, for a stopped thread that is still inside a host function
STUCK = "was stopped, but has yet to end. Each call waits while it is in a host function."
MOST_SHOWN = 20  # threads, in one error


class Claim:
    """A bridge's lock, once there are other threads. Whoever holds it may touch the heap."""

    def __init__(self, bridge: Bridge) -> None:
        self._lock, self._tc = bridge.lock, bridge.machine.thread
        self._was_parked: list[int] = []
        self.only_thread = 0  # a worker's, as between its host functions it runs or has no globals

    def acquire(self) -> bool:
        if self.only_thread not in (0, get_ident()):
            raise UsageError("a handle from a guest thread can be used only on that thread")
        if not self._lock.acquire():
            return False
        self._was_parked.append(self._tc.is_parked)
        natives.unpark(self._tc)
        return True

    def release(self, *exception: object) -> None:
        if self._was_parked and self._was_parked.pop():
            natives.park(self._tc)
        self._lock.release()

    def away(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        natives.park(self._tc)
        try:
            return function(*arguments)
        finally:
            natives.unpark(self._tc)


def park_in_host_functions(bridge: Bridge) -> None:
    """From now on, so that another thread needn't wait for one before it can stop this one."""
    if not bridge.away:
        bridge.lock = Claim(bridge)
        bridge.away = bridge.lock.away


class Threads:
    def __init__(self, bridge: Bridge, jit: Jit | None, args: list[str]) -> None:
        self.bridge, self.jit, self.args = bridge, jit, args
        self.machine, self._tc = bridge.machine, bridge.machine.thread
        self.reach, self.workers = Reach(bridge.machine), list[Worker]()
        self._earlier_tasks = self._survivors = 0  # as the last call ended
        machine = self.machine
        self.run_task = Cell(
            machine.new_builtin("(task)", address_of(natives.run_task), 0, 0, True)
        )
        self._tc.group.keeps_tasks_apart |= bridge.runcore.saves_output
        self.serve(machine, lambda: None)

    def serve(self, machine: Machine, load: Callable[[], None]) -> None:
        def catch_up(a: int, b: int) -> int:
            with machine.shared.loading:
                loads = self._tc.group.loads
                load()
                self.reach.publish(machine, loads)
            return NIL

        def add_worker(a: int, b: int) -> int:
            try:
                with machine.shared.loading:
                    machine.thread.result = Value(address(self._add_worker().machine.thread))
            except (MemoryError, OSError, UsageError) as error:
                if is_from_signal(error):  # a TimeoutError is an OSError
                    raise
                reason = str(error) or "the system has no memory or thread to spare"
                machine.thread.result = machine.constant(reason.encode())
            return NIL

        machine.requests[Request.CATCH_UP] = catch_up
        machine.requests[Request.ADD_WORKER] = add_worker

    def _add_worker(self) -> "Worker":
        park_in_host_functions(self.bridge)
        self.workers.append(Worker(self))
        return self.workers[-1]

    def end_call(self) -> Failure | None:
        """The first thread has returned. Gives what the call is to raise after all, if anything."""
        bridge, tc = self.bridge, self._tc
        if tc.group.active > 1:
            bridge.console.flush(ends_line=False)
            natives.settle(tc, 0)
        if tc.interrupt and self.workers:
            escaped = self.machine.escaped
            error = escaped if isinstance(escaped, RunError) else bridge.halt_error(tc.interrupt)
            self.end_failed_call(error)
            return error, []
        failures = self._unawaited()
        self._forget_call()
        if not failures:
            return None
        name, (error, subs) = failures[0]
        error.add_note(f"This error ended {name}, which nothing waited for.")
        self._note_failures(error, failures[1:])
        return error, subs

    def end_failed_call(self, error: RunError) -> None:
        """An uncaught throw stops the threads that its call spawned. Anything else stops all."""
        tc, stops_all = self._tc, not isinstance(error, GuestError) or not self._survivors
        places, waits = {each: each.place() for each in self.workers}, tc.task.waits
        natives.stop_tasks(tc, 1 if stops_all else self._earlier_tasks + 1, False)
        if not stops_all:
            natives.settle(tc, 0)
        if stops_all or tc.interrupt:
            natives.stop_tasks(tc, 1, False)
            natives.settle(tc, PATIENCE)
            tc.interrupt = Halt.NONE
        stacks = [
            "\n".join([f"{places[each]}:", *map(str, each.stopped.traceback)])
            for each in sorted(self.workers, key=lambda each: each.machine.thread.task.number)
            if each.stopped and each in places
        ]
        if isinstance(error, Deadlock):
            own = [f"The main thread, in {waits.name.lower()}():"] * bool(error.traceback)
            error.message = "\n".join([DEADLOCK, *_first_few(stacks), *own])
        elif not isinstance(error, GuestError):
            for stack in _first_few(stacks):
                error.add_note(stack)
        stuck = [
            f"{each.place()} {STUCK}"
            for each in self.workers
            if each.machine.thread.task.is_stopped and not each.machine.thread.task.is_blocked
        ]
        for note in _first_few(stuck):
            error.add_note(note)
        self._note_failures(error, self._unawaited())
        self._forget_call()

    def _forget_call(self) -> None:
        self._earlier_tasks, self._survivors = self._tc.group.tasks, self._tc.group.unfinished
        for each in self.workers:
            each.stopped = None

    def _unawaited(self) -> list[tuple[str, Failure]]:
        """The errors of the tasks that nothing has waited for, in the order of their spawning."""
        found, tc = {}, self._tc
        while (task := natives.take_failure(tc)) != NIL:
            number, name = Task(task & PAYLOAD).number, Task(task & PAYLOAD).name
            natives.throw_failure(tc, task)
            found[number] = thread_label(number, name), self.bridge.failure()
        return [found[number] for number in sorted(found)]

    def _note_failures(self, error: RunError, failures: list[tuple[str, Failure]]) -> None:
        notes = [f"Nothing waited for {name}, which failed:\n{it}" for name, (it, _) in failures]
        for note in _first_few(notes):
            error.add_note(note)

    def join(self) -> None:
        natives.settle(self._tc, PATIENCE)  # for any that was stopped, and is slow to end
        if self._tc.group.unfinished:
            error = Deadlock(DEADLOCK)
            self.end_failed_call(error)
            raise error

    def forget_workers(self) -> None:
        """In a forked child. They stay listed, since the heap may hold their shapes and subs."""
        natives.forget_others(self._tc)
        self._earlier_tasks, self._survivors = self._tc.group.tasks, 0
        shared = self.machine.shared
        shared.lock, shared.loading = allocate_lock(), allocate_lock()
        self.reach.forget_threads()
        self.bridge.console.forget_threads()

    def close(self) -> bool:
        """False if some thread is still inside a host function, so that nothing can be freed."""
        is_stuck = self._tc.group.active > 1  # and the last call has waited for it already
        natives.stop_tasks(self._tc, 1, False)
        natives.settle(self._tc, PATIENCE // 20 if is_stuck else PATIENCE)
        if self._tc.group.unfinished:
            return False
        natives.stop_tasks(self._tc, 0, True)
        for each in self.workers:
            each.close()
        self.workers.clear()
        return True


class Worker:
    """An OS thread with its own machine, JIT and runcore. Its host functions' handles call it."""

    def __init__(self, threads: Threads) -> None:
        first, self._threads = threads.bridge, threads
        self.stopped: RunError | None = None  # how its latest task ended, if that was stopped
        self._tasks = 0
        runcore = first.runcore.for_thread()
        if runcore is None:
            raise UsageError("this runcore can follow only one")
        self.machine = machine = Machine(first.machine.hooks, HeapOptions(), first.machine)
        with ExitStack() as parts:
            parts.callback(machine.close)
            parts.callback(machine.shared.machines.remove, machine)
            console = first.console.for_thread(machine)
            self.bridge = bridge = Bridge(
                machine, console, runcore, lambda: self, first.converter.customs
            )
            bridge.first, bridge.languages, bridge.lock = first, first.languages, Claim(bridge)
            own = host_builtins(bridge, threads.args)
            numbers = {machine.builtin_names.index(name): it for name, (it, _) in own.items()}
            bridge.functions, bridge.away = ChainMap(numbers, first.functions), bridge.lock.away
            self._loader = Loader(machine)
            self.jit = threads.jit and Jit(machine, threads.jit.options, threads.jit.shelf)
            if self.jit:
                parts.callback(self.jit.close)
            runcore.set_up(machine, self.jit)
            parts.callback(runcore.tear_down)
            tc = machine.thread
            tc.max_ops = NO_LIMIT if first.max_ops is None else 0
            tc.task.is_blocked, tc.task.waits = 1, Waits.TASK
            threads.serve(machine, self._load)
            for prepare in machine.shared.on_new_machine:
                prepare(machine)
            self._thread = start_thread("worker", self._work)
            self._parts = parts.pop_all()
        first.runcore.followers += (runcore,)

    def _load(self) -> None:
        for program in self._loader.follow(self._threads.machine):
            self.bridge.runcore.loaded(program.subs)

    def _work(self) -> None:
        tc, bridge, first = self.machine.thread, self.bridge, self._threads.machine
        with first.shared.loading:  # a signal's handler may have cut its making short
            if self not in self._threads.workers:
                return
        bridge.lock.only_thread = get_ident()
        while natives.await_task(tc):
            try:
                self._name_thread()
                if tc.sharing.known_loads != tc.group.loads:  # now, so that no profile has it
                    bridge.lock.away(self.machine.requests[Request.CATCH_UP], (0, 0))
                with bridge:
                    bridge.call(self._threads.run_task, ())
            except BaseException as error:
                # Once a task is stopped, its call has an error already, and may even be over.
                if isinstance(error, RunError if tc.task.is_stopped else Interrupted):
                    self.stopped = error
                else:  # a limit, an exit, or the host's own
                    first.escape(error)
            finally:
                natives.end_task(tc)

    def _name_thread(self) -> None:
        task, self._tasks = self.machine.thread.task, self._tasks + 1
        if self._tasks == 1:
            self._first_label = thread_label(task.number, task.name)
        later = f" and {self._tasks - 1:,} later" * (self._tasks > 1)
        self.machine.thread_name = self._first_label + later

    def place(self) -> str:
        task = self.machine.thread.task
        where = f", in {task.waits.name.lower()}()" * (task.is_blocked and task.waits != Waits.TASK)
        return "T" + thread_label(task.number, task.name)[1:] + where if task.number else ""

    def close(self) -> None:
        self._thread.join()
        self._parts.close()

    def call(self, function: Any, /, *arguments: Any) -> Any:
        with self.bridge:
            return self.bridge.call(function._cell, arguments)

    def text(self, value: Any) -> str:
        with self.bridge:
            return decode(self.bridge.converter.whole_text(Value(value._cell.value)))


def _first_few(texts: list[str]) -> list[str]:
    hidden = len(texts) - MOST_SHOWN
    return texts[:MOST_SHOWN] + [f"... and {hidden:,} more threads"] * (hidden > 0)
