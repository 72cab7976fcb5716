"""Gives a timeline's strips their memory, and has the VM log's operations fill them."""

import time
from bisect import bisect
from functools import cache

from interp.lowering import size_of
from interp.lowering.library import Library
from interp.machine import build
from interp.machine.machine import Machine
from runcores.profiling.native.timeline import (
    MARK_SIZE,
    OPERATION_NUMBERS,
    EventStrips,
    Mark,
    Strip,
    listen,
)

EVENTS = 2048  # of each kind
SAMPLES = 16384


@cache
def _library() -> Library:
    return build.extension("the timeline", listen)


class Strips:
    def __init__(self, machine: Machine) -> None:
        self.began = self.ended = 0  # the first call of the guest, and the latest
        self.cleared = 0
        self.samples = _new_strip(machine, SAMPLES)  # each one's `a` says what was running
        self._switches: list[int] = []  # when it was paused, resumed, paused, ...
        self.events: dict[str, Strip] = {}
        strips = EventStrips(machine.allocate(size_of(EventStrips) + 8 * len(OPERATION_NUMBERS)))
        for kind in "install", "invalidate", "deopt", "minor", "major":
            number = OPERATION_NUMBERS[kind]
            strips.by_operation[number] = self.events[kind] = _new_strip(machine, EVENTS)
            strips.enabled |= 1 << number
        _library()[listen](machine.thread, strips)

    def clear(self) -> None:
        for strip in self.samples, *self.events.values():
            strip.used, strip.stride = 0, 1
        self.began, self.cleared = 0, time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        self.note_running()

    def note_running(self) -> None:
        if not self.samples.paused:
            self.ended = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
            self.began = self.began or self.ended

    def set_paused(self, paused: bool) -> None:
        if paused != self.samples.paused:
            self._switches.append(time.clock_gettime_ns(time.CLOCK_MONOTONIC))
        for strip in self.samples, *self.events.values():
            strip.paused = paused

    def was_paused(self, moment: int) -> bool:
        return bisect(self._switches, moment) % 2 == 1


def _new_strip(machine: Machine, capacity: int) -> Strip:
    strip = machine.new(Strip)
    strip.marks, strip.incoming = Mark(machine.reserve(capacity * MARK_SIZE)), machine.new(Mark)
    strip.capacity, strip.stride = capacity, 1
    return strip
