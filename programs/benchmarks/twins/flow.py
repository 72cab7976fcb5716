"""What each expression of a program may be, so that a twin can use its language's plain forms.

Kinds flow from where values are made to where they are used, until nothing changes. The order of
statements is ignored, and all calls of a function are taken together.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from interp.lox.tree import (
    Apply,
    Assign,
    Define,
    Discard,
    Function,
    Logical,
    Node,
    Read,
    Try,
    Variable,
)


class Untranslatable(Exception):
    def __init__(self, node: Node, what: str) -> None:
        super().__init__(f"line {node.line}: a twin cannot have {what}")


class Kind(NamedTuple):
    type: str  # as Lox's type() gives it
    origin: Any = None  # the node that made a list or a map, a Function, or a Class


@dataclass(eq=False)
class Class:
    name: str
    parent: "Class | None" = None
    own_methods: dict[str, Function] = field(default_factory=dict)
    fields: dict[str, None] = field(default_factory=dict)  # the parent's, those of `init`, the rest

    def add(self, method: Function) -> None:
        self.own_methods[method.name] = method
        for node in method.body if method.name == "init" else ():
            if store := field_store(node, method.params[0]):
                self.fields[store[0]] = None

    def method(self, name: str) -> Function | None:
        return self.own_methods.get(name) or (self.parent.method(name) if self.parent else None)


NIL, BOOLEAN, NUMBER, STRING = map(Kind, ("nil", "boolean", "number", "string"))
_LITERALS = {type(None): NIL, bool: BOOLEAN, float: NUMBER, str: STRING}
_OPS = {
    **dict.fromkeys(("sub", "mul", "div", "mod", "neg"), NUMBER),
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge", "not"), BOOLEAN),
}
_NUMERIC = "len ord find floor ceil abs sqrt min max band bxor shr clock"
_BUILT_INS = {
    **{name: {NUMBER} for name in _NUMERIC.split()},
    **{name: {STRING} for name in "str fixed chr substr join type".split()},
    **{name: {NIL} for name in "sort print_error".split()},
    "has": {BOOLEAN},
    "num": {NUMBER, NIL},
    "readline": {STRING, NIL},
}


def children(tree: object) -> Iterator[Node]:
    if isinstance(tree, Node):
        tree = [getattr(tree, slot) for slot in tree.__slots__]
    if isinstance(tree, list | tuple):
        for part in tree:
            yield from (part,) if isinstance(part, Node) else children(part)


def walk(tree: Node | Sequence[Node]) -> Iterator[Node]:
    """These nodes and all that are under them."""
    for node in (tree,) if isinstance(tree, Node) else tree:
        yield node
        yield from walk(list(children(node)))


def field_store(statement: Node, owner: Variable) -> tuple[str, Node] | None:
    """The name and the value, if the statement is `owner.name = value;`."""
    match statement:
        case Discard(value=Assign(target=Apply(op="get_field", inputs=[Read() as read]) as place)):
            if read.variable is owner and isinstance(statement.value, Assign):
                return str(place.operands[0]), statement.value.value
    return None


class Flow:
    def __init__(self, program: list[Node]) -> None:
        self.classes: dict[str, Class] = {}
        self.supers: dict[Variable, Class] = {}
        self.globals: dict[str, Node] = {}  # with their first values
        self.statements: list[Node] = []  # a class is only the statement that names it
        self._declare(program)
        self.reassigned = {
            node.target.operands[0]
            for node in walk(program)
            if isinstance(node, Assign)
            and isinstance(node.target, Apply)
            and node.target.op == "load_global"
        }
        self.inspected: set[Kind] = set()  # what type() is asked about
        self._cells: defaultdict[Hashable, set[Kind]] = defaultdict(set)
        self._called: dict[Function, None] = {}
        self._changed = True
        while self._changed:
            self._changed = False
            for function in (None, *self._called):
                for node in function.body if function else self.statements:
                    self._visit(node, function)

    def kinds(self, place: Node | Variable) -> set[Kind]:
        return self._cells[place]

    def types(self, place: Node | Variable) -> set[str]:
        return {kind.type for kind in self._cells[place]}

    def origins(self, node: Node, *types: str) -> list[Any]:
        return [kind.origin for kind in self._cells[node] if kind.type in types]

    def built_in(self, node: Node) -> str | None:
        """The name of the built-in that a node calls, if it does."""
        match node:
            case Apply(op="call", inputs=[Apply(op="load_global", operands=[str(name)]), *_]):
                return None if name in self.globals else name
        return None

    def is_field(self, owner: Node, name: str, *, called: bool) -> bool:
        """If it could be either, what is called is a method and what is read is a field."""
        classes = self.origins(owner, "instance")
        if not any(each.method(name) for each in classes):
            return True
        return not called and any(name in each.fields for each in classes)

    def indexing(self, container: Node, key: Node) -> str:
        """`sequence`, `map` or `either`. If it may be both, number keys are for sequences."""
        if not self.types(container) & {"list", "string"} or "number" not in self.types(key):
            return "map"
        is_mixed = "map" in self.types(container) and self.types(key) - {"number", "nil"}
        return "either" if is_mixed else "sequence"

    def may_hold_nil(self, container: Node) -> bool:
        return any(NIL in self._cells[made, "items"] for made in self.origins(container, "map"))

    def _declare(self, program: list[Node]) -> None:
        for node in program:
            match node:
                case Define(variable=Variable(name="super"), value=Apply(operands=[str(name)])):
                    latest = next(reversed(self.classes.values()))
                    latest.parent = self.supers[node.variable] = self.classes[name]
                    latest.fields |= latest.parent.fields
                case Apply(op="method", inputs=[Apply(operands=[str(name)]), Function() as method]):
                    self.classes[name].add(method)
                case Apply(op="inherit"):
                    pass
                case Apply(op="store_global", inputs=[value], operands=[str(name)]):
                    if name in self.globals:
                        raise Untranslatable(node, f"two globals called {name}")
                    if isinstance(value, Apply) and value.op == "class":
                        self.classes[name] = Class(name)
                    self.globals[name] = value
                    self.statements.append(node)
                case _:
                    self.statements.append(node)

    def _add(self, cell: Hashable, kinds: set[Kind]) -> None:
        if not kinds <= self._cells[cell]:
            self._cells[cell] |= kinds
            self._changed = True

    def _gather(self, origins: list[Any], part: str) -> set[Kind]:
        return set().union(*(self._cells[origin, part] for origin in origins))

    def _visit(self, node: Node, function: Function | None) -> None:
        if isinstance(node, Function):
            self._add(node, {Kind("function", node)})
            return
        for child in node.inputs if isinstance(node, Apply) else children(node):
            self._visit(child, function)
        match node:
            case Read():
                self._cells[node] = self._cells[node.variable]
            case Apply(op="ret"):
                self._add((function, "result"), self.kinds(node.inputs[0]))
            case Apply():
                self._add(node, self._apply(node))
            case Define():
                self._add(node.variable, self.kinds(node.value))
            case Assign():
                self._store(node.target, self.kinds(node.value))
            case Logical():
                for term in node.terms[:-1]:
                    kinds = self.kinds(term)
                    self._add(node, kinds - {NIL} if node.stops_at else kinds & {NIL, BOOLEAN})
                self._add(node, self.kinds(node.terms[-1]))
            case Try():
                self._add(node.variable, self._cells["(thrown)"])

    def _store(self, target: Read | Apply, kinds: set[Kind]) -> None:
        match target:
            case Read():
                self._add(target.variable, kinds)
            case Apply(op="load_global", operands=[name]):
                self._add(name, kinds)
            case Apply(op="get_field", inputs=[owner], operands=[str(name)]):
                for each in self.origins(owner, "instance"):
                    each.fields[name] = None
                    self._add((each, name), kinds)
            case Apply(inputs=[container, key]):
                for made in self.origins(container, "list", "map"):
                    self._add((made, "items"), kinds)
                    self._add((made, "keys"), self.kinds(key))

    def _apply(self, node: Apply) -> set[Kind]:
        inputs, operand = node.inputs, node.operands[0] if node.operands else None
        match node.op:
            case "push":
                return {_LITERALS[type(operand)]}
            case "load_global":
                return self._cells[operand]
            case "store_global":
                self._add(operand, self.kinds(inputs[0]))
            case "throw":
                self._add("(thrown)", self.kinds(inputs[0]))
            case "class" if operand in self.classes:
                return {Kind("class", self.classes[str(operand)])}
            case "add":
                return self.kinds(inputs[0]) & self.kinds(inputs[1]) & {NUMBER, STRING}
            case "list":
                return self._list(node, set().union(*map(self.kinds, inputs)))
            case "get_index":
                items = self._gather(self.origins(inputs[0], "list", "map"), "items")
                absent = {NIL} if self.indexing(*inputs) != "sequence" else set()
                has_map = "map" in self.types(inputs[0])
                return items | (absent if has_map else set()) | self.kinds(inputs[0]) & {STRING}
            case "get_field":
                return self.members(inputs[0], str(operand))
            case "call" if name := self.built_in(node):
                return self._built_in(node, name, inputs[1:])
            case "call":
                return self._call(self.kinds(inputs[0]), [*map(self.kinds, inputs[1:])])
            case "invoke":
                callees = self.members(inputs[0], str(operand))
                return self._call(callees, [*map(self.kinds, inputs[1:])])
            case "invoke_super" if isinstance(inputs[-1], Read):
                method = self.supers[inputs[-1].variable].method(str(operand))
                callee = self._bind(method, self.kinds(inputs[0]))
                return self._call(callee, [*map(self.kinds, inputs[1:-1])])
            case op if op in _OPS:
                return {_OPS[op]}
            case op if op != "print":
                raise Untranslatable(node, f"a `{op}` here")
        return set()

    def _list(self, node: Node, items: set[Kind]) -> set[Kind]:
        self._add((node, "items"), items)
        return {Kind("list", node)}

    def _bind(self, method: Function | None, receivers: set[Kind]) -> set[Kind]:
        if not method:
            return set()
        self._add(method.params[0], receivers)
        return {Kind("function", method)}

    def members(self, owner: Node, name: str) -> set[Kind]:
        classes = self.origins(owner, "instance")
        kinds = self._gather(classes, name)
        for each in classes:
            kinds |= self._bind(each.method(name), {Kind("instance", each)})
        return kinds

    def _call(self, callees: set[Kind], arguments: list[set[Kind]]) -> set[Kind]:
        results: set[Kind] = set()
        for type_name, callee in list(callees):
            if type_name == "class":
                instance = {Kind("instance", callee)}
                self._call(self._bind(callee.method("init"), instance), arguments)
                results |= instance
            elif type_name == "function":
                params = [param for param in callee.params if param.name != "this"]
                if len(params) != len(arguments):
                    continue
                for param, kinds in zip(params, arguments, strict=True):
                    self._add(param, kinds)
                if callee not in self._called:
                    self._called[callee], self._changed = None, True
                results |= self._cells[callee, "result"]
                if not callee.body or getattr(callee.body[-1], "op", "") not in ("ret", "throw"):
                    results.add(NIL)
        return results

    def _built_in(self, node: Apply, name: str, arguments: Sequence[Node]) -> set[Kind]:
        containers = self.origins(arguments[0], "list", "map") if arguments else []
        match name:
            case "Map":
                return {Kind("map", node)}
            case "List":
                return self._list(node, self.kinds(arguments[1]))
            case "args" | "split":
                return self._list(node, {STRING})
            case "slice" | "keys":
                part = "items" if name == "slice" else "keys"
                return self._list(node, self._gather(containers, part))
            case "pop" | "remove":
                return self._gather(containers, "items")
            case "push":
                for made in containers:
                    self._add((made, "items"), self.kinds(arguments[1]))
                return {NIL}
            case "sort" if len(arguments) == 2:
                self._call(self.kinds(arguments[1]), [self._gather(containers, "items")] * 2)
            case "type":
                self.inspected |= self.kinds(arguments[0])
        if name not in _BUILT_INS:
            raise Untranslatable(node, f"a call of {name}()")
        return _BUILT_INS[name]
