"""What a runcore is. The base class is `plain`, which pays for no hook."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.state.hooks import Hooks
from jit.driver.worker import Jit

if TYPE_CHECKING:
    from profiler.model import Profile


class Runcore:
    """Runs the program and records nothing."""

    hooks = Hooks()
    allows_jit = True
    saves_output = False  # whether --output means anything
    output: str | None = None  # its path, for a runcore that can't wait for `report` to tell it
    explains_jit = False  # whether it needs JitOptions.explains, and so the log even with no JIT
    program_file = ""  # the first that the host loaded, after any that set its language up
    error = "", "", 0  # the message, file and line of the one that ended the run
    followers: tuple["Runcore", ...] = ()  # what `for_thread` has given, in order

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        """Called once, before anything is loaded."""
        self.machine, self.jit = machine, jit

    def for_thread(self) -> "Runcore | None":
        """A new runcore for a guest thread, or None if this one can't follow threads.

        It gets the same hooks, and its own machine and calls. This one reports for them all.
        """
        return None if self.hooks.functions or self.hooks.sampled else Runcore()

    def loaded(self, subs: list[LoadedSub]) -> None:
        """Called with the subs of each program, before it runs."""

    def start(self) -> None:
        """The host is about to call the guest, on this thread. Nested calls don't count."""

    def stop(self) -> None:
        """That call has ended, in whatever way."""

    def around_host(
        self, name: str, function: Callable[..., Any], is_conversion: bool = False
    ) -> Callable[..., Any]:
        """What to call in place of a host function, or of the conversion of values."""
        return function

    def around_guest(self, enter: Callable[..., Any]) -> Callable[..., Any]:
        """What to call in place of the guest's native code."""
        return enter

    def report(self, ending: str, output: str | None) -> str:
        """Save to `output`, if there is one, and give a summary for stderr."""
        return ""

    def profile(self) -> "Profile":
        """What a profiling runcore has recorded so far."""
        raise TypeError("this runcore makes no profile: use subprof or sample")

    def tear_down(self) -> None:
        """Called once, before the machine is closed."""
