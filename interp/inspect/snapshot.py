"""Takes a heap snapshot. Native code walks the objects, and this names the roots and the frames."""

import ctypes
import mmap
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from interp.inspect.describe import describe, describe_frame, slot_names, text_of
from interp.inspect.extension import library, zeroed
from interp.inspect.native import graph, recording, walking
from interp.inspect.native.graph import EdgeType, NodeType
from interp.inspect.native.origins import note_allocation
from interp.inspect.native.recording import END, Entry, Subject, Walk
from interp.inspect.native.stopping import resume_all, stop_all
from interp.inspect.v8_format import FIRST_LINE, Graph, Line
from interp.lowering import Value, address, size_of
from interp.lowering.types import read_rows
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.words import is_pointer
from interp.native.heap.state import COMPILED, Buffer, Mutator, Safepoint
from interp.native.state.code import Code, Step

Roots = list[tuple[str, Value]]
MAIN, GLOBALS, STACK, FRAME = "main", "(globals)", "(stack)", "(frame) "


@contextmanager
def parked(machine: Machine) -> Iterator[None]:
    """For the thread that runs this machine. Its frames are at safepoints, and objects may move."""
    natives.park(machine.thread)
    try:
        yield
    finally:
        natives.unpark(machine.thread)


def take_snapshot(machine: Machine, title: str) -> Graph:
    """Of all its VM's threads, which stop meanwhile. If this is one of them, it must be parked."""
    outsider = zeroed(Mutator, clock=(ctypes.c_int64 * 2)())
    outsider.heap, stop, resume = machine.thread.heap, library()[stop_all], library()[resume_all]
    try:
        stop(outsider)
        with closing(_Walker(machine.shared.machines[:])) as walker:
            return walker.graph(title)
    finally:
        if outsider.heap.stopper == outsider:
            resume(outsider)


class _Walker:
    next_id = 1  # so that DevTools never takes two snapshots' objects for the same ones

    def __init__(self, machines: list[Machine]) -> None:
        self.machines, self.first, self.native = machines, machines[0], library()
        self.names: dict[int, str] = {}  # the strings that native code leaves to the host
        self.walk = walk = zeroed(Walk, spare=ctypes.create_string_buffer(256))
        walk.heap, walk.group = self.first.thread.heap, self.first.thread.group
        walk.next_id = _Walker.next_id
        heap = walk.heap
        self.table_size = (heap.old_top - heap.old + heap.young_top - heap.young_start) // 2 + 1

    def close(self) -> None:
        walk = self.walk
        for name in "nodes", "edges", "texts", "queue", "questions", "strays", "steps":
            natives.free_buffer(getattr(walk, name))
        natives.free_word_map(walk.known)
        for numbers in walk.numbers, walk.origins:
            natives.unmap(address(numbers.cells), self.table_size)
            natives.free_word_map(numbers.others)

    def graph(self, title: str) -> Graph:
        walk = self.walk
        for numbers in walk.numbers, walk.origins:
            numbers.cells = natives.reserve(self.table_size, mmap.PROT_READ | mmap.PROT_WRITE)
            if not numbers.cells:
                raise MemoryError
        lines = self.number_lines() if self.first.hooks.allocation is note_allocation else []
        self.add_roots()
        self.native[walking.visit_queued](walk)
        self.add_strays()
        self.check()
        questions = Entry(walk.questions.data), walk.questions.used // size_of(Entry)
        for subject, word, first in read_rows(*questions, "subject word name"):
            self.names.update(enumerate(self.answer(subject, word), first))
        _Walker.next_id = walk.next_id
        strings = partial(_strings, ctypes.string_at(walk.texts.data, walk.texts.used), self.names)
        return Graph(title, _take_words(walk.nodes), _take_words(walk.edges), strings, lines)

    def check(self) -> None:
        if self.walk.failed:
            raise MemoryError

    def number_lines(self) -> list[Line]:
        for each in self.machines:
            if each.thread.listener:  # or else it is still being set up
                self.native[walking.gather_origins](self.walk, each.thread)
        self.check()
        steps, lines, numbers = _take_words(self.walk.steps), dict[Line, int](), [0]
        for step in steps:
            sub, index = self.first.locate(Step(step))
            line = Line(str(sub), *sub.position(index))
            numbers.append(lines.setdefault(line, FIRST_LINE + len(lines)))
        self.line_numbers = (ctypes.c_uint32 * len(numbers))(*numbers)
        self.walk.lines = ctypes.addressof(self.line_numbers)
        return list(lines)

    def name(self, text: str) -> int:
        number = self.native[recording.end_text](self.walk)
        self.names[number] = text
        return number

    def add_holder(self, name: str, kind: NodeType = NodeType.OBJECT) -> None:
        self.native[recording.add_node](self.walk, kind, self.name(name), 0, 0)

    def add_roots(self) -> None:
        """The root, the threads, and then each thread's holders. The root's last edge is spare."""
        walk, link, refer = self.walk, self.native[recording.link], self.native[recording.refer]
        threads = [(each, _roots(each)) for each in self.machines]
        threads = [
            it for it in threads if it[0].is_first or is_pointer(it[0].thread.task.own.value)
        ]
        walk.node_count = 1 + len(threads) + sum(len(roots) + 1 for _, roots in threads)
        for number in range(len(threads)):
            link(walk, EdgeType.ELEMENT, number, number + 1)
        link(walk, EdgeType.ELEMENT, len(threads), 0)
        self.spare_edge = len(threads)  # for `add_strays`
        self.add_holder("", NodeType.SYNTHETIC)
        numbers = iter(range(1 + len(threads), walk.node_count))
        for machine, roots in threads:
            for name in *roots, STACK:
                link(walk, EdgeType.PROPERTY, self.name(name), next(numbers))
            self.add_holder(machine.thread_name)
        for machine, roots in threads:
            for name, held in roots.items():
                for label, value in held:
                    refer(walk, EdgeType.PROPERTY, self.name(label), value)
                self.add_holder(name)
            self.native[walking.refer_to_frames](walk, machine.thread)
            self.add_holder(STACK)

    def add_strays(self) -> None:
        """Compiled code may hold the array behind a list, which is better counted with that."""
        self.check()
        walk = self.walk
        spare = graph.Edge(walk.edges.data) + self.spare_edge
        spare.to_node, walk.node_count = walk.node_count * graph.NODE_WORDS, walk.node_count + 1
        self.native[walking.refer_to_strays](walk)
        self.add_holder("(compiled code)")
        self.native[walking.visit_queued](walk)

    def answer(self, subject: int, word: Any) -> list[str]:
        if subject == Subject.CAPTURES:
            return self.first.subs[Code(word).number].sub.captures
        if subject == Subject.CLASS_NAME:
            return [f"class {text_of(word)}"]
        if subject == Subject.KEY:
            return [f"[{describe(word)}]"]
        slots = list(
            range((Safepoint(word - COMPILED) if word & COMPILED else Step(word).info).size)
        )
        names = slot_names(self.first, word, slots)
        labels = (names.get(slot, f"(slot {slot})") for slot in slots)
        return [FRAME + describe_frame(self.first, word), *labels]


def _roots(machine: Machine) -> dict[str, Roots]:
    tc, sharing = machine.thread, machine.thread.sharing
    own = {
        "(task)": tc.task.own,
        "(symbols)": tc.vm.symbols,
        "(failed threads)": tc.group.failures,
        "(globals that it has sent)": sharing.library,
        "(classes that it has sent)": sharing.packed_classes,
        "(classes that it shares)": sharing.classes,
    }
    holders: dict[str, Roots] = {GLOBALS: [], "(host)": [], "(runtime)": []}
    places = {address(root): ("(runtime)", name) for name, root in own.items()}
    places |= {address(root): (GLOBALS, name) for name, root in machine.globals.copy().items()}
    root = tc.roots
    while root:
        if is_pointer(root.value):
            holder, label = places.get(address(root), ("(host)", "(handle)"))
            holders[holder].append((label, root.value))
        root = root.next
    return {name: roots[::-1] for name, roots in holders.items()}


def _take_words(buffer: Buffer) -> Any:
    """The array that this gives frees the buffer's memory."""
    words, taken = (ctypes.c_int64 * (buffer.used // 8)).from_address(buffer.data), zeroed(Buffer)
    taken.data, buffer.data = buffer.data, 0
    weakref.finalize(words, natives.free_buffer, taken)
    return words


def _strings(texts: bytes, names: dict[int, str]) -> list[str]:
    strings = texts.decode(errors="replace").split(chr(END))[:-1]
    for number, name in names.items():
        strings[number] = name
    return strings
