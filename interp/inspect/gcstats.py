"""The collector's statistics, which every machine keeps."""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

from interp.machine.machine import Machine
from interp.native.heap.allocation import allocated_bytes, tenured_bytes
from interp.native.heap.state import Heap
from interp.native.heap.timing import BUCKETS, middle_of
from profiler.support.wording import duration, size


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

    def __str__(self) -> str:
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
        }
        return "\n".join(["GC statistics", *(f"  {name:<16}{row}" for name, row in rows.items())])


def measure(machine: Machine) -> HeapStatistics:
    heap = machine.thread.heap
    threads = [each.thread for each in machine.shared.machines]
    median, p99 = _percentiles(heap, 0.5, 0.99)
    return HeapStatistics(
        minor_collections=heap.minor_collections,
        major_collections=heap.major_collections,
        total_pause=heap.pause_time / 1e9,
        median_pause=median,
        p99_pause=p99,
        max_pause=heap.longest_pause / 1e9,
        prepare_time=sum(tc.statistics.prepare_time for tc in threads) / 1e9,
        frames_prepared=sum(tc.statistics.frames_prepared for tc in threads),
        allocated_bytes=sum(map(allocated_bytes, threads)),
        promoted_bytes=heap.promoted,
        tenured_bytes=tenured_bytes(heap),
        peak_tenured_bytes=max(heap.peak_tenured, tenured_bytes(heap)),
        nursery_bytes=heap.nursery_size,
        tlab_refills=sum(tc.statistics.refills for tc in threads),
        slow_paths=sum(tc.statistics.slow_paths for tc in threads),
        wasted_bytes=sum(tc.statistics.wasted for tc in threads),
    )


def _percentiles(heap: Heap, *fractions: float) -> list[float]:
    pauses = heap.pauses
    totals = list(accumulate(pauses[bucket] for bucket in range(BUCKETS)))
    buckets = [bisect_left(totals, fraction * totals[-1]) for fraction in fractions]
    return [min(middle_of(bucket), heap.longest_pause) / 1e9 for bucket in buckets]
