"""Decodes the VM log's records, as data and as text."""

import string
from collections.abc import Callable
from typing import Any, NamedTuple

from interp.inspect import describe as reader
from interp.machine.machine import Machine
from interp.machine.words import thread_label
from interp.native.heap.events import OPERATIONS
from interp.native.heap.objects import Outcome
from interp.native.heap.state import EventRecord
from interp.native.state.group import Waits
from profiler.support.wording import duration, printable, size

LOST = "lost"  # in place of an operation
KINDS = reader.KINDS | {0: "not a pointer,", -1: "outside the heap,"}
WAITS = {each: f"{each.name.lower()}()" for each in Waits} | {Waits.SETTLE: "the end of the call"}

# What each format in an operation's text makes of its word, given the record's other words too
Words = dict[str, Any]
READERS: dict[str, Callable[[Machine, Any, Words], Any]] = {
    "time": lambda machine, word, words: word / 1e9,
    "name": lambda machine, word, words: reader.text_of(word),
    "value": lambda machine, word, words: reader.describe(word),
    "word": lambda machine, word, words: reader.describe_word(word),
    "kind": lambda machine, word, words: KINDS.get(word, "damaged"),
    "major": lambda machine, word, words: "major" if word else "minor",
    "waits": lambda machine, word, words: WAITS[word],
    "outcome": lambda machine, word, words: Outcome(word).name.lower(),
    "frame": lambda machine, word, words: reader.describe_frame(machine, word),
    "bits": lambda machine, word, words: f"{word % 2**64:064b}"[::-1][: words["count"]],
    "slot": lambda machine, word, words: _slot_name(machine, word, words["slot"]),
}
WRITERS: dict[str, Callable[[Any], str]] = dict.fromkeys(READERS, printable)
WRITERS |= {"size": size, "time": duration}
PARTS = [list(string.Formatter().parse(each.text)) for each in OPERATIONS]


class Record(NamedTuple):
    """Times are in seconds, and sizes in bytes."""

    time: float  # since the log was first set
    thread: str
    operation: str
    fields: dict[str, Any]
    text: str

    def line(self, names_thread: bool) -> str:
        if self.operation == LOST:
            whose = f" of {printable(self.thread)}" * names_thread
            return f"({self.fields['count']:,} earlier records{whose} were overwritten)"
        thread = f"[{printable(self.thread)}] " * names_thread
        return f"[{self.time:10.6f}] {thread}{self.operation} {self.text}".rstrip()

    def __str__(self) -> str:
        return self.line(True)

    def after_losing(self, count: int) -> "Record":
        """What stands for the records that its ring had before this one."""
        return self._replace(operation=LOST, fields={"count": count}, text="")


def decode(machine: Machine, record: EventRecord, started: int) -> Record:
    """Any thread's frames can be named by the first machine, which has all the subs."""
    operation, arguments = OPERATIONS[record.operation], record.arguments
    words: Words = {name: arguments[index] for index, name in enumerate(operation.parameters)}
    fields, text = {}, ""
    for literal, name, spec, _ in PARTS[record.operation]:
        text += literal
        if name:
            field = READERS[spec](machine, words[name], words) if spec in READERS else words[name]
            text += WRITERS[spec](field) if spec in WRITERS else format(field, spec or "")
            fields[name] = field.removesuffix(",") if spec == "kind" else field
    thread = thread_label(record.thread, record.thread_name)
    return Record((record.time - started) / 1e9, thread, operation.title, fields, text)


def _slot_name(machine: Machine, pc: int, slot: int) -> str:
    return reader.slot_names(machine, pc, [slot]).get(slot, "(temporary)")
