"""Keeps compiled programs in the cache folder. The verifier sees them again, as it does any."""

import marshal
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from interp import cache
from interp.bytecode import ops
from interp.bytecode.literals import Symbol
from interp.bytecode.program import Program, Sub, new_instruction
from interp.embedding import freshness
from interp.language import Language

if TYPE_CHECKING:
    from interp.embedding.compiling import Recipe

OPS = list(ops.OPS.values())
NUMBERS = {op: number for number, op in enumerate(OPS)}


def remembered(front_end: Callable[[], Program], language: Language, recipe: "Recipe") -> Program:
    """What the front end gives. It runs only if the cache lacks that."""
    if not (maker := freshness.describe_maker(language, recipe.make)):
        return front_end()
    description, is_ours = maker
    name = "program-" + cache.digest(description, recipe.key)
    if stored := cache.read(name):
        modules, places, data = marshal.loads(stored)
        if modules in recipe.checked or freshness.modules_are_same(marshal.loads(modules)):
            recipe.checked.add(modules)
            program = decode(data)
            if freshness.locate_sources(program, recipe.covers) == places:
                return program
    program = front_end()
    modules = {} if is_ours else freshness.loaded_modules()
    places = freshness.locate_sources(program, recipe.covers)
    # A compile that changes its language must run every time.
    if None not in (modules, places) and freshness.describe_maker(language, recipe.make) == maker:
        with suppress(ValueError):  # it has an operand that the verifier will refuse
            cache.write(name, marshal.dumps((marshal.dumps(modules, 2), places, encode(program))))
    return program


def encode(program: Program) -> bytes:
    """A sub's code goes as a column for each field, which Python converts without a loop."""
    numbers = {sub: number for number, sub in enumerate(program.subs)}
    subs = []

    def pack(thing: Sub | Symbol) -> list[int | str]:
        """No other operand is a list."""
        return [numbers[thing] if isinstance(thing, Sub) else thing.name]

    for sub in program.subs:
        code, operands, *positions = zip(*sub.code, strict=True) if sub.code else [()] * 6
        plain = [pack(each) if type(each) in (Sub, Symbol) else each for each in operands]
        header = {name: value for name, value in vars(sub).items() if name != "code"}
        header["defaults"] = [pack(each) if type(each) is Symbol else each for each in sub.defaults]
        subs.append((header, bytes(map(NUMBERS.__getitem__, code)), plain, positions))
    return marshal.dumps((program.file, subs, program.sources))


def decode(data: bytes) -> Program:
    file, stored, sources = marshal.loads(data)
    subs = [Sub("", "", 0) for _ in stored]
    for sub, (header, code, operands, positions) in zip(subs, stored, strict=True):
        for name, value in header.items():
            setattr(sub, name, value)
        for row in operands, header["defaults"]:
            for at in [at for at, each in enumerate(row) if type(each) is list]:
                row[at] = subs[key] if type(key := row[at][0]) is int else Symbol(key)
        rows: Any = zip(map(OPS.__getitem__, code), operands, *positions, strict=True)
        sub.code = list(map(new_instruction, rows))
    return Program(file, subs, sources)
