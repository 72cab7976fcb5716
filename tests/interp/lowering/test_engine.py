"""Object code is linked and loaded without LLVM."""

import ctypes
import marshal
import math
import mmap
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from interp.lowering.elf import LinkError, ObjectFile
from interp.lowering.engine import Engine, relocate
from interp.lowering.linker import Image, link
from interp.lowering.llvm import compile_ir

# It reaches constants of each width, a table of addresses, and each kind of symbol.
SAMPLE = """
@word = external global i8
@bytes = private constant [2 x i8] [i8 1, i8 2]
@halves = private constant [2 x i16] [i16 3, i16 4]
@ints = private constant [2 x i32] [i32 5, i32 6]
@longs = private constant [2 x i64] [i64 7, i64 8]
@wide = private constant <2 x i64> <i64 9, i64 10>
@table = private constant [2 x ptr] [ptr @double, ptr getelementptr (i8, ptr @word, i64 5)]
declare i64 @outside(i64)

define i64 @double(i64 %x) noinline { %y = add i64 %x, %x  ret i64 %y }
define i64 @onward(i64 %x) noinline { %y = tail call i64 @outside(i64 %x)  ret i64 %y }
define i64 @sum() {
    %a = load volatile i8, ptr getelementptr (i8, ptr @bytes, i64 1)
    %b = load volatile i16, ptr getelementptr (i8, ptr @halves, i64 2)
    %c = load volatile i32, ptr getelementptr (i8, ptr @ints, i64 4)
    %d = load volatile i64, ptr getelementptr (i8, ptr @longs, i64 8)
    %v = load volatile <2 x i64>, ptr @wide
    %e = extractelement <2 x i64> %v, i32 1
    %f = load volatile ptr, ptr @table
    %g = load volatile i64, ptr getelementptr (i8, ptr @table, i64 8)
    %a1 = zext i8 %a to i64  %b1 = zext i16 %b to i64  %c1 = zext i32 %c to i64
    %s1 = add i64 %a1, %b1  %s2 = add i64 %s1, %c1  %s3 = add i64 %s2, %d  %s4 = add i64 %s3, %e
    %s5 = call i64 %f(i64 %s4)
    %s6 = call i64 @outside(i64 %s5)
    %s7 = call i64 @onward(i64 %s6)
    %five = sub i64 %g, ptrtoint (ptr @word to i64)
    %s8 = add i64 %s7, %five
    ret i64 %s8
}
define i64 @get_word() { ret i64 ptrtoint (ptr @word to i64) }
"""
SUM = 2 * (2 + 4 + 6 + 8 + 10) + 1 + 1 + 5
NEXT = "define i64 @outside(i64 %x) { %y = add i64 %x, 1  ret i64 %y }"


def callable_at(address, kind=ctypes.c_int64, count=0):
    return ctypes.CFUNCTYPE(kind, *[kind] * count)(address)


@pytest.mark.parametrize("word", [0, 1, -1, 2**63, 0x7FF8_0000_1234_5678])
@pytest.mark.parametrize("near", [True, False])
def test_imports_are_functions_at_any_distance_or_any_words(word, near):
    engine, far = Engine(), callable_at(lambda x: x + 1, count=1)
    imports = {"outside": ctypes.cast(far, ctypes.c_void_p).value, "word": word}
    if near:
        imports |= engine.load(compile_ir(NEXT), ["outside"], {})
    found = engine.load(compile_ir(SAMPLE, ()), ["sum", "get_word"], imports)
    assert callable_at(found["sum"])() == SUM
    assert callable_at(found["get_word"])() == ctypes.c_int64(word).value


def test_a_stored_image_runs_anywhere_and_finds_libm():
    code = compile_ir("""declare double @cos(double)
        define double @f(double %x) { %y = call double @cos(double %x)  %z = fmul double %y, 1.5
                                      ret double %z }""")
    engine, image = Engine(), Image(*marshal.loads(marshal.dumps(tuple(link(code)))))
    starts = [engine.load(image, ["f"], {})["f"] for _ in range(200)]
    assert {callable_at(at, ctypes.c_double, 1)(2) for at in starts} == {math.cos(2) * 1.5}
    assert starts[1] - starts[0] == mmap.PAGESIZE
    assert 0 < image.code_size == ObjectFile(code).code_size < len(image.data)


def test_code_is_never_writable_and_goes_when_its_engine_closes():
    def permissions(address):
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            if start <= address < end:
                return line.split()[1]

    engine = Engine()
    start = engine.load(compile_ir(NEXT), ["outside"], {})["outside"]
    assert permissions(start) == "r-xp"
    engine.close()
    assert permissions(start) != "r-xp"


def test_code_larger_than_a_chunk_reaches_its_constants():
    code = compile_ir("""
        define double @scale(double %x) prefix [1000000 x i8] zeroinitializer {
            %y = fmul double %x, 1.5
            ret double %y
        }""")
    engine = Engine()
    assert callable_at(engine.load(code, ["scale"], {})["scale"], ctypes.c_double, 1)(2) == 3


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("external global i64", "'it' is neither among the imports nor in libc"),
        ("external thread_local global i64", r"'it' needs .*'s unknown relocation \d+"),
        ("external hidden global i64", "'it' is imported, so it may be too far"),
        ("global i64 1", r"read-only, so it can't have the section \.data"),
    ],
)
def test_what_cannot_be_linked_is_named(declaration, message):
    code = compile_ir(
        f"@it = {declaration}\ndefine i64 @f() {{ %x = load i64, ptr @it  ret i64 %x }}"
    )
    with pytest.raises(LinkError, match=message):
        Engine().load(code, ["f"], {})


def test_other_formats_are_refused():
    with pytest.raises(LinkError, match="not 64-bit ELF"):
        link(b"\xcf\xfa\xed\xfe" + bytes(100))


@pytest.mark.skipif(
    platform.machine() == "aarch64" or not shutil.which("qemu-aarch64"), reason="needs QEMU"
)
@pytest.mark.parametrize("distance", [1 << 16, 1 << 32], ids=["near", "far"])
def test_aarch64_code_runs_under_an_emulator(tmp_path, distance):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("aarch64-linux-gnu")
    machine = target.create_target_machine(reloc="pic", codemodel="small")
    start = "define void @start() { %n = call i64 @sum()  call void @leave(i64 %n)  ret void }"
    main, other = (
        link(machine.emit_object(llvm.parse_assembly(text)))
        for text in (f"{SAMPLE} {start} declare void @leave(i64)", NEXT)
    )
    base, leave = 1 << 20, struct.pack("<II", 0xD2800BA8, 0xD4000001)  # mov x8, 93; svc 0
    imports = {"word": -7, "outside": base + distance + other.symbols["outside"]}
    imports["leave"] = base + distance + 4096
    segments = {
        base: relocate(main, base, imports),
        base + distance: relocate(other, base + distance, {}).ljust(4096) + leave,
    }
    entry = base + main.symbols["start"]
    header = struct.pack(
        "<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 2, 183, 1, entry, 64, 0, 0, 64, 56, 2
    )
    for number, (at, data) in enumerate(segments.items(), 1):
        header += struct.pack("<IIQQQQQQ", 1, 5, number << 16, at, at, len(data), len(data), 4096)
    program = tmp_path / "program"
    program.write_bytes(
        b"".join(each.ljust(1 << 16, b"\0") for each in (header, *segments.values()))
    )
    program.chmod(0o700)
    assert subprocess.run(["qemu-aarch64", program]).returncode == SUM


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nonsense", "expected top-level"),
        ("define i64 @f() { %a = add i64 %a, 1 ret i64 %a }", "PHI"),
    ],
)
def test_bad_ir_is_an_error_and_not_an_abort(text, cause):
    with pytest.raises(RuntimeError, match=cause):
        compile_ir(text)
