"""What the JITs of one VM's threads have in common."""

from _thread import allocate_lock
from itertools import count

MOST_HELPERS = 32  # threads, each with a pipe. The later JITs work on their guests' own threads.


class Shelf:
    """One compiles at a time, and the others then need only link what it has made."""

    def __init__(self) -> None:
        self.compiling = allocate_lock()
        self.files: dict[str, list[bytes]] = {}  # the units of each entry, as the cache has them
        self._helpers = count()

    def grants_helper(self) -> bool:
        return next(self._helpers) < MOST_HELPERS
