"""Writes a program as Lua, in a form that suits both Lua 5.4 and LuaJIT."""

from collections import Counter
from collections.abc import Iterator, Sequence

from interp.lox.tree import (
    Apply,
    Assign,
    Define,
    Discard,
    Function,
    If,
    Leave,
    Logical,
    Loop,
    Node,
    Read,
    Try,
    Variable,
)

from .flow import Class, Flow, Kind, Untranslatable, field_store, walk
from .writer import Writer, indented, is_simple, number

_MAX_LOCAL_GLOBALS = 140  # of a chunk's 200 locals, the prelude and top-level blocks need the rest
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%"}
_COMPARISONS = {"eq": "==", "ne": "~=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_LAST_TURN = {"lt": -1, "le": 0, "gt": 1, "ge": 0}  # from a loop's limit


def _assigned(nodes: Sequence[Node]) -> list[Variable]:
    targets = (node.target for node in walk(nodes) if isinstance(node, Assign))
    return [target.variable for target in targets if isinstance(target, Read)]


def _read(nodes: Sequence[Node]) -> list[Variable]:
    return [node.variable for node in walk(nodes) if isinstance(node, Read)]


def _globals(nodes: Sequence[Node]) -> list[str]:
    loads = (node for node in walk(nodes) if isinstance(node, Apply) and node.op == "load_global")
    return [str(node.operands[0]) for node in loads]


def _plus(text: str, offset: float) -> str:
    if not text:
        return number(float(offset))
    return f"({text} {'+' if offset > 0 else '-'} {abs(int(offset))})" if offset else text


class LuaWriter(Writer):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        methods = [method for each in flow.classes.values() for method in each.own_methods.values()]
        nodes = list(walk([*flow.statements, *methods]))
        self.constants = {
            name: value
            for name, value in flow.globals.items()
            if isinstance(value, Apply) and value.op == "push" and name not in flow.reassigned
        }
        uses = Counter(_globals([*flow.statements, *methods]))
        names = sorted(flow.globals.keys() - self.constants, key=lambda name: (-uses[name], name))
        self.undeclared = set(names[:_MAX_LOCAL_GLOBALS])  # the globals that are to be locals
        # A local that indexes lists holds one more than it does in Lox, as it would in Lua.
        self.one_based = {node.variable for node in nodes if isinstance(node, Define)} & {
            variable
            for node in nodes
            if isinstance(node, Apply) and node.op == "get_index"
            if flow.indexing(*node.inputs) == "sequence"
            and isinstance(index := self.peel(node.inputs[1])[0], Read)
            and flow.types(variable := index.variable) == {"number"}
        }
        # A class with no methods, which shares no place with another, keeps its fields in an array.
        self.records = {
            each
            for each in flow.classes.values()
            if not each.parent and each.own_methods.keys() <= {"init"}
            if Kind("instance", each) not in flow.inspected
        }
        for node in nodes:
            if isinstance(node, Apply) and node.op in ("get_field", "invoke"):
                classes = flow.origins(node.inputs[0], "instance")
                if len(classes) > 1 or node.op == "invoke":
                    self.records -= set(classes)
        self.records -= set(flow.supers.values())
        self.lifted: list[str] = []  # bodies of `try`, as functions
        self.labels = 0
        # How `return`, `break` and `continue` are written here. Inside a `try` they are results.
        self.exits = {"return": "return "}

    def program(self) -> str:
        chunks = []
        for text in self.statements(self.flow.statements):
            chunks += [text, *self.lifted]
            self.lifted = []
        return "\n".join(chunks) + "\n"

    # Statements

    def block(self, nodes: Sequence[Node]) -> str:
        return indented(self.statements(nodes))

    def statements(self, nodes: Sequence[Node]) -> Iterator[str]:
        position = 0
        while position < len(nodes):
            node, following = nodes[position], nodes[position + 1 :]
            early = self.declarations(node) if nodes is self.flow.statements else ""
            counting = self.counting_loop(node, following)
            text = counting or self.statement(node)
            if following and text.startswith(("return", "break", "goto")):
                text = f"do {text} end"
            position += 2 if counting else 1
            yield early + (f"do {text} end" if text.startswith("(") else text)

    def declarations(self, node: Node) -> str:
        """Declare a global no earlier than needed: to LuaJIT, one never assigned is a constant."""
        parts, own = [node], None
        if isinstance(node, Apply) and node.op == "store_global":
            own = str(node.operands[0])
            if own in self.flow.classes:
                parts += self.flow.classes[own].own_methods.values()
        needed = sorted(self.undeclared & set(_globals(parts)) - {own})
        self.undeclared -= set(needed)
        return "".join(f"local {name}_\n" for name in needed)

    def define_global(self, name: str, value: Node) -> str:
        local = "local " if name in self.undeclared else ""
        self.undeclared.discard(name)
        if name in self.constants:
            return ""
        if name in self.flow.classes:
            return f"{local}{name}_\n" * bool(local) + self.class_(self.flow.classes[name])
        if isinstance(value, Function):
            return local + self.function(value, f"{name}_")
        return f"{local}{name}_ = {self.expression(value)}"

    def function(self, node: Function, name: str = "") -> str:
        outer, self.exits = self.exits, {"return": "return "}
        text = (
            f"function {name}({', '.join(map(self.local, node.params))}){self.block(node.body)}end"
        )
        self.exits = outer
        return text

    def class_(self, made: Class) -> str:
        """As a value, a class is the function that makes an instance."""
        parent = f"{made.parent.name}_methods" if made.parent else ""
        lines = [f"local methods = inherit({parent})", f"{made.name}_methods = methods"]
        lines += [
            self.function(each, f"methods.{name}_") for name, each in made.own_methods.items()
        ]
        init = made.method("init")
        this, *params = init.params if init else [Variable("this")]
        body = list(init.body) if init else [Apply(0, "ret", [Read(0, this)])]
        # Stores at the start of `init` go in the table's constructor, which has room for the rest.
        fields: dict[str, str] = {}
        while (store := field_store(body[0], this)) and store[0] not in fields:
            if this in _read([store[1]]):
                break
            fields[store[0]] = self.expression(store[1])
            del body[0]
        fields |= {name: "nil" for name in made.fields if name not in fields}
        if made in self.records:
            table = "{" + ", ".join(fields[name] for name in made.fields) + "}"
        else:
            table = "{" + ", ".join(f"{name}_ = {value}" for name, value in fields.items()) + "}"
            table = f"setmetatable({table}, methods)"
        start = f"function {made.name}_({', '.join(map(self.local, params))})"
        lines.append(f"{start}\n  local {self.local(this)} = {table}{self.block(body)}end")
        return f"do{indented(lines)}end"

    def statement(self, node: Node) -> str:
        match node:
            case Apply(op="store_global", inputs=[value], operands=[str(name)]):
                return self.define_global(name, value)
            case Define():
                return (
                    f"local {self.local(node.variable)} = {self.stored(node.variable, node.value)}"
                )
            case Discard(value=Assign() as assign):
                return self.assignment(assign.target, assign.value)
            case Discard(value=Apply(op="call" | "invoke" | "invoke_super") as call):
                return self.call_statement(call)
            case Discard():
                return f"do local _ = {self.expression(node.value)} end"
            case Apply(op="ret", inputs=[value]):
                return self.exits["return"] + self.expression(value)
            case Apply(op="throw", inputs=[value]):
                return f"error({self.expression(value)}, 0)"
            case Apply(op="print", inputs=[value]):
                return f"print({self.expression(value)})"
            case If():
                arms = [f"if {self.expression(test)} then{self.block(b)}" for test, b in node.arms]
                return (
                    "else".join(arms + [self.block(node.otherwise)] * bool(node.otherwise)) + "end"
                )
            case Loop():
                body = self.loop_body(node.body) + self.block(node.increment).lstrip("\n")
                return f"while {self.expression(node.condition)} do{body}end"
            case Leave():
                return self.exits[node.keyword]
            case Try():
                return self.try_(node)
        raise Untranslatable(node, "this statement")

    def call_statement(self, call: Apply) -> str:
        match self.flow.built_in(call), call.inputs[1:]:
            case "push", [items, value]:
                own = self.expression(items)
                start = "" if isinstance(items, Read) else f"local list = {own}; "
                own = "list" if start else own
                return (
                    f"do {start}local item = {self.expression(value)}; {own}[#{own} + 1] = item end"
                )
            case "remove", [entries, key] if not self.flow.may_hold_nil(entries):
                return f"{self.prefix(entries)}[{self.expression(key)}] = nil"
        return self.expression(call)

    def stored(self, variable: Variable, value: Node) -> str:
        return self.shifted(value, 1) if variable in self.one_based else self.expression(value)

    def assignment(self, target: Read | Apply, value: Node) -> str:
        match target:
            case Read():
                return f"{self.local(target.variable)} = {self.stored(target.variable, value)}"
            case Apply(op="get_index", inputs=[container, key]):
                form = self.flow.indexing(container, key)
                if form == "either":
                    return f"setItem({self.expressions([container, key, value])})"
                if form == "map" and "nil" in self.flow.types(value):
                    start = f"local map, key, item = {self.expressions([container, key, value])}"
                    store = "if item == nil then setNil(map, key) else map[key] = item end"
                    return f"do {start}; {store} end"
        return f"{self.expression(target)} = {self.expression(value)}"

    def loop_body(self, body: Sequence[Node]) -> str:
        self.labels += 1
        outer, label = self.exits, f"continue{self.labels}"
        self.exits = outer | {"break": "break", "continue": f"goto {label}"}
        text = self.block(body)
        self.exits = outer
        return indented([f"do{text}end", f"::{label}::"] if label in text else [f"do{text}end"])

    def counting_loop(self, start: Node, following: Sequence[Node]) -> str | None:
        """A numeric `for`, if the body does not itself change the counter or the limit."""
        match start, following:
            case Define(variable=counter, value=first), [
                Loop(
                    condition=Apply(op=op, inputs=[Read() as tested, limit]),
                    increment=[Discard(value=Assign(target=Read() as stepped, value=next_value))],
                    body=body,
                ),
                *after,
            ] if op in _LAST_TURN and tested.variable is stepped.variable is counter:
                base, step = self.peel(next_value)
                if not (isinstance(base, Read) and base.variable is counter and step):
                    return None
                if counter.captured or counter in _assigned(body) + _read([limit, *after]):
                    return None
                if self.may_change(limit, body):
                    return None
                last = self.shifted(limit, _LAST_TURN[op] + (counter in self.one_based))
                bounds = f"{self.stored(counter, first)}, {last}, {int(step)}"
                return f"for {self.local(counter)} = {bounds} do{self.loop_body(body)}end"
        return None

    def may_change(self, limit: Node, body: Sequence[Node]) -> bool:
        changed = [node.target for node in walk(body) if isinstance(node, Assign)]
        for node in walk(body):
            if isinstance(node, Apply) and self.flow.built_in(node) in ("push", "pop"):
                changed.append(
                    Apply(0, "call", [Apply(0, "load_global", (), ("len",)), node.inputs[1]])
                )
        for node in walk(limit):
            if getattr(node, "op", "") in ("call", "invoke") and self.flow.built_in(node) != "len":
                return True
        return any(self.expression(place) in self.expression(limit) for place in changed)

    def try_(self, node: Try) -> str:
        """LuaJIT cannot compile the making of a closure, so the body stands alone where it can."""
        outer, body = self.exits, node.body
        self.exits = {word: f'return "{word}"' for word in outer} | {"return": 'return "return", '}
        ends = {word: text + "value" * (word == "return") for word, text in outer.items()}
        inner = {each.variable for each in walk(body) if isinstance(each, Define | Try)}
        inner |= {p for each in walk(body) if isinstance(each, Function) for p in each.params}
        match body[-1:]:
            case [Discard(value=Assign(target=Read(variable=variable), value=value))]:
                if variable not in inner:
                    text = (
                        self.block(body[:-1]) + f'  return "set", {self.stored(variable, value)}\n'
                    )
                    ends["set"], body = f"{self.local(variable)} = value", body[:-1]
        if "set" not in ends:
            text = self.block(body)
        self.exits = outer
        free = [each for each in dict.fromkeys(_read(node.body)) if each not in inner]
        free = [each for each in free if each.name != "super"]
        if set(_assigned(body)) - inner or any(each.in_cell for each in free):
            call = f"function(){text}end"
        else:
            self.labels += 1
            names = list(map(self.local, free))
            self.lifted.append(f"function try{self.labels}({', '.join(names)}){text}end")
            call = ", ".join([f"try{self.labels}", *names])
        caught = f"\n  local {self.local(node.variable)} = exit{self.block(node.handler)}"
        arms = "".join(
            f'elseif exit == "{word}" then {end}\n'
            for word, end in ends.items()
            if f'"{word}"' in text
        )
        return f"do local ok, exit, value = pcall({call})\nif not ok then{caught}{arms}end end"

    # Expressions

    def peel(self, node: Node) -> tuple[Node, float]:
        """Split off the whole constants that are added to a number."""
        match node:
            case Apply(op="add" | "sub", inputs=[left, Apply(op="push", operands=[float(amount)])]):
                if amount.is_integer():
                    base, offset = self.peel(left)
                    return base, offset + (amount if node.op == "add" else -amount)
        return node, 0

    def parts(self, node: Node) -> tuple[str, float]:
        """A number as some text and a constant to add to it, so that constants can cancel."""
        base, offset = self.peel(node)
        match base:
            case Apply(op="push", operands=[float(value)]):
                return "", value + offset
            case Read() if base.variable in self.one_based:
                return self.local(base.variable), offset - 1
            case Apply(inputs=[_, text, part, *start]) if self.flow.built_in(base) == "find":
                first = self.shifted(start[0], 1) if start else "1"
                return f"(search({self.expressions([text, part])}, {first}, true) or 0)", offset - 1
        return self.expression(base), offset

    def shifted(self, node: Node, amount: float) -> str:
        text, offset = self.parts(node)
        return _plus(text, offset + amount)

    def prefix(self, node: Node) -> str:
        """An expression that can be indexed or called."""
        text = self.expression(node)
        return f"({text})" if text.startswith(('"', "{", "function")) else text

    def addends(self, node: Node) -> list[Node]:
        """A chain of `..` makes one string, where brackets would make each in turn."""
        if isinstance(node, Apply) and node.op == "add":
            return [each for side in node.inputs for each in self.addends(side)]
        return [node]

    def expression(self, node: Node) -> str:
        match node:
            case Read():
                return _plus(self.local(node.variable), -(node.variable in self.one_based))
            case Function():
                return self.function(node)
            case Logical():
                word = " or " if node.stops_at else " and "
                return f"({word.join(map(self.expression, node.terms))})"
            case Apply(op="push", operands=[float(value)]):
                return number(value)
            case Apply(op="push", operands=[str(text)]):
                plain = set(range(32, 127)) - set(b'"\\')
                return (
                    '"'
                    + "".join(chr(b) if b in plain else f"\\{b:03}" for b in text.encode())
                    + '"'
                )
            case Apply(op="push", operands=[value]):
                return "nil" if value is None else str(value).lower()
            case Apply(op="load_global", operands=[str(name)]):
                is_constant = name in self.constants
                return (
                    self.expression(self.constants[name]) if is_constant else self.global_name(node)
                )
            case Apply(op="add" | "sub") if self.peel(node)[0] is not node:
                return self.shifted(node, 0)
            case Apply(op="add") if self.flow.types(node) == {"string"}:
                return f"({' .. '.join(map(self.expression, self.addends(node)))})"
            case Apply(op="add") if "string" in self.flow.types(node):
                return f"add({self.expressions(node.inputs)})"
            case Apply(op=op, inputs=[left, right]) if op in _ARITHMETIC:
                return f"({self.expression(left)} {_ARITHMETIC[op]} {self.expression(right)})"
            case Apply(op=op, inputs=[left, right]) if op in _COMPARISONS:
                text, offset = self.parts(left)
                if text and offset and self.flow.types(right) == {"number"}:
                    return f"({text} {_COMPARISONS[op]} {self.shifted(right, -offset)})"
                return f"({_plus(text, offset)} {_COMPARISONS[op]} {self.expression(right)})"
            case Apply(op="neg" | "not", inputs=[value]):
                return f"({'-' if node.op == 'neg' else 'not '}{self.expression(value)})"
            case Apply(op="list"):
                return "{" + self.expressions(node.inputs) + "}"
            case Apply(op="get_index", inputs=[container, key]):
                return self.item(container, key)
            case Apply(op="get_field", inputs=[owner], operands=[str(name)]):
                for record in self.records.intersection(self.flow.origins(owner, "instance")):
                    return f"{self.prefix(owner)}[{[*record.fields, name].index(name) + 1}]"
                if self.flow.is_field(owner, name, called=False):
                    return f"{self.prefix(owner)}.{name}_"
                return f'bind({self.expression(owner)}, "{name}_")'
            case Apply(op="call", inputs=[callee, *arguments]):
                if built_in := self.flow.built_in(node):
                    return self.built_in(node, built_in, arguments)
                return f"{self.prefix(callee)}({self.expressions(arguments)})"
            case Apply(op="invoke", inputs=[owner, *arguments], operands=[str(name), _]):
                mark = "." if self.flow.is_field(owner, name, called=True) else ":"
                return f"{self.prefix(owner)}{mark}{name}_({self.expressions(arguments)})"
            case Apply(
                op="invoke_super", inputs=[*arguments, Read() as parent], operands=[str(name), _]
            ):
                methods = f"{self.flow.supers[parent.variable].name}_methods"
                return f"{methods}.{name}_({self.expressions(arguments)})"
        raise Untranslatable(node, "this expression")

    def item(self, container: Node, key: Node) -> str:
        form = self.flow.indexing(container, key)
        if form == "map":
            return f"{self.prefix(container)}[{self.expression(key)}]"
        if form == "either":
            return f"getItem({self.expressions([container, key])})"
        index = self.shifted(key, 1)
        if "list" in self.flow.types(container):
            return f"{self.prefix(container)}[{index}]"
        if is_simple(self.peel(key)[0]):
            return f"sub({self.expression(container)}, {index}, {index})"
        return f"at({self.expression(container)}, {index})"

    def built_in(self, node: Apply, name: str, arguments: Sequence[Node]) -> str:
        match name, arguments:
            case "Map", []:
                is_marked = self.flow.kinds(node) & self.flow.inspected
                return "setmetatable({}, MAP)" if is_marked else "{}"
            case "len", [value]:
                is_map = self.flow.types(value) & {"list", "string", "map"} == {"map"}
                return (
                    f"(#keys({self.expression(value)}))" if is_map else f"(#{self.prefix(value)})"
                )
            case "has", [entries, key] if not self.flow.may_hold_nil(entries):
                return f"({self.prefix(entries)}[{self.expression(key)}] ~= nil)"
            case "ord", [Apply(op="get_index", inputs=[text, index])]:
                if self.flow.types(text) - {"nil"} == {"string"}:
                    return f"ord({self.expression(text)}, {self.shifted(index, 1)})"
            case "substr", [text, start, end]:
                first = self.shifted(start, 1)
                return f"sub({self.expression(text)}, {first}, {self.expression(end)})"
            case "find", _:
                return self.shifted(node, 0)
            case "type", [value]:
                return f"typeOf({self.expression(value)})"
        return f"{name}({self.expressions(arguments)})"
