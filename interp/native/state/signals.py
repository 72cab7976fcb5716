"""What the process needs in order to run Python's signal handlers while a guest is running."""

from interp.lowering import Struct


class Signals(Struct):
    """There is one, as only Python's main thread runs handlers. See `calls.signals`."""

    lock: int
    main_thread: int  # as `pthread_self` gives it, or 0 until that thread has called a guest
    reader: int  # the watcher's pipe, or 0 if there is no watcher yet
    writer: int
    is_armed: bool  # the pipe is Python's wake-up file
    holds: int  # while there are any, it stays so between calls
    is_ticking: bool
    calls: int  # outermost ones, so far
    hosts_file: int  # the wake-up file that the host had set, such as an event loop's, or -1
    watched: int  # the Thread that the main thread is running, or 0
