"""The kinds of code. Native hooks need these, and the rest of the model is slow to import."""

from enum import IntEnum


class Tier(IntEnum):
    """The kind of code that time was spent in, and its index in a `Ticks`."""

    INTERPRETED = 0
    COMPILED = 1
    COLLECTOR = 2
    BUILTIN = 3  # or a host function
