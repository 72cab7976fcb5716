"""The base of runcores whose hooks are ordinary Python. They all share one set of handlers."""

import ctypes

from interp.heap.state import Frame
from interp.native import address, indirect, inline, prototype
from interp.native.library import prototype_of
from interp.runtime.hooks import Hooks
from interp.runtime.loader import LoadedSub
from interp.runtime.machine import Machine
from interp.runtime.state import FLUSH, Code, Step, Thread
from jit.worker import Jit
from runcores.interface import Runcore
from runcores.stepping.frames import GuestFrame, Pause, keep_everything_alive

OP, CALL, RETURN = range(3)


@prototype()
def listener(event: int, frame: Frame, what: int) -> None:
    """The type of `tc.runcore`."""


@inline
def tell_op(tc: Thread, frame: Frame, step: Step) -> None:
    indirect(listener, tc.runcore)(OP, frame, address(step))


@inline
def tell_call(tc: Thread, frame: Frame, code: Code) -> None:
    indirect(listener, tc.runcore)(CALL, frame, code.number)


@inline
def tell_return(tc: Thread, frame: Frame, code: Code) -> None:
    indirect(listener, tc.runcore)(RETURN, frame, 0)


class Stepper(Runcore):
    """Override any of the `on_` methods. One that raises stops the program, and the host gets it."""

    hooks = Hooks("Python hooks", op=tell_op, call=tell_call, ret=tell_return)
    allows_jit = False
    most_items = 10_000  # that are copied of one list, map or string

    def on_call(self, frame: GuestFrame) -> None:
        """A sub has been entered, and has its arguments."""

    def on_line(self, frame: GuestFrame) -> None:
        """The frame is about to run another line, or the same one again after a jump back."""

    def on_op(self, frame: GuestFrame) -> None:
        """The frame is about to run an op."""

    def on_return(self, frame: GuestFrame) -> None:
        """The frame has ended, in whatever way. Only its position is left."""

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        self.__pause = Pause(machine, self.most_items)
        self.__top: GuestFrame | None = None
        self.__error: BaseException | None = None
        self.__listener = prototype_of(listener)(self.__listen)
        machine.thread.runcore = ctypes.cast(self.__listener, ctypes.c_void_p).value or 0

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
            if self.machine.thread.output.used:  # so that a hook's output and the guest's alternate
                self.machine.requests[FLUSH](0, 0)
            self.__dispatch(event, Frame(header), what)
        except BaseException as error:  # it can't pass through native frames
            self.__error = error
            self.machine.interrupt()
        finally:
            self.__pause.frame = None

    def __dispatch(self, event: int, header: Frame, what: int) -> None:
        if event == CALL:
            self.__top = GuestFrame(self.__pause, self.machine.subs[what], header, self.__top)
        frame = self.__pause.frame = self.__top
        assert frame is not None
        if event == CALL:
            self.on_call(frame)
        elif event == RETURN:
            frame.ended, self.__top = True, frame.caller
            self.on_return(frame)
        else:
            if frame._move_to(Step(what).info.index):
                self.on_line(frame)
            self.on_op(frame)
