"""A small typed subset of Python that runs as machine code. It knows nothing of the VM.

`int` is a wrapping 64-bit word, `float` a double, `bool` one bit and `str` a constant C string.
`//` and `%` truncate, so keep their operands non-negative. Names from the enclosing module or
function are constants, and an `if` on a constant is decided while lowering.
"""

from interp.lowering.functions import (
    SubsetError,
    extern,
    handler,
    inline,
    instruction,
    native,
    prototype,
)
from interp.lowering.intrinsics import address, below, indirect, likely, pointer_to, unlikely
from interp.lowering.types import (
    U8,
    U16,
    U32,
    Alias,
    Byte,
    Embedded,
    Inline,
    Ptr,
    Struct,
    Table,
    Value,
    size_of,
)

__all__ = [
    "U8",
    "U16",
    "U32",
    "Alias",
    "Byte",
    "Embedded",
    "Inline",
    "Ptr",
    "Struct",
    "SubsetError",
    "Table",
    "Value",
    "address",
    "below",
    "extern",
    "handler",
    "indirect",
    "inline",
    "instruction",
    "likely",
    "native",
    "pointer_to",
    "prototype",
    "size_of",
    "unlikely",
]
