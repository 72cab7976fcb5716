"""What a copy in either direction has made so far."""

from interp.lowering import inline
from interp.native.heap.memory import free_buffer, has_room, push_word
from interp.native.ops.word_maps import enter, free_word_map
from interp.native.state.crossing import Copies

FIRST_ROOM = 512  # bytes, so that a small copy needs one `malloc` for its queue


@inline
def note_copy(copies: Copies, original: int, copy: int) -> bool:
    queue = copies.queue
    fits = has_room(queue, 16 if queue.size else FIRST_ROOM) and enter(copies.made, original, copy)
    return fits and push_word(queue, original) and push_word(queue, copy)


@inline
def forget_copies(copies: Copies) -> None:
    if copies.queue.size or copies.made.room:
        free_buffer(copies.queue)
        free_word_map(copies.made)
