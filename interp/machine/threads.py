"""Starts the host's helper threads."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threading import Thread

NO_THREAD = "the system has no thread, or no address space for its stack, to spare"


def start_thread(name: str, work: Callable[[], object]) -> "Thread":
    from threading import Thread  # a short run needs none of these

    thread = Thread(target=work, name=f"interp-{name}", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:  # the system has no room for its stack
        raise MemoryError(NO_THREAD) from error
    return thread
