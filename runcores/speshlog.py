"""The `speshlog` runcore: turns the JIT's records, which point into the VM, into a log of text."""

from collections.abc import Iterator

from interp.bytecode import ops
from interp.bytecode.disassembler import describe
from interp.bytecode.steps import slot_name
from interp.errors import UsageError
from interp.inspect.describe import describe_word
from interp.lowering import Value, address
from interp.machine.words import field_names, name_text
from interp.native.heap.objects import Builtin
from interp.native.state.classes import MethodTable, Shape
from interp.native.state.code import SIGNATURE_WIDTH, TYPE_BITS, Code
from interp.native.state.globals import Global, Mutability
from interp.native.state.log import RESULT, Event
from interp.native.state.units import Unit
from interp.native.types import TYPE_NAMES, Type
from jit.backend.passes import generate
from jit.driver.worker import Jit
from jit.explain import format, text
from jit.explain.format import Log
from jit.feedback.statistics import LoggedEvent
from jit.options import as_flags
from jit.records import Compilation, Place
from profiler.support.files import write_atomically
from runcores.interface import Runcore

NO_CHECK = ("", "boxed")  # a unit has a guard record for each parameter register, checked or not


class SpeshLog(Runcore):
    """Logs what the JIT sees and decides."""

    explains_jit = True
    saves_output = True
    _running = False

    def start(self) -> None:
        self._running = True

    def stop(self) -> None:
        self._running = False

    def tear_down(self) -> None:
        self.jit = None

    def log(self, ending: str = "finished", *, machine_code: bool = False) -> Log:
        """All that has happened so far. `machine_code` takes as long again as the compiles did."""
        if self.jit is None or self._running:
            raise UsageError("the log can be taken only between calls, while the VM is open")
        self.jit.finish()
        self.jit.pipeline.read_log()
        dropped, switches = self.machine.thread.log.dropped, as_flags(self.jit.options)
        facts = format.FORMAT, format.VERSION, self.program_file, ending, switches, dropped
        return Log(format.Header("log", *facts), list(_Reader(self.jit).records(machine_code)))

    def report(self, ending: str, output: str | None) -> str:
        log = self.log(ending, machine_code=output is not None)
        if output is not None:
            write_atomically(output, "".join(line + "\n" for line in format.lines(log)).encode())
        return text.summary(log, output)


class _Reader:
    def __init__(self, jit: Jit) -> None:
        self.jit, self.machine, self.pipeline = jit, jit.machine, jit.pipeline
        self.units = {each.unit: n for n, each in enumerate(jit.compilations, 1) if each.unit}

    def records(self, machine_code: bool) -> Iterator[format.Record]:
        """Decisions come before entries, as they are what a cut-off log would miss most."""
        sources: dict[str, str] = {}
        for program in {id(each.program): each.program for each in self.machine.subs}.values():
            sources |= program.sources
        yield from (format.Source("source", *each) for each in sources.items())
        for each in self.machine.subs:
            code = enumerate(each.sub.code)
            listing = (f"{at:5}  line {op.line:<5} {describe(each.sub, at)}" for at, op in code)
            plain_name = "" if each.sub.name == str(each) else each.sub.name
            yield format.Sub("sub", *_at(Place(each, 0)), "\n".join(listing), plain_name)
        for unit, compilation in enumerate(self.jit.compilations, 1):
            yield from self.decisions(unit, compilation, machine_code)
        yield from self.unused_plans()
        yield from map(self.entry, self.pipeline.records)

    def decisions(self, unit: int, c: Compilation, machine_code: bool) -> Iterator[format.Record]:
        where = _at(c.entry)
        yield format.Plan("plan", *where, unit, c.is_loop, c.kind, c.reason, c.parameters, "")
        assembly = (
            generate(c.llvm, self.machine.hooks, c.quick, "assembly")
            if machine_code and not c.error
            else ""
        )
        code = c.ir, c.llvm, assembly
        facts = c.error, c.seconds, c.size, Unit(c.unit).entered if c.unit else 0
        yield format.Compile("compile", *where, unit, *facts, *code)
        for call in c.inlinings:
            site = _at(call.place)
            yield format.Inline("inline", *site, unit, call.callee, call.sub is None, call.refusal)
        for removed, guards in (False, c.guards), (True, c.removed_guards):
            for guard in (each for each in guards if each.expected not in NO_CHECK):
                yield format.Guard("guard", *_at(guard.place), unit, guard.expected, removed)
        for place in c.removed_allocations:
            yield format.Allocation("allocation", *_at(place), unit, _op(place))
        for place, expected, came, count in c.deopts():
            yield format.Deopt("deopt", *_at(place), unit, expected, came, count)

    def unused_plans(self) -> Iterator[format.Plan]:
        """What would have been compiled, of the hot code that wasn't."""
        options, done = self.jit.options, self.jit.compilations
        compiled, requests = {each.entry for each in done}, (Event.HOT, Event.OSR)
        inlined = {call.sub for each in done for call in each.inlinings if not call.refusal}
        hot: dict[Place, int] = {}  # with its heat when it first asked
        for record in self.pipeline.records:
            if record.kind in requests:
                hot.setdefault(record.place, record.detail)
        for unit, place in enumerate((p for p in hot if p not in compiled), len(done) + 1):
            if not options.compiles:
                why = "the JIT is off"
            elif place.step and not options.osr:
                why = "OSR is off"
            elif options.limit is not None and len(done) >= options.limit:
                why = "the limit on compiles was reached"
            elif place.sub in inlined:
                why = "inlined in a caller instead"
            else:
                why = "other code came first, or the run ended"
            cause = f"hot after {hot[place]:,} {'iterations' if place.step else 'calls'}"
            plan = self.pipeline.planner.plan(place, cause)
            head = *_at(place), unit, place.step != 0
            yield format.Plan("plan", *head, plan.kind, plan.reason, plan.parameters, why)

    def entry(self, record: LoggedEvent) -> format.Entry:
        kind, place = Event(record.kind).name.lower(), record.place
        unit = self.units.get(record.detail, 0) if record.kind >= Event.INSTALL else 0
        facts = *_at(place), place.step, _op(place), *self.observation(record)
        return format.Entry(kind, *facts, record.activation, record.signature, unit)

    def observation(self, record: LoggedEvent) -> tuple[str, str]:
        """What was looked at, and what was found there."""
        sub, detail, kind = record.place.sub, record.detail, TYPE_NAMES[record.type]
        match record.kind:
            case Event.ENTRY:
                count = min(sub.sub.arity, SIGNATURE_WIDTH)
                types = (detail >> TYPE_BITS * at for at in range(count))
                return "", ", ".join(TYPE_NAMES[each % 2**TYPE_BITS] for each in types)
            case Event.PARAMETER:
                return slot_name(sub.sub, record.position), kind
            case Event.TYPE:
                return _input_name(record), kind
            case Event.RETURN:
                return "value", kind
            case Event.STATIC if record.position == Mutability.CONSTANT:
                return "constant", self.constant(record.type, Global(detail).target)
            case Event.STATIC:
                return "variable", f"{kind} at first"
            case Event.SHAPE:
                return "shape", _shape_name(Shape(detail))
            case Event.INVOKE:
                return "target", self.callee(record.type, detail)
            case Event.DISCARD | Event.INVALIDATE:
                return "", self.broken(Unit(detail))
        return "", ""

    def constant(self, kind: int, target: int) -> str:
        """A value that can move is known only by its type."""
        if kind in (Type.WHOLE, Type.DOUBLE, Type.INTEGER, Type.BOOLEAN):
            return f"{TYPE_NAMES[kind]} {describe_word(Value(target))}"
        return self.callee(kind, target) if kind == Type.CLOSURE else TYPE_NAMES[kind]

    def callee(self, kind: int, target: int) -> str:
        if kind in (Type.CLOSURE, Type.BOUND):
            return "bound " * (kind == Type.BOUND) + str(self.machine.subs[Code(target).number])
        if kind == Type.CLASS:
            return f"class {name_text(MethodTable(target).class_name)}"
        if kind == Type.BUILTIN:
            return f"built-in {name_text(Builtin(target).name)}"
        return TYPE_NAMES[kind]

    def broken(self, unit: Unit) -> str:
        """The unit's assumptions that no longer hold."""
        names = {
            address(g.keeps_first_value): f"global {n}" for n, g in self.machine.globals.items()
        }
        found, at = {}, unit.assumptions
        while at[0]:
            if at[0].broken:
                found[names.get(address(at[0]), "a class's methods")] = True
            at += 1
        return ", ".join(found)


def _at(place: Place) -> tuple[str, int, str, int, int]:
    sub = place.sub.sub
    file, line = place.sub.position(place.index) if place.step else (sub.file, sub.line)
    column = place.sub.column(place.index) if place.step else 0
    return sub.qualified_name, place.sub.number, file, line, column


def _op(place: Place) -> str:
    name, sub = place.sub.steps[place.step].op.name, place.sub.sub
    made_up = name not in ops.OPS or place.index >= len(sub.code)
    return name if made_up else describe(sub, place.index)


def _input_name(record: LoggedEvent) -> str:
    step, position = record.place.sub.steps[record.place.step], record.position
    if position == RESULT:
        return "result"
    if step.op.is_call and position:
        return f"argument {position}"
    if step.op.is_call:
        return "receiver" if step.op.operand is ops.NAME_COUNT else "callee"
    return "input" if len(step.inputs) == 1 else f"input {position + 1}"


def _shape_name(shape: Shape) -> str:
    fields = " ".join(map(name_text, field_names(shape)))
    return f"{name_text(shape.table.class_name)}{{{fields}}}"
