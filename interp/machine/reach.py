"""Works out which globals each sub can reach, so that a thread is given only those."""

from _thread import allocate_lock
from array import array
from collections.abc import Iterator

from interp.bytecode import ops
from interp.bytecode.program import Sub
from interp.lowering import Ptr, address
from interp.machine.layout import constant_global
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.state.code import Code
from interp.native.state.globals import Global, rule_global


class Reach:
    """A sub reaches the globals that it reads, its language's rules, and all that its closures do.

    What those globals hold is followed as they are copied.
    """

    def __init__(self, first: Machine) -> None:
        self._first, self._lock = first, allocate_lock()
        self.numbers: dict[str, int] = {}  # of the globals that any code names
        self._reads: dict[int, list[array[int]]] = {}  # by a program's serial, a row for each sub
        self._rules: set[str] = set()
        self._published: dict[Machine, object] = {}  # what each one's tables point into

    def forget_threads(self) -> None:
        self._lock = allocate_lock()

    def publish(self, machine: Machine, loads: int) -> None:
        """Make the tables of a machine's `Sharing`, for the programs that it has loaded."""
        programs = machine.programs[:]
        with self._lock:
            rules = {name for name in list(self._first.globals) if "::(rule " in name}
            known = self._reads if rules == self._rules else {}
            self._rules, live = rules, {it.serial for it in self._first.programs[:]}
            self._reads = {serial: rows for serial, rows in known.items() if serial in live}
            for each in programs:
                if each.serial not in self._reads:
                    self._reads[each.serial] = list(self._rows_of(each.subs))
            names, rows = list(self.numbers), [self._reads[it.serial] for it in programs]
        subs, reads = (array("q", bytes(8 * len(machine.subs))) for _ in range(2))
        for each, own in zip(programs, rows, strict=True):
            for sub, row in zip(each.subs, own, strict=True):
                subs[sub.number], reads[sub.number] = address(sub.code), row.buffer_info()[0]
        variables = array("q", [address(machine.global_named(name)) for name in names])
        sharing, self._published[machine] = machine.thread.sharing, (subs, reads, variables, rows)
        sharing.globals = Ptr[Global](variables.buffer_info()[0])
        sharing.subs = Ptr[Code](subs.buffer_info()[0])
        sharing.reads = Ptr[Ptr[int]](reads.buffer_info()[0])
        sharing.known_loads, sharing.global_count = loads, len(names)

    def _rows_of(self, program: list[LoadedSub]) -> "Iterator[array[int]]":
        numbers = {each.sub: each.number for each in program}
        own = {sub: self._read_by(sub, numbers) for sub in numbers}
        inner = {
            sub: {it.operand for it in sub.code if it.op.operand is ops.SUB_NAME} for sub in numbers
        }
        for sub in numbers:
            reached, seen = [sub], {sub}
            for each in reached:  # which grows meanwhile
                reached += inner[each] - seen
                seen |= inner[each]
            reads = sorted(set[int]().union(*map(own.__getitem__, reached)))
            yield array("q", [len(reads), *reads])

    def _read_by(self, sub: Sub, numbers: dict[Sub, int]) -> set[int]:
        language = rule_global(sub.namespace, "").removesuffix(")")
        reads = {self._number(name) for name in self._rules if name.startswith(language)}
        for each in sub.code:
            if each.op is ops.ONCE:
                reads.add(self._number(constant_global(numbers[each.operand])))
            elif each.op.names_global:
                number = self._number(sub.global_name(each.operand))
                if each.op is not ops.STORE_GLOBAL:
                    reads.add(number)
        return reads

    def _number(self, name: str) -> int:
        return self.numbers.setdefault(name, len(self.numbers))
