"""Compiles classes to programs that define them.

A SOM class is a VM class with a metaclass. What reflection needs is in fields of the class itself,
which `Class` declares in the primitives.
"""

import os
from functools import cache

from interp import Builder, SubBuilder, Symbol, read_source
from interp.som import parser
from interp.som.class_path import CORE, Fields
from interp.som.methods import Context, compile_method, super_global
from interp.som.tree import Block, Class, Heading, Method, Side

NAMESPACE = "som"
PRIMITIVES = os.path.join(os.path.dirname(__file__), "primitives.som")
MAX_FIELDS = 240  # the VM's limit, less those of the primitives
RULES = {"nil": "Nil", "true": "True", "false": "False", "integer": "Integer", "double": "Double"}
RULES |= {"string": "String", "symbol": "Symbol", "list": "Array"}
BLOCKS = ["Block1", "Block2", "Block3"]  # by the number of parameters
WRONG_COUNT = "Expected %1 arguments but got %2.", "The block takes %1 argument(s), but got %2."
# These are compiled to tests that work on any receiver, so no error would reveal an override.
NEVER_SENT = {"==": ""} | {s: " with literal blocks" for s in parser.CONDITIONALS if "Nil:" in s}


@cache
def _primitives() -> dict[str, Class]:
    classes = parser.parse_primitives(read_source(PRIMITIVES), PRIMITIVES)
    by_name = {each.heading.name.text: each for each in classes}
    return by_name | {"Primitive": by_name["Method"]}


class _Definition:
    """Emits one class's definition, in two parts."""

    def __init__(self, builder: Builder, parsed: Class, inherited: Fields, is_core: bool) -> None:
        self.builder, self.parsed, self.heading = builder, parsed, parsed.heading
        self.name, self.main, self.is_core = self.heading.name.text, builder.main, is_core
        self.fields = inherited.extended_by(parsed)
        self.primitives = _primitives().get(self.name) if is_core else None
        self.holders = [self.name, f"{self.name} class"]
        self.locals = [self.main.local(each) for each in self.holders]
        builder.add_source(self.heading.file, self.heading.text)
        if max(map(len, self.fields)) > MAX_FIELDS:
            message = f"a class can have at most {MAX_FIELDS} fields, with those that it inherits"
            raise parser.fault(self.heading, self.heading.name, message)

    def instance_side(self) -> None:
        self._side(0, self.heading.parent)
        self.main.emit("load", self.locals[0])
        self.main.emit("store_global", self.name)

    def class_side(self) -> None:
        emit, parent = self.main.emit, self.heading.parent
        self._side(1, parent or "Class")
        emit("load", self.locals[1])
        emit("load_global", "Metaclass")
        emit("metaclass")
        emit("load", self.locals[0])
        emit("load", self.locals[1])
        emit("metaclass")
        self._describe(0)
        self._describe(1)

    def _side(self, side: int, parent: str | None) -> None:
        emit, holder, local = self.main.emit, self.holders[side], self.locals[side]
        self.main.at(self.heading.name.line, self.heading.file)
        emit("class", holder)
        emit("store", local)
        emit(*(("load_global", parent) if parent else ("push", None)))
        if side and self.heading.parent:
            emit("class_of")
        emit("store_global", super_global(holder))
        if parent:
            emit("load", local)
            emit("load_global", super_global(holder))
            emit("inherit")
        own, slots = self.parsed.sides[side], _slots(self.fields[side])
        hidden = self.primitives.sides[side] if self.primitives else Side([], {})
        for name in (*hidden.fields, *slots[len(slots) - len(own.fields) :]):
            emit("load", local)
            emit("push", None)
            emit("field", name)
        fields = dict(zip(self.fields[side], slots, strict=True))
        context = Context(self.builder, self.heading, holder, fields)
        helpers = (each for each in hidden.methods.values() if each.selector.startswith("_"))
        for method in (*own.methods.values(), *helpers):
            sub = self._method(context, hidden, method)
            emit("load", local)
            emit("closure", sub)
            emit("method", method.selector)

    def _method(self, context: Context, hidden: Side, method: Method) -> SubBuilder:
        name = f"{context.holder}>>{method.selector}"
        if method.selector in NEVER_SENT and not self.is_core:
            place, how = f"{self.heading.file}:{method.at.line}", NEVER_SENT[method.selector]
            warning = f"{name} is bypassed, as #{method.selector}{how} is compiled to a test"
            _call(self.main, "::print_error", f"{place}: warning: {warning}")
        if method.body and not method.selector.startswith("_"):
            return compile_method(context, name, method.body)
        primitive = hidden.methods.get(method.selector)
        if self.primitives and primitive and primitive.body:
            fields = {each: each for each in hidden.fields}
            context = context._replace(heading=self.primitives.heading, fields=fields)
            self.builder.add_source(PRIMITIVES, self.primitives.heading.text)
            return compile_method(context, name, primitive.body)
        parameters = _parameters(method.selector)
        sub = self.builder.sub(name, parameters, line=method.at.line, file=self.heading.file)
        sub.emit("push", f"This VM has no primitive for {name}.")
        sub.emit("throw")
        return sub

    def _describe(self, side: int) -> None:
        emit, methods = self.main.emit, self.parsed.sides[side].methods
        lists = {
            "_fields": self.fields[side],
            "_slots": _slots(self.fields[side]),
            "_selectors": list(methods),
            "_primitives": [selector for selector, each in methods.items() if not each.body],
        }
        for field, names in lists.items():
            emit("load", self.locals[side])
            for name in names:
                emit("push", Symbol(name))
            emit("list", len(names))
            emit("set_field", field)
        emit("load", self.locals[side])
        emit("push", Symbol(self.holders[side]))
        emit("set_field", "_name")
        emit("load", self.locals[side])
        emit("load_global", super_global(self.holders[side]))
        emit("set_field", "_superclass")


def _slots(fields: tuple[str, ...]) -> list[str]:
    """The VM's names for fields. A subclass may declare one again, and then has both."""
    return [f"{name}#{at}" if name in fields[:at] else name for at, name in enumerate(fields)]


def _parameters(selector: str) -> list[str]:
    count = selector.count(":") or int(not selector[0].isalpha())
    return ["self", *(f"argument{n}" for n in range(count))]


def _builder(heading: Heading) -> Builder:
    return Builder(heading.file, heading.text, namespace=NAMESPACE)


def _call(main: SubBuilder, function: str, *arguments: str) -> None:
    main.emit("load_global", function)
    for each in arguments:
        main.emit("push", each)
    main.emit("call", len(arguments))
    main.emit("pop")


def _define(builder: Builder, parsed: Class, inherited: Fields) -> None:
    definition = _Definition(builder, parsed, inherited, is_core=False)
    definition.instance_side()
    definition.class_side()


def one_class(parsed: Class, inherited: Fields) -> Builder:
    """Its superclass must be loaded first."""
    builder = _builder(parsed.heading)
    _define(builder, parsed, inherited)
    return builder


def core(classes: list[Class]) -> Builder:
    """Each comes after its superclass. No class side can be made until `Metaclass` is."""
    builder, definitions = _builder(classes[0].heading), dict[str | None, _Definition]()
    for parsed in classes:
        parent = definitions.get(parsed.heading.parent)
        made = _Definition(builder, parsed, parent.fields if parent else Fields(), is_core=True)
        definitions[made.name] = made
        made.instance_side()
    for made in definitions.values():
        made.class_side()
    emit = builder.main.emit
    for rule, name in RULES.items():
        emit("load_global", name)
        emit("rule", rule)
    _blocks(builder, [definitions[name].parsed for name in BLOCKS])
    emit("push", Symbol("doesNotUnderstand:arguments:"))
    emit("rule", "missing_method")
    emit("map")
    emit("dup")
    for text in WRONG_COUNT:
        emit("push", text)
    emit("set_index")
    emit("rule", "messages")
    emit("load_global", "System")
    emit("new")
    emit("invoke", "_start", 0)
    emit("store_global", "system")
    for name, value in parser.CONSTANTS.items():
        emit("push", value)
        emit("store_global", name)
    return builder


def _blocks(builder: Builder, classes: list[Class]) -> None:
    """To the VM all closures have one class. It passes each message on to the block's own."""
    emit = builder.main.emit
    emit("class", "Block")
    emit("dup")
    emit("load_global", "Block")
    emit("inherit")
    for selector in dict.fromkeys(name for each in classes for name in each.sides[0].methods):
        sub = builder.sub(f"Block>>{selector}", _parameters(selector))
        for parameter in (*sub.params, sub.params[0]):
            sub.emit("load", parameter)
        sub.emit("invoke", "_class", 0)
        sub.emit("invoke_super", selector, len(sub.params) - 1)
        sub.emit("ret")
        emit("dup")
        emit("closure", sub)
        emit("method", selector)
    emit("rule", "function")


def program(parsed: Class, inherited: Fields, own_folders: list[str], runs: bool) -> Builder:
    """Start SOM, define the class, and perhaps run it."""
    builder, heading = _builder(parsed.heading), parsed.heading
    main = builder.main.at(heading.name.line)
    _call(main, "(start)", *own_folders)
    if heading.parent:
        _call(main, "(load)", heading.parent)
    if heading.name.text not in CORE:  # or else starting has defined it, with its primitives
        _define(builder, parsed, inherited)
    if runs:
        main.emit("load_global", "system")
        main.emit("push", heading.name.text)
        main.emit("invoke", "_run:", 1)
    return builder


def script(body: Block, file: str, text: str, is_entry: bool) -> Builder:
    """Start SOM, and run statements as a method of nil. They may assign globals."""
    heading = Heading(body.at, None, file, text)
    builder = _builder(heading)
    _call(builder.main, "(start)")
    context = Context(builder, heading, "Nil", {}, assigns_globals=True)
    emit = builder.main.emit
    emit("load_global", "system")
    emit("closure", compile_method(context, "Nil>>doIt", body, gives_last=True))
    emit("invoke", "_enter:" if is_entry else "_evaluate:", 1)
    emit("ret")
    return builder


def setter(name: str) -> Builder:
    """A program that gives a function to set a global with."""
    builder = Builder("<global>")
    sub = builder.sub(f"set {name}", ["value"])
    sub.emit("load", "value")
    sub.emit("store_global", f"{NAMESPACE}::{name}")
    builder.main.emit("closure", sub)
    builder.main.emit("ret")
    return builder
