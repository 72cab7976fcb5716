"""What the writers of JavaScript and Lua share."""

from collections.abc import Iterable, Sequence
from textwrap import indent

from interp.lox.tree import Apply, Node, Read, Variable

from .flow import Flow, Untranslatable


def indented(lines: Iterable[str]) -> str:
    return "\n" + indent("".join(line + "\n" for line in lines), "  ")


def number(value: float) -> str:
    text = str(int(value)) if value.is_integer() else repr(value)
    return f"({text})" if value < 0 else text


def is_simple(node: Node) -> bool:
    """Whether it is as good to evaluate it twice as once."""
    if isinstance(node, Apply) and node.op in ("push", "load_global", "get_field"):
        return all(map(is_simple, node.inputs))
    return isinstance(node, Read)


class Writer:
    """A global, field or method gets `_` after its name, and a local a number too, so that they
    clash neither with one another nor with the language and its prelude."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.locals: dict[Variable, str] = {}

    def expression(self, node: Node) -> str:
        raise NotImplementedError

    def expressions(self, nodes: Sequence[Node]) -> str:
        return ", ".join(map(self.expression, nodes))

    def local(self, variable: Variable) -> str:
        return self.locals.setdefault(variable, f"{variable.name}_{len(self.locals)}")

    def global_name(self, node: Apply) -> str:
        if (name := str(node.operands[0])) not in self.flow.globals:
            raise Untranslatable(node, f"{name} as a value")
        return f"{name}_"
