"""Keeps compiled programs in the cache folder. The verifier sees them again, as it does any."""

import marshal
from collections.abc import Callable
from functools import cache as once
from typing import Any

from interp import cache
from interp.bytecode import ops
from interp.bytecode.program import Program, Sub, new_instruction
from interp.lowering.library import contents
from interp.machine.build import python_files

# All that turns a text into an entry. A test holds that the front ends import nothing else.
SOURCES = ["interp/lox", "interp/bytecode", "interp/embedding/stored_programs.py"]
OPS = list(ops.OPS.values())
NUMBERS = {op: number for number, op in enumerate(OPS)}


def remembered(front_end: Callable[[], Program], *inputs: str) -> Program:
    """What the front end gives for these inputs. It runs only if the cache lacks that."""
    name = "program-" + cache.digest(
        _front_ends(), *(each.encode(errors="surrogatepass") for each in inputs)
    )
    if stored := cache.read(name):
        return decode(stored)
    program = front_end()
    cache.write(name, encode(program))
    return program


@once
def _front_ends() -> bytes:
    return cache.digest(*(contents(it) for path in SOURCES for it in python_files(path))).encode()


def encode(program: Program) -> bytes:
    """A sub's code goes as a column for each field, which Python converts without a loop."""
    numbers = {sub: number for number, sub in enumerate(program.subs)}
    subs = []
    for sub in program.subs:
        code, operands, *positions = zip(*sub.code, strict=True) if sub.code else [()] * 5
        plain = [numbers[each] if type(each) is Sub else each for each in operands]
        header = {name: value for name, value in vars(sub).items() if name != "code"}
        subs.append((header, bytes(map(NUMBERS.__getitem__, code)), plain, positions))
    return marshal.dumps((program.file, subs, program.sources))


def decode(data: bytes) -> Program:
    file, stored, sources = marshal.loads(data)
    subs = [Sub("", "", 0) for _ in stored]
    for sub, (header, code, operands, positions) in zip(subs, stored, strict=True):
        for name, value in header.items():
            setattr(sub, name, value)
        at = -1
        while (at := code.find(NUMBERS[ops.CLOSURE], at + 1)) >= 0:
            operands[at] = subs[operands[at]]
        rows: Any = zip(map(OPS.__getitem__, code), operands, *positions, strict=True)
        sub.code = list(map(new_instruction, rows))
    return Program(file, subs, sources)
