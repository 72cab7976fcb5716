"""Opens a shared library with variables of its own, apart from any other use of it in the process.

The system's loader opens a file only once, and `dlmopen` would bring a second libc, which hears
nothing of threads and forks. So the loader is given another file: a copy in memory, with holes for
the code and the constants, which are nearly all of it. Those are then mapped from the real file.
"""

import ctypes
import os
from mmap import MAP_PRIVATE, PAGESIZE, PROT_EXEC, PROT_READ
from struct import Struct

from interp.lowering.elf import LOADED, WRITABLE

_HEADER = Struct("<32xQQ8xH2xH2x")  # where the segments and the sections are listed, and how many
_SEGMENT = Struct("<IIQQ8xQ16x")  # kind, flags, offset, address, size
_SECTION = Struct("<4xIQ8xQQ24x")  # kind, flags, offset, size
_ENTRY = Struct("<QQ")  # of the dynamic table: a tag and its value

LOAD, DYNAMIC = 1, 2  # kinds of segment
RUNS, WRITES = 1, 2  # a segment's flags
CODE_OR_CONSTANTS = 1  # a kind of section
INIT, SYMBOLIC, INIT_ARRAY, INIT_ARRAY_SIZE = 12, 16, 25, 27  # tags
MAP_FIXED, RTLD_DI_LINKMAP = 0x10, 2

_libc = ctypes.CDLL(None, use_errno=True)
_libc.dlopen.restype = _libc.mmap.restype = ctypes.c_ssize_t


def open_library(path: str) -> ctypes.CDLL:
    """As `CDLL`, which would hold the GIL meanwhile, and so hold up a program's output and exit."""
    _libc.dlopen(os.fsencode(path), os.RTLD_NOW)
    return ctypes.CDLL(path)


def open_isolated(path: str) -> ctypes.CDLL:
    """It raises `OSError` where a process may not make a file in memory, or not one so long."""
    with open(path, "rb", buffering=0) as opened:
        file, copy = opened.fileno(), _checked(_libc.memfd_create(b"interp", 1))  # MFD_CLOEXEC
        try:
            segments, tags = _hollow_copy(file, copy)
            # The loader knows a library by its name too, so this is spelt as no other would be.
            library = open_library(f"/proc/{os.readlink('/proc/self')}/fd/./{copy}")
        except OSError:
            os.close(copy)  # otherwise it stays open: a debugger opens what has that name
            raise
        record = ctypes.POINTER(ctypes.c_size_t)()
        _libc.dlinfo(ctypes.c_void_p(library._handle), RTLD_DI_LINKMAP, ctypes.byref(record))
        base = record[0]
        for kind, flags, offset, address, size in segments:
            if kind == LOAD and not flags & WRITES:
                early, access = address % PAGESIZE, PROT_READ | (PROT_EXEC if flags & RUNS else 0)
                place = base + address - early, size + early, access, MAP_PRIVATE | MAP_FIXED
                _checked(_libc.mmap(*map(ctypes.c_long, (*place, file, offset - early))))
    constructor = ctypes.PYFUNCTYPE(None)  # each is brief, and winning the GIL back is not
    listed = (ctypes.c_size_t * (tags[INIT_ARRAY_SIZE] // 8)).from_address(base + tags[INIT_ARRAY])
    for address in base + tags[INIT], *listed:
        constructor(address)()
    return library


def _hollow_copy(file: int, copy: int) -> tuple[list[tuple[int, ...]], dict[int, int]]:
    """Copy what the loader reads, and give the segments and the dynamic table."""

    def transfer(offset: int, size: int) -> None:
        end = os.lseek(copy, offset, os.SEEK_SET) + size
        while offset < end:  # a signal, such as the sampler's, ends a transfer early
            if not (sent := os.sendfile(copy, file, offset, end - offset)):
                raise OSError("the library's file is cut short")
            offset += sent

    at, sections_at, count, section_count = _HEADER.unpack(os.pread(file, _HEADER.size, 0))
    segments = list(_SEGMENT.iter_unpack(os.pread(file, count * _SEGMENT.size, at)))
    sections = _SECTION.iter_unpack(os.pread(file, section_count * _SECTION.size, sections_at))
    transfer(0, at + count * _SEGMENT.size)
    for kind, flags, offset, size in sections:
        if flags & (LOADED | WRITABLE) == LOADED and kind != CODE_OR_CONSTANTS:
            transfer(offset, size)  # symbols and relocations
    for kind, flags, offset, _, size in segments:
        if kind == LOAD and flags & WRITES:
            transfer(offset, size)

    at, size = next((offset, size) for kind, _, offset, _, size in segments if kind == DYNAMIC)
    entries = list(_ENTRY.iter_unpack(os.pread(file, size, at)))
    # The constructors must wait for their code, so they hide under a tag that does no harm.
    hidden = [(SYMBOLIC if tag in (INIT, INIT_ARRAY) else tag, value) for tag, value in entries]
    os.pwrite(copy, b"".join(_ENTRY.pack(*entry) for entry in hidden), at)
    return segments, dict(entries)


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
