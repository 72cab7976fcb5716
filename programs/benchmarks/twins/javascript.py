"""Writes a program as JavaScript. `nil` is `undefined`, and a string has a character per byte."""

import json
from collections.abc import Sequence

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

from .flow import Class, Untranslatable
from .writer import Writer, indented, is_simple, number

_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/"},
    **{"eq": "===", "ne": "!==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
}
# The other built-ins are in the prelude.
_BUILT_INS = {
    **{name: f"Math.{name}({{all}})" for name in "floor ceil abs sqrt min max".split()},
    "List": "new Array({0}).fill({1})",
    "Map": "new Map()",
    "push": "void {0}.push({1})",
    "pop": "{0}.pop()",
    "slice": "{0}.slice({1}, {2})",
    "has": "{0}.has({1})",
    "keys": "[...{0}.keys()]",
    "fixed": "({0}).toFixed({1})",
    "chr": "String.fromCharCode({0})",
    "ord": "{0}.charCodeAt(0)",
    "substr": "{0}.slice({1}, {2})",
    "find": "{0}.indexOf({others})",
    "split": "{0}.split({1})",
    "join": "{0}.join({1})",
    "band": "({0} & {1})",
    "bxor": "({0} ^ {1})",
    "shr": "({0} >> {1})",
}


class JavaScriptWriter(Writer):
    def program(self) -> str:
        return "\n".join(map(self.statement, self.flow.statements)) + "\nflush();\n"

    def block(self, nodes: Sequence[Node]) -> str:
        return "{" + indented(map(self.statement, nodes)) + "}"

    def parameters(self, params: list[Variable]) -> str:
        return ", ".join(self.local(param) for param in params if param.name != "this")

    def function(self, node: Function, between: str = " ") -> str:
        return f"({self.parameters(node.params)}){between}{self.block(node.body)}"

    def class_(self, made: Class) -> str:
        members = [f"{name}_{self.function(method)}" for name, method in made.own_methods.items()]
        if init := made.own_methods.get("init"):
            members.append(
                f"constructor({self.parameters(init.params)}) {self.block(init.body[:-1])}"
            )
        elif init := made.method("init"):
            params = self.parameters(init.params)
            members.append(f"constructor({params}) {{ this.init_({params}); }}")
        text = f"class {made.name}_ {{{indented(['static isClass = true;', *members])}}}"
        if made.parent:  # `extends` would insist on a call of the parent's constructor
            text += (
                f"\nObject.setPrototypeOf({made.name}_.prototype, {made.parent.name}_.prototype);"
            )
        return text

    def statement(self, node: Node) -> str:
        match node:
            case Apply(op="store_global", inputs=[value], operands=[str(name)]):
                if name in self.flow.classes:
                    return self.class_(self.flow.classes[name])
                if isinstance(value, Function):
                    return f"function {name}_{self.function(value)}"
                keyword = "let" if name in self.flow.reassigned else "const"
                return f"{keyword} {name}_ = {self.expression(value)};"
            case Define():
                keyword = "let" if node.variable.assigned else "const"
                return f"{keyword} {self.local(node.variable)} = {self.expression(node.value)};"
            case Discard(value=Assign() as assign):
                return self.assignment(assign) + ";"
            case Discard():
                return self.expression(node.value) + ";"
            case Apply(op="ret" | "throw" | "print", inputs=[value]):
                keyword = "return" if node.op == "ret" else node.op
                return f"{keyword} ({self.expression(value)});"
            case If():
                arms = [f"if ({self.test(test)}) {self.block(body)}" for test, body in node.arms]
                return " else ".join(arms + [self.block(node.otherwise)] * bool(node.otherwise))
            case Loop():
                step = "".join(map(self.statement, node.increment)).removesuffix(";")
                return f"for (; {self.test(node.condition)}; {step}) {self.block(node.body)}"
            case Leave():
                return node.keyword + ";"
            case Try():
                handler = f"catch ({self.local(node.variable)}) {self.block(node.handler)}"
                return f"try {self.block(node.body)} {handler}"
        raise Untranslatable(node, "this statement")

    def assignment(self, node: Assign) -> str:
        match node.target:
            case Apply(op="get_index", inputs=[container, key]):
                form = self.flow.indexing(container, key)
                forms = {"sequence": "{}[{}] = {}", "map": "{}.set({}, {})"}
                parts = map(self.expression, (container, key, node.value))
                return forms.get(form, "setItem({}, {}, {})").format(*parts)
        return f"{self.expression(node.target)} = {self.expression(node.value)}"

    def test(self, node: Node) -> str:
        """An expression that is truthy when the node is in Lox, where 0 and "" are."""
        if isinstance(node, Logical):
            return (
                "(" + (" || " if node.stops_at else " && ").join(map(self.test, node.terms)) + ")"
            )
        text = self.expression(node)
        return f"truthy({text})" if self.flow.types(node) & {"number", "string"} else text

    def logical(self, is_or: bool, terms: Sequence[Node]) -> str:
        first, types = self.expression(terms[0]), self.flow.types(terms[0])
        if len(terms) == 1:
            return first
        rest = self.logical(is_or, terms[1:])
        if not types & {"number", "string"}:
            return f"({first} {'||' if is_or else '&&'} {rest})"
        if is_or and "boolean" not in types:
            return f"({first} ?? {rest})"
        return f"({'' if is_or else '!'}truthy(held = {first}) ? held : {rest})"

    def expression(self, node: Node) -> str:
        match node:
            case Read():
                return "this" if node.variable.name == "this" else self.local(node.variable)
            case Function():
                return f"({self.function(node, ' => ')})"
            case Logical():
                return self.logical(node.stops_at, node.terms)
            case Apply(op="push", operands=[float(value)]):
                return number(value)
            case Apply(op="push", operands=[str(text)]):
                return json.dumps(text.encode().decode("latin-1"))
            case Apply(op="push", operands=[value]):
                return "undefined" if value is None else str(value).lower()
            case Apply(op="load_global"):
                return self.global_name(node)
            case Apply(op="mod", inputs=[left, right]):
                a, b = self.expression(left), self.expression(right)
                return f"floored({a} % {b}, {b})" if is_simple(right) else f"modulo({a}, {b})"
            case Apply(op=op, inputs=[left, right]) if op in _OPERATORS:
                return f"({self.expression(left)} {_OPERATORS[op]} {self.expression(right)})"
            case Apply(op="neg", inputs=[value]):
                return f"(-{self.expression(value)})"
            case Apply(op="not", inputs=[value]):
                return f"(!{self.test(value)})"
            case Apply(op="list"):
                return f"[{self.expressions(node.inputs)}]"
            case Apply(op="get_index", inputs=[container, key]):
                forms = {"sequence": "{}[{}]", "map": "{}.get({})", "either": "getItem({}, {})"}
                return forms[self.flow.indexing(*node.inputs)].format(
                    self.expression(container), self.expression(key)
                )
            case Apply(op="get_field", inputs=[owner], operands=[str(name)]):
                if self.flow.is_field(owner, name, called=False):
                    return f"{self.expression(owner)}.{name}_"
                return f"(held = {self.expression(owner)}).{name}_.bind(held)"
            case Apply(op="call", inputs=[callee, *arguments]):
                if built_in := self.flow.built_in(node):
                    return self.built_in(built_in, arguments)
                return self.call(self.expression(callee), self.flow.types(callee), arguments)
            case Apply(op="invoke", inputs=[owner, *arguments], operands=[str(name), _]):
                types = {kind.type for kind in self.flow.members(owner, name)}
                return self.call(f"{self.expression(owner)}.{name}_", types, arguments)
            case Apply(op="invoke_super", inputs=[_, *arguments, _], operands=[str(name), _]):
                return f"super.{name}_({self.expressions(arguments)})"
        raise Untranslatable(node, "this expression")

    def call(self, callee: str, types: set[str], arguments: Sequence[Node]) -> str:
        if "class" not in types:
            return f"{callee}({self.expressions(arguments)})"
        if "function" not in types:
            return f"new ({callee})({self.expressions(arguments)})"
        return f"callOrMake({callee}, {self.expressions(arguments)})"

    def built_in(self, name: str, arguments: Sequence[Node]) -> str:
        types = self.flow.types(arguments[0]) if arguments else set()
        match name, arguments:
            case "ord", [Apply(op="get_index", inputs=[text, index])]:
                if self.flow.types(text) - {"nil"} == {"string"}:
                    return f"{self.expression(text)}.charCodeAt({self.expression(index)})"
            case "len", [value] if "map" not in types:
                return f"{self.expression(value)}.length"
            case "str", [value] if "nil" not in types:
                return f"String({self.expression(value)})"
        texts = [self.expression(argument) for argument in arguments]
        form = _BUILT_INS.get(name, name + "({all})")
        return form.format(*texts, all=", ".join(texts), others=", ".join(texts[1:]))
