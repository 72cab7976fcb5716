"""The parts of the model that a running program's profiler needs. The rest is slow to import."""

from enum import IntEnum

ROOT = -1  # as `Call.caller` or `StackNode.parent`: what the top level hangs from
CUT = -2  # as `StackNode.sub`: the frames left out of a very deep stack
NO_OP = -1  # as `Call.site` or `StackNode.op`: the root, a cut, or a frame whose op is not known
HOST_FILE = "<host>"  # as `Sub.file`: a host function, or the conversion of values


class Tier(IntEnum):
    """The kind of code that time was spent in, and its index in a `Ticks`."""

    INTERPRETED = 0
    COMPILED = 1
    COLLECTOR = 2
    BUILTIN = 3  # or a host function


TIER_NAMES = ("interpreted", "compiled", "collector", "built-in")
Ticks = list[int]  # one count for each Tier


def no_ticks() -> Ticks:
    return [0] * len(TIER_NAMES)
