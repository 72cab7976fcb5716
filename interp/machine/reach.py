"""Works out which globals each sub can reach, so that a thread is given only those."""

from _thread import allocate_lock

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
        self._numbers: dict[str, int] = {}  # of the globals that any code names
        self._reads: list[int] = []  # for each sub, the address of its row of those
        self._rules: set[str] = set()

    def publish(self, machine: Machine) -> None:
        """Make the tables of a machine's `Sharing`, for the programs that it has loaded."""
        programs = machine.programs[:]
        subs = [each for program in programs for each in program]
        with self._lock:
            rules = {name for name in list(self._first.globals) if "::(rule " in name}
            if rules != self._rules:
                self._rules, self._reads = rules, []
            for program in programs:
                if program[0].number == len(self._reads):
                    self._add(program)
            names, reads = list(self._numbers), self._reads[: len(subs)]
        sharing, variables = machine.thread.sharing, map(machine.global_named, names)
        sharing.globals = Ptr[Global](machine.words([*map(address, variables)]))
        sharing.subs = Ptr[Code](machine.words([address(each.code) for each in subs]))
        sharing.reads = Ptr[Ptr[int]](machine.words(reads))
        sharing.known_subs, sharing.global_count = len(subs), len(names)

    def _add(self, program: list[LoadedSub]) -> None:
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
            self._reads.append(self._first.words([len(reads), *reads]))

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
        return self._numbers.setdefault(name, len(self._numbers))
