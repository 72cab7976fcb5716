"""The code that leaves a block early, closing each `try` and running each `finally` on its way.

A `finally` block is compiled once. Every way out of its `try` notes a number and jumps to it, and
when the block ends, the number says how to go on. So nesting doesn't multiply the code.
"""

from collections.abc import Callable
from typing import NamedTuple

from interp.bytecode.builder import Label, Local, SubBuilder
from interp.lox.tree import Finally, Node, runs_on

LoopLabels = dict[str, Label]  # where `break` and `continue` go


class _Cleanup(NamedTuple):
    start: Label
    way: Local  # an index into `ways`
    value: Local  # what is being returned or thrown
    ways: dict[str, int]  # those out of the `try` so far, each with a line that takes it


class Exits:
    """Serves one function."""

    def __init__(self, sub: SubBuilder, local: Callable[[str, int], Local]) -> None:
        self.sub, self.local = sub, local
        self.open: list[LoopLabels | _Cleanup | None] = []  # None is a `try` with a `catch`
        self._depth = 0  # of statements with a `finally`, in either of their blocks

    def bare_loop(self) -> LoopLabels | None:
        """The innermost loop, if a plain jump can leave it."""
        innermost = self.open[-1]
        return innermost if isinstance(innermost, dict) else None

    def leave(self, way: str, line: int) -> None:
        """Emit a `break`, a `continue`, or a `return` of the value on the stack."""
        sub, tries = self.sub.at(line), 0
        for each in reversed(self.open):
            if each is None:
                tries += 1
            elif isinstance(each, _Cleanup):
                if way == "return":
                    sub.emit("store", each.value)
                self._close(tries + 1)
                self._note(each, way)
                return sub.emit("jump", each.start)
            elif way != "return":
                self._close(tries)
                return sub.emit("jump", each[way])
        sub.emit("ret")

    def try_finally(self, node: Finally, block: Callable[[list[Node]], None]) -> None:
        sub = self.sub
        self._depth += 1
        way, value = self.local("(way out)", self._depth), self.local("(result)", self._depth)
        handler, cleanup = sub.label(), _Cleanup(sub.label(), way, value, {})
        sub.at(node.line).emit("finally", handler)
        self.open.append(cleanup)
        block(node.body)
        self.open.pop()
        sub.line = node.cleanup_line
        if runs_on(node.body):
            self._close(1)
            self._note(cleanup, "end")
            sub.emit("jump", cleanup.start)
        sub.place(handler)
        sub.emit("store", value)
        self._note(cleanup, "throw")
        sub.place(cleanup.start)
        block(node.cleanup)
        if runs_on(node.cleanup):
            self._go_on(cleanup)
        self._depth -= 1

    def _close(self, tries: int) -> None:
        for _ in range(tries):
            self.sub.emit("end_try")

    def _note(self, cleanup: _Cleanup, way: str) -> None:
        cleanup.ways.setdefault(way, self.sub.line)
        self.sub.emit("push", list(cleanup.ways).index(way))
        self.sub.emit("store", cleanup.way)

    def _go_on(self, cleanup: _Cleanup) -> None:
        sub, end = self.sub, self.sub.label()
        for number, (way, line) in enumerate(cleanup.ways.items()):
            other = sub.at(line).label()
            if number < len(cleanup.ways) - 1:
                sub.emit("load", cleanup.way)
                sub.emit("push", number)
                sub.emit("eq")
                sub.emit("jump_if_false", other)
            if way in ("return", "throw"):
                sub.emit("load", cleanup.value)
            if way == "throw":
                sub.emit("throw")
            elif way == "end":
                sub.emit("jump", end)
            else:
                self.leave(way, line)
            sub.place(other)
        sub.place(end)
