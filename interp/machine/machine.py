"""One VM's native state, and the host's low-level ways into it. `interp.VM` is built on this."""

import ctypes
import mmap
import os
import struct
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple, TypeVar

from interp.lowering import Ptr, Struct, Value, address
from interp.lowering.library import prototype_of
from interp.lowering.types import packer, size_of
from interp.machine import build
from interp.machine.arena import Arena
from interp.machine.subs import LoadedSub
from interp.native import errors
from interp.native.builtins import system
from interp.native.calls import calling
from interp.native.gc import collector
from interp.native.heap import allocation, memory, objects, values
from interp.native.heap.state import MAX_DEPTH, STACK_SLOTS, Buffer, Frame, Heap
from interp.native.ops import variables
from interp.native.ops.shapes import MEMBER_CACHE
from interp.native.registry import BUILTINS
from interp.native.state import thread
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Entry, Global, Member, Site, Step, Thread
from interp.native.tiering import feedback
from interp.native.tiering.deopt import SCRATCH_OFFSET

S = TypeVar("S", bound=Struct)
PHYSICAL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
BOUNDARY = packer(Site, "live size kept")
BOUNDARIES = 260  # a call's row, and a few slots more
CHARACTERS = [bytes([byte]) for byte in range(256)]
CHARACTER_OBJECTS = b"".join(
    struct.pack("II8s", objects.STRING | objects.INTERNED, 1, each) for each in CHARACTERS
)


class HeapOptions(NamedTuple):
    limit: int = PHYSICAL_MEMORY // 2
    nursery: int = 2 << 20  # it starts at this size, and grows if much survives...
    largest_nursery: int = 32 << 20  # ...up to this, or to a quarter of the limit
    tlab: int = 64 << 10


class Machine:
    """Values here are raw words. One that may move is good only until guest code next runs."""

    def __init__(self, hooks: Hooks, heap: HeapOptions) -> None:
        self.hooks = hooks
        self.library = build.handlers(hooks)
        self.subs: list[LoadedSub] = []
        self.globals: dict[str, Global] = {}
        self.requests: dict[int, Callable[[int, int], int]] = {}  # what `ask_host` reaches
        # Functions under which a callback catches every exception, so that Ctrl-C may raise one
        self.guarded: set[CodeType] = set()
        self.escaped: BaseException | None = None  # it has halted the guest, to be raised again
        self.builtin_names: list[str] = []  # by number
        self._constants: dict[Any, Value] = {}
        self._bitmaps: dict[int, int] = {}
        self.allocate = Arena().allocate
        self._mappings: list[tuple[int, int]] = []
        self.thread = tc = self.new(Thread)
        tc.heap = self._heap = self.new(Heap)
        try:
            self._open_heap(heap)
            self._open_thread()
        except MemoryError:
            self.close()
            raise
        for name, each in BUILTINS.items():
            self.set_global(name, self.new_builtin(name, *each[:3], each.reenters))

    def _open_heap(self, options: HeapOptions) -> None:
        heap = self.thread.heap
        heap.limit, heap.remembered = min(options.limit, 1 << 40), self.new(Buffer)
        heap.largest_nursery = min(max(options.largest_nursery, options.nursery), heap.limit // 4)
        heap.nursery_size = min(options.nursery, heap.largest_nursery)
        heap.tlab_size = min(options.tlab, heap.nursery_size // 2) & -8
        self._fatal = prototype_of(allocation.fatal_error)(lambda message: self.on_fatal(message))
        heap.fatal = ctypes.cast(self._fatal, ctypes.c_void_p).value or 0

    def _open_thread(self) -> None:
        tc = self.thread
        tc.first_frame = Frame(self.reserve((MAX_DEPTH + 8) * size_of(Frame))) + 1
        tc.frame, tc.last_frame = tc.first_frame - 1, tc.first_frame + MAX_DEPTH
        tc.frame_limit, tc.max_ops = address(tc.last_frame), 2**63 - 1
        tc.first_slot = Ptr[Value](self.reserve(8 * (STACK_SLOTS + 8 * SCRATCH_OFFSET)))
        tc.reference_map = Ptr[int](self.reserve(STACK_SLOTS // 8 + (1 << 16)))
        tc.trace = Ptr[Step](self.reserve(8 * (MAX_DEPTH + 8)))
        tc.log = Entry(self.reserve(feedback.BUFFER * feedback.QUOTA * size_of(Entry)))
        tc.members = Member(self.reserve(MEMBER_CACHE * size_of(Member)))
        if not self.library[collector.open_heap](tc):
            raise MemoryError
        tc.scratch, tc.native_room = Ptr[int](self.allocate(2048)), 48 << 10
        tc.output, tc.text, tc.work, tc.shapes = (self.new(Buffer) for _ in range(4))
        tc.flush_at, tc.init = 1 << 16, self.constant(b"init")
        type_names = map(self.constant, system.TYPE_NAMES.encode().split())
        tc.characters = Ptr[Value](self.words([*self._intern_characters(), *type_names]))
        everything = self.bitmap((1 << BOUNDARIES) - 1)
        sites = b"".join(BOUNDARY.pack(everything, count, count) for count in range(BOUNDARIES))
        tc.boundaries = Site(self.store(sites))
        self._host = prototype_of(errors.host_request)(self._answer)
        tc.host = ctypes.cast(self._host, ctypes.c_void_p).value or 0
        tc.interpret = self.library.addresses["interp.native.interpreter.control.interpret"]
        tc.watch = self.library.addresses["interp.native.interpreter.control.watch"]
        if self.hooks.allocation:
            tc.on_allocation = self.library.addresses[
                "interp.native.interpreter.control.on_allocation"
            ]
        tc.bridge = self.library.address(calling.bridge)

    def _intern_characters(self) -> list[Value]:
        """All at once, since one at a time they would take half of a new machine's time."""
        first = values.tagged(self._store_immortal(CHARACTER_OBJECTS), values.STRING_TAG)
        strings = [Value(first + 16 * byte) for byte in range(256)]
        self._constants.update(zip(CHARACTERS, strings, strict=True))
        return strings

    def _answer(self, request: int, a: int, b: int) -> int:
        try:
            return self.requests[request](a, b)
        except BaseException as error:
            self.escape(error)
            return values.FAIL

    def escape(self, error: BaseException) -> None:
        """An exception can't pass through native frames, so halt the guest and raise it after."""
        self.escaped = self.escaped or error
        self.interrupt(thread.HOST_FAILED)

    def on_fatal(self, message: bytes) -> None:
        """An invariant of the heap is broken, and nothing can safely go on."""
        os.write(2, b"interp: fatal: " + message + b"\n")
        os._exit(70)

    def close(self) -> None:
        tc = self.thread
        self.library[collector.close_heap](tc)
        for buffer in (tc.output, tc.text, tc.work, tc.shapes):
            if buffer:
                self.library[memory.free_buffer](buffer)
        for start, size in self._mappings:
            self.library[collector.unmap](start, size)
        self._mappings.clear()
        self.requests.clear()

    def reserve(self, size: int) -> int:
        """Zeroed memory that costs nothing until it is touched."""
        start = self.library[memory.reserve](size, mmap.PROT_READ | mmap.PROT_WRITE)
        if not start:
            raise MemoryError
        self._mappings.append((start, size))
        return start

    def new(self, kind: type[S]) -> S:
        return kind(self.allocate(size_of(kind)))

    def store(self, data: bytes) -> int:
        return int(ctypes.memmove(self.allocate(len(data)), data, len(data)))

    def words(self, words: list[Any]) -> int:
        return self.store(struct.pack(f"{len(words)}q", *words))

    def bitmap(self, mask: int) -> int:
        if mask not in self._bitmaps:
            self._bitmaps[mask] = self.store(mask.to_bytes(mask.bit_length() // 8 + 1, "little"))
        return self._bitmaps[mask]

    def _immortal(self, tag: int, kind: int, extent: int, body: bytes) -> Value:
        return values.tagged(self._store_immortal(struct.pack("II", kind, extent) + body), tag)

    def _store_immortal(self, data: bytes) -> int:
        start = self.library[allocation.allocate_immortal](self._heap, len(data))
        if not start:
            raise MemoryError
        return int(ctypes.memmove(start, data, len(data)))

    def constant(self, value: None | bool | int | float | bytes) -> Value:
        """A value that never moves. Strings are interned."""
        if value is None or isinstance(value, bool):
            return values.NIL if value is None else values.from_bool(value)
        if isinstance(value, float):
            return bits_of(value)
        if isinstance(value, int) and -(2**47) <= value < 2**47:
            return values.from_small(value)
        if value not in self._constants:
            self._constants[value] = (
                self._immortal(values.OBJECT_TAG, objects.WIDE_INT, 0, struct.pack("q", value))
                if isinstance(value, int)
                else self._immortal(
                    values.STRING_TAG, objects.STRING | objects.INTERNED, len(value), value
                )
            )
        return self._constants[value]

    def closure_of(self, sub: LoadedSub) -> Value:
        """For a sub with no captures."""
        body = struct.pack("q", address(sub.code))
        return self._immortal(values.CLOSURE_TAG, objects.CLOSURE, 0, body)

    def new_builtin(
        self, name: str, function: Any, fewest: int, most: int, reenters: bool
    ) -> Value:
        """`function` is one of the runtime's, or else an address."""
        entry = function if isinstance(function, int) else self.library.address(function)
        fields = (entry, self.constant(name.encode()), fewest, most)
        self.builtin_names.append(name)
        body = struct.pack("5q", *fields, reenters)
        return self._immortal(values.OBJECT_TAG, objects.BUILTIN, len(self.builtin_names) - 1, body)

    def new_root(self) -> Global:
        root, heap = self.new(Global), self._heap
        root.value, root.next, heap.roots = values.UNDEFINED, heap.roots, root
        return root

    def global_named(self, name: str) -> Global:
        if name not in self.globals:
            self.globals[name] = self.new_root()
            self.globals[name].name = self.constant(name.encode())
        return self.globals[name]

    def set_global(self, name: str, value: Value) -> None:
        self.library[variables.set_global](self.thread, self.global_named(name), value)

    def interrupt(self, reason: int = thread.INTERRUPTED) -> None:
        """Stop the program at its next poll. Any thread may do this."""
        self.thread.interrupt = reason
        self.thread.frame_limit = 0

    def locate(self, step: Step) -> tuple[LoadedSub, int]:
        """A step's sub, and the index of its op."""
        return self.subs[step.info.code.number], step.info.index


def bits_of(number: float) -> Value:
    """A NaN from outside may have any payload, and so could pass for a pointer."""
    return Value(
        struct.unpack("q", struct.pack("d", number if number == number else float("nan")))[0]
    )
