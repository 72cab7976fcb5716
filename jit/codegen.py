"""Turns the SSA graph into LLVM IR text.

Before a safepoint, each value that the frame needs is stored in its home slot, once. After it, a
reference is loaded from there again when it is next used, since it may have moved.
"""

import struct
from typing import Any, NamedTuple

from interp.heap import allocation, objects, values
from interp.heap.state import COMPILED, Frame
from interp.native.functions import symbol_of
from interp.native.types import offset_of, size_of
from interp.runtime import calls, deopt, tiers
from interp.runtime.machine import Machine
from interp.runtime.registry import MEANINGS
from interp.runtime.state import Thread, Unit
from jit import ir
from jit.builder import PLANNED
from jit.homes import Homes
from jit.instructions import TEMPLATES
from jit.ir import Block, FrameState, Node
from jit.records import Place
from jit.sites import Sites, recipe_for

LLVM_TYPES = {ir.DOUBLE: "double", ir.BOOL: "i1"}
LIKELY, UNLIKELY = ", !prof !9001", ", !prof !9002"
USUALLY, SELDOM = ", !prof !9003", ", !prof !9004"
WEIGHTS = "".join(
    f'!{9001 + number} = !{{!"branch_weights", i32 {yes}, i32 {no}}}\n'
    for number, (yes, no) in enumerate([(1 << 20, 1), (1, 1 << 20), (30, 1), (1, 30)])
)
STRESS_PERIOD = 37


def pointer(at: int) -> str:
    return f"ptr inttoptr (i64 {at} to ptr)"


class Exit:
    """The block that the guards of one checkpoint share."""

    def __init__(self, label: str, names: dict[Node, str], stored: set[Node]) -> None:
        self.label, self.names, self.stored = label, names, stored
        self.ways: list[tuple[str, int, str]] = []  # block, guard, the value that failed it


class Generator:
    def __init__(self, machine: Machine, blocks: list[Block], unit: int, name: str) -> None:
        self.machine, self.hooks, self.blocks, self.name = machine, machine.hooks, blocks, name
        self.homes, self.sites = Homes(blocks), Sites(machine, unit)
        self.lines: list[str] = []
        self.label = ""
        self.count = 0
        self.names: dict[Node, str] = {}  # of the references that are in registers
        self.pointers: dict[str, str] = {}  # the untagged forms of such names
        self.stored: set[Node] = set()
        self.aliases: dict[Node, str] = {}  # for nodes that aren't named by their number
        self.ends: dict[Block, Any] = {}
        self.exits: dict[FrameState, Exit] = {}
        self.failed_calls: set[int] = set()  # the depths that have one
        self.positions: dict[tuple[Place, ...], int] = {}
        self.position = 0

    # Text

    def fresh(self, prefix: str = "%t") -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def put(self, text: str) -> None:
        if self.hooks.publishes:
            text = "\n".join(f"{line}, !dbg !{10000 + self.position}" for line in text.split("\n"))
        self.lines.append(text)

    def let(self, text: str) -> str:
        name = self.fresh()
        self.put(f"{name} = {text}")
        return name

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def slot(self, number: int) -> str:
        return self.let(f"getelementptr i64, ptr %slots, i64 {number}")

    def header(self, depth: int, field: str = "pc") -> str:
        offset = depth * size_of(Frame) + offset_of(Frame, field)
        return self.let(f"getelementptr i8, ptr %frame, i64 {offset}") if offset else "%frame"

    def thread(self, field: str) -> str:
        return self.let(f"getelementptr i8, ptr %tc, i64 {offset_of(Thread, field)}")

    def runtime(self, function: Any, arguments: str, result: str = "i64") -> str:
        at = self.machine.library.address(function)
        call = f"call {result} inttoptr (i64 {at} to ptr)({arguments})"
        return self.let(call) if result != "void" else str(self.put(call))

    def unless(self, test: str, target: str = "") -> str:
        """Go on if the test holds, which it nearly always does. Gives the other label."""
        onward, target = self.fresh("c"), target or self.fresh("c")
        self.put(f"br i1 {test}, label %{onward}, label %{target}{LIKELY}")
        self.start(onward)
        return target

    def rejoin(self, cold: str, build: Any, result: str = "", kind: str = "i64") -> str:
        """Add the cold way that `unless` left open, and merge its result with the usual one's."""
        usual, end = self.label, self.fresh("c")
        self.put(f"br label %{end}")
        self.start(cold)
        other, last = build(), self.label
        self.put(f"br label %{end}")
        self.start(end)
        return result and self.let(f"phi {kind} [{result}, %{usual}], [{other}, %{last}]")

    # Values

    def value(self, node: Node) -> str:
        if node.op == "constant":
            if node.rep == ir.DOUBLE:
                return "0x" + struct.pack(">d", node.data).hex()
            return str(node.data).lower()
        if not node.moves or node not in self.homes.slots:
            return self.aliases.get(node) or f"%v{node.number}"
        if node not in self.names:
            self.names[node] = self.let(f"load i64, ptr {self.slot(self.homes.slots[node])}")
            if self.hooks.check:
                self.put(
                    f'call void @"{symbol_of(self.hooks.check)}"(ptr %tc, i64 {self.names[node]})'
                )
        return self.names[node]

    def untagged(self, name: str) -> str:
        if name not in self.pointers:
            payload = self.let(f"and i64 {name}, {values.PAYLOAD}")
            self.pointers[name] = self.let(f"inttoptr i64 {payload} to ptr")
        return self.pointers[name]

    def save(self, node: Node, slot: int) -> None:
        name = self.value(node)
        if node.rep == ir.BOOL:
            name = self.let(f"select i1 {name}, i64 {values.TRUE}, i64 {values.FALSE}")
        self.put(
            f"store {'double' if node.rep == ir.DOUBLE else 'i64'} {name}, ptr {self.slot(slot)}"
        )

    def send_home(self, nodes: Any) -> None:
        for node in sorted(set(nodes) - self.stored, key=lambda node: node.number):
            self.save(node, self.homes.slots[node])
            self.stored.add(node)

    # Blocks

    def function(self, entry: Place) -> str:
        self.start("entry")
        first = self.lines
        for block in self.blocks:
            self.lines = []
            self.enter(block)
            for node in block.nodes[:-1]:
                self.node(node)
            self.position = self.position_of(block.nodes[-1])
            self.end(block, block.nodes[-1])
        self.lines = first
        if self.homes.across or self.hooks.publishes:
            self.put(f"store ptr %slots, ptr {self.header(0, 'slots')}")
        self.show(self.hooks.publishes and self.sites.site((entry,)), 0)
        self.put("br label %b0")
        text = list(first)
        phis = [self.phis(block) for block in self.blocks]  # these may add loads to any block
        for block in self.blocks:
            text += [f"b{block.number}:", *phis[block.number], *self.ends[block].lines]
            text += self.ends[block].last
        self.lines = text
        for state, exit in self.exits.items():
            if exit.ways:
                self.leave(state, exit)
        for depth in sorted(self.failed_calls):
            self.start(f"failed{depth}")
            self.tail(deopt.leave_call, f"i64 {depth}")
        parameters = "ptr %tc, ptr %frame, ptr %slots, i64 %p0, i64 %p1, i64 %p2"
        debug = " !dbg !9012" * self.hooks.publishes
        head = f'define i64 @"{self.name}"({parameters}) nounwind{debug} {{'
        return "\n".join([head, *self.lines, "}", WEIGHTS])

    def position_of(self, node: Node) -> int:
        if not self.hooks.publishes or not node.places:
            return self.position
        return self.positions.setdefault(node.places, len(self.positions))

    def enter(self, block: Block) -> None:
        """Work out where each reference is, from where it is at the ends of the predecessors."""
        self.label = f"b{block.number}"
        earlier = block.predecessors[:1] if block.header else block.predecessors
        ends = [self.ends[each] for each in earlier]
        reloaded: dict[Node, str] = {}
        self.names, self.pointers, self.stored = {}, {}, set()
        if ends:
            self.stored = set.intersection(*(end.stored for end in ends))
            self.pointers = {
                k: v
                for k, v in ends[0].pointers.items()
                if all(e.pointers.get(k) == v for e in ends)
            }
        for node in self.homes.live_in[block]:
            if node.moves and node in self.homes.slots:
                names = {end.names.get(node) for end in ends}
                if len(names) == 1 and None not in names:
                    self.names[node] = names.pop()
                elif node not in self.stored:
                    self.names[node] = reloaded[node] = self.fresh()
        self.stored &= self.homes.live_in[block]
        if block.header and block.header.has_safepoint:
            self.names, self.pointers = {}, {}
        self.names.update({phi: f"%v{phi.number}" for phi in block.phis})
        self.reloaded = reloaded

    def phis(self, block: Block) -> list[str]:
        lines, reloaded = [], self.ends[block].reloaded
        for node in (*block.phis, *reloaded):
            ways = []
            for way, source in enumerate(block.predecessors):
                ways.append(
                    f"[{self.value_at_end(source, node if node in reloaded else node.args[way])}, %{self.ends[source].label}]"
                )
            name = reloaded.get(node) or f"%v{node.number}"
            lines.append(f"{name} = phi {LLVM_TYPES.get(node.rep, 'i64')} {', '.join(ways)}")
        return lines

    def value_at_end(self, block: Block, node: Node) -> str:
        end = self.ends[block]
        self.lines, self.names = end.lines, end.names
        return self.value(node)

    def end(self, block: Block, node: Node) -> None:
        labels = [f"label %b{each.number}" for each in block.successors]
        args = [self.value(arg) for arg in node.args]
        if node.op == "jump":
            target = block.successors[0]
            if target.header and target.header.has_safepoint and target.predecessors[0] is block:
                self.send_home(each for each in self.homes.live_in[target] if each.moves)
            last = f"br {labels[0]}"
        elif node.op == "branch":
            weight = {True: USUALLY, False: SELDOM, None: ""}[node.data]
            last = f"br i1 {args[0]}, {labels[0]}, {labels[1]}{weight}"
        elif node.op == "switch":
            cases = (
                f"i64 {key}, {to}"
                for keys, to in zip(node.data, labels[1:], strict=True)
                for key in keys
            )
            last = f"switch i64 {args[0]}, {labels[0]} [{' '.join(cases)}]"
        elif node.op == "exit":
            last = f"br label %{self.way_out(node)}"
        else:
            if self.hooks.publishes:
                self.put(f"store volatile ptr {self.header(-1)}, ptr {self.thread('frame')}")
            last = f"ret i64 {args[0]}"
        lines, self.lines = self.lines, []
        self.put(last)
        self.ends[block] = End(
            self.label, lines, self.lines, self.names, self.pointers, self.stored, self.reloaded
        )

    # Leaving

    def way_out(self, node: Node, came: str = "") -> str:
        exit = self.exits[node.exit]
        guard = node.data if isinstance(node.data, int) else PLANNED
        exit.ways.append((self.label, guard, came or str(values.FAIL)))
        return exit.label

    def leave(self, state: FrameState, exit: Exit) -> None:
        self.start(exit.label)
        known = []
        for column in (1, 2):
            same = len({way[column] for way in exit.ways}) == 1
            ways = ", ".join(f"[{way[column]}, %{way[0]}]" for way in exit.ways)
            known.append(exit.ways[0][column] if same else self.let(f"phi i64 {ways}"))
        self.names, slots = exit.names, {}
        for node in state.values:
            slots[node] = (
                self.homes.slots[node] if node in exit.stored else self.homes.size + len(slots)
            )
            if node not in exit.stored:
                self.save(node, slots[node])
        site = self.sites.site(state.places, recipe_for(state, slots), hooks_ran=state.hooks_ran)
        self.tail(deopt.leave, f"{pointer(site)}, i64 {known[0]}, i64 {known[1]}")

    def tail(self, function: Any, arguments: str) -> None:
        at = self.machine.library.address(function)
        result = self.let(
            f"tail call i64 inttoptr (i64 {at} to ptr)(ptr %tc, ptr %frame, ptr %slots, {arguments})"
        )
        self.put(f"ret i64 {result}")

    # Nodes

    def node(self, node: Node) -> None:
        self.position = self.position_of(node)
        result, template = f"%v{node.number}", TEMPLATES.get(node.op)
        if template is None:
            result = self.aliases[node] = getattr(self, node.op)(node)
        else:
            args = [self.value(arg) for arg in node.args]
            holder = self.untagged(args[0]) if "{p}" in template else ""
            self.put(template.format(*args, p=holder, d=node.data, r=result))
            if node.op in ("store", "store_item") and node.known:
                self.barrier(f"{result}b", args[-1])
        if node.moves:
            self.names[node] = result

    def same(self, node: Node) -> str:
        return self.value(node.args[0])

    def parameter(self, node: Node) -> str:
        return f"%p{node.data}"

    def checkpoint(self, node: Node) -> None:
        stored = self.stored.intersection(node.data.values)
        self.exits[node.data] = Exit(self.fresh("x"), dict(self.names), stored)

    def guard(self, node: Node) -> None:
        test, *came = map(self.value, node.args)
        self.unless(test, self.way_out(node, *came))

    def in_nursery(self, word: str) -> str:
        tc = self.machine.thread
        return self.let(f"icmp ult i64 {self.let(f'sub i64 {word}, {tc.young}')}, {tc.young_size}")

    def barrier(self, slot: str, value: str) -> None:
        young = self.in_nursery(self.let(f"and i64 {value}, {values.PAYLOAD}"))
        inside = self.in_nursery(self.let(f"ptrtoint ptr {slot} to i64"))
        outside, cold, end = self.let(f"xor i1 {inside}, true"), self.fresh("c"), self.fresh("c")
        self.put(
            f"br i1 {self.let(f'and i1 {young}, {outside}')}, label %{cold}, label %{end}{UNLIKELY}"
        )
        self.start(cold)
        self.runtime(allocation.remember, f"ptr %tc, ptr {slot}", "void")
        self.put(f"br label %{end}")
        self.start(end)

    def allocate(self, node: Node) -> str:
        blueprint, words = node.data, [self.value(arg) for arg in node.args]
        size, top = 8 + 8 * len(words), self.thread("top")
        start = self.let(f"load ptr, ptr {top}")
        after = self.let(f"getelementptr i8, ptr {start}, i64 {size}")
        cold = self.unless(
            self.let(f"icmp ule ptr {after}, {self.let(f'load ptr, ptr {self.thread(END)}')}")
        )
        self.put(f"store ptr {after}, ptr {top}")

        def refill() -> str:
            found = self.runtime(allocation.allocate_young, f"ptr %tc, i64 {size}", "ptr")
            test = self.let(f"icmp ne ptr {found}, null")
            self.unless(test, self.way_out(node))
            return found

        start = self.rejoin(cold, refill, start, "ptr")
        for at, word in enumerate([str(blueprint.kind | blueprint.extent << 32), *words]):
            self.put(
                f"store i64 {word}, ptr {self.let(f'getelementptr i64, ptr {start}, i64 {at}')}"
            )
        word = self.let(f"ptrtoint ptr {start} to i64")
        tagged = self.let(f"or i64 {word}, {blueprint.tag << 48}")
        self.pointers[tagged] = start
        return tagged

    def has_tag(self, name: str, tag: int) -> str:
        return self.let(f"icmp eq i64 {self.let(f'ashr i64 {name}, 48')}, {tag}")

    def box_int(self, node: Node) -> str:
        integer = self.value(node.args[0])
        small = self.let(f"ashr i64 {self.let(f'shl i64 {integer}, 16')}, 16")
        cold = self.unless(self.let(f"icmp eq i64 {small}, {integer}"))
        tagged = self.let(
            f"or i64 {self.let(f'and i64 {integer}, {values.PAYLOAD}')}, {values.INT_TAG << 48}"
        )
        return self.rejoin(
            cold, lambda: self.runtime(tiers.box_regardless, f"ptr %tc, i64 {integer}"), tagged
        )

    def is_int(self, node: Node) -> str:
        name = self.value(node.args[0])
        cold = self.unless(self.has_tag(name, values.INT_TAG))
        slowly = lambda: self.let(
            f"icmp ne i8 {self.runtime(tiers.is_wide, f'i64 {name}', 'i8')}, 0"
        )  # noqa: E731
        return self.rejoin(cold, slowly, "true", "i1")

    def unbox_int(self, node: Node) -> str:
        name = self.value(node.args[0])
        cold = self.unless(self.has_tag(name, values.INT_TAG))
        small = self.let(f"ashr i64 {self.let(f'shl i64 {name}, 16')}, 16")

        def wide() -> str:
            at = self.let(f"inttoptr i64 {self.let(f'and i64 {name}, {values.PAYLOAD}')} to ptr")
            field = self.let(
                f"getelementptr i8, ptr {at}, i64 {offset_of(objects.WideInt, 'integer')}"
            )
            return self.let(f"load i64, ptr {field}")

        return self.rejoin(cold, wide, small)

    def equal(self, node: Node) -> str:
        left, right = map(self.value, node.args)
        result = self.runtime(MEANINGS["eq"].function, f"ptr %tc, i64 {left}, i64 {right}")
        return self.let(f"icmp eq i64 {result}, {values.TRUE}")

    def stress(self, node: Node) -> str:
        at = self.thread("stress")
        count = self.let(f"add i64 {self.let(f'load i64, ptr {at}')}, 1")
        self.put(f"store i64 {count}, ptr {at}")
        return self.let(f"icmp ne i64 {self.let(f'urem i64 {count}, {STRESS_PERIOD}')}, 0")

    def hook(self, node: Node) -> None:
        name, depth = node.data
        function = symbol_of(getattr(self.hooks, name))
        self.put(
            f'call void @"{function}"(ptr %tc, ptr {self.header(depth)}, {pointer(node.args[0].data)})'
        )

    def allocation_hook(self, node: Node) -> None:
        function, size = symbol_of(self.hooks.allocation), self.value(node.args[1])
        self.put(f'call void @"{function}"(ptr %tc, {pointer(node.args[0].data)}, i64 {size})')

    # Calls

    def show(self, site: int, depth: int) -> None:
        """Tell the sampler where the frame is, for when the machine pc is outside this code."""
        if self.hooks.publishes:
            self.put(f"store volatile i64 {site | COMPILED}, ptr {self.header(depth)}")
            self.put(f"store volatile ptr {self.header(depth)}, ptr {self.thread('frame')}")

    def row(self, nodes: tuple[Node, ...], first: int = 0) -> str:
        for at, node in enumerate(nodes):
            self.save(node, self.homes.size + first + at)
        return self.slot(self.homes.size)

    def call_runtime(self, node: Node) -> str:
        at, count, has_row = node.data
        args = [f"i64 {self.value(arg)}" for arg in node.args[:count]]
        args += [f"ptr {self.row(node.args[count:])}"] if has_row else []
        self.show(self.hooks.publishes and self.sites.site(node.places), len(node.places) - 1)
        return self.let(f"call i64 inttoptr (i64 {at} to ptr)({', '.join(['ptr %tc', *args])})")

    def wait(self, node: Node, call: Any, guard: int = PLANNED) -> str:
        """Make a call at a safepoint. `call` is given the top header, and emits it."""
        across, depth = self.homes.across[node], len(node.places) - 1
        self.send_home(across)
        references = [self.homes.slots[each] for each in across if each.moves]
        site = self.sites.site(
            node.places, recipe_for(node.exit, self.homes.slots), references, guard
        )
        header = self.header(depth)
        if self.hooks.publishes:
            self.show(site, depth)
        else:
            self.put(f"store i64 {site | COMPILED}, ptr {header}")
        result: str = call(header)
        self.names, self.pointers = {}, {}
        self.failed_calls.add(depth)
        self.unless(self.let(f"icmp ne i64 {result}, {values.FAIL}"), f"failed{depth}")
        return result

    def poll(self, node: Node) -> None:
        self.wait(node, lambda header: self.runtime(deopt.poll_compiled, f"ptr %tc, ptr {header}"))

    def call_any(self, node: Node) -> str:
        arguments = f"{pointer(node.data)}, ptr {self.row(node.args)}, i64 {len(node.args)}"
        return self.wait(
            node, lambda header: self.runtime(calls.call_any, f"ptr %tc, ptr {header}, {arguments}")
        )

    def call_sub(self, node: Node) -> str:
        link, in_registers, guard = node.data
        registers = [self.value(arg) for arg in node.args[:in_registers]] + ["poison"] * 3
        slots = self.row(node.args[in_registers:], in_registers)

        def call(header: str) -> str:
            callee, target = self.header(len(node.places)), f'@"{self.name}"'
            if link:
                self.put(f"store i64 {link}, ptr {callee}")
                target = self.let(f"load ptr, {pointer(link + offset_of(Unit, 'body'))}")
            arguments = ", ".join(f"i64 {each}" for each in registers[: tiers.REGISTER_PARAMETERS])
            return self.let(f"call i64 {target}(ptr %tc, ptr {callee}, ptr {slots}, {arguments})")

        return self.wait(node, call, guard)


END = "end"


class End(NamedTuple):
    """How a block ends, and where the references are then."""

    label: str
    lines: list[str]
    last: list[str]
    names: dict[Node, str]
    pointers: dict[str, str]
    stored: set[Node]
    reloaded: dict[Node, str]  # the references that it starts with a phi for
