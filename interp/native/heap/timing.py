"""The collector's clock, and its histogram of pauses, which stays one size however long the run."""

import time

from interp.lowering import address, inline, libc
from interp.lowering.intrinsics import bits_of
from interp.native.heap.state import Heap, Mutator

# A pause's bucket is its exponent as a double and the first bits of its fraction: 3% wide at most.
FRACTION_BITS = 5
BUCKETS = 40 << FRACTION_BITS


@inline
def now(tc: Mutator) -> int:
    """Nanoseconds, by the same clock as `time.clock_gettime_ns(time.CLOCK_MONOTONIC)`."""
    libc.clock_gettime(time.CLOCK_MONOTONIC, address(tc.clock))
    return tc.clock[0] * 1_000_000_000 + tc.clock[1]


@inline
def count_pause(heap: Heap, pause: int) -> None:
    bucket = bits_of(float(max(pause, 1))) - bits_of(1.0) >> 52 - FRACTION_BITS
    heap.pauses[min(bucket, BUCKETS - 1)] += 1
    heap.pause_time += pause
    heap.longest_pause = max(heap.longest_pause, pause)


def middle_of(bucket: int) -> float:
    exponent, fraction = divmod(bucket, 1 << FRACTION_BITS)
    return (1 << exponent) * (1 + (fraction + 0.5) / (1 << FRACTION_BITS))
