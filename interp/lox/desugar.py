"""Statements that are only a shorter way to write others."""

from interp.lox.tree import (
    Apply,
    Define,
    Discard,
    If,
    Loop,
    Node,
    Read,
    Try,
    Variable,
    constant,
    load_global,
)

ITEMS_OF = "(items)"  # a built-in that no Lox program can name


def for_each(
    line: int, variable: Variable, source: Node, body: list[Node], items: Variable, at: Variable
) -> list[Node]:
    """An index loop. What isn't a list is first made into something that can be indexed.

    `items` and `at` are the loop's whole state, and only `has_next` and `next_item` read it.
    """
    sequence, index = Read(line, items), Read(line, at)
    is_other = Apply(line, "not", (Apply(line, "is_type", (sequence,), ("list",)),))
    converted = Apply(line, "call", (load_global(line, ITEMS_OF), sequence), (1,))
    has_next = Apply(line, "lt", (index, Apply(line, "length", (sequence,))))
    next_item = Apply(line, "get_index", (sequence, index))
    step = Define(line, at, Apply(line, "add", (index, constant(line, 1))))
    return [
        Define(line, items, source),
        If(line, [(is_other, [Define(line, items, converted)])], []),
        Define(line, at, constant(line, 0)),
        Loop(line, has_next, [Define(line, variable, next_item), *body], [step]),
    ]


def define_once(line: int, name: str, value: Node) -> Node:
    """Set a global, unless this program or an earlier one in the same VM has done so."""
    store = Apply(line, "store_global", (value,), (name,))
    return Try(line, [Discard(line, load_global(line, name))], line, Variable("(unset)"), [store])


def echo(statement: Discard) -> list[Node]:
    line, variable = statement.line, Variable("(echo)")
    value = Read(line, variable)
    is_shown = Apply(line, "ne", (value, constant(line, None)))
    show = Apply(line, "print", (value,))
    return [Define(line, variable, statement.value), If(line, [(is_shown, [show])], [])]
