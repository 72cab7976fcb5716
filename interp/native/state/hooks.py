"""What a runcore can have compiled into the interpreter's handlers and into JIT code."""

from typing import Any, NamedTuple

from interp.lowering import SubsetError, Value
from interp.lowering.functions import marks_of
from interp.native.heap.state import Frame
from interp.native.state.code import Code, Step
from interp.native.state.thread import Thread
from interp.native.state.units import DeferredWork

PARAMETERS: dict[str, list[Any]] = {
    **dict.fromkeys(["block", "line", "op"], [Thread, Frame, Step]),
    **dict.fromkeys(["call", "ret", "resume"], [Thread, Frame, Code]),
    "allocation": [Thread, Step, int],
    "branch": [Thread, Frame, Step, int],
    "check": [Thread, Value],
    "inlined_calls": [Thread, DeferredWork],
}


class Hooks(NamedTuple):
    """Each hook is an `@inline` native function, or None. None may allocate, collect or throw.

    `frame` is the header of the logical frame, of which only `scratch` is the hook's to use.
    """

    name: str = "plain"
    counts: bool = False  # keep `tc.ops`, and each step's arrivals and failures
    sampled: bool = False  # for a sampler: keep `tc.frame`, `tc.activity` and pcs at calls
    block: Any = None  # (tc, frame, step): control has arrived at a step that starts a block
    line: Any = None  # (tc, frame, step): the step starts a block, or is the first on a line
    op: Any = None  # (tc, frame, step): once for each op. Nothing is folded.
    call: Any = None  # (tc, frame, code): a frame has begun. `tc.site` is the step that called.
    ret: Any = None  # (tc, frame, code): a frame is ending, whichever way
    allocation: Any = None  # (tc, step, size): the step has allocated this many bytes
    check: Any = None  # (tc, value): a slot is being used. Any step may then start a collection.
    # (tc, group): in place of `call` and `ret`, for a frame's inlined calls that nothing could
    # look inside. The group lists their sites, calls, arrivals and returns, from a site on.
    inlined_calls: Any = None
    # (tc, frame, code): in place of `call`, for a frame that goes on. Suspending it ran `ret`.
    resume: Any = None
    branch: Any = None  # (tc, frame, step, way): a test or a table has chosen this successor

    def validate(self) -> None:
        """All pointers are one word to the lowering, so a hook of the wrong kind would compile."""
        if not isinstance(self.name, str) or callable(self.counts):
            raise SubsetError("give Hooks a name, and then each hook by its keyword")
        for name, wanted in PARAMETERS.items():
            if hook := getattr(self, name):
                if not hasattr(hook, "__code__"):
                    raise SubsetError(f"the {name} hook must be an @inline function, not {hook!r}")
                if not marks_of(hook) or list(hook.__annotations__.values()) != [*wanted, None]:
                    code, types = hook.__code__, ", ".join(each.__name__ for each in wanted)
                    needs = f"the {name} hook must be @inline, take ({types}) and give None"
                    raise SubsetError(f"{code.co_filename}:{code.co_firstlineno}: {needs}")

    @property
    def needs_enter(self) -> bool:
        return bool(self.counts or self.sampled or self.call)

    @property
    def on_resume(self) -> Any:
        return self.resume or self.call

    @property
    def watches_frames(self) -> bool:
        """Then all of a running coroutine's frames are on the stack, and no switch is cut short."""
        return bool(self.sampled or self.call or self.ret or self.allocation or self.op)

    @property
    def functions(self) -> list[Any]:
        return [each for each in self if callable(each)]

    @property
    def title(self) -> str:
        used = "".join(str(int(bool(each))) for each in self[1:])
        return f"the handlers of {self.name}-{used}"

    @property
    def watches_steps(self) -> bool:
        return bool(self.block or self.line or self.op or self.check or self.branch)
