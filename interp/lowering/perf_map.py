"""Names machine code for Linux perf, which looks for `/tmp/perf-PID.map`."""

import os
from collections.abc import Iterable
from itertools import pairwise

from interp.lowering.linker import Image

_unnamed: list[
    tuple[int, Image]
] = []  # the libraries loaded so far, which last as the process does
_is_wanted = False


def add_names(rows: Iterable[tuple[int, int, str]]) -> None:
    """Each has an address, a size and a name."""
    with open(f"/tmp/perf-{os.getpid()}.map", "a", encoding="utf-8") as file:
        file.writelines(f"{start:x} {size:x} {name}\n" for start, size, name in rows)


def note_library(base: int, image: Image) -> None:
    _unnamed.append((base, image))
    if _is_wanted:
        name_libraries()


def name_libraries() -> None:
    """Those that are loaded, and from now on any that will be."""
    global _is_wanted
    _is_wanted = True
    while _unnamed:
        base, image = _unnamed.pop()
        starts = sorted((at, name) for name, at in image.symbols.items())
        starts.append((image.start + len(image.data), ""))
        add_names((base + at, end - at, name) for (at, name), (end, _) in pairwise(starts))
