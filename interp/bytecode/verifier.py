"""The gate that every program passes before it runs: what it accepts can't crash the VM.

After the operands are checked, every path through each sub is followed. An instruction must be
reached with the same stack depth and the same open `try` on all of them. That is what lets the VM
give each stack value a fixed slot, and find a handler from the position of a throw alone.
"""

from collections.abc import Container
from typing import NamedTuple

from interp.bytecode import ops
from interp.bytecode.errors import CompileError, Diagnostic, plural
from interp.bytecode.operand_checks import MAX_LINE, header_fault, is_line, is_name, operand_fault
from interp.bytecode.program import MAX_OPS, MAX_SLOTS, Instruction, Program, Sub

_KNOWN_OPS = frozenset(ops.OPS.values())
_STRAIGHT = {op for op in _KNOWN_OPS if op.falls_through and op.operand is not ops.LABEL}
_STRAIGHT -= {ops.END_TRY, ops.PICK, ops.THIS_CLOSURE, ops.JUMP_TABLE}  # the rest just go on


class Flow(NamedTuple):
    """The state before each instruction of a sub.

    The lists have one more entry, for running off the end. Paths may differ there, and the entry
    describes one of them.
    """

    depths: list[int]  # values on the stack, or -1 if unreachable
    tries: list[int]  # the index of the innermost open `try`, or -1
    max_depth: int
    uses_closure: bool  # or else a caller needn't pass it


class _Fault(Exception):
    def __init__(self, message: str, where: Sub | Instruction | None = None) -> None:
        self.message = message
        self.where = where


def verify(program: Program) -> list[Flow]:
    """Give the flow of each sub, in order, or raise CompileError for the first fault."""
    try:
        _check_subs(program)
        others = set(program.subs[1:])
        flows = []
        for sub in program.subs:
            _check_instructions(sub, others)
            flows.append(_trace(sub))
        return flows
    except _Fault as fault:
        where = fault.where
        if where is None:
            file, line = program.file, 0
        elif isinstance(where, Instruction) and where.asm_line:
            file, line = program.file, where.asm_line
        else:
            file, line = where.file, where.line if is_line(where.line) else 0
        sources = program.sources if _are_sources(program.sources) else None
        raise CompileError([Diagnostic(str(file), line, 0, fault.message)], sources) from None


def _are_sources(sources: object) -> bool:
    return type(sources) is dict and all(type(s) is str for s in (*sources, *sources.values()))


def _check_subs(program: Program) -> None:
    subs = program.subs
    if not is_name(program.file) or not _are_sources(program.sources):
        raise _Fault("a program's file name and sources must be text")
    if type(subs) is not list or not subs or any(type(sub) is not Sub for sub in subs):
        raise _Fault("a program needs a list of subs, with the main program first")
    if len(set(subs)) < len(subs):
        raise _Fault("the program lists the same sub twice")
    for sub in subs:
        if message := header_fault(sub, is_main=sub is subs[0]):
            raise _Fault(message, sub)
    if sum(len(sub.code) for sub in subs) > MAX_OPS:
        raise _Fault(f"the program is too large: the limit is {MAX_OPS:,} ops")


def _check_instructions(sub: Sub, others: Container[Sub]) -> None:
    # Neighbours mostly share the very objects that give their position, so those are checked once.
    good_file, good_line, good_asm_line = sub.file, sub.line, 0
    locals_count = len(sub.locals)
    for instruction in sub.code:
        if type(instruction) is not Instruction:
            raise _Fault(f"the code of '{sub.name}' holds something that is no instruction", sub)
        op, operand, file, line, asm_line, column = instruction
        if (type(column) is not int or column) and not is_line(column):
            raise _Fault(f"the columns in '{sub.name}' must be from 0 to {MAX_LINE:,}", sub)
        if line is not good_line or asm_line is not good_asm_line:
            if not (is_line(line) and (asm_line is good_asm_line or is_line(asm_line))):
                raise _Fault(f"the lines in '{sub.name}' must be from 0 to {MAX_LINE:,}", sub)
            good_line, good_asm_line = line, asm_line
        if file is not good_file:
            if not is_name(file):
                raise _Fault(f"the file names in '{sub.name}' must be text that fits UTF-8", sub)
            good_file = file
        if type(op) is not ops.Op or op not in _KNOWN_OPS:
            raise _Fault("this op is not in the instruction set", instruction)
        kind = op.operand
        if type(operand) is int and kind is ops.LOCAL and 0 <= operand < locals_count:
            continue  # these few cases are most ops
        if operand is None and kind is ops.NONE:
            continue
        if kind is ops.CONSTANT and (type(operand) is float or type(operand) is bytes):
            continue
        if kind is ops.NAME and type(operand) is str and operand.isascii() and not op.choices:
            continue
        if message := operand_fault(op, operand, sub, others):
            raise _Fault(f"'{op.name}' {message}", instruction)


def _trace(sub: Sub) -> Flow:
    code = sub.code
    end = len(code)
    depths = [-1] * (end + 1)
    tries = [-1] * (end + 1)
    max_depth, uses_closure = 0, bool(sub.captures)
    attempts = set()  # each `jump_if_ok`
    paths = [(0, 0, -1, 0)]  # where to go on from, the depth, the open try, and where we came from
    while paths:
        index, depth, open_try, previous = paths.pop()
        while True:
            if depth > max_depth:
                max_depth = depth
            if depths[index] >= 0:
                if index < end and (depth != depths[index] or open_try != tries[index]):
                    raise _mismatch(code[index], code[previous], depth, depths[index])
                break
            depths[index], tries[index] = depth, open_try
            if index == end:
                break
            instruction = code[index]
            op = instruction.op
            pops = instruction.pops if op.repeats else op.pops
            if pops > depth:
                raise _underflow(instruction, pops, depth)
            if open_try >= 0:
                _check_in_try(instruction, code[open_try], depth - pops < depths[open_try])
            depth += op.pushes - pops
            if op in _STRAIGHT:
                previous, index = index, index + 1
                continue
            if op is ops.JUMP_IF_OK:
                attempts.add(index)
                paths.append((instruction.operand, depth, open_try, index))
                depth = depths[index - 1]
                _check_attempt(code, index, previous == index - 1)
            elif op is ops.JUMP_TABLE:
                paths += ((it, depth, open_try, index) for it in _table_entries(code, index))
            elif op is ops.PICK and instruction.operand >= depth - 1:
                raise _underflow(instruction, instruction.operand + 1, depth - 1)
            elif op is ops.THIS_CLOSURE:
                uses_closure = True
            elif op is ops.TRY or op is ops.FINALLY:
                paths.append((instruction.operand, depth + 1, open_try, index))
                open_try = index
            elif op is ops.END_TRY:
                if open_try < 0:
                    raise _Fault("'end_try' has no 'try' to close", instruction)
                open_try = tries[open_try]
            elif op.operand is ops.LABEL:
                paths.append((instruction.operand, depth, open_try, index))
            if not op.falls_through:
                break
            previous = index
            index += 1
    for each in code if attempts else ():
        if each.op.operand is ops.LABEL and each.operand in attempts:
            _check_attempt(code, each.operand, False)
    if len(sub.locals) + max_depth > MAX_SLOTS:
        raise _Fault(
            f"'{sub.name}' is too large: it needs {plural(len(sub.locals), 'local')} and "
            f"{plural(max_depth, 'stack slot')}, and the limit is {MAX_SLOTS:,} together",
            sub,
        )
    return Flow(depths, tries, max_depth, uses_closure)


def _underflow(instruction: Instruction, needed: int, depth: int) -> _Fault:
    wants = f"'{instruction.op.name}' needs {plural(needed, 'value')}"
    return _Fault(f"stack underflow: {wants}, but the stack has {depth}", instruction)


def _check_attempt(code: list[Instruction], index: int, runs_into_it: bool) -> None:
    if not (runs_into_it and code[index - 1].op.computes):
        raise _Fault(
            "'jump_if_ok' must follow an op that can fail, other than a call, and have no label",
            code[index],
        )


def _table_entries(code: list[Instruction], index: int) -> range:
    """Where a `jump_table` may go: each `jump`, and the op after them."""
    count = code[index].operand
    if [each.op for each in code[index + 1 : index + 1 + count]] != [ops.JUMP] * count:
        raise _Fault(f"'jump_table {count}' must be followed by {count} of 'jump'", code[index])
    return range(index + 1, index + count + 2)


def _check_in_try(instruction: Instruction, opener: Instruction, reaches_below: bool) -> None:
    op = instruction.op
    if op is ops.TAIL_CALL:
        raise _Fault(
            f"'tail_call' would drop the handler of the 'try' on line {_line(opener)}; "
            "use 'call', or 'end_try' first",
            instruction,
        )
    # The handler expects the older values to be in place. `dup` and `over` only read them.
    if reaches_below and op is not ops.DUP and op is not ops.OVER:
        raise _Fault(
            f"'{op.name}' takes a value that was pushed before the 'try' on line {_line(opener)}, "
            "whose handler needs it",
            instruction,
        )


def _mismatch(target: Instruction, source: Instruction, depth: int, other_depth: int) -> _Fault:
    if depth != other_depth:
        return _Fault(
            f"paths meet here with different stack depths: {plural(depth, 'value')} "
            f"coming from line {_line(source)}, but {other_depth} on another path",
            target,
        )
    return _Fault(
        f"paths meet here with different open 'try' blocks, one coming from line {_line(source)}; "
        "is an 'end_try' missing?",
        target,
    )


def _line(instruction: Instruction) -> int:
    return instruction.asm_line or instruction.line
