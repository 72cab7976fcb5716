"""Compiles one plan: specialises until nothing more is learnt, generates code, and loads it."""

from typing import Any

from interp.bytecode.disassembler import describe
from interp.lowering import Ptr, address, llvm
from interp.lowering.types import packer, size_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.state import NARROW_FRAME
from interp.native.state.globals import Assumption
from interp.native.state.units import Guard, Unit
from jit.backend import line_table, passes
from jit.codegen.function import Generator
from jit.codegen.hook_code import hook_code
from jit.ir import graph as ir
from jit.options import JitOptions
from jit.plan.planner import Plan, Planner, Signature
from jit.records import Compilation
from jit.specialise.builder import Context, Speculation
from jit.specialise.state import Hints
from jit.specialise.walk import Specialiser, TooBig

MAX_PASSES = 10  # then it stops being optimistic


class Compiler:
    def __init__(self, machine: Machine, options: JitOptions, planner: Planner) -> None:
        self.machine, self.options, self.planner = machine, options, planner
        self.engine = llvm.Engine()
        self.links: dict[tuple[LoadedSub, Signature], Unit] = {}
        self.speculations: dict[Compilation, list[Speculation]] = {}

    def link(self, sub: LoadedSub, signature: Signature | None = None) -> tuple[int, Signature]:
        signature = signature or self.planner.signature(sub)
        if (sub, signature) not in self.links:
            link = self.links[sub, signature] = Unit(self.machine.allocate(size_of(Unit)))
            link.body, link.entry = self.machine.thread.vm.interpreter_stub, sub.step(0)
            link.forms = signature.word
        return address(self.links[sub, signature]), signature

    def specialise(self, plan: Plan) -> Specialiser:
        hints, flows = Hints(), {}  # type: ignore[var-annotated]
        context = Context(self.machine, self.options, self.planner, plan, hints, self.link)
        for attempt in range(4 * MAX_PASSES):
            hints.changed, hints.cautious = False, attempt >= MAX_PASSES
            graph = Specialiser(context, flows)
            graph.build()
            if not hints.changed:
                ir.remove_dead_nodes(graph.blocks)
                return graph
        raise AssertionError("the specialiser keeps changing its mind")

    def compile(self, plan: Plan, record: Compilation) -> Unit:
        machine, graph = self.machine, self.specialise(plan)
        unit, name = Unit(machine.allocate(size_of(Unit))), f"unit{len(self.speculations)}"
        generator = Generator(machine, graph.blocks, address(unit), name)
        if generator.homes.size > max(NARROW_FRAME, plan.entry.sub.size) - 2:
            raise TooBig("too many values are live at once")
        self.planner.check_wanted()
        hooks, _, imports = hook_code(machine.hooks)
        text = hooks + generator.function(graph.blocks[0].nodes[0].places[0])
        unit.start = generator.sites.site((plan.entry,))
        record.positions = list(generator.positions)
        record.arrivals, record.inlined_calls = generator.arrivals, generator.inlined_calls
        self.planner.check_wanted()
        record.quick = passes.wants_quick(graph.blocks)
        code = passes.generate(text, machine.hooks, record.quick)
        self.planner.check_wanted()
        self.speculations[record] = graph.guards
        unit.body = record.start = self.engine.load(code, [name], imports)[name]
        unit.entry, unit.depth = plan.entry.sub.step(plan.entry.step), graph.depth
        unit.forms, unit.once = plan.signature.word, graph.unwarmed
        steps = (guard.record.place.sub.step(guard.record.place.step) for guard in graph.guards)
        unit.guards = Guard(
            machine.store(b"".join(packer(Guard)(step=address(it)) for it in steps))
        )
        unit.assumptions = Ptr[Assumption](machine.words([*graph.assumptions, 0]))
        if not plan.entry.step and not unit.once:
            unit.link = Unit(self.link(plan.entry.sub, plan.signature)[0])
        self.describe(record, graph, text, code)
        return unit

    def describe(self, record: Compilation, graph: Specialiser, text: str, code: bytes) -> None:
        record.size = line_table.code_size(code)
        record.guards = [guard.record for guard in graph.guards]
        record.removed_guards, record.inlinings = graph.removed_guards, graph.inlinings
        record.removed_allocations = list(dict.fromkeys(node.places[-1] for node in graph.virtuals))
        if self.machine.hooks.sampled:
            record.object_code = code
        if self.options.explains:
            sub = record.entry.sub.sub
            before = (
                f"{at:5}  line {op.line:<5} {describe(sub, at)}" for at, op in enumerate(sub.code)
            )
            record.listings = {
                "before": "\n".join(before),
                "after": ir.listing(graph.blocks),
                "llvm": text,
            }

    def assembly(self, record: Compilation) -> Any:
        """The machine code, as text. It is made again, as only a saved log needs it."""
        return passes.generate(
            record.listings["llvm"], self.machine.hooks, record.quick, "assembly"
        )
