"""A program to assembly text, which assembles back with the same names and source positions."""

from collections.abc import Callable, Iterable, Iterator

from interp.bytecode import ops
from interp.bytecode.literals import write_constant, write_name
from interp.bytecode.program import Instruction, Program, Sub

Notes = Callable[[Sub, int], str]


def disassemble(program: Program, notes: Notes | None = None) -> str:
    """`notes(sub, index)` gives a comment for the op at that index, or "" for none."""
    main, *others = program.subs
    sub_names = dict(zip(others, _distinct(sub.name for sub in others), strict=True))
    out: list[str] = []
    file: str | None = None
    line = ""

    def move_to(place: Sub | Instruction, indent: str) -> None:
        nonlocal file, line
        if place.file != file:
            out.append(f"{indent}.file {write_constant(place.file.encode())}")
        column = place.column if isinstance(place, Instruction) else 0
        if (here := f"{place.line} {column}".removesuffix(" 0")) != line:
            out.append(f"{indent}.line {here}")
        file, line = place.file, here

    for sub in (*others, main):
        local_names, capture_names = _distinct(sub.locals), _distinct(sub.captures)
        indent = "" if sub is main else "    "
        if sub is not main:
            move_to(sub, "")
            directive = ".sub" if sub.is_global else ".closure"
            out.append(" ".join([directive, sub_names[sub], *local_names[: sub.arity]]))
        out += (indent + directive for directive in _traits(sub))
        if capture_names:
            out.append(" ".join([indent + ".captures", *capture_names]))
        if len(local_names) > sub.arity:
            out.append(" ".join([indent + ".locals", *local_names[sub.arity :]]))
        targets = {each.operand for each in sub.code if each.op.operand is ops.LABEL}
        for index, instruction in enumerate(sub.code):
            if index in targets:
                out.append(f"L{index}:")
            move_to(instruction, indent)
            op, operand = instruction.op, instruction.operand
            if op.operand is ops.LOCAL:
                text = f"    {op.name} {local_names[operand]}"
            elif op.operand is ops.CAPTURE:
                text = f"    {op.name} {capture_names[operand]}"
            elif op.operand is ops.SUB_NAME:
                text = f"    {op.name} {sub_names[operand]}"
            else:
                text = f"    {describe(sub, index)}"
            note = notes(sub, index) if notes else ""
            out.append(f"{text:<35} # {' '.join(note.splitlines())}" if note else text)
        if len(sub.code) in targets:
            out.append(f"L{len(sub.code)}:")
        if sub is not main:
            out += [".end", ""]
    return "".join(f"{text}\n" for text in out)


def _traits(sub: Sub) -> Iterator[str]:
    if sub.namespace:
        yield f".namespace {write_name(sub.namespace)}"
    if sub.qualified_name != sub.name:
        yield f".qualified {write_name(sub.qualified_name)}"
    if sub.defaults:
        yield " ".join([".defaults", *map(write_constant, sub.defaults)])
    if sub.has_rest:
        yield ".rest"


def describe(sub: Sub, index: int) -> str:
    """One op as text, for reports. Names have no `@` number, and label `L7` is the op at 7."""
    op, operand = sub.code[index][:2]
    match op.operand:
        case ops.NONE:
            return op.name
        case ops.CONSTANT:
            text = write_constant(operand)
        case ops.LOCAL:
            text = write_name(sub.locals[operand])
        case ops.CAPTURE:
            text = write_name(sub.captures[operand])
        case ops.NAME:
            text = write_name(operand)
        case ops.LABEL:
            text = f"L{operand}"
        case ops.SUB_NAME:
            text = write_name(operand.name)
        case ops.NAME_COUNT:
            text = f"{write_name(operand[0])} {operand[1]}"
        case _:
            text = str(operand)
    return f"{op.name} {text}"


def _distinct(names: Iterable[str]) -> list[str]:
    """Spell each name, numbering the repeats: `x`, `x@2`, `x@3`."""
    counts: dict[str, int] = {}
    spelt = []
    for name in names:
        count = counts[name] = counts.get(name, 0) + 1
        spelt.append(write_name(name) + (f"@{count}" if count > 1 else ""))
    return spelt
