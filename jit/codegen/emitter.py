"""Writes LLVM IR text, and keeps track of where each node's value is.

Before a safepoint, each value that the frame needs is stored in its spill slot, once. After it, a
reference is loaded from there again when it is next used, since it may have moved.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from interp.lowering import size_of
from interp.lowering.functions import symbol_of
from interp.lowering.intrinsics import bits_of
from interp.lowering.types import offset_of
from interp.native.heap.state import COMPILED, Frame
from interp.native.heap.values import FALSE, PAYLOAD, TRUE
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Thread
from interp.native.state.units import NO_GUARD
from jit.codegen.hook_code import hook_code
from jit.codegen.tables import Tables
from jit.ir import ops as ir
from jit.ir.graph import BOOL, DOUBLE, FrameState, Node, Rep
from jit.ir.refs import Ref, RefKind
from jit.ir.spills import SpillSlots
from jit.records import Place

LIKELY, UNLIKELY, USUALLY, SELDOM = (f", !prof !{9001 + number}" for number in range(4))
WEIGHTS = "".join(
    f'!{9001 + number} = !{{!"branch_weights", i32 {yes}, i32 {no}}}\n'
    for number, (yes, no) in enumerate([(1 << 20, 1), (1, 1 << 20), (30, 1), (1, 30)])
)
LLVM_TYPES = dict.fromkeys(Rep, "i64") | {DOUBLE: "double", BOOL: "i1"}
CALLER, VARIES = -1, -2  # in place of the depth of the header that the sampler takes for the top


class Whereabouts:
    """Where the values are, at some point in the code."""

    def __init__(self) -> None:
        self.names: dict[Node, str] = {}  # of the spilt references that are in registers too
        self.pointers: dict[str, str] = {}  # the untagged form of each name
        self.spilt: set[Node] = set()
        self.recorded = CALLER


class SharedExit(NamedTuple):
    """The block that the guards of one checkpoint leave by."""

    label: str
    names: dict[Node, str]
    spilt: set[Node]
    ways: list[tuple[str, int, str]]  # a block, and the `exit_id` and `actual` of `deoptimise`


class Emitter:
    def __init__(self, hooks: Hooks, spills: SpillSlots) -> None:
        self.hooks, self.spills, self.tables = hooks, spills, Tables()
        self.lines: list[str] = []
        self.label = ""
        self.location = ""  # for the line table: what the instructions are said to belong to
        self.now = Whereabouts()
        self.aliases: dict[Node, str] = {}  # for nodes that aren't named by their number
        # The thread is a symbol too, since a parameter would have to be saved across every call.
        self.symbols = {Ref(RefKind.THREAD): "@thread", Ref(RefKind.DATA): "@data"}
        self.exits: dict[FrameState, SharedExit] = {}
        self.failed_calls: set[int] = set()  # the depths that have a way out for a failed call
        self._count = 0

    # Text

    def fresh(self, prefix: str = "%t") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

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

    def unless(self, test: str, target: str) -> None:
        """Go on if the test holds, which it nearly always does."""
        onward = self.fresh("c")
        self.put(f"br i1 {test}, label %{onward}, label %{target}{LIKELY}")
        self.start(onward)

    def rarely(self, test: str, build: Callable[[], str], usual: str = "") -> str:
        """If the test holds, run what `build` emits. Gives its result, or else the `usual` one."""
        before, cold, end = self.label, self.fresh("c"), self.fresh("c")
        self.put(f"br i1 {test}, label %{cold}, label %{end}{UNLIKELY}")
        self.start(cold)
        other, last = build(), self.label
        self.put(f"br label %{end}")
        self.start(end)
        return usual and self.let(f"phi i64 [{usual}, %{before}], [{other}, %{last}]")

    def way_out(self, node: Node, guard: int = NO_GUARD, actual: str = "") -> str:
        """The label that the node leaves by, from the current block."""
        assert node.exit
        exit = self.exits[node.exit]
        exit.ways.append((self.label, 2 * guard + bool(actual), actual or "undef"))
        return exit.label

    # Addresses

    def symbol(self, ref: Ref) -> str:
        if ref not in self.symbols:
            name = ref.target.rpartition(".")[2] if ref.kind is RefKind.FUNCTION else ref.kind
            self.symbols[ref] = f"@{name}.{len(self.symbols)}"
        return self.symbols[ref]

    def data(self, offset: int) -> str:
        return f"getelementptr (i8, ptr @data, i64 {offset})"

    def offset(self, base: str, size: int) -> str:
        return self.let(f"getelementptr i8, ptr {base}, i64 {size}") if size else base

    def slot(self, number: int) -> str:
        return self.offset("%slots", 8 * number)

    def header(self, depth: int, field: str = "pc") -> str:
        return self.offset("%frame", depth * size_of(Frame) + offset_of(Frame, field))

    def thread(self, field: str) -> str:
        return self.offset("@thread", offset_of(Thread, field))

    def runtime(self, function: Any, *arguments: str, tail: str = "") -> str:
        """Call a function of the runtime, with the thread and these."""
        target, listed = (
            self.symbol(Ref(RefKind.FUNCTION, symbol_of(function))),
            ", ".join(["ptr @thread", *arguments]),
        )
        return self.let(f"{tail}call {function.marks.convention} i64 {target}({listed})")

    def call_hook(self, name: str, *arguments: str) -> None:
        symbol = hook_code(self.hooks).names[getattr(self.hooks, name)]
        self.put(f"call void {symbol}(ptr @thread, {', '.join(arguments)})")

    # Values

    def value(self, node: Node) -> str:
        if node.op.floats:
            if isinstance(node.op, ir.Address):
                return f"ptrtoint (ptr {self.symbol(node.op.ref)} to i64)"
            return (
                f"0x{bits_of(node.value) % 2**64:016x}"
                if node.rep is DOUBLE
                else str(node.value).lower()
            )
        if node not in self.spills.slots or not node.moves:
            return self.aliases.get(node) or f"%v{node.number}"
        names = self.now.names
        if node not in names:
            names[node] = self.let(f"load i64, ptr {self.slot(self.spills.slots[node])}")
            if self.hooks.check:
                self.call_hook("check", f"i64 {names[node]}")
        return names[node]

    def word(self, node: Node) -> str:
        """The node, typed for a store. A double goes straight from its own register."""
        if node.op is ir.BITS:
            return f"double {self.value(node.args[0])}"
        if node.rep is not BOOL:
            return f"{LLVM_TYPES[node.rep]} {self.value(node)}"
        return "i64 " + self.let(f"select i1 {self.value(node)}, i64 {TRUE}, i64 {FALSE}")

    def untagged(self, name: str) -> str:
        """A raw pointer to the object. Every safepoint forgets them all."""
        pointers = self.now.pointers
        if name not in pointers:
            pointers[name] = self.let(
                f"inttoptr i64 {self.let(f'and i64 {name}, {PAYLOAD}')} to ptr"
            )
        return pointers[name]

    def save(self, node: Node, slot: int) -> None:
        self.put(f"store {self.word(node)}, ptr {self.slot(slot)}")

    def spill(self, nodes: Iterable[Node]) -> None:
        for node in sorted(set(nodes) - self.now.spilt, key=lambda node: node.number):
            self.save(node, self.spills.slots[node])
            self.now.spilt.add(node)

    # The sampler

    def stop_at(self, point: int, depth: int) -> None:
        """Say where the frame is, for when the machine's pc is outside this code."""
        store = "store volatile" if self.hooks.sampled else "store"
        self.put(f"{store} ptr {self.data(point | COMPILED)}, ptr {self.header(depth)}")
        self.record_depth(depth)

    def record_places(self, places: tuple[Place, ...], in_builtin: bool = False) -> None:
        """`stop_at`, where there is no safepoint and only the sampler can look."""
        if self.hooks.sampled:
            self.stop_at(self.tables.add_point(places, in_builtin=in_builtin), len(places) - 1)

    def record_depth(self, depth: int) -> None:
        """A callee puts this back as it returns."""
        if self.hooks.sampled and self.now.recorded != depth:
            self.put(f"store volatile ptr {self.header(depth)}, ptr {self.thread('frame')}")
            self.now.recorded = depth
