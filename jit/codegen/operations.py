"""The LLVM IR of the nodes that no template can give: each has a method of its name."""

from collections.abc import Callable
from typing import NamedTuple

from interp.bytecode import ops
from interp.lowering import address
from interp.lowering.functions import KEEPS_NONE
from interp.lowering.types import offset_of
from interp.machine.machine import Machine
from interp.native.calls import compiled
from interp.native.heap import allocation, values
from interp.native.heap.state import COMPILED
from interp.native.heap.values import Tag
from interp.native.registry import OP_FUNCTIONS
from interp.native.state.hooks import INLINED_CALL_WORDS
from interp.native.state.units import NO_GUARD, REGISTER_PARAMETERS, Unit
from interp.native.tiering import tiers
from jit.codegen.emitter import Emitter, pointer
from jit.codegen.spills import Homes
from jit.codegen.stack_maps import Sites, recipe_for
from jit.ir.graph import FrameState, Node
from jit.records import InlinedCall, Place

STRESS_PERIOD = 37
UNSHOWN, UNKNOWN = -1, -2  # in place of a depth: the caller's header, or one that varies by path


class Exit(NamedTuple):
    """The block that the guards of one checkpoint share, and where the values are on the way."""

    label: str
    names: dict[Node, str]
    stored: set[Node]
    ways: list[tuple[str, int, str]]  # a block, and the `way` and `came` of `deopt.deoptimise`


class Operations(Emitter):
    def __init__(self, machine: Machine, homes: Homes, sites: Sites, name: str) -> None:
        super().__init__(machine, homes)
        self.sites, self.name = sites, name
        self.exits: dict[FrameState, Exit] = {}
        self.failed_calls: set[int] = set()  # the depths that have a way out for a failed call
        self.shown = UNSHOWN  # the depth of the header that the sampler takes for the top one
        self.arrivals: dict[int, list[Place]] = {}
        self.inlined_calls: dict[int, InlinedCall] = {}

    def same(self, node: Node) -> str:
        return self.value(node.args[0])

    def parameter(self, node: Node) -> str:
        return f"%p{node.data}"

    # Guards

    def checkpoint(self, node: Node) -> None:
        stored = self.stored.intersection(node.data.values)
        self.exits[node.data] = Exit(self.fresh("x"), dict(self.names), stored, [])

    def way_out(self, state: FrameState, guard: int, came: str = "") -> str:
        self.exits[state].ways.append((self.label, 2 * guard + bool(came), came or "undef"))
        return self.exits[state].label

    def guard(self, node: Node) -> None:
        test, *came = map(self.value, node.args)
        self.unless(test, self.way_out(node.exit, node.data, *came))

    def stress(self, node: Node) -> str:
        at = self.thread("stress")
        count = self.let(f"add i64 {self.let(f'load i64, ptr {at}')}, 1")
        self.put(f"store i64 {count}, ptr {at}")
        return self.let(f"icmp ne i64 {self.let(f'urem i64 {count}, {STRESS_PERIOD}')}, 0")

    # The heap

    def store(self, node: Node) -> None:
        self.write(node, self.offset(self.untagged(self.value(node.args[0])), node.data))

    def store_item(self, node: Node) -> None:
        array, index = map(self.value, node.args[:2])
        row = self.let(f"getelementptr i64, ptr {self.untagged(array)}, i64 {index}")
        self.write(node, self.offset(row, 8))

    def store_at(self, node: Node) -> None:
        self.put(f"store {self.word(node.args[0])}, {pointer(node.data)}")

    def write(self, node: Node, slot: str) -> None:
        """The write barrier, unless the specialiser has found that it isn't needed."""
        if node.known:
            tc, value = self.machine.thread, self.value(node.args[-1])
            target = self.let(
                f"sub i64 {self.let(f'and i64 {value}, {values.PAYLOAD}')}, {tc.young}"
            )
            holder = self.let(f"sub i64 {self.let(f'ptrtoint ptr {slot} to i64')}, {tc.young}")
            young = self.let(f"icmp ult i64 {target}, {tc.young_size}")
            old = self.let(f"icmp uge i64 {holder}, {tc.young_size}")
            crosses = self.let(f"and i1 {young}, {old}")
            self.rarely(crosses, lambda: self.runtime(compiled.remember_once, f"ptr {slot}"))
        self.put(f"store {self.word(node.args[-1])}, ptr {slot}")

    def allocate(self, node: Node) -> str:
        blueprint, words = node.data, [self.word(arg) for arg in node.args]
        size, top, limit = 8 + 8 * len(words), self.thread("top"), self.thread("end")
        start = self.let(f"load i64, ptr {top}")
        after, end = self.let(f"add i64 {start}, {size}"), self.let(f"load i64, ptr {limit}")
        full = self.let(f"icmp ugt i64 {after}, {end}")
        self.put(f"store i64 {after}, ptr {top}")  # undone if full, which saves a block

        def refill() -> str:
            self.put(f"store i64 {start}, ptr {top}")
            found = self.runtime(allocation.allocate_young, f"i64 {size}")
            self.unless(self.let(f"icmp ne i64 {found}, 0"), self.way_out(node.exit, NO_GUARD))
            return found

        placed = self.rarely(full, refill, start)
        made = self.let(f"inttoptr i64 {placed} to ptr")
        for at, word in enumerate([f"i64 {blueprint.kind | blueprint.extent << 32}", *words]):
            self.put(f"store {word}, ptr {self.offset(made, 8 * at)}")
        tagged = self.let(f"or i64 {placed}, {blueprint.tag << values.PAYLOAD_BITS}")
        self.pointers[tagged] = made
        return tagged

    def box_int(self, node: Node) -> str:
        integer = self.value(node.args[0])
        small = self.let(f"ashr i64 {self.let(f'shl i64 {integer}, 16')}, 16")
        payload = self.let(f"and i64 {integer}, {values.PAYLOAD}")
        tagged = self.let(f"or i64 {payload}, {Tag.INT << values.PAYLOAD_BITS}")
        wide = self.let(f"icmp ne i64 {small}, {integer}")
        return self.rarely(
            wide, lambda: self.runtime(tiers.box_regardless, f"i64 {integer}"), tagged
        )

    def equal(self, node: Node) -> str:
        """Two more arguments say whether the runtime must be asked, and the answer if not."""
        left, right, *fast_path = map(self.value, node.args)
        self.show_places(node.places)

        def ask() -> str:
            return self.runtime(OP_FUNCTIONS[ops.EQ].function, f"i64 {left}", f"i64 {right}")

        if not fast_path:
            return self.let(f"icmp eq i64 {ask()}, {values.TRUE}")
        known = self.word(node.args[3]).removeprefix("i64 ")
        return self.let(f"icmp eq i64 {self.rarely(fast_path[0], ask, known)}, {values.TRUE}")

    # Hooks

    def arrived(self, node: Node) -> None:
        counter = self.machine.words([0])
        self.arrivals[counter] = node.data
        count = self.let(f"add i64 {self.let(f'load i64, {pointer(counter)}')}, 1")
        self.put(f"store i64 {count}, {pointer(counter)}")

    def inlined_call_hook(self, node: Node) -> None:
        call, words = node.data, self.machine.words([0] * INLINED_CALL_WORDS)
        self.inlined_calls[words] = call
        addresses = address(call.site.sub.code), address(call.callee.code), words
        self.call_hook("inlined_call", *map(pointer, addresses))

    def hook(self, node: Node) -> None:
        name, depth = node.data
        self.call_hook(name, f"ptr {self.header(depth)}", pointer(node.args[0].data))

    def allocation_hook(self, node: Node) -> None:
        self.call_hook("allocation", pointer(node.args[0].data), f"i64 {self.value(node.args[1])}")

    def show(self, site: int, depth: int) -> None:
        """Tell the sampler where the frame is, for when the machine pc is outside this code."""
        self.put(f"store volatile i64 {site | COMPILED}, ptr {self.header(depth)}")
        self.show_depth(depth)

    def show_places(self, places: tuple[Place, ...], in_builtin: bool = False) -> None:
        """`show`, where there is no safepoint to give a site."""
        if self.hooks.sampled:
            self.show(self.sites.site(places, in_builtin=in_builtin), len(places) - 1)

    def show_depth(self, depth: int) -> None:
        """A callee puts this back as it returns."""
        if self.shown != depth:
            self.put(f"store volatile ptr {self.header(depth)}, ptr {self.thread('frame')}")
        self.shown = depth

    # Calls

    def row(self, nodes: tuple[Node, ...], first: int = 0) -> str:
        """Put values just past the frame, where a callee's would start."""
        for at, node in enumerate(nodes):
            self.save(node, self.homes.size + first + at)
        return f"ptr {self.slot(self.homes.size)}"

    def call_runtime(self, node: Node) -> str:
        function, count, has_row, is_builtin = node.data
        arguments = [f"i64 {self.value(arg)}" for arg in node.args[:count]]
        arguments += [self.row(node.args[count:])] if has_row else []
        self.show_places(node.places, is_builtin)
        return self.runtime(function, *arguments)

    def wait(self, node: Node, call: Callable[[str], str], guard: int = NO_GUARD) -> str:
        """Make a call at a safepoint. `call` is given the top header, and emits it."""
        across, slots, depth = self.homes.across[node], self.homes.slots, len(node.places) - 1
        self.send_home(across)
        references = [slots[each] for each in across if each.moves]
        site = self.sites.site(node.places, recipe_for(node.exit, slots), references, guard)
        if self.hooks.sampled:
            self.show(site, depth)
        else:
            self.put(f"store i64 {site | COMPILED}, ptr {self.header(depth)}")
        result = call(f"ptr {self.header(depth)}")
        self.names, self.pointers = {}, {}
        self.failed_calls.add(depth)
        self.unless(self.let(f"icmp ne i64 {result}, {values.FAIL}"), f"failed{depth}")
        return result

    def poll(self, node: Node) -> None:
        self.wait(node, lambda top: self.runtime(compiled.poll_compiled, top))

    def call_any(self, node: Node) -> str:
        function, step = node.data
        arguments = pointer(step), self.row(node.args), f"i64 {len(node.args)}"
        return self.wait(node, lambda top: self.runtime(function, top, *arguments))

    def call_sub(self, node: Node) -> str:
        link, in_registers, guard = node.data
        registers = [self.value(arg) for arg in node.args[:in_registers]]
        registers += ["poison"] * (REGISTER_PARAMETERS - in_registers)
        slots = self.row(node.args[in_registers:], in_registers)

        def call(top: str) -> str:
            callee, target = self.header(len(node.places)), f'@"{self.name}"'
            if link:
                self.put(f"store i64 {link}, ptr {callee}")
                target = self.let(f"load ptr, {pointer(link + offset_of(Unit, 'body'))}")
            words = ", ".join(f"i64 {each}" for each in registers)
            arguments = f"ptr {self.tc}, ptr {callee}, {slots}, {words}"
            return self.let(f"call {KEEPS_NONE} i64 {target}({arguments})")

        return self.wait(node, call, guard)
