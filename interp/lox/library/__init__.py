"""The built-ins that are written in Lox. A program gets only those that it mentions.

Each is a global sub in the namespace of built-ins. So defining it takes no op and replaces nothing,
and the built-ins that it calls are the VM's own, whatever a program has done with their names.

The files here hold only `fun` and `var` declarations, and have two rules of their own:
- A `var` is a constant that is computed when it is first read.
- A parameter whose name starts with `optional_` may be left out, and is then nil.
"""

import os
from collections.abc import Container, Iterator
from functools import cache

from interp.bytecode.builder import Builder
from interp.bytecode.program import BUILTIN
from interp.bytecode.source_text import clean_file_name
from interp.lox import desugar
from interp.lox.codegen import generate_function
from interp.lox.parser import Parser
from interp.lox.tree import Apply, Function, Node, load_global

FOLDER = os.path.dirname(__file__)
FILES = {
    "text": "trim replace upper lower pad_left pad_right char_count",
    "numbers": "round random seed_random",
    "maps": "values",
    "json": "to_json parse_json",
}
EXPORTS = {name: file for file, names in FILES.items() for name in names.split()}
LAST_CASED = 0x1E943  # the last character that has another case


def add(builder: Builder, wanted: Container[object]) -> None:
    """Add the subs for these names, and all that they use."""
    files: dict[str, _File] = {}
    needed = [(file, name) for name, file in EXPORTS.items() if name in wanted]
    for file, name in needed:  # which grows
        if file not in files:
            files[file] = _File(builder, file)
        needed += [each for each in dict.fromkeys(files[file].add(name)) if each not in needed]


class _File:
    def __init__(self, builder: Builder, name: str) -> None:
        path = os.path.join(FOLDER, name + ".lox")
        with open(path, encoding="utf-8") as stream:
            text = stream.read()
        self.builder, self.name, self.file = builder, name, clean_file_name(path)
        builder.add_source(self.file, text)
        parser = Parser(text, self.file)
        parser.program(echo=False)
        self.values: dict[str, Node] = {}
        self.reads: dict[str, list[Apply]] = {}  # the globals in each value
        reads: list[Apply] = []
        for node, _, _ in parser.globals.mentions:
            if node.op == "store_global":
                declared = str(node.operands[0])
                self.values[declared], self.reads[declared], reads = node.inputs[0], reads, []
            else:
                reads.append(node)

    def global_name(self, name: str) -> str:
        """A helper gets a name that no program can spell."""
        return name if name in EXPORTS else f"({self.name}.{name})"

    def add(self, name: str) -> Iterator[tuple[str, str]]:
        """Compile one declaration. Gives the file and name of each that it uses."""
        for node in self.reads[name]:
            used = str(node.operands[0])
            if used in self.values or used in EXPORTS:
                yield EXPORTS.get(used, self.name), used
                node.operands = (self.global_name(used),)
            if used in self.values and type(self.values[used]) is not Function:
                getter = load_global(node.line, self.global_name(used))
                node.op, node.inputs, node.operands = "call", (getter,), (0,)
            if used in ("UPPER_CASES", "LOWER_CASES"):
                node.op, node.operands = "push", (_cases(used == "UPPER_CASES"),)
        function, name = self.values[name], self.global_name(name)
        if type(function) is not Function:
            line, kept = function.line, f"{name}.value"
            give = Apply(line, "ret", (load_global(line, kept),))
            function = Function(line, name, [], [desugar.define_once(line, kept, function), give])
        params = [param.name for param in function.params]
        sub = self.builder.sub(
            name,
            params,
            is_global=True,
            line=function.line,
            file=self.file,
            defaults=[None for param in params if param.startswith("optional_")],
            qualified_name=name.strip("()"),
            namespace=BUILTIN,
        )
        generate_function(function, self.builder, sub)


@cache
def _cases(upper: bool) -> str:
    """Each character that Unicode changes and what it becomes, with spaces between them all."""
    change = str.upper if upper else str.lower
    return " ".join(f"{c} {change(c)}" for c in map(chr, range(LAST_CASED + 1)) if change(c) != c)
