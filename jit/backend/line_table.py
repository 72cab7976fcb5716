"""Maps machine code back to guest positions. A DWARF line number is an index into our own table.

The line table is read here because pyelftools takes longer to import than a short profile to run.
"""

import struct
from collections.abc import Iterator

from interp.lowering.elf import ObjectFile

SCOPE = "!dbg !9012"
FIRST_LOCATION = 10000
EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, CONST_ADD_PC = 0, 1, 2, 3, 8  # opcodes
_HEAD = """
!llvm.dbg.cu = !{!9010}
!llvm.module.flags = !{!9013, !9015}
!9010 = distinct !DICompileUnit(language: DW_LANG_C, file: !9011, emissionKind: LineTablesOnly)
!9011 = !DIFile(filename: "guest", directory: "")
!9012 = distinct !DISubprogram(name: "unit", file: !9011, type: !9014, spFlags: DISPFlagDefinition, unit: !9010)
!9013 = !{i32 2, !"Debug Info Version", i32 3}
!9014 = !DISubroutineType(types: !{})
!9015 = !{i32 2, !"Dwarf Version", i32 4}
"""  # noqa: E501


def location(position: int) -> str:
    """To end an instruction with."""
    return f", !dbg !{FIRST_LOCATION + position}"


def split_location(line: str) -> tuple[str, int | None]:
    """The instruction and its position, if it has one."""
    text, _, number = line.partition(", !dbg !")
    return text, int(number) - FIRST_LOCATION if number else None


def metadata(positions: int) -> str:
    locations = (
        f"!{FIRST_LOCATION + n} = !DILocation(line: {n + 1}, scope: !9012)\n"
        for n in range(positions)
    )
    return _HEAD + "".join(locations)


def _leb128(stream: Iterator[int], signed: bool = False) -> int:
    value = shift = 0
    for byte in stream:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            break
    return value - (1 << shift) if signed and byte & 64 else value


def line_table(code: bytes) -> list[tuple[int, int]]:
    """(offset in the code, position) pairs, in order, from a DWARF 4 line program."""
    section = ObjectFile(code).section(".debug_line")
    header, unit, line_base, line_range, first_special = struct.unpack_from("<6xIB2xbBB", section)
    stream, rows, offset, line = iter(section[10 + header :]), [], 0, 1
    for opcode in stream:
        if opcode >= first_special:
            steps, lines = divmod(opcode - first_special, line_range)
            offset, line = offset + steps * unit, line + line_base + lines
        elif opcode == ADVANCE_PC:
            offset += _leb128(stream) * unit
        elif opcode == ADVANCE_LINE:
            line += _leb128(stream, signed=True)
        elif opcode == CONST_ADD_PC:
            offset += (255 - first_special) // line_range * unit
        elif opcode == EXTENDED:
            for _ in range(_leb128(stream)):
                next(stream)
        else:
            for _ in range(section[15 + opcode]):  # the header gives each opcode's operand count
                _leb128(stream)
        if line and (opcode >= first_special or opcode == COPY):
            rows.append((offset, line - 1))
    return rows
