"""What the machine can do that Python has no operator for."""

import struct
from typing import Any

from interp.lowering.functions import F, extern, instruction
from interp.lowering.processors import IS_ARM
from interp.lowering.types import Ptr, T


def address(pointer: Any) -> int:
    """The address of a struct, an array, a C string or, in native code, a function."""
    return pointer._as_parameter_  # type: ignore[no-any-return]


def indirect(prototype: F, at: int) -> F:
    """`indirect(prototype, at)(...)` calls the code at `at`, which has the prototype's type."""
    raise TypeError("`indirect` runs only as native code")


def pointer_to(field: T) -> Ptr[T]:
    """`pointer_to(cell.value)` is C's `&cell->value`."""
    raise TypeError("`pointer_to` runs only as native code")


@instruction("icmp ult i64 {0}, {1}", portable=True)
def below(left: int, right: int) -> bool:
    """Unsigned `<`, so `below(index, length)` also refuses a negative index."""
    return left % 2**64 < right % 2**64


@instruction("lshr i64 {0}, {1}")
def unsigned_shift(word: int, count: int) -> int: ...


@instruction("bitcast double {0} to i64", portable=True)
def bits_of(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


@instruction("bitcast i64 {0} to double", portable=True)
def float_from_bits(word: int) -> float:
    return float(struct.unpack("d", struct.pack("q", word))[0])


@instruction("fcmp uno double {0}, {1}")
def either_nan(left: float, right: float) -> bool: ...


@instruction("call i1 @llvm.expect.i1(i1 {0}, i1 true)")
def likely(condition: bool) -> bool: ...


@instruction("call i1 @llvm.expect.i1(i1 {0}, i1 false)")
def unlikely(condition: bool) -> bool: ...


def _overflow(operation: str) -> tuple[str, str]:
    call = "call {{i64, i1}} @llvm.s" + operation + ".with.overflow.i64(i64 {0}, i64 {1})"
    return call, "extractvalue {{i64, i1}} {2}, 1"


@instruction(*_overflow("add"))
def add_overflows(left: int, right: int) -> bool: ...


@instruction(*_overflow("sub"))
def sub_overflows(left: int, right: int) -> bool: ...


@instruction(*_overflow("mul"))
def mul_overflows(left: int, right: int) -> bool: ...


@instruction("call i64 @llvm.cttz.i64(i64 {0}, i1 false)")
def trailing_zeros(word: int) -> int: ...


@instruction("call i64 @llvm.ctlz.i64(i64 {0}, i1 false)", portable=True)
def leading_zeros(word: int) -> int:
    return 64 - (word % 2**64).bit_length()


@instruction(
    "zext i64 {0} to i128",
    "zext i64 {1} to i128",
    "mul i128 {2}, {3}",
    "lshr i128 {4}, 64",
    "trunc i128 {5} to i64",
)
def high_product(left: int, right: int) -> int:
    """The upper word of the unsigned product."""


@extern("llvm.ctpop.i64")
def count_ones(word: int) -> int: ...


@extern("llvm.readcyclecounter")
def cycles() -> int: ...


@instruction("call ptr @llvm.stacksave.p0()", "ptrtoint ptr {0} to i64")
def stack_pointer() -> int: ...


@instruction("call void @llvm.prefetch.p0(ptr {0}, i32 0, i32 3, i32 1)")
def prefetch(at: Ptr[int]) -> None: ...


@instruction("cmpxchg ptr {0}, i64 {1}, i64 {2} seq_cst seq_cst", "extractvalue {{i64, i1}} {3}, 1")
def compare_and_swap(word: Ptr[int], expected: int, new: int) -> bool:
    """Write the word, unless it isn't as expected, in one step as other threads see it."""


@instruction("fence release")
def release_fence() -> None:
    """Make the writes so far visible to other threads before any later one."""


@instruction("fence acquire")
def acquire_fence() -> None:
    """Make later reads see all that was written before the `release_fence` of what was read."""


@instruction("call void @llvm.aarch64.isb(i32 15)" if IS_ARM else "fence acquire")
def code_fence() -> None:
    """Drop the instructions that this core has fetched ahead, as another may have written them."""


@instruction('fence syncscope("singlethread") seq_cst')
def signal_fence() -> None:
    """Keep memory accesses in order, as a signal handler on this thread sees them."""


@instruction("fence seq_cst")
def memory_fence() -> None:
    """Keep even a write and a later read in order, as other threads see them."""
