"""Decides what to compile, for which types, and how far to trust what was seen."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from interp.bytecode import ops
from interp.bytecode.literals import Constant, fits_word
from interp.bytecode.steps import local_slots, slot_name
from interp.lowering import address
from interp.machine.subs import LoadedSub
from interp.machine.words import is_small
from interp.native.state.code import SIGNATURE_WIDTH
from interp.native.state.units import REGISTER_PARAMETERS
from interp.native.types import ANY, FLOATS, INTS, TYPE_NAMES, WHOLE_LIMIT, Type, TypeSet, mask
from jit.feedback.statistics import Statistics
from jit.ir.graph import BOXED, FORMS, INT, WHOLE, Rep
from jit.records import Bet, Place, Reason

# Failures before a unit is compiled again. From its third time, each allows 4 times as many, so
# that compiling never costs much more than the failures have.
DEOPTS_ALLOWED, MOST_DEOPTS = 40, 1 << 20
MAX_INVALIDATIONS = 3  # of one entry, after which it takes no global for a constant
# Once more entries than this are hot, the profile is flat. No one unit gains much, and all are
# waiting, so each is compiled frugally at first.
FEW = 10
FRUGAL_FOR = 1 << 19
HOPELESS = 3  # failures of a kind of guard at one place, after which it isn't made again


class Signature(NamedTuple):
    """How compiled callers and callees hold the result and the first parameters."""

    result: Rep
    parameters: tuple[Rep, ...]

    @property
    def word(self) -> int:
        return sum(FORMS[rep] << 8 * at for at, rep in enumerate((self.result, *self.parameters)))


class Plan(NamedTuple):
    entry: Place
    last_step: int  # a loop's unit ends here
    signature: Signature
    kind: str
    reason: str
    parameters: dict[str, str]
    deopts_allowed: int
    folds_globals: bool
    frugal_for: (
        int  # entries and turns, after which it asks for a thorough compile. 0 if this is one.
    )


def raw_form(seen: TypeSet) -> Rep:
    if seen == mask(Type.WHOLE):
        return WHOLE
    return INT if seen and not seen & ~INTS else BOXED


def constant_type(value: Constant) -> Type:
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < WHOLE_LIMIT and repr(value) != "-0.0"
        return Type.WHOLE if whole else Type.DOUBLE
    if value is None or isinstance(value, bool):
        return Type.NIL if value is None else Type.BOOLEAN
    if isinstance(value, int):
        return Type.INTEGER if is_small(value) else Type.WIDE if fits_word(value) else Type.BIG
    return Type.STRING if isinstance(value, bytes) else Type.SYMBOL


@cache
def describe_types(types: TypeSet) -> str:
    if types in (ANY, FLOATS, INTS):
        return "anything" if types == ANY else "double" if types == FLOATS else "integer"
    return " or ".join(name for each, name in enumerate(TYPE_NAMES) if types >> each & 1)


def extent_of(entry: Place) -> tuple[int, int]:
    """A unit's first and last steps. A loop is widened until no back edge leaves or enters it."""
    steps = entry.sub.steps
    if not entry.is_loop:
        return 0, len(steps) - 1
    first, last = steps[entry.step].target, entry.step
    for number in range(last, len(steps)):
        if steps[number].op is ops.LOOP and first <= steps[number].target <= last:
            last = number
    return first, last


class Planner:
    def __init__(self, statistics: Statistics, eager: bool = False) -> None:
        self.statistics = statistics
        self.deopts_allowed, self.frugal_for = (3, 50) if eager else (DEOPTS_ALLOWED, FRUGAL_FOR)
        self._is_boxed: dict[LoadedSub, bool] = {}
        self.hot: set[Place] = set()  # the entries that have asked for code
        self.thorough: set[Place] = set()  # those that have had the full effort, or earned it
        self.failures: Counter[tuple[Place, Reason]] = Counter()
        self.recompiles: Counter[Place] = Counter()  # for failed guards
        self.invalidations: Counter[Place] = Counter()

    @property
    def is_crowded(self) -> bool:
        return len(self.hot) > FEW

    def distrusts(self, place: Place, reason: Reason) -> bool:
        return self.failures.get((place, reason), 0) >= HOPELESS

    def learn(self, place: Place, reason: Reason, basis: tuple[int, ...]) -> None:
        """A guard has failed. If the step has logged something new since, that may explain it."""
        explained = (
            reason in (Bet.TYPE, Bet.TARGET) and basis != self.statistics.at(place).summary()
        )
        self.failures[place, reason] += 1 if explained else HOPELESS

    def signature(self, sub: LoadedSub) -> Signature:
        entry, seen = Place(sub, 0), self.statistics.of(sub)
        count, given = min(sub.sub.arity, REGISTER_PARAMETERS), self.statistics.variables[entry]
        # A frugal unit will look a method up. Callers' links would go stale if this ever changed.
        may_be_looked_up = self.is_crowded and given[0] == mask(Type.INSTANCE)
        if self._is_boxed.setdefault(sub, sub.code.is_looked_up or may_be_looked_up):
            return Signature(BOXED, (BOXED,) * count)
        returned = ANY * self.distrusts(entry, Bet.RESULT)
        for step, at in zip(sub.steps, seen, strict=True):
            if step.op is ops.RET and at.reached:
                source = step.inputs[0]
                returned |= 1 << constant_type(source[0]) if type(source) is tuple else at.types[0]
            elif step.op is ops.TAIL_CALL and at.callees != [(Type.CLOSURE, address(sub.code))]:
                returned |= ANY * at.reached
        parameters = (
            BOXED if self.distrusts(entry, (Bet.PARAMETER, at)) else raw_form(given[at])
            for at in range(count)
        )
        return Signature(raw_form(returned), tuple(parameters))

    def plan(self, entry: Place, cause: str) -> Plan:
        sub, seen = entry.sub, self.statistics.variables[entry]
        if entry.step:
            last, signature = extent_of(entry)[1], Signature(BOXED, ())
            slots = [slot for slot in seen if local_slots(sub.sub) >> slot & 1]
        else:
            last, signature = len(sub.steps) - 1, self.signature(sub)
            slots = list(range(min(sub.sub.arity, SIGNATURE_WIDTH)))
        stable = {
            slot_name(sub.sub, slot): describe_types(seen[slot])
            for slot in slots
            if seen[slot].bit_count() == 1 or seen[slot] in (FLOATS, INTS)
        }
        if stable and len(stable) == len(slots):
            kind, why = "observed", "it has seen one set of types"
        elif stable:
            kind, why = "derived", f"its types vary, except for {', '.join(stable)}"
        else:
            kind, why = "certain", "no type is fixed on entry"
        allowed = min(self.deopts_allowed << 2 * max(self.recompiles[entry] - 2, 0), MOST_DEOPTS)
        folds = self.invalidations[entry] < MAX_INVALIDATIONS
        if not self.is_crowded:
            self.thorough.add(entry)
        frugal_for = 0 if entry in self.thorough else self.frugal_for
        reason = f"{cause}; {why}" + "; frugally, as much else is hot" * bool(frugal_for)
        return Plan(entry, last, signature, kind, reason, stable, allowed, folds, frugal_for)
