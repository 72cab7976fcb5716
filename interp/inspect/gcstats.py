"""The collector's statistics, which every machine keeps."""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

from interp.lowering.types import fields_of
from interp.machine.machine import Machine
from interp.native.heap.allocation import allocated_bytes, tenured_bytes
from interp.native.heap.state import Heap, SlowPaths
from interp.native.heap.timing import BUCKETS, middle_of
from profiler.support.wording import duration, printable, size

MOST_ROWS = 20  # of threads. The rest share one.


class ThreadStatistics(NamedTuple):
    """Of the main thread, or of a worker and all the threads that it has run."""

    name: str
    allocated_bytes: int
    tlab_refills: int
    slow_paths: int
    slow_path_causes: dict[str, int]
    wasted_bytes: int
    stops: int  # for another thread's collection
    total_stop_time: float  # from the request until it was at a safepoint
    max_stop_time: float
    held_time: float  # from then, or from when it woke, until it ran again
    blocked_time: float  # on channels and threads


class HeapStatistics(NamedTuple):
    """Times are in seconds. A pause is a minor collection, with the major one that may follow."""

    minor_collections: int
    major_collections: int
    total_pause: float
    median_pause: float  # this and the next are within 2%
    p99_pause: float
    max_pause: float
    prepare_time: float
    frames_prepared: int
    allocated_bytes: int
    promoted_bytes: int
    tenured_bytes: int  # outside the nursery now, garbage included
    peak_tenured_bytes: int
    nursery_bytes: int
    tlab_refills: int
    slow_paths: int
    wasted_bytes: int
    slow_path_causes: dict[str, int]
    stack_scans: int
    threads: tuple[ThreadStatistics, ...]

    def __str__(self) -> str:
        causes = self.slow_path_causes.items()
        named = [f"{count:,} {cause.replace('_', ' ')}" for cause, count in causes if count]
        rows = {
            "collections": f"{self.minor_collections:,} minor, {self.major_collections:,} major",
            "pauses": f"{duration(self.total_pause)} in all; median {duration(self.median_pause)}"
            f", p99 {duration(self.p99_pause)}, max {duration(self.max_pause)}",
            "preparing maps": f"{duration(self.prepare_time)}, {self.frames_prepared:,} frames",
            "allocated": size(self.allocated_bytes),
            "promoted": size(self.promoted_bytes),
            "tenured": f"{size(self.tenured_bytes)}, at most {size(self.peak_tenured_bytes)}",
            "nursery": size(self.nursery_bytes),
            "TLAB": f"{self.tlab_refills:,} refills, {self.slow_paths:,} slow paths, "
            f"{size(self.wasted_bytes)} wasted",
            "slow paths": ", ".join(named).replace("tlab", "TLAB") or "none",
            "stack scans": f"{self.stack_scans:,}",
        }
        lines = ["GC statistics", *(f"  {name:<16}{row}" for name, row in rows.items())]
        return "\n".join(lines + (_table(self.threads) if len(self.threads) > 1 else []))


def _table(threads: tuple[ThreadStatistics, ...]) -> list[str]:
    shown = list(threads)
    if len(threads) > MOST_ROWS + 1:
        rest = sorted(threads[1:], key=lambda each: -each.allocated_bytes)[MOST_ROWS - 1 :]
        shown = [each for each in threads if each not in rest]
        shown.append(_together(f"{len(rest):,} others", rest))
    titles = "thread,allocated,refills,slow paths,wasted,stops,to stop,at most,held,blocked"
    rows = [titles.split(",")] + [
        [
            printable(it.name),
            size(it.allocated_bytes),
            f"{it.tlab_refills:,}",
            f"{it.slow_paths:,}",
            size(it.wasted_bytes),
            f"{it.stops:,}",
            *map(duration, (it.total_stop_time, it.max_stop_time, it.held_time, it.blocked_time)),
        ]
        for it in shown
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in rows]
    return ["", *(f"  {line}" for line in lines)]


def _together(name: str, threads: list[ThreadStatistics]) -> ThreadStatistics:
    columns = dict(zip(ThreadStatistics._fields, zip(*threads, strict=True), strict=True))
    causes, longest = columns.pop("slow_path_causes"), columns.pop("max_stop_time")
    return ThreadStatistics(
        name=name,
        slow_path_causes={cause: sum(each[cause] for each in causes) for cause in causes[0]},
        max_stop_time=max(longest),
        **{field: sum(column) for field, column in columns.items() if field != "name"},
    )


def _measure_thread(machine: Machine) -> ThreadStatistics:
    tc, own = machine.thread, machine.thread.statistics
    causes = {cause: getattr(own.slow_paths, cause) for cause in fields_of(SlowPaths)}
    return ThreadStatistics(
        name=machine.thread_name,
        allocated_bytes=allocated_bytes(tc),
        tlab_refills=causes["no_tlab"] + causes["tlab_full"],
        slow_paths=sum(causes.values()),
        slow_path_causes=causes,
        wasted_bytes=own.wasted,
        stops=own.stops,
        total_stop_time=own.stop_time / 1e9,
        max_stop_time=own.longest_stop / 1e9,
        held_time=own.held_time / 1e9,
        blocked_time=tc.task.waited / 1e9,
    )


def measure(machine: Machine) -> HeapStatistics:
    heap = machine.thread.heap
    machines = machine.shared.machines[:]
    own = [each.thread.statistics for each in machines]
    threads = [
        _measure_thread(each) for each in machines if each.is_first or each.thread.task.number
    ]
    total = _together("", threads)
    median, p99 = _percentiles(heap, 0.5, 0.99)
    return HeapStatistics(
        minor_collections=heap.minor_collections,
        major_collections=heap.major_collections,
        total_pause=heap.pause_time / 1e9,
        median_pause=median,
        p99_pause=p99,
        max_pause=heap.longest_pause / 1e9,
        prepare_time=sum(each.prepare_time for each in own) / 1e9,
        frames_prepared=sum(each.frames_prepared for each in own),
        allocated_bytes=total.allocated_bytes,
        promoted_bytes=heap.promoted,
        tenured_bytes=tenured_bytes(heap),
        peak_tenured_bytes=max(heap.peak_tenured, tenured_bytes(heap)),
        nursery_bytes=heap.nursery_size,
        tlab_refills=total.tlab_refills,
        slow_paths=total.slow_paths,
        wasted_bytes=total.wasted_bytes,
        slow_path_causes=total.slow_path_causes,
        stack_scans=heap.stack_scans,
        threads=tuple(threads),
    )


def _percentiles(heap: Heap, *fractions: float) -> list[float]:
    pauses = heap.pauses
    totals = list(accumulate(pauses[bucket] for bucket in range(BUCKETS)))
    buckets = [bisect_left(totals, fraction * totals[-1]) for fraction in fractions]
    return [min(middle_of(bucket), heap.longest_pause) / 1e9 for bucket in buckets]
