"""The interpreter. A *handler* runs one step, and then jumps to the next one's handler.

The thread, the frame, its slots and the step stay in registers, and interpreted calls use no native
stack. Each runcore gets its own copy of the handlers, with its hooks compiled in.
"""
