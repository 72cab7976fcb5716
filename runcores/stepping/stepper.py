"""The base of runcores whose hooks are ordinary Python. They all share one set of handlers."""

from threading import RLock

from interp.lowering import address, inline
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.calls.requests import call_python
from interp.native.heap.allocation import disable_allocation, enable_allocation
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL
from interp.native.ops.coroutines import running_coroutine
from interp.native.state.code import Code, Step
from interp.native.state.crossing import PyObject
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Request, Thread
from jit.driver.worker import Jit
from runcores.interface import Runcore
from runcores.stepping.frames import GuestFrame, Pause, keep_everything_alive

OP, CALL, RETURN, SUSPEND, RESUME = range(5)


@inline
def tell(tc: Thread, event: int, frame: Frame, what: int) -> None:
    """`tc.runcore` is the Python function that listens."""
    disable_allocation(tc, "a runcore's hook")
    call_python(tc, PyObject(tc.runcore), event, address(frame), what)
    enable_allocation(tc)


@inline
def tell_op(tc: Thread, frame: Frame, step: Step) -> None:
    tell(tc, OP, frame, step.info.index)


@inline
def tell_call(tc: Thread, frame: Frame, code: Code) -> None:
    tell(tc, CALL, frame, code.number)


@inline
def tell_return(tc: Thread, frame: Frame, code: Code) -> None:
    is_frozen = address(tc.running.base) != 0 and running_coroutine(tc).depth != 0
    tell(tc, SUSPEND if is_frozen else RETURN, frame, 0)


@inline
def tell_resume(tc: Thread, frame: Frame, code: Code) -> None:
    tell(tc, RESUME, frame, code.number)


class Stepper(Runcore):
    """Override any of the `on_` methods. An exception stops the program and reaches the host.

    They hear of every guest thread, but of only one at a time.
    """

    hooks = Hooks("Python hooks", op=tell_op, call=tell_call, ret=tell_return, resume=tell_resume)
    allows_jit = False
    most_items = 10_000  # that are copied of one list, map or string
    __first: "Stepper | None" = None  # for a guest thread: the one whose hooks it calls

    def on_call(self, frame: GuestFrame) -> None:
        """A sub has been entered, and has its arguments."""

    def on_line(self, frame: GuestFrame) -> None:
        """The frame is about to run another line, or the same one again after a jump back."""

    def on_op(self, frame: GuestFrame) -> None:
        """The frame is about to run an op."""

    def on_return(self, frame: GuestFrame) -> None:
        """The frame has ended, in whatever way. Only its position is left."""

    def on_suspend(self, frame: GuestFrame) -> None:
        """A yield has left the frame, which ends it as far as hooks can tell."""
        self.on_return(frame)

    def on_resume(self, frame: GuestFrame) -> None:
        """A coroutine's frame is back, at the call that it was left in."""
        self.on_call(frame)

    def for_thread(self) -> Runcore:
        follower = Stepper()
        follower.__first = self
        return follower

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        first = self.__first or self
        self.__pause = Pause(machine, first.most_items)
        self.__turn: RLock = RLock() if first is self else first.__turn
        self.__top: GuestFrame | None = None
        self.__error: BaseException | None = None
        self.__listener = self.__listen
        machine.guarded.add(Stepper.__dispatch.__code__)
        machine.thread.runcore = id(self.__listener)

    def loaded(self, subs: list[LoadedSub]) -> None:
        for sub in subs:
            keep_everything_alive(self.machine, sub)

    def stop(self) -> None:
        error, self.__error = self.__error, None
        while self.__top:  # after an error, returns go unheard
            self.__top.ended, self.__top = True, self.__top.caller
        if error:
            raise error

    def __listen(self, event: int, header: int, what: int) -> None:
        if self.__error:
            return
        try:
            # The guest's output so far comes before anything that a hook prints.
            if (
                self.machine.thread.output.used
                and self.machine.requests[Request.FLUSH](0, 0) == FAIL
            ):
                self.machine.interrupt()
            with self.__turn:
                self.__dispatch(event, Frame(header), what)
        except BaseException as error:  # it can't pass through native frames
            self.__error = error
            self.machine.interrupt()
        finally:
            self.__pause.frame = None

    def __dispatch(self, event: int, header: Frame, what: int) -> None:
        hearer = self.__first or self
        if event in (CALL, RESUME):
            self.__top = GuestFrame(self.__pause, self.machine.subs[what], header, self.__top)
        frame = self.__pause.frame = self.__top
        assert frame is not None
        if event == OP:
            if frame._move_to(what):
                hearer.on_line(frame)
            hearer.on_op(frame)
        elif event == CALL:
            hearer.on_call(frame)
        elif event == RESUME:
            frame._resume_at(Step(header.pc).info.index)
            hearer.on_resume(frame)
        else:
            frame.ended, self.__top = True, frame.caller
            (hearer.on_return if event == RETURN else hearer.on_suspend)(frame)
