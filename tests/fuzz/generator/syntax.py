"""How the generator's programs are spelt, in Lox and in assembly.

A program is a tree of text. Its nodes say what may be cut out of it when it is shrunk.
"""

import math
import re
from dataclasses import dataclass, field
from itertools import count

from interp.bytecode.literals import write_constant


class Node(list):
    def __init__(self, *parts):
        super().__init__(parts)

    def __str__(self):
        return "".join(map(str, self))


class Expression(Node):
    """Gives one value, so any expression inside it can take its place."""


class Statement(Node):
    """Leaves the stack as it was, so it can be dropped, or give way to a statement inside it."""


@dataclass(eq=False)
class Function:
    name: str
    namespace: str = ""
    parameters: list = field(default_factory=list)
    declarations: Node = field(default_factory=Node)  # of its locals, in assembly
    captures: list = field(default_factory=list)
    directives: list = field(default_factory=list)


@dataclass(eq=False)
class Variable:
    name: str
    kind: str
    owner: Function | None  # None for a global
    shared: bool = False  # closures may assign it, so it lives in a cell
    fixed: bool = False  # nothing assigns it


def commas(items):
    return Node(*[part for item in items for part in (", ", item)][1:])


class Lox:
    suffix = ".lox"
    SIGNS = dict(
        zip(
            "add sub mul div mod eq ne lt le gt ge".split(),
            "+ - * / % == != < <= > >=".split(),
            strict=True,
        )
    )
    FORMS = {
        **{name: ("(", f" {sign} ", ")") for name, sign in SIGNS.items()},
        **{"neg": ("(-", ")"), "not": ("(!", ")"), "get_index": ("", "[", "]")},
    }
    STATEMENTS = {
        **{"print": ("print ", ""), "ret": ("return ", ""), "throw": ("throw ", "")},
        **{"pop": ("", ""), "set_index": ("", "[", "] = ", "")},
    }

    def program(self, main, body):
        depth, lines = 0, []
        for line in str(body).splitlines():
            depth -= line.startswith("}")
            lines.append("  " * depth + line + "\n")
            depth += line.endswith("{")
        return "".join(lines)

    def constant(self, value):
        if type(value) not in (int, float):
            text = write_constant(value)
            return Expression("e" * ("\\" in text) + text)
        if not math.isfinite(value):
            return Expression("(0/0)" if value != value else "(1/0)" if value > 0 else "(-1/0)")
        text = repr(value).removesuffix(".0")
        return Expression(f"({text})" if text.startswith("-") else text)

    def op(self, name, *inputs):
        if name not in self.FORMS:
            builtins = {"length": "len", "map": "Map", "coroutine": "Coroutine"}
            return self.call(self.named(builtins.get(name, name)), *inputs)
        return Expression(*self._fill(self.FORMS[name], inputs))

    def do(self, name, *inputs):
        return Statement(*self._fill(self.STATEMENTS[name], inputs), ";\n")

    def _fill(self, form, inputs):
        return [form[0], *(part for pair in zip(inputs, form[1:], strict=True) for part in pair)]

    def named(self, name):
        return Expression(name)

    def read(self, variable, function):
        return Expression(variable.name)

    def write(self, variable, function, value):
        return Statement(variable.name, " = ", value, ";\n")

    def declare(self, variable, value):
        return Statement("var ", variable.name, " = ", value, ";\n")

    def call(self, callee, *arguments):
        return Expression(callee, "(", commas(arguments), ")")

    def list(self, items):
        return Expression("[", commas(items), "]")

    def get_field(self, instance, name):
        return Expression("(", instance, ").", name)

    def set_field(self, instance, name, value):
        return Statement("(", instance, f").{name} = ", value, ";\n")

    def invoke(self, instance, name, *arguments):
        return Expression("(", instance, f").{name}(", commas(arguments), ")")

    def invoke_super(self, this, parent, name, *arguments):
        return Expression(f"super.{name}(", commas(arguments), ")")

    def get_super(self, this, parent, name):
        return Expression(f"super.{name}")

    def logical(self, word, left, right):
        return Expression("(", left, f" {word} ", right, ")")

    def choose(self, condition, yes, no):
        return Expression("(", condition, " and ", yes, " or ", no, ")")

    def block(self, body):
        return Statement("{\n", body, "}\n")

    def when(self, condition, yes, no=None):
        ending = Node("} else {\n", no, "}\n") if no else "}\n"
        return Statement("if (", condition, ") {\n", yes, ending)

    def loop(self, label, condition, body, step):
        step = str(step).removesuffix(";\n")
        return Statement("for (; ", condition, f"; {step}) {{\n", body, "}\n")

    def leave(self, word, label, tries):
        return Statement(word, ";\n")

    def attempt(self, body, variable, handler):
        return Statement("try {\n", body, f"}} catch ({variable.name}) {{\n", handler, "}\n")

    def _method(self, function, body):
        names = [each.name for each in function.parameters if each.name != "this"]
        return Statement(f"{function.name}({', '.join(names)}) {{\n", body, "}\n")

    def function(self, variable, outer, function, body):
        return Statement("fun ", Node(*self._method(function, body)))

    def closure(self, outer, function, body):
        return Expression("(fun ", Node(*self._method(function, body)), ")")

    def a_class(self, variable, outer, parent, methods):
        heading = f"class {variable.name}" + (f" < {parent.name}" if parent else "")
        return Statement(heading, " {\n", *(self._method(*each) for each in methods), "}\n")


def lines(*parts):
    return [part + "\n" if isinstance(part, str) else part for part in parts]


class InNamespace(Node):
    """A namespace's name, and code that spells globals as the root would."""

    def __str__(self):
        namespace, code = self
        text = re.sub(r"(?m)(?<=_global )\w+$", r'"::\g<0>"', str(code))
        return re.sub(rf'"{namespace}::(\w+)"', r"\1", text)


class Assembly:
    suffix = ".txt"

    def __init__(self):
        self.subs, self.labels = Node(), (f"L{number}" for number in count())

    def program(self, main, body):
        text = str(Node(self.subs, main.declarations, body))
        flush = [line.startswith(".") or line.endswith(":") for line in text.splitlines()]
        pairs = zip(flush, text.splitlines(), strict=True)
        return "".join(("" if left else "    ") + line + "\n" for left, line in pairs)

    def constant(self, value):
        return Expression(f"push {write_constant(value)}\n")

    def op(self, name, *inputs):
        return Expression(*lines(*inputs, name))

    def do(self, name, *inputs):
        return Statement(*lines(*inputs, name))

    def named(self, name):
        return Expression(f"load_global {name}\n")

    def _slot(self, variable, function):
        if variable.owner is function:
            return f"load {variable.name}"
        if variable not in function.captures:
            function.captures.append(variable)
        return f"load_capture {variable.name}"

    def read(self, variable, function):
        if not variable.owner:
            return self.named(variable.name)
        return Expression(*lines(self._slot(variable, function), *["load_cell"] * variable.shared))

    def write(self, variable, function, value):
        if not variable.owner:
            return self.do(f"assign_global {variable.name}", value)
        if variable.shared:
            return self.do("store_cell", value, self._slot(variable, function))
        return self.do(f"store {variable.name}", value)

    def declare(self, variable, value):
        if not variable.owner:
            return self.do(f"store_global {variable.name}", value)
        variable.owner.declarations.append(Statement(f".locals {variable.name}\n"))
        return self.do(f"store {variable.name}", value, *["new_cell"] * variable.shared)

    def call(self, callee, *arguments):
        return self.op(f"call {len(arguments)}", callee, *arguments)

    def list(self, items):
        return self.op(f"list {len(items)}", *items)

    def get_field(self, instance, name):
        return self.op(f"get_field {name}", instance)

    def set_field(self, instance, name, value):
        return self.do(f"set_field {name}", instance, value)

    def invoke(self, instance, name, *arguments):
        return self.op(f"invoke {name} {len(arguments)}", instance, *arguments)

    def invoke_super(self, this, parent, name, *arguments):
        return self.op(f"invoke_super {name} {len(arguments)}", this, *arguments, parent)

    def get_super(self, this, parent, name):
        return self.op(f"get_super {name}", this, parent)

    def logical(self, word, left, right):
        end, jump = next(self.labels), "jump_if_true" if word == "or" else "jump_if_false"
        return self.op(f"{end}:", left, "dup", f"{jump} {end}", "pop", right)

    def choose(self, condition, yes, no):
        return Expression(*self.when(condition, yes, no))

    def block(self, body):
        return body

    def when(self, condition, yes, no=None):
        skip, end = next(self.labels), next(self.labels)
        rest = (f"jump {end}", f"{skip}:", no, f"{end}:") if no else (f"{skip}:",)
        return Statement(*lines(condition, f"jump_if_false {skip}", yes, *rest))

    def loop(self, label, condition, body, step):
        test = f"{label}:", condition, f"jump_if_false {label}_break"
        return self._loop(label, test, body, step, [f"jump {label}"])

    def loop_tested_last(self, label, condition, body, step):
        return self._loop(label, [f"{label}:"], body, step, [condition, f"jump_if_true {label}"])

    def loop_by_throwing(self, label, condition, body, step):
        """Its back edge is the way to a handler."""
        test = "push nil", f"{label}:", "pop", condition, f"jump_if_false {label}_break"
        return self._loop(label, test, body, step, [f"try {label}", "push 0", "throw"])

    def loop_by_escaping(self, label, condition, body, step):
        test = "push nil", f"{label}:", "pop", condition, f"jump_if_false {label}_break"
        bottom = f"finally {label}", "try " + label + "_never", "push 0", "dup", "escape", "throw"
        return self._loop(label, test, body, step, [*bottom, f"{label}_never:", "throw"])

    def loop_by_table(self, label, condition, body, step):
        index = Node(*self.choose(condition, Node("push 1\n"), Node("push 2\n")))
        bottom = index, "jump_table 2", f"jump {label}_break", f"jump {label}"
        return self._loop(label, [f"{label}:"], body, step, bottom)

    def loop_by_fallback(self, label, condition, body, step):
        """It goes round until an op fails."""
        operand = Node(*self.choose(condition, Node("push 1\n"), Node("push nil\n")))
        bottom = operand, "neg", f"jump_if_ok {label}", "pop"
        return self._loop(label, ["push nil", f"{label}:", "pop"], body, step, bottom)

    def side_door(self, condition, loop, body):
        """Make a loop irreducible, with a second way in: to the end of its body."""
        door = next(self.labels)
        body.append(f"{door}:\n")
        return self.do(loop, condition, f"jump_if_true {door}")

    def _loop(self, label, top, body, step, bottom):
        return self.do(f"{label}_break:", *top, body, f"{label}_continue:", Node(*step), *bottom)

    def leave(self, word, label, tries):
        return self.do(f"jump {label}_{word}", *["end_try"] * tries)

    def attempt(self, body, variable, handler):
        catch, end = next(self.labels), next(self.labels)
        caught = Node(*self.declare(variable, Node()))
        tried = f"try {catch}", body, "end_try", f"jump {end}"
        return self.do(f"{end}:", *tried, f"{catch}:", caught, handler)

    def _sub(self, directive, name, function, body):
        heading = " ".join([directive, name, *(each.name for each in function.parameters)])
        captures = [f".captures {each.name}" for each in function.captures]
        if function.namespace:
            heading += f'\n.namespace "{function.namespace}"'
            body = InNamespace(function.namespace, body)
        directives = *captures, *function.directives, function.declarations
        self.subs.append(self.do(".end", heading, *directives, body))

    def sub(self, function, body):
        """Gives the name by which ops know it."""
        name = f"{function.name}@{len(self.subs) + 1}"
        self._sub(".closure", name, function, body)
        return name

    def closure(self, outer, function, body):
        name = self.sub(function, body)
        return self.op(f"closure {name}", *(self._slot(each, outer) for each in function.captures))

    def function(self, variable, outer, function, body):
        if variable.owner or function.captures or function.namespace:
            return self.declare(variable, self.closure(outer, function, body))
        self._sub(".sub", function.name, function, body)
        return Statement()

    def method(self, owner, outer, function, body):
        return self.do(f"method {function.name}", owner, self.closure(outer, function, body))

    def a_class(self, variable, outer, parent, methods):
        made = Statement(self.declare(variable, self.op(f"class {variable.name}")))
        if parent:
            made.append(self.do("inherit", self.read(variable, outer), self.read(parent, outer)))
        made += [self.method(self.read(variable, outer), outer, *each) for each in methods]
        return made
