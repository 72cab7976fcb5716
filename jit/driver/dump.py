"""`--jit-dump`: shows one stage of a compile, with the source line above each part."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache

from interp.native.state.hooks import Hooks
from jit.backend import line_table, passes
from jit.ir import printer
from jit.ir.graph import Block
from jit.ir.printer import Row
from jit.options import JitOptions
from jit.records import Compilation, Position
from profiler.support.wording import printable


def dump(
    record: Compilation, blocks: list[Block], llvm: str, hooks: Hooks, options: JitOptions
) -> None:
    if not record.has_sub(options.sub):
        return
    if options.dump == "ir":
        rows = printer.rows(blocks)
    elif options.dump == "llvm":
        rows = _llvm_rows(llvm, record.positions)
    else:
        rows = _assembly_rows(
            passes.generate(llvm, hooks, record.quick, "assembly"), record.positions
        )
    entry = record.entry
    sub, loop = entry.sub.sub, f", the loop at line {entry.line}" * record.is_loop
    title = f"== {entry.sub} ({os.path.basename(sub.file)}:{sub.line}){loop}: {record.reason}"
    print(
        *map(printable, (title, *_beside_source(rows))), "", sep="\n", file=sys.stderr, flush=True
    )


def _beside_source(rows: Iterable[Row]) -> Iterator[str]:
    shown, lines_of = None, cache(str.split)
    for place, text in rows:
        if place and (position := place.sub.position(place.index)) != shown:
            file, line = shown = position
            source = lines_of(place.sub.program.sources.get(file, ""), "\n")[line - 1 : line]
            yield f";; {os.path.basename(file)}:{line}  {''.join(source).strip()}".expandtabs()
        yield text.expandtabs()


def _llvm_rows(text: str, positions: list[Position]) -> Iterator[Row]:
    for line in text[text.rindex("\ndefine ") + 1 :].split("\n"):
        line, number = line_table.split_location(line.replace(line_table.SCOPE, ""))
        is_indented = not line.endswith((":", "{", "}")) or line.endswith("!{}")
        yield None if number is None else positions[number].places[-1], "    " * is_indented + line


def _assembly_rows(text: str, positions: list[Position]) -> Iterator[Row]:
    place = None
    for line in text.partition(".Lfunc_end")[0].split("\n"):
        if found := re.match(r"\s*\.loc\s+\d+ (\d+)", line):
            place = positions[int(found[1]) - 1].places[-1] if int(found[1]) else place
        elif line.strip() and not re.match(r"\s*\.(?!LBB)", line):  # no directives
            yield None if line.endswith(":") else place, line
