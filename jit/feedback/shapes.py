"""The worker's copies of shapes and layouts. What is copied never changes, and is slow to read."""

from typing import NamedTuple

from interp.lowering import address
from interp.lowering.types import offset_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.ops.shapes import MAX_CAPACITY
from interp.native.state.thread import Layout, Shape
from jit.records import constant_text


class Method(NamedTuple):
    sub: LoadedSub
    number: int  # in its class's array


class Location(NamedTuple):
    inside: bool  # or else in the overflow array
    word: int


class KnownLayout:
    def __init__(self, machine: Machine, layout: Layout) -> None:
        self.native = layout
        self.name = constant_text(layout.class_name)
        self.assumption = address(layout) + offset_of(Layout, "broken")
        self.methods: dict[int, Method] = {}
        while parent := layout.parent:
            self.methods.setdefault(
                layout.name, Method(machine.subs[layout.code.number], layout.index)
            )
            layout = parent


class KnownShape:
    def __init__(self, shape: Shape, layout: KnownLayout) -> None:
        self.native, self.layout, self.key, self.count = shape, layout, shape.key, shape.count
        self.capacity = self.key & MAX_CAPACITY
        self.overflows = self.count > self.capacity
        self.fields: dict[int, Location] = {}
        self.children: dict[int, KnownShape] = {}
        for index in reversed(range(self.count)):
            inside = index < self.capacity
            self.fields[shape.name] = Location(inside, 2 + index - self.capacity * (not inside))
            shape = shape.parent


class Shapes:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.by_key: dict[int, KnownShape] = {}
        self._shapes: dict[int, KnownShape] = {}
        self._layouts: dict[int, KnownLayout] = {}

    def layout(self, at: int) -> KnownLayout:
        if at not in self._layouts:
            self._layouts[at] = KnownLayout(self.machine, Layout(at))
        return self._layouts[at]

    def shape(self, at: int) -> KnownShape:
        if at not in self._shapes:
            shape = self._shapes[at] = KnownShape(Shape(at), self.layout(address(Shape(at).layout)))
            self.by_key[shape.key] = shape
        return self._shapes[at]

    def grown(self, shape: KnownShape, name: int) -> KnownShape | None:
        """The shape with a field added, if some instance has had it, and had room inside."""
        if name not in shape.children:
            child = shape.native.child
            while child and child.name != name:
                child = child.sibling
            if child and shape.count < shape.capacity:
                shape.children[name] = self.shape(address(child))
        return shape.children.get(name)
