"""Maps machine code back to guest positions. A DWARF line number is an index into our own table."""

import io

import llvmlite.binding as llvm

SCOPE = "!dbg !9012"
FIRST_LOCATION = 10000
_HEAD = """
!llvm.dbg.cu = !{!9010}
!llvm.module.flags = !{!9013}
!9010 = distinct !DICompileUnit(language: DW_LANG_C, file: !9011, emissionKind: LineTablesOnly)
!9011 = !DIFile(filename: "guest", directory: "")
!9012 = distinct !DISubprogram(name: "unit", file: !9011, type: !9014, spFlags: DISPFlagDefinition, unit: !9010)
!9013 = !{i32 2, !"Debug Info Version", i32 3}
!9014 = !DISubroutineType(types: !{})
"""  # noqa: E501


def metadata(positions: int) -> str:
    locations = (
        f"!{FIRST_LOCATION + n} = !DILocation(line: {n + 1}, scope: !9012)\n"
        for n in range(positions)
    )
    return _HEAD + "".join(locations)


def code_size(code: bytes) -> int:
    with llvm.ObjectFileRef.from_data(code) as file:
        return sum(section.size() for section in file.sections() if section.is_text())


def line_table(code: bytes) -> list[tuple[int, int]]:
    """(offset in the code, position) pairs, in order."""
    from elftools.elf.elffile import ELFFile

    dwarf = ELFFile(io.BytesIO(code)).get_dwarf_info()
    program = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    states = (entry.state for entry in program.get_entries() if entry.state) if program else ()
    return [(state.address, state.line - 1) for state in states if state.line]
