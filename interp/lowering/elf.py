"""Reads the relocatable 64-bit ELF objects that LLVM makes."""

from collections.abc import Iterator
from struct import Struct

SYMBOL_TABLE, RELOCATIONS = 2, 4  # kinds of section
WRITABLE, LOADED, EXECUTABLE = 1, 2, 4  # a section's flags
UNDEFINED = 0  # the section of a symbol that the object imports

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER = Struct("<18xH20xQ12xHH")
_SECTION = Struct("<IIQ8xQQ4xIQ8x")
_SYMBOL = Struct("<I2xHQ8x")
_RELOCATION = Struct("<QIIq")


class LinkError(Exception):
    """Object code that can't be loaded."""


class Section:
    def __init__(self, code: bytes, header: tuple[int, ...]) -> None:
        self.title, self.kind, self.flags, start, self.size, self.target, self.alignment = header
        self.data = code[start : start + self.size]

    def relocations(self) -> Iterator[tuple[int, int, int, int]]:
        """Each one's offset in the section `target`, its kind, its symbol and its addend."""
        return _RELOCATION.iter_unpack(self.data)


class ObjectFile:
    def __init__(self, code: bytes) -> None:
        if not code.startswith(_MAGIC):
            raise LinkError("the object code is not 64-bit ELF, as it would be on Linux")
        self.processor, first, count, names = _HEADER.unpack_from(code)
        headers = _SECTION.iter_unpack(code[first : first + count * _SECTION.size])
        self.sections = [Section(code, header) for header in headers]
        self._names: bytes = self.sections[names].data  # LLVM keeps those of symbols here too

    def name(self, title: int) -> str:
        return self._names[title : self._names.index(0, title)].decode()

    def section(self, name: str) -> bytes:
        for section in self.sections:
            if self.name(section.title) == name:
                return section.data
        raise LookupError(name)

    def symbols(self) -> list[tuple[str, int, int]]:
        """Each one's name, the number of its section, and its offset there."""
        table = next(each.data for each in self.sections if each.kind == SYMBOL_TABLE)
        return [(self.name(title), home, at) for title, home, at in _SYMBOL.iter_unpack(table)]

    @property
    def code_size(self) -> int:
        return sum(each.size for each in self.sections if each.flags & EXECUTABLE)
