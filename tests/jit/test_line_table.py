"""From machine code back to guest positions, checked against an independent DWARF reader."""

import io

from elftools.elf.elffile import ELFFile

from interp import VM, JitOptions
from jit.backend.code_map import interrupted_at
from jit.backend.line_table import line_table
from jit.records import Position
from tests.support.expectations import programs_in

NAMES = "first", "second", "in another block"


def rows_by_pyelftools(code):
    dwarf = ELFFile(io.BytesIO(code)).get_dwarf_info()
    (unit,) = dwarf.iter_CUs()
    states = [entry.state for entry in dwarf.line_program_for_CU(unit).get_entries()]
    return [(it.address, it.line - 1) for it in states if it and it.line and not it.end_sequence]


def test_line_tables_read_as_pyelftools_reads_them():
    (path,) = (each for each in programs_in("programs") if each.name == "calculator.lox")
    with VM(runcore="sample", jit=JitOptions(eager=True), stdout=io.BytesIO()) as vm:
        vm.run(path)
        objects = [each.object_code for each in vm.jit.compilations]
    assert len(objects) > 5
    for code in objects:
        assert line_table(code) == rows_by_pyelftools(code) != []


def test_an_interrupt_belongs_to_the_instruction_before_it_unless_a_jump_may_have_come():
    positions = [Position(*each, False) for each in zip(NAMES, (0, 0, 1), strict=True)]
    rows = [(0, 0), (8, 1), (16, 2)]
    found = [interrupted_at(offset, rows, positions).places for offset in (0, 8, 12, 16)]
    assert found == ["first", "first", "second", "in another block"]
