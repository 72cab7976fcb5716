"""Builds the native side of snapshots, and lends it memory."""

import ctypes
from functools import cache
from typing import Any

from interp.inspect.native import graph, origins, recording, retaining, stopping, walking
from interp.lowering import Struct, size_of
from interp.lowering.library import Library
from interp.machine import build


@cache
def library() -> Library:
    return build.extension(
        "the heap snapshots",
        *(stopping.stop_all, stopping.resume_all, origins.listen, graph.print_words),
        *(recording.link, recording.refer, recording.add_node, recording.end_text),
        *(walking.gather_origins, walking.refer_to_frames, walking.refer_to_strays),
        *(walking.visit_queued, retaining.analyse, retaining.link_heavy),
        *(retaining.spread_owners, retaining.add_up),
    )


def zeroed(kind: type[Struct], **rows: Any) -> Any:
    """A struct whose fields point to these ctypes arrays. It keeps its memory and theirs."""
    memory = ctypes.create_string_buffer(size_of(kind))
    made: Any = kind(ctypes.addressof(memory))
    made.memory = memory, rows
    for name, row in rows.items():
        setattr(made, name, ctypes.addressof(row))
    return made
