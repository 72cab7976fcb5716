"""Statements that are only a shorter way to write others."""

from interp.lox.tree import (
    Apply,
    Assign,
    Define,
    Discard,
    If,
    Logical,
    Loop,
    Node,
    Read,
    Try,
    Variable,
    constant,
    load_global,
)

ITEMS_OF, MORE = "(items)", "(more)"  # built-ins that no Lox program can name
LOOP_STATE = "(items)", "(source)", "(at)"


def for_each(
    line: int, variable: Variable, value: Node, body: list[Node], state: list[Variable]
) -> list[Node]:
    """An index loop. What isn't a list is first made into something that can be indexed.

    A coroutine or a channel becomes an empty list, which is refilled whenever it runs out.
    """
    items, source, at = state
    sequence, origin, index = (Read(line, each) for each in state)
    is_other = Apply(line, "not", (Apply(line, "is_type", (sequence,), ("list",)),))
    converted = Apply(line, "call", (load_global(line, ITEMS_OF), sequence), (1,))
    refill = Apply(line, "call", (load_global(line, MORE), sequence, origin), (2,))
    has_more = Logical(line, False, [origin, refill, Assign(line, index, constant(line, 0))])
    has_next = Apply(line, "lt", (index, Apply(line, "length", (sequence,))))
    next_item = Define(line, variable, Apply(line, "get_index", (sequence, index)))
    step = Define(line, at, Apply(line, "add", (index, constant(line, 1))))
    return [
        Define(line, items, value),
        Define(line, source, constant(line, None)),
        If(
            line, [(is_other, [Define(line, source, sequence), Define(line, items, converted)])], []
        ),
        Define(line, at, constant(line, 0)),
        Loop(line, Logical(line, True, [has_next, has_more]), [next_item, *body], [step]),
    ]


def define_once(line: int, name: str, value: Node) -> Node:
    """Set a global, unless this program or an earlier one in the same VM has done so."""
    store = Apply(line, "store_global", (value,), (name,))
    return Try(line, [Discard(line, load_global(line, name))], line, Variable("(unset)"), [store])


def run_unless_done(line: int, mark: str, version: str, run: Node) -> Node:
    """The global `mark` has the version that last ran to its end in this VM."""
    differs = Apply(line, "ne", (load_global(line, mark), constant(line, version.encode())))
    check = If(line, [(differs, [Apply(line, "throw", (constant(line, None),))])], [])
    begin, end = (
        Apply(line, "store_global", (constant(line, it),), (mark,))
        for it in (None, version.encode())
    )
    return Try(line, [check], line, Variable("(unset)"), [begin, Discard(line, run), end])


def echo(statement: Discard) -> list[Node]:
    line, variable = statement.line, Variable("(echo)")
    value = Read(line, variable)
    is_shown = Apply(line, "ne", (value, constant(line, None)))
    show = Apply(line, "print", (value,))
    return [Define(line, variable, statement.value), If(line, [(is_shown, [show])], [])]
