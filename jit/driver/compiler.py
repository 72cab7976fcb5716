"""Compiles one plan: specialises until nothing more is learnt, and then generates code."""

from collections.abc import Callable
from itertools import count

from interp.lowering.linker import link
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.state import NARROW_FRAME
from jit.backend import passes
from jit.codegen.emitter import Emitter
from jit.codegen.function import FunctionWriter
from jit.codegen.hook_code import hook_code
from jit.driver.linker import Artifact
from jit.ir.graph import remove_dead_nodes
from jit.ir.spills import SpillSlots
from jit.options import JitOptions
from jit.plan.planner import Plan, Planner
from jit.records import Compilation, TooBig
from jit.specialise.building.builder import Context
from jit.specialise.building.state import Hints
from jit.specialise.flow import ControlFlow
from jit.specialise.walk import Specialiser

MAX_PASSES = 10  # then it stops being optimistic


class Compiler:
    """`check_wanted` raises an exception if the compile is to be given up."""

    def __init__(
        self,
        machine: Machine,
        options: JitOptions,
        planner: Planner,
        check_wanted: Callable[[], None],
    ) -> None:
        self.machine, self.options, self.planner = machine, options, planner
        self.check_wanted, self._numbers = check_wanted, count()

    def specialise(self, plan: Plan) -> Specialiser:
        context = Context(self.machine, self.options, self.planner, plan, Hints())
        flows: dict[tuple[LoadedSub, bool], ControlFlow] = {}
        for attempt in range(4 * MAX_PASSES):
            context.hints.changed, context.hints.cautious = False, attempt >= MAX_PASSES
            specialiser = Specialiser(context, flows, self.check_wanted)
            specialiser.build()
            if not context.hints.changed:
                return specialiser
        raise AssertionError("the specialiser keeps changing its mind")

    def compile(self, plan: Plan, record: Compilation) -> Artifact:
        hooks, options, specialiser = self.machine.hooks, self.options, self.specialise(plan)
        blocks, decisions = specialiser.b.blocks, specialiser.b.decisions
        remove_dead_nodes(blocks)
        spills = SpillSlots(blocks)
        if spills.size > max(NARROW_FRAME, plan.entry.sub.size) - 2:
            raise TooBig("too many values are live at once")
        if options.strict:  # what few runs need is imported late, as the program waits meanwhile
            from jit.ir.verifier import verify

            verify(blocks, spills)

        emitter = Emitter(hooks, spills)
        writer = FunctionWriter(emitter, blocks, has_lines=hooks.sampled or bool(options.dump))
        text = hook_code(hooks).text + writer.function()
        emitter.tables.add_unit(plan, specialiser.unwarmed, decisions)
        self.check_wanted()
        record.is_frugal = plan.frugal_for > 0
        record.quick = record.is_frugal or passes.wants_quick(blocks)
        code = passes.generate(text, hooks, record.quick)
        self.check_wanted()

        record.steps, record.turns = decisions.size, emitter.tables.turns
        record.guards, record.removed_guards = decisions.guards, decisions.removed_guards
        record.inlinings, record.positions = decisions.inlinings, list(writer.positions)
        record.removed_allocations = list(
            dict.fromkeys(node.places[-1] for node in decisions.virtuals)
        )
        if options.explains:
            record.blocks, record.llvm = blocks, text
        if options.dump:
            from jit.driver.dump import dump

            dump(record, blocks, text, hooks, options)
        record.object_code = code if hooks.sampled else b""
        image = link(code, next(self._numbers))
        symbols, it = {name[1:]: ref for ref, name in emitter.symbols.items()}, emitter.tables
        tables = bytes(it.data), it.pointers, it.refs, it.arrivals
        return Artifact(record, decisions.given, plan.signature, image, symbols, *tables)
