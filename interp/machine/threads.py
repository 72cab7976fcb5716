"""Starts the host's helper threads."""

from collections.abc import Callable
from threading import Thread


def start_thread(name: str, work: Callable[[], object]) -> Thread:
    thread = Thread(target=work, name=f"interp-{name}", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:  # the system has no room for its stack
        raise MemoryError from error
    return thread
