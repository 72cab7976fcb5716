"""What compiled code takes as given about its VM, with no guard.

Within one run none of these changes back, or else an assumption breaks. Another run must be asked
again, so each is a question, and a unit keeps the answers that it was built on.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from interp.bytecode.literals import Symbol
from interp.lowering import address
from interp.lowering.types import read_rows
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.subs import LoadedSub
from interp.machine.words import name_text
from interp.native.heap.objects import Builtin
from interp.native.heap.values import PAYLOAD
from interp.native.state.code import Code
from interp.native.state.globals import Mutability
from interp.native.state.log import RESULT
from interp.native.state.thread import NO_LIMIT
from interp.native.types import FLOATS, Type
from jit.feedback.shapes import KnownTable
from jit.feedback.statistics import FEEDBACK, Feedback
from jit.ir.graph import IMMEDIATES
from jit.records import Place

Question = Callable[[Machine, Any], object]
Given = dict[tuple[Question, Any], object]  # the answer to each question, about each subject


class Constant(NamedTuple):
    type: Type
    target: LoadedSub | str | Symbol | int  # its sub, its built-in's name, or itself as a word


def sub_at(machine: Machine, code: int) -> LoadedSub:
    return machine.subs[Code(code).number]


def constant_in(machine: Machine, name: str) -> Constant | None:
    """What a global holds, if it has been written just once."""
    variable = machine.globals.get(name)  # a rule has none, unless some program sets it
    if not variable or variable.state is not Mutability.CONSTANT:
        return None
    natives.fence()  # the state is written last
    type, target = variable.type, variable.target
    if type is Type.CLOSURE:
        return Constant(type, sub_at(machine, target))
    if type is Type.BUILTIN and not (builtin := Builtin(target & PAYLOAD)).reenters:
        return Constant(type, machine.builtin_names[builtin.extent])
    if type is Type.SYMBOL:
        return Constant(type, Symbol(name_text(target)))
    return Constant(type, target if IMMEDIATES >> type & 1 else 0)


def stands_in(machine: Machine, subject: tuple[str, KnownTable]) -> bool:
    """Whether a rule has been set just once, to a class whose instances have this table."""
    name, table = subject
    is_set = constant_in(machine, name) == (Type.INSTANCE, 0)
    return is_set and machine.globals[name].table == address(table.native)


def is_defined(machine: Machine, name: str) -> bool:
    return machine.globals[name].state is not Mutability.UNSET


def is_variable(machine: Machine, name: str) -> bool:
    return machine.globals[name].state is Mutability.VARIABLE


def closed_at(machine: Machine, place: Place) -> LoadedSub:
    """The sub of a `closure` step."""
    return sub_at(machine, place.native.operand)


def has_varied(machine: Machine, place: Place) -> bool:
    """Whether a step has seen enough kinds of thing to excuse slow code. Other runs may not."""
    seen = Feedback(*next(read_rows(place.native.info, 1, FEEDBACK)))
    kinds = ((it & ~FLOATS).bit_count() + bool(it & FLOATS) for it in seen.types[:RESULT])
    return len(seen.shapes + seen.callees) > 2 or max(kinds) > 1


def has_no_op_limit(machine: Machine, _: None) -> bool:
    return machine.thread.max_ops == NO_LIMIT


def still_hold(given: Given, machine: Machine) -> bool:
    return all(ask(machine, subject) == answer for (ask, subject), answer in given.items())
