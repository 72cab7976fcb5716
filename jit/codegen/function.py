"""Turns the SSA graph into one LLVM function: its blocks, its phis and its ways out."""

from typing import Any, NamedTuple

from interp.lowering.functions import KEEPS_NONE
from interp.machine.machine import Machine
from interp.native.tiering import deopt
from jit.backend import line_table
from jit.codegen.emitter import SELDOM, USUALLY, WEIGHTS, llvm_type, pointer
from jit.codegen.operations import UNKNOWN, UNSHOWN, Exit, Operations
from jit.codegen.spills import Homes
from jit.codegen.stack_maps import Sites, recipe_for
from jit.codegen.templates import LOADS, TEMPLATES
from jit.ir.graph import Block, FrameState, Node
from jit.records import Place, Position

PARAMETERS = "ptr %thread, ptr %frame, ptr %slots, i64 %p0, i64 %p1, i64 %p2"


class Finished(NamedTuple):
    """A block's text, and where the references are at its end."""

    label: str
    lines: list[str]
    last: list[str]
    names: dict[Node, str]
    pointers: dict[str, str]
    stored: set[Node]
    merged: dict[Node, str]  # the references that it starts with a phi for
    shown: int


class Generator(Operations):
    def __init__(self, machine: Machine, blocks: list[Block], unit: int, name: str) -> None:
        super().__init__(machine, Homes(blocks), Sites(machine, unit), name)
        self.blocks = blocks
        self.finished: dict[Block, Finished] = {}
        self.positions: dict[Position, int] = {}
        nodes = (node for block in blocks for node in block.nodes)
        self.doubles = {node.args[0] for node in nodes if node.op == "from_bits"}

    def function(self, entry: Place) -> str:
        self.start("entry")
        self.locate((entry,), 0)
        if self.homes.across:
            self.put(f"store volatile ptr %slots, ptr {self.header(0, 'slots')}")
        self.put("br label %b0")
        text = self.lines
        for block in self.blocks:
            self.finished[block] = self.block(block)
        self.location = ""  # the rest hardly runs, and locations slow a compile
        phis = [self.phis(block) for block in self.blocks]  # these may add loads to any block
        for block, finished in self.finished.items():
            text += [f"b{block.number}:", *phis[block.number], *finished.lines, *finished.last]
        self.lines = text
        for state, exit in self.exits.items():
            if exit.ways:
                self.leave(state, exit)
        for depth in sorted(self.failed_calls):
            self.start(f"failed{depth}")
            self.hand_over(deopt.deoptimise_call, f"i64 {depth}")
        scope = line_table.SCOPE if self.hooks.sampled else ""
        head = f'define {KEEPS_NONE} i64 @"{self.name}"({PARAMETERS}) nounwind {scope} {{'
        metadata = line_table.metadata(len(self.positions)) if self.hooks.sampled else ""
        # LLVM parses a reference to metadata faster if that has come already.
        return "\n".join([WEIGHTS + metadata, head, *self.lines, "}"])

    def locate(self, places: tuple[Place, ...], block: int) -> None:
        if self.hooks.sampled:
            where = Position(places, block, self.shown == UNSHOWN)
            number = self.positions.setdefault(where, len(self.positions))
            self.location = line_table.location(number)

    def block(self, block: Block) -> Finished:
        self.lines, self.label = [], f"b{block.number}"
        merged = self.arrive(block)
        located = None
        for node in block.nodes:
            if self.hooks.sampled and node.places and (node.places, self.shown) != located:
                located = node.places, self.shown
                self.locate(node.places, block.number)
            if node is not block.nodes[-1]:
                self.node(node)
        terminator, lines = self.terminator(block, block.nodes[-1]), self.lines
        self.lines = []
        self.put(terminator)
        return Finished(
            self.label,
            lines,
            self.lines,
            self.names,
            self.pointers,
            self.stored,
            merged,
            self.shown,
        )

    def arrive(self, block: Block) -> dict[Node, str]:
        """Work out where each reference is, from where it is at the ends of the predecessors."""
        ends = [self.finished[each] for each in block.predecessors[: 1 if block.header else None]]
        live, merged = self.homes.live_in[block], {}
        shown = {end.shown for end in ends} or {UNSHOWN}
        self.shown = shown.pop() if len(shown) == 1 and not block.header else UNKNOWN
        self.names = {}
        self.stored = live.intersection(*(end.stored for end in ends))
        self.pointers = dict(ends[0].pointers) if ends else {}
        for end in ends[1:]:
            self.pointers = dict(self.pointers.items() & end.pointers.items())
        for node in sorted(live & self.homes.slots.keys(), key=lambda node: node.number):
            names = {end.names.get(node, "") for end in ends}
            if len(names) == 1 and "" not in names:
                self.names[node] = names.pop()
            elif node.moves and node not in self.stored:
                self.names[node] = merged[node] = self.fresh()
        if block.header and block.header.has_safepoint:
            self.names, self.pointers = {}, {}
        self.names.update({phi: f"%v{phi.number}" for phi in block.phis})
        return merged

    def phis(self, block: Block) -> list[str]:
        lines, merged = [], self.finished[block].merged
        for node in (*block.phis, *merged):
            ways = []
            for way, source in enumerate(block.predecessors):
                end = self.finished[source]
                self.lines, self.names = end.lines, end.names
                ways.append(
                    f"[{self.value(node if node in merged else node.args[way])}, %{end.label}]"
                )
            name = merged.get(node) or f"%v{node.number}"
            lines.append(f"{name} = phi {llvm_type(node)} {', '.join(ways)}")
        return lines

    def node(self, node: Node) -> None:
        result, template = f"%v{node.number}", TEMPLATES.get(node.op)
        if node.op == "from_bits" and node.args[0].op in LOADS:
            self.aliases[node] = f"%v{node.args[0].number}.double"
        elif template is None:
            result = self.aliases[node] = getattr(self, node.op)(node)
        else:
            args = [self.value(arg) for arg in node.args]
            holder = self.untagged(args[0]) if "{p}" in template else ""
            text = template.format(*args, p=holder, d=node.data, r=result, tc=self.tc)
            if node in self.doubles and node.op in LOADS:
                # Loading it twice is quicker than moving it between the register files.
                text += f"\n{result}.double = load double," + text.rpartition("load i64,")[2]
            self.put(text)
        if node.moves:
            self.names[node] = result

    def terminator(self, block: Block, node: Node) -> str:
        labels = [f"label %b{each.number}" for each in block.successors]
        args = [self.value(arg) for arg in node.args]
        if node.op == "jump":
            target = block.successors[0]
            if target.header and target.header.has_safepoint and target.predecessors[0] is block:
                self.send_home(each for each in self.homes.live_in[target] if each.moves)
            if target.header and self.shown == UNSHOWN:
                self.show_places(target.header.exit.places)  # once for the whole loop
            return f"br {labels[0]}"
        if node.op == "branch":
            weight = "" if node.data is None else USUALLY if node.data else SELDOM
            return f"br i1 {args[0]}, {labels[0]}, {labels[1]}{weight}"
        if node.op == "switch":
            ways = zip(node.data, labels[1:], strict=True)
            cases = " ".join(f"i64 {key}, {label}" for keys, label in ways for key in keys)
            return f"switch i64 {args[0]}, {labels[0]} [{cases}]"
        if node.op == "exit":
            return f"br label %{self.way_out(node.exit, node.data, *args)}"
        if self.hooks.sampled:
            self.show_depth(UNSHOWN)
        return f"ret i64 {args[0]}"

    def leave(self, state: FrameState, exit: Exit) -> None:
        self.start(exit.label)
        known = []
        for column in (1, 2):  # the guard, and the value
            same = len({way[column] for way in exit.ways}) == 1
            ways = ", ".join(f"[{way[column]}, %{way[0]}]" for way in exit.ways)
            known.append(f"i64 {exit.ways[0][column] if same else self.let(f'phi i64 {ways}')}")
        self.names, slots = exit.names, dict[Node, int]()
        for node in state.values:
            if node in exit.stored:
                slots[node] = self.homes.slots[node]
            else:
                slots[node] = self.homes.size + len(slots)
                self.save(node, slots[node])
        recipe = recipe_for(state, slots)
        site = self.sites.site(state.places, recipe, hooks_ran=state.hooks_ran, owed=state.owed)
        self.hand_over(deopt.deoptimise, pointer(site), *known)

    def hand_over(self, function: Any, *arguments: str) -> None:
        result = self.runtime(function, "ptr %frame", "ptr %slots", *arguments, tail="tail ")
        self.put(f"ret i64 {result}")
