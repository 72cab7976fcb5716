"""The base of runcores whose hooks are ordinary Python. They all share one set of handlers."""

import ctypes

from interp.lowering import Struct, address, indirect, inline, prototype
from interp.lowering.library import prototype_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.allocation import disable_allocation, enable_allocation
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL
from interp.native.state.code import Code, Step
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Request, Thread
from jit.driver.worker import Jit
from runcores.interface import Runcore
from runcores.stepping.frames import GuestFrame, Pause, keep_everything_alive

OP, CALL, RETURN = range(3)


class Channel(Struct):
    """What `tc.runcore` points to."""

    listener: int
    unheard: int  # events. Ctrl-C can end a callback before its first line, and ctypes hides that.


@prototype()
def listener(event: int, frame: Frame, what: int) -> None:
    """The type of `Channel.listener`."""


@inline
def tell(tc: Thread, event: int, frame: Frame, what: int) -> None:
    channel = Channel(tc.runcore)
    channel.unheard += 1
    disable_allocation(tc, "a runcore's hook")
    indirect(listener, channel.listener)(event, frame, what)
    enable_allocation(tc)


@inline
def tell_op(tc: Thread, frame: Frame, step: Step) -> None:
    tell(tc, OP, frame, step.info.index)


@inline
def tell_call(tc: Thread, frame: Frame, code: Code) -> None:
    tell(tc, CALL, frame, code.number)


@inline
def tell_return(tc: Thread, frame: Frame, code: Code) -> None:
    tell(tc, RETURN, frame, 0)


class Stepper(Runcore):
    """Override any of the `on_` methods. An exception stops the program and reaches the host."""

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
        self.__channel = machine.new(Channel)
        self.__channel.listener = ctypes.cast(self.__listener, ctypes.c_void_p).value or 0
        machine.guarded.add(Stepper.__dispatch.__code__)
        machine.thread.runcore = address(self.__channel)

    def loaded(self, subs: list[LoadedSub]) -> None:
        for sub in subs:
            keep_everything_alive(self.machine, sub)

    def stop(self) -> None:
        error, self.__error, self.__channel.unheard = self.__error, None, 0
        while self.__top:  # after an error, returns go unheard
            self.__top.ended, self.__top = True, self.__top.caller
        if error:
            raise error

    def __listen(self, event: int, header: int, what: int) -> None:
        if self.__error:
            return
        try:
            if self.__channel.unheard > 1:
                raise KeyboardInterrupt
            self.__channel.unheard = 0
            # The guest's output so far comes before anything that a hook prints.
            if (
                self.machine.thread.output.used
                and self.machine.requests[Request.FLUSH](0, 0) == FAIL
            ):
                self.machine.interrupt()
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
            if frame._move_to(what):
                self.on_line(frame)
            self.on_op(frame)
