"""One VM's native state, and the host's low-level ways into it. `interp.VM` is built on this."""

import ctypes
import mmap
import os
import struct
from _thread import allocate_lock
from collections.abc import Callable, Iterable
from itertools import accumulate
from types import CodeType
from typing import Any, NamedTuple, TypeVar

from interp.bytecode.literals import Constant, Symbol
from interp.bytecode.program import BUILTIN
from interp.bytecode.steps import handler_name
from interp.lowering import Ptr, Struct, Value, address
from interp.lowering.library import prototype_of
from interp.lowering.types import packer, row_format, size_of
from interp.machine import build
from interp.machine.addresses import close_range, open_range, shortage
from interp.machine.arena import Arena
from interp.machine.heap_sizes import close_spaces, open_spaces, set_limit
from interp.machine.natives import address_of, natives
from interp.machine.signals import signals
from interp.machine.subs import LoadedProgram, LoadedSub
from interp.machine.words import encode_immediate, integer_object, is_small, string_bytes
from interp.native.heap import values
from interp.native.heap.locks import LOCK_SIZE
from interp.native.heap.memory import size_class
from interp.native.heap.objects import INTERNED, OWN_TAGS, STRUCTS, Kind, Progress, String
from interp.native.heap.state import MAX_DEPTH, STACK_SLOTS, Frame, Heap, RefillPolicy, fatal_error
from interp.native.heap.values import Tag
from interp.native.state.classes import MEMBER_CACHE, Member
from interp.native.state.code import Step
from interp.native.state.globals import Global, Mutability
from interp.native.state.group import Group
from interp.native.state.hooks import Hooks
from interp.native.state.log import LOG_SIZE, LogEntry
from interp.native.state.thread import NO_LIMIT, Halt, Request, Thread, VMState
from interp.native.state.units import SCRATCH_OFFSET, DeoptPoint
from interp.native.types import LOX_TYPE_NAMES

S = TypeVar("S", bound=Struct)
PHYSICAL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
BOUNDARIES = 260  # a call's row, and a few slots more
GLOBAL_BYTES = 400  # a guess at what one takes, with its name
CODE_ALLOWANCE = 8 << 20
CHARACTERS = [bytes([byte]) for byte in range(256)]
_STRING_BITS, _pack_string = int(Kind.STRING | INTERNED), row_format(String, "bits extent").pack


def _string_object(text: bytes) -> bytes:
    padding = size_class(size_of(String) + len(text)) - size_of(String) - len(text)
    return _pack_string(_STRING_BITS, len(text)) + text + bytes(padding)


TLAB_POLICIES = {each.name.lower(): each for each in RefillPolicy}


class HeapOptions(NamedTuple):
    limit: int = PHYSICAL_MEMORY // 2
    nursery: int = 2 << 20  # it starts at this size, and grows if much survives...
    largest_nursery: int = 32 << 20  # ...up to this, or to a quarter of the limit
    tlab: int = 64 << 10
    tlab_policy: str = "threshold"
    verify_maps: bool = False


class Shared:
    """What the machines of one VM have in common, besides the heap."""

    def __init__(self) -> None:
        self.machines: list[Machine] = []  # the first is the one that the host calls
        self.on_new_machine: list[Callable[[Machine], object]] = []  # before its thread starts
        self.constants: dict[Any, Value] = {}
        self.lock = allocate_lock()  # for adding to those
        self.vm_log: Any = None  # see inspect.vmlog
        self.loading = allocate_lock()  # held by a parked thread that loads, and by one that frees
        self.own_strings: list[bytes] = []  # the constants that the runtime needs
        self.symbols: set[bytes] = set()  # the names that the host has made symbols, which stay
        self.spare_builtins: list[int] = []  # numbers
        self.code_bytes = 0  # an estimate, for the programs, the units and the host's functions
        self.reclaim_at = CODE_ALLOWANCE // 2
        self.deletions = 0  # of globals
        self.may_spawn = False  # some program names that built-in
        self.builtin_names: list[str] = []  # by number
        self.builtins: dict[str, Value] = {}  # the native ones


class Machine:
    """One thread's steps, globals and stack. Given the `first`, it shares that one's heap.

    Values here are raw words. One that may move is good only until guest code next runs.
    """

    def __init__(self, hooks: Hooks, heap: HeapOptions, first: "Machine | None" = None) -> None:
        self.hooks, self.is_first = hooks, first is None
        self.library = build.handlers(hooks)
        self.shared: Shared = first.shared if first else Shared()
        self.builtin_names, self.builtins = self.shared.builtin_names, self.shared.builtins
        self.subs: list[LoadedSub] = []  # by number. Where one has been freed, there is None.
        self.programs: list[LoadedProgram] = []  # in the order of their loading
        self.globals: dict[str, Global] = {}
        self.requests: dict[int, Callable[[int, int], int]] = {}  # what `ask_host` reaches
        self.before_fatal: Callable[[], None] = lambda: None  # a last chance to report
        # Functions under which a callback catches every exception, so that Ctrl-C may raise one
        self.guarded: set[CodeType] = set()
        self.escaped: BaseException | None = None  # it has halted the guest, to be raised again
        self.thread_name = "main"
        self.originals: dict[str, Value] = {}  # the host's built-ins too, by names in BUILTIN
        self._constants = self.shared.constants
        self._bitmaps: dict[int, int] = {}
        self.arena = Arena()
        self.allocate = self.arena.allocate
        self.spare_roots: list[Global] = []
        self._mappings: list[tuple[int, int]] = []
        self.thread = tc = self.new(Thread)
        tc.heap = first.thread.heap if first else self.new(Heap)
        self._heap = tc.heap
        tc.group, tc.vm = first.thread.group if first else self.new(Group), self.new(VMState)
        try:
            self._open_thread()
            if not first:
                self._open_heap(heap)
                self._open_group()
            self._open_vm()
        except MemoryError as error:
            self.close()
            raise MemoryError(str(error) or shortage()) from None
        self.shared.own_strings = self.shared.own_strings or list(self._constants)
        self.shared.machines.append(self)

    def _open_heap(self, options: HeapOptions) -> None:
        heap = self.thread.heap
        self.heap_options = options
        open_spaces(heap, options)
        set_limit(heap, options, options.limit)
        heap.refill_policy = TLAB_POLICIES[options.tlab_policy]
        heap.verifies_maps = options.verify_maps
        heap.lock, heap.changed = self.allocate(LOCK_SIZE), self.allocate(LOCK_SIZE)
        self._fatal = prototype_of(fatal_error)(lambda message: self.on_fatal(message))
        heap.fatal = address_of(self._fatal)
        if not natives.open_heap(self.thread):
            raise MemoryError

    def _open_group(self) -> None:
        group = self.thread.group
        group.lock, group.failures = self.allocate(LOCK_SIZE), self.new_root()
        group.first, group.active = address(self.thread), 1
        self.intern([*CHARACTERS, *(it.encode() for it in (*LOX_TYPE_NAMES, *build.builtins()))])
        for name, (symbol, fewest, most, reenters) in build.builtins().items():
            entry = self.library.addresses[symbol]
            self.builtins[name] = self.new_builtin(name, entry, fewest, most, reenters)
            self.set_global(name, self.builtins[name])

    def _open_thread(self) -> None:
        tc, stack = self.thread, self.thread.stack
        stack.first_frame = Frame(self.reserve((MAX_DEPTH + 8) * size_of(Frame))) + 1
        stack.last_frame = stack.first_frame + MAX_DEPTH
        size = 8 * (STACK_SLOTS + 8 * SCRATCH_OFFSET)
        stack.first_slot = Ptr[Value](open_range(stack.slots_range, size))
        stack.reference_map = Ptr[int](open_range(stack.map_range, size // 64))
        stack.ready_frame = address(stack.last_frame) if stack.slots_range.is_whole else 0
        if not natives.map_stack(tc, stack.first_frame, stack.first_slot):
            raise MemoryError
        tc.frame = stack.first_frame - 1
        tc.frame_limit = min(address(stack.last_frame), stack.ready_frame)
        tc.failure.trace = Ptr[Step](self.reserve(8 * (MAX_DEPTH + 8)))
        tc.log.entries = LogEntry(self.reserve(LOG_SIZE * size_of(LogEntry)))
        tc.members = Member(self.reserve(MEMBER_CACHE * size_of(Member)))
        tc.scratch, tc.native.room = Ptr[int](self.allocate(2048)), 48 << 10
        tc.max_ops, tc.flush_at = NO_LIMIT, 1 << 16
        tc.clock, tc.task.signal = Ptr[int](self.allocate(16)), self.allocate(LOCK_SIZE)
        tc.task.own, tc.sharing.library = self.new_root(), self.new_root()
        tc.sharing.classes, tc.sharing.packed_classes = self.new_root(), self.new_root()

    def _open_vm(self) -> None:
        vm, addresses = self.thread.vm, self.library.addresses
        vm.resume, vm.yield_, vm.more = (self.builtins[it] for it in ("resume", "yield", "(more)"))
        vm.characters = Ptr[Value](self.words([self._constants[it] for it in CHARACTERS]))
        vm.type_names = self._strings(LOX_TYPE_NAMES)
        vm.progress_names = self._strings(each.name.lower() for each in Progress)
        vm.init, vm.symbols = self.constant(b"init"), self.new_root()
        self.requests[Request.INTERN] = self._intern_result
        live, pack = self.bitmap((1 << BOUNDARIES) - 1), packer(DeoptPoint)
        points = b"".join(pack(live=live, size=count, kept=count) for count in range(BOUNDARIES))
        vm.boundaries = DeoptPoint(self.store(points))
        self._host, crossing = self._answer, self.thread.crossing
        for field, thing in ("machine", self), ("answer", self._host), ("none", None):
            setattr(crossing, field, id(thing))
        vm.host, vm.signals = address_of(natives.answer), signals
        vm.hooks_returns, vm.watches_frames = bool(self.hooks.ret), self.hooks.watches_frames
        vm.interpreter_stub = address_of(natives.interpreter_stub)
        vm.interpret = addresses[handler_name("interpret")]
        vm.watch = addresses[handler_name("watch")]
        vm.on_allocation = addresses[handler_name("on_allocation")] if self.hooks.allocation else 0

    def _strings(self, texts: Iterable[str]) -> Ptr[Value]:
        return Ptr[Value](self.words([self.constant(each.encode()) for each in texts]))

    def _answer(self, request: int, a: int, b: int) -> int:
        try:
            return self.requests[request](a, b)
        except BaseException as error:
            self.escape(error)
            return values.FAIL

    def _intern_result(self, a: int, b: int) -> int:
        try:
            self.thread.result = self.constant(Symbol(string_bytes(self.thread.result).decode()))
        except UnicodeDecodeError:
            self.thread.result = values.NIL
        return values.NIL

    def escape(self, error: BaseException) -> None:
        """An exception can't pass through native frames, so halt the guest and raise it after."""
        self.escaped = self.escaped or error
        self.interrupt(Halt.HOST_FAILED)

    def on_fatal(self, message: bytes) -> None:
        """An invariant of the heap is broken, and nothing can safely go on."""
        try:
            self.before_fatal()
        finally:  # a damaged heap may not decode
            os.write(2, b"interp: fatal: " + message + b"\n")
            os._exit(70)

    def close(self) -> None:
        tc = self.thread
        if self.is_first:
            natives.close_heap(tc)
            close_spaces(tc.heap)
            self.shared.machines.clear()
        for buffer in (tc.output, tc.text, tc.work, tc.remembered):
            natives.free_buffer(buffer)
        for table in (tc.sharing.twins, tc.sharing.copies):
            natives.free_word_map(table)
        close_range(tc.stack.slots_range)
        close_range(tc.stack.map_range)
        for start, size in self._mappings:
            natives.unmap(start, size)
        self._mappings.clear()
        self.requests.clear()

    def reserve(self, size: int) -> int:
        """Zeroed memory that costs nothing until it is touched."""
        start: int = natives.reserve(size, mmap.PROT_READ | mmap.PROT_WRITE)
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

    def _immortal(self, kind: Kind, **fields: int) -> Value:
        data = packer(STRUCTS[kind])(bits=kind, **fields)
        return values.tagged(self._store_immortal(data), OWN_TAGS.get(kind, Tag.OBJECT))

    def _store_immortal(self, data: bytes) -> int:
        start = natives.allocate_immortal(self._heap, len(data), 0)
        if not start:
            raise MemoryError
        return int(ctypes.memmove(start, data, len(data)))

    def constant(self, value: Constant) -> Value:
        """A value that never moves. Strings are interned."""
        if type(value) is float:
            return encode_immediate(value)
        if isinstance(value, Symbol):
            self.shared.symbols.add(value.name.encode())
            return values.symbol_named(self.constant(value.name.encode()))
        if isinstance(value, bytes):
            if value not in self._constants:
                self.intern([value])
        elif type(value) is not int or is_small(value):
            return encode_immediate(value)
        elif value not in self._constants:
            box = self._store_immortal(integer_object(value))
            self._constants.setdefault(value, values.tagged(box, Tag.OBJECT))
        return self._constants[value]

    def intern(self, strings: Iterable[bytes]) -> None:
        """Make constants of many strings at once, which is far quicker than one at a time."""
        with self.shared.lock:
            if new := [each for each in dict.fromkeys(strings) if each not in self._constants]:
                objects = list(map(_string_object, new))
                starts: Iterable[Any]
                if self._heap.spare:  # then some may have the places of others that were freed
                    starts = [values.tagged(self._store_immortal(it), Tag.STRING) for it in objects]
                else:
                    first = values.tagged(self._store_immortal(b"".join(objects)), Tag.STRING)
                    starts = accumulate(map(len, objects), initial=first)
                self._constants.update(zip(new, starts, strict=False))

    def closure_of(self, sub: LoadedSub) -> Value:
        """For a sub with no captures."""
        return self._immortal(Kind.CLOSURE, sub=address(sub.code))

    def new_builtin(
        self, name: str, function: int, fewest: int, most: int, reenters: bool
    ) -> Value:
        with self.shared.lock:
            spare = self.shared.spare_builtins
            number = spare.pop() if spare else len(self.builtin_names)
            self.builtin_names[number : number + 1] = [name]
        made = self._immortal(
            Kind.BUILTIN,
            extent=number,
            function=function,
            name=self.constant(name.encode()),
            fewest=fewest,
            most=most,
            reenters=reenters,
        )
        if self.is_first:  # a worker gets them as it does any global
            self.originals.setdefault(f"{BUILTIN}::{name}", made)
        return made

    def add_builtin_sub(self, sub: LoadedSub, closure: Value) -> None:
        """Many programs may bring the same one, and none takes a name that is in use."""
        name = sub.sub.name
        first = self.global_named(f"{BUILTIN}::{name}")
        if not values.has_tag(first.value, Tag.CLOSURE):
            natives.set_global(self.thread, first, closure)
        if self.global_named(name).value == values.UNDEFINED:
            self.set_global(name, first.value)

    def new_root(self) -> Global:
        if self.spare_roots:  # which are still in the list
            return self.spare_roots.pop()
        root, tc = self.new(Global), self.thread
        root.value, root.next = values.UNDEFINED, tc.roots
        if not self.is_first:  # it may be parked, while another thread goes through its roots
            natives.fence()
        tc.roots = root
        return root

    def global_named(self, name: str) -> Global:
        if name not in self.globals:
            self.count_code(GLOBAL_BYTES)
            self.globals[name] = self.new_root()
            self.globals[name].name = self.constant(name.removeprefix(f"{BUILTIN}::").encode())
            if name in self.originals:
                self.set_global(name, self.originals[name])
        return self.globals[name]

    def set_global(self, name: str, value: Value) -> None:
        natives.set_global(self.thread, self.global_named(name), value)

    def unset(self, variable: Global) -> None:
        """No unit may rely on it."""
        variable.value, variable.state, variable.table = values.UNDEFINED, Mutability.UNSET, 0
        variable.keeps_first_value.broken = False

    def count_code(self, size: int) -> None:
        """Add to the bytes of code, which count against the heap's limit past an allowance."""
        with self.shared.lock:
            shared, heap = self.shared, self._heap
            shared.code_bytes, shared.reclaim_at = (
                shared.code_bytes + size,
                max(shared.reclaim_at, 2 * size),
            )
            heap.code_bytes = max(shared.code_bytes - CODE_ALLOWANCE, 0)
            if size > 0 and shared.code_bytes > shared.reclaim_at:
                heap.wants_reclaim = heap.wants_major = heap.wants_collection = True

    def interrupt(self, reason: Halt = Halt.INTERRUPTED) -> None:
        """Stop this thread at its next poll or, if it is the first, all. Any thread may do this."""
        for each in self.shared.machines[:] if self.is_first else [self]:
            each.thread.interrupt = reason if each is self else Halt.INTERRUPTED
            natives.fence()  # or the poll could find no reason, and carry on
            each.thread.frame_limit = 0

    def locate(self, step: Step) -> tuple[LoadedSub, int]:
        """A step's sub, and the index of its op."""
        return self.subs[step.info.code.number], step.info.index
