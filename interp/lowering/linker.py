"""Links an object into an image: one block of bytes, which runs wherever it is put."""

from typing import NamedTuple

from interp.lowering import elf
from interp.lowering.elf import LinkError, ObjectFile
from interp.lowering.processors import CALLEE, PAGE, PROCESSORS, SLOT, WORD

STRIDE = 1567  # a prime


class Image(NamedTuple):
    """It holds only plain data, so `marshal` can store it as a tuple.

    Offsets count from the start of a page. What is left to do depends on where that page is.
    """

    processor: int
    start: int  # the offset of `data`
    data: bytes  # sections, and then a slot and a stub for each symbol that needs them
    code_size: int
    symbols: dict[str, int]  # the offset of each that it defines
    addresses: list[tuple[int, int]]  # a word's offset, and the offset whose address it holds
    imports: list[tuple[int, str, int]]  # a word's offset, its symbol, and what to add to that
    calls: list[tuple[int, str, int]]  # the same for calls, which may do without their stubs


def link(code: bytes, number: int = 0) -> Image:
    """Images that are to run together should have different numbers."""
    file = ObjectFile(code)
    if file.processor not in PROCESSORS:
        raise LinkError(f"only x86-64 and AArch64 can be linked, not ELF machine {file.processor}")
    processor, symbols = PROCESSORS[file.processor], file.symbols()
    body, places = _join_sections(file)

    relocations, slots = [], dict[int, int]()
    for section in file.sections:
        if section.kind == elf.RELOCATIONS and section.target in places:
            for at, kind, symbol, addend in section.relocations():
                name, home, _ = symbols[symbol]
                if kind not in processor.relocations:
                    raise LinkError(f"'{name}' needs {processor.name}'s unknown relocation {kind}")
                role, patch = processor.relocations[kind]
                if role == SLOT or (role == CALLEE and home == elf.UNDEFINED):
                    if symbol not in slots:
                        slots[symbol] = len(body)
                        body += bytes(8) + processor.stub(-8)
                elif role != WORD and home == elf.UNDEFINED:
                    raise LinkError(f"'{name}' is imported, so it may be too far to reach directly")
                relocations.append((places[section.target] + at, role, patch, symbol, addend))
    if len(body) >= processor.reach:
        raise LinkError(f"{len(body):,} bytes of code are too many for its calls to span")

    # Images that began at one place in their pages would compete for the same cache lines, and the
    # processor couldn't tell the jumps to them apart.
    start = number * STRIDE % (-len(body) % PAGE + 1)
    start &= -max(32, *(file.sections[each].alignment for each in places))
    body[:0] = bytes(start)
    offsets = [start + places.get(home, 0) + at for _, home, at in symbols]
    defined = {name: offsets[n] for n, (name, home, _) in enumerate(symbols) if home in places}
    image = Image(file.processor, start, b"", file.code_size, defined, [], [], [])

    def leave_word(at: int, symbol: int, addend: int) -> None:
        name, home, _ = symbols[symbol]
        if home == elf.UNDEFINED:
            image.imports.append((start + at, name, addend))
        else:
            image.addresses.append((start + at, offsets[symbol] + addend))

    for symbol, slot in slots.items():
        leave_word(slot, symbol, 0)
    for at, role, patch, symbol, addend in relocations:
        if role == WORD:
            leave_word(at, symbol, addend)
        elif role == SLOT:
            patch(body, start + at, start + slots[symbol] + addend)
        elif symbols[symbol][1] == elf.UNDEFINED:
            patch(body, start + at, start + slots[symbol] + 8 + addend)
            image.calls.append((start + at, symbols[symbol][0], addend))
        else:
            patch(body, start + at, offsets[symbol] + addend)
    return image._replace(data=bytes(body[start:]))


def _join_sections(file: ObjectFile) -> tuple[bytearray, dict[int, int]]:
    """The sections that are loaded, and where each begins, by its number."""
    body, places = bytearray(), {}
    for number, section in enumerate(file.sections):
        if section.flags & elf.LOADED:
            name = file.name(section.title)
            if section.flags & elf.WRITABLE and not name.startswith(".data.rel.ro"):
                raise LinkError(f"loaded code is read-only, so it can't have the section {name}")
            body += bytes(-len(body) % (section.alignment or 1))
            places[number] = len(body)
            body += section.data
    body += bytes(-len(body) % 8)
    return body, places
