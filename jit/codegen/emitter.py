"""Writes LLVM IR text, and keeps track of where each node's value is.

Before a safepoint, each value that the frame needs is stored in its home slot, once. After it, a
reference is loaded from there again when it is next used, since it may have moved.
"""

import struct
from collections.abc import Callable, Iterable
from typing import Any

from interp.lowering import address
from interp.lowering.types import offset_of, size_of
from interp.machine.machine import Machine
from interp.native.heap import values
from interp.native.heap.state import Frame
from interp.native.state.thread import Thread
from jit.codegen.hook_code import hook_code
from jit.codegen.spills import Homes
from jit.ir import graph as ir
from jit.ir.graph import Node

LIKELY, UNLIKELY, USUALLY, SELDOM = (f", !prof !{9001 + number}" for number in range(4))
WEIGHTS = "".join(
    f'!{9001 + number} = !{{!"branch_weights", i32 {yes}, i32 {no}}}\n'
    for number, (yes, no) in enumerate([(1 << 20, 1), (1, 1 << 20), (30, 1), (1, 30)])
)


def pointer(at: int) -> str:
    return f"ptr inttoptr (i64 {at} to ptr)"


def llvm_type(node: Node) -> str:
    return "double" if node.rep == ir.DOUBLE else "i1" if node.rep == ir.BOOL else "i64"


class Emitter:
    def __init__(self, machine: Machine, homes: Homes) -> None:
        self.machine, self.hooks, self.homes = machine, machine.hooks, homes
        # A unit serves one thread, and a constant needn't be saved across calls.
        self.tc = pointer(address(machine.thread)).removeprefix("ptr ")
        self.callees: dict[Any, int] = {}  # a word in the arena with each one's far-off address
        self.lines: list[str] = []
        self.label = ""
        self.count = 0
        self.location = ""  # for the sampler: what the instructions are said to belong to
        self.aliases: dict[Node, str] = {}  # for nodes that aren't named by their number
        self.names: dict[Node, str] = {}  # of the references with a home that are in registers
        self.pointers: dict[str, str] = {}  # the untagged form of each name
        self.stored: set[Node] = set()  # what is in its home

    def fresh(self, prefix: str = "%t") -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def put(self, text: str) -> None:
        if self.location:
            text = text.replace("\n", self.location + "\n") + self.location
        self.lines.append(text)

    def let(self, text: str) -> str:
        name = self.fresh()
        self.put(f"{name} = {text}")
        return name

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def offset(self, base: str, size: int) -> str:
        return self.let(f"getelementptr i8, ptr {base}, i64 {size}") if size else base

    def slot(self, number: int) -> str:
        return self.offset("%slots", 8 * number)

    def header(self, depth: int, field: str = "pc") -> str:
        return self.offset("%frame", depth * size_of(Frame) + offset_of(Frame, field))

    def thread(self, field: str) -> str:
        return self.offset(self.tc, offset_of(Thread, field))

    def runtime(self, function: Any, *arguments: str, tail: str = "") -> str:
        """Call a function of the runtime, with the thread and these."""
        if function not in self.callees:
            self.callees[function] = self.machine.words([self.machine.library.address(function)])
        target = self.let(f"load ptr, {pointer(self.callees[function])}")
        listed = ", ".join([f"ptr {self.tc}", *arguments])
        return self.let(f"{tail}call {function.marks.convention} i64 {target}({listed})")

    def call_hook(self, name: str, *arguments: str) -> None:
        symbol = hook_code(self.hooks).names[getattr(self.hooks, name)]
        self.put(f"call void {symbol}(ptr {self.tc}, {', '.join(arguments)})")

    def unless(self, test: str, target: str = "") -> str:
        """Go on if the test holds, which it nearly always does. Gives the other label."""
        onward, target = self.fresh("c"), target or self.fresh("c")
        self.put(f"br i1 {test}, label %{onward}, label %{target}{LIKELY}")
        self.start(onward)
        return target

    def rarely(self, test: str, build: Callable[[], str], usual: str = "") -> str:
        """If the test holds, run what `build` emits. Gives its result, or else the `usual` one."""
        before, cold, end = self.label, self.fresh("c"), self.fresh("c")
        self.put(f"br i1 {test}, label %{cold}, label %{end}{UNLIKELY}")
        self.start(cold)
        other, last = build(), self.label
        self.put(f"br label %{end}")
        self.start(end)
        return usual and self.let(f"phi i64 [{usual}, %{before}], [{other}, %{last}]")

    def value(self, node: Node) -> str:
        if node.op == "constant":
            is_double = node.rep == ir.DOUBLE
            return (
                "0x" + struct.pack(">d", node.data).hex() if is_double else str(node.data).lower()
            )
        if node not in self.homes.slots or not node.moves:
            return self.aliases.get(node) or f"%v{node.number}"
        if node not in self.names:
            self.names[node] = self.let(f"load i64, ptr {self.slot(self.homes.slots[node])}")
            if self.hooks.check:
                self.call_hook("check", f"i64 {self.names[node]}")
        return self.names[node]

    def word(self, node: Node) -> str:
        """The node, typed for a store. A double goes straight from its own register."""
        if node.op == "bits":
            return f"double {self.value(node.args[0])}"
        if node.rep != ir.BOOL:
            return f"{llvm_type(node)} {self.value(node)}"
        return "i64 " + self.let(
            f"select i1 {self.value(node)}, i64 {values.TRUE}, i64 {values.FALSE}"
        )

    def untagged(self, name: str) -> str:
        if name not in self.pointers:
            payload = self.let(f"and i64 {name}, {values.PAYLOAD}")
            self.pointers[name] = self.let(f"inttoptr i64 {payload} to ptr")
        return self.pointers[name]

    def save(self, node: Node, slot: int) -> None:
        self.put(f"store {self.word(node)}, ptr {self.slot(slot)}")

    def send_home(self, nodes: Iterable[Node]) -> None:
        for node in sorted(set(nodes) - self.stored, key=lambda node: node.number):
            self.save(node, self.homes.slots[node])
            self.stored.add(node)
