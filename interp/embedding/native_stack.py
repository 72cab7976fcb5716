"""How much of the calling thread's native stack a guest may use."""

import ctypes
import os
from _thread import _local, get_ident, get_native_id

from interp.lowering.engine import process
from interp.machine.signals import signals


class _ThreadStack(_local):
    """`floor` is the lowest address of the calling thread's stack, or 0 if that isn't known."""

    def __init__(self) -> None:
        libc, low, size = process, ctypes.c_size_t(), ctypes.c_size_t()
        libc.pthread_self.restype = ctypes.c_void_p
        thread, attributes = ctypes.c_void_p(libc.pthread_self()), (ctypes.c_int64 * 32)()
        if libc.pthread_getattr_np(thread, attributes) == 0:
            libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
            libc.pthread_attr_destroy(attributes)
        self.floor = low.value or 0
        if get_native_id() == os.getpid():  # this runs once in each thread that calls a guest
            signals.main_thread = get_ident()


thread_stack = _ThreadStack()
