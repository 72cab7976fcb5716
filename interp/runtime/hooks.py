"""What a runcore can have compiled into the interpreter's handlers and into JIT code."""

from typing import Any, NamedTuple

BRIEF_WORDS = 32


class Hooks(NamedTuple):
    """Each hook is an `@inline` native function, or None. None may allocate, collect or throw.

    `frame` is the header of the logical frame, of which only `scratch` is the hook's to use.
    """

    name: str = "plain"
    counts: bool = False  # keep `tc.ops`, and each step's arrivals and failures
    publishes: bool = (
        False  # keep `tc.frame` and `tc.activity` up to date, and each frame's pc near
    )
    block: Any = None  # (tc, frame, step): control has arrived at a step that starts a block
    line: Any = None  # (tc, frame, step): the step starts a block, or is the first on a line
    op: Any = None  # (tc, frame, step): once for each op. Nothing is folded.
    call: Any = None  # (tc, frame, code): a frame has begun. `tc.site` is the step that called.
    ret: Any = None  # (tc, frame, code): a frame is ending, whichever way
    allocation: Any = None  # (tc, step, size): the step has allocated this many bytes
    check: Any = None  # (tc, value): a slot is being used. Any step may then start a collection.
    # (tc, caller, callee, words): in place of `call` and `ret`, for an inlined call that nothing
    # could look inside. Each has BRIEF_WORDS of its own, which its Compilation lists.
    brief: Any = None

    @property
    def needs_enter(self) -> bool:
        return bool(self.counts or self.publishes or self.call)

    @property
    def functions(self) -> list[Any]:
        return [each for each in self if callable(each)]

    @property
    def title(self) -> str:
        used = "".join(str(int(bool(each))) for each in self[1:])
        return f"the handlers of {self.name}-{used}"

    @property
    def watches_steps(self) -> bool:
        return bool(self.block or self.line or self.op or self.check)
