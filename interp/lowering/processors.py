"""How each processor's instructions hold an address, as its ELF supplement describes."""

import os
from collections.abc import Callable
from struct import Struct

IS_ARM = os.uname().machine == "aarch64"
PAGE = 4096  # what AArch64's `adrp` counts in, whatever the size of the system's pages

# What a relocation refers to
SYMBOL = 0  # a place in the same object
CALLEE = 1  # the same, or else a stub that jumps to an import
SLOT = 2  # a word that holds the symbol's value
WORD = 3  # the symbol's address, which is known only when the code is loaded

Patch = Callable[[bytearray, int, int], None]  # the code, and the offsets of a field and its target

_SIGNED, _UNSIGNED = Struct("<i"), Struct("<I")


class Processor:
    def __init__(
        self,
        name: str,
        relocations: dict[int, tuple[int, Patch]],
        stub: Callable[[int], bytes],
        call: Patch,
        reach: int,
    ) -> None:
        self.name, self.relocations, self.call = name, relocations, call
        self.stub = stub  # gives 8 bytes that jump through the word at this distance from them
        self.reach = reach  # of a call, in bytes either way


def _distance(code: bytearray, at: int, target: int) -> None:
    _SIGNED.pack_into(code, at, target - at)


def _insert(code: bytearray, at: int, value: int, first: int, bits: int) -> None:
    mask = (1 << bits) - 1 << first
    _UNSIGNED.pack_into(
        code, at, _UNSIGNED.unpack_from(code, at)[0] & ~mask | value << first & mask
    )


def _branch(code: bytearray, at: int, target: int) -> None:
    _insert(code, at, target - at >> 2, 0, 26)


def _page(code: bytearray, at: int, target: int) -> None:
    pages = target // PAGE - at // PAGE
    _insert(code, at, pages, 29, 2)
    _insert(code, at, pages >> 2, 5, 19)


def _within_page(scale: int) -> Patch:
    return lambda code, at, target: _insert(code, at, target % PAGE // scale, 10, 12)


X86_64 = Processor(
    "x86-64",
    {
        1: (WORD, _distance),  # 64
        2: (SYMBOL, _distance),  # PC32
        4: (CALLEE, _distance),  # PLT32
        **dict.fromkeys((9, 41, 42, 43), (SLOT, _distance)),  # GOTPCREL, and its relaxable forms
    },
    stub=lambda distance: b"\xff\x25" + _SIGNED.pack(distance - 6) + b"\xcc\xcc",  # jmp [rip + n]
    call=_distance,
    reach=1 << 31,
)
AARCH64 = Processor(
    "AArch64",
    {
        257: (WORD, _distance),  # ABS64
        261: (SYMBOL, _distance),  # PREL32
        275: (SYMBOL, _page),  # ADR_PREL_PG_HI21
        277: (SYMBOL, _within_page(1)),  # ADD_ABS_LO12_NC
        278: (SYMBOL, _within_page(1)),  # LDST8_ABS_LO12_NC, and wider loads
        284: (SYMBOL, _within_page(2)),
        285: (SYMBOL, _within_page(4)),
        286: (SYMBOL, _within_page(8)),
        299: (SYMBOL, _within_page(16)),
        282: (CALLEE, _branch),  # JUMP26
        283: (CALLEE, _branch),  # CALL26
        311: (SLOT, _page),  # ADR_GOT_PAGE
        312: (SLOT, _within_page(8)),  # LD64_GOT_LO12_NC
    },
    # ldr x16, n; br x16
    stub=lambda distance: (
        _UNSIGNED.pack(0x58000010 | (distance >> 2 & 0x7FFFF) << 5) + _UNSIGNED.pack(0xD61F0200)
    ),
    call=_branch,
    reach=1 << 27,
)
PROCESSORS = {62: X86_64, 183: AARCH64}  # by their numbers in ELF
