"""Turns the SSA graph into one LLVM function: its blocks, its phis and its ways out."""

from itertools import starmap
from typing import Any, NamedTuple

from interp.lowering.functions import KEEPS_NONE
from interp.native.calls import compiled
from interp.native.tiering import deopt
from jit.backend import line_table
from jit.codegen.emitter import (
    CALLER,
    LLVM_TYPES,
    SELDOM,
    USUALLY,
    VARIES,
    WEIGHTS,
    Emitter,
    SharedExit,
    Whereabouts,
)
from jit.codegen.operations import WRITERS
from jit.ir import ops as ir
from jit.ir.graph import Block, FrameState, Node
from jit.ir.refs import UNIT_NAME, Ref, RefKind
from jit.records import Place, Position

PARAMETERS = "ptr %thread, ptr %frame, ptr %slots, i64 %p0, i64 %p1, i64 %p2"


class WrittenBlock(NamedTuple):
    label: str  # of its last LLVM block
    lines: list[str]
    ending: list[str]
    at_end: Whereabouts
    merged: dict[Node, str]  # the references that it starts with a phi for


class FunctionWriter:
    def __init__(self, emitter: Emitter, blocks: list[Block], has_lines: bool) -> None:
        self.e, self.blocks, self.has_lines = emitter, blocks, has_lines
        self.written: dict[Block, WrittenBlock] = {}
        self.positions: dict[Position, int] = {}  # by line number, if it `has_lines`
        self.doubles = {
            node.args[0] for block in blocks for node in block.nodes if node.op is ir.FROM_BITS
        }

    def function(self) -> str:
        e = self.e
        e.start("entry")
        self.locate(self.blocks[0].nodes[0].places[:1], 0)
        if e.spills.across:
            e.put(f"store volatile ptr %slots, ptr {e.header(0, 'slots')}")
        e.put("br label %b0")
        text = e.lines
        for block in self.blocks:
            self.written[block] = self.block(block)
        e.location = ""  # the rest hardly runs, and locations slow a compile
        phis = [self.phis(block) for block in self.blocks]  # these may add loads to any block
        for block, written in self.written.items():
            text += [f"b{block.number}:", *phis[block.number], *written.lines, *written.ending]
        e.lines = text
        for state, exit in e.exits.items():
            self.exit(state, exit)
        for depth in sorted(e.failed_calls):
            e.start(f"failed{depth}")
            e.put(self.leave_by(deopt.deoptimise_call, f"i64 {depth}"))
        scope = line_table.SCOPE if self.has_lines else ""
        head = f"define {KEEPS_NONE} i64 @{UNIT_NAME}({PARAMETERS}) nounwind {scope} {{"
        metadata = line_table.metadata(len(self.positions)) if self.has_lines else ""
        # LLVM parses a reference to metadata or a symbol faster if that has come already.
        return "\n".join(
            [WEIGHTS + metadata, *starmap(_declare, e.symbols.items()), head, *text, "}"]
        )

    def locate(self, places: tuple[Place, ...], block: int) -> None:
        if self.has_lines and places:
            where = Position(places, block, self.e.now.recorded == CALLER)
            self.e.location = line_table.location(
                self.positions.setdefault(where, len(self.positions))
            )

    def block(self, block: Block) -> WrittenBlock:
        e = self.e
        e.lines, e.label = [], f"b{block.number}"
        merged = self.arrive(block)
        for node in block.nodes[:-1]:
            self.locate(node.places, block.number)
            self.node(node)
        self.locate(block.nodes[-1].places, block.number)
        terminator, lines = self.terminator(block, block.nodes[-1]), e.lines
        e.lines = []
        e.put(terminator)
        return WrittenBlock(e.label, lines, e.lines, e.now, merged)

    def arrive(self, block: Block) -> dict[Node, str]:
        """Work out where each reference is, from where it is at the ends of the predecessors."""
        e, merged = self.e, {}
        ends = [
            self.written[each].at_end for each in block.predecessors[: 1 if block.loop else None]
        ]
        live, now = e.spills.live_in[block], Whereabouts()
        if block.loop or any(end.recorded != ends[0].recorded for end in ends):
            now.recorded = VARIES
        elif ends:
            now.recorded = ends[0].recorded
        now.spilt = live.intersection(*(end.spilt for end in ends))
        now.pointers = dict(ends[0].pointers) if ends else {}
        for end in ends[1:]:
            now.pointers = dict(now.pointers.items() & end.pointers.items())
        for node in sorted(live & e.spills.slots.keys(), key=lambda node: node.number):
            names = {end.names.get(node, "") for end in ends}
            if len(names) == 1 and "" not in names:
                now.names[node] = names.pop()
            elif node.moves and node not in now.spilt:
                now.names[node] = merged[node] = e.fresh()
        if block.loop and block.loop.has_safepoint:
            now.names, now.pointers = {}, {}
        now.names.update({phi: f"%v{phi.number}" for phi in block.phis})
        e.now = now
        return merged

    def phis(self, block: Block) -> list[str]:
        e, lines, merged = self.e, [], self.written[block].merged
        for node in (*block.phis, *merged):
            ways = []
            for way, source in enumerate(map(self.written.__getitem__, block.predecessors)):
                e.lines, e.now = source.lines, source.at_end
                ways.append(
                    f"[{e.value(node if node in merged else node.args[way])}, %{source.label}]"
                )
            name = merged.get(node) or f"%v{node.number}"
            lines.append(f"{name} = phi {LLVM_TYPES[node.rep]} {', '.join(ways)}")
        return lines

    def node(self, node: Node) -> None:
        e, op, result = self.e, node.op, f"%v{node.number}"
        if op is ir.FROM_BITS and node.args[0].op.loads_word:
            e.aliases[node] = f"%v{node.args[0].number}.double"
        elif template := op.template:
            args = [e.value(arg) for arg in node.args]
            holder = e.untagged(args[0]) if "{p}" in template else ""
            symbol = e.symbol(op.ref) if isinstance(op, ir.LoadGlobal) else ""
            e.put(template.format(*args, p=holder, r=result, op=op, symbol=symbol))
            if op.loads_word and node in self.doubles:
                # Loading it twice is quicker than moving it between the register files.
                e.put(f"{result}.double = load double, ptr {result}a")
        else:
            result = e.aliases[node] = (WRITERS.get(op) or WRITERS[type(op)])(e, node, op) or ""
        if node.moves:
            e.now.names[node] = result

    def terminator(self, block: Block, node: Node) -> str:
        e, op = self.e, node.op
        labels = [f"label %b{each.number}" for each in block.successors]
        args = [e.value(arg) for arg in node.args]
        if op is ir.JUMP:
            target = block.successors[0]
            if target.loop and target.loop.has_safepoint and target.predecessors[0] is block:
                e.spill(each for each in e.spills.live_in[target] if each.moves)
            if target.loop and e.now.recorded == CALLER:
                e.record_places(target.loop.entry.places)  # once for the whole loop
            return f"br {labels[0]}"
        if isinstance(op, ir.Branch):
            weight = "" if op.likely is None else USUALLY if op.likely else SELDOM
            return f"br i1 {args[0]}, {labels[0]}, {labels[1]}{weight}"
        if isinstance(op, ir.Exit):
            return f"br label %{e.way_out(node, op.number, *args)}"
        e.record_depth(CALLER)
        if op is ir.THROW:
            return self.leave_by(
                deopt.throw, f"ptr {e.data(e.tables.add_point(node.places))}", f"i64 {args[0]}"
            )
        if op is ir.TAIL_CALL:  # all the operands have been read, so their spill slots are free
            for slot, value in enumerate(args[1:]):
                e.put(f"store i64 {value}, ptr {e.slot(slot)}")
            return self.leave_by(
                compiled.tail_call, f"i64 {args[0]}", *["i64 poison"] * 2, tail="musttail "
            )
        return f"ret i64 {args[0]}"

    def exit(self, state: FrameState, exit: SharedExit) -> None:
        e, known = self.e, []
        e.start(exit.label)
        for column in (1, 2):  # the guard, and the value
            same = len({way[column] for way in exit.ways}) == 1
            ways = ", ".join(f"[{way[column]}, %{way[0]}]" for way in exit.ways)
            known.append(f"i64 {exit.ways[0][column] if same else e.let(f'phi i64 {ways}')}")
        e.now.names, slots = exit.names, dict[Node, int]()
        for node in state.values:
            if node in exit.spilt:
                slots[node] = e.spills.slots[node]
            else:
                slots[node] = e.spills.size + len(slots)
                e.save(node, slots[node])
        point = e.data(e.tables.add_point(state.places, state, slots))
        e.put(self.leave_by(deopt.deoptimise, f"ptr {point}", *known))

    def leave_by(self, function: Any, *arguments: str, tail: str = "tail ") -> str:
        return (
            f"ret i64 {self.e.runtime(function, 'ptr %frame', 'ptr %slots', *arguments, tail=tail)}"
        )


def _declare(ref: Ref, symbol: str) -> str:
    if ref.kind is RefKind.FUNCTION:
        return f"declare void {symbol}() nonlazybind"
    return f"{symbol} = external global i8"
