"""The verifier, on assembly (lines are split at `|`) and on subs made by hand."""

import pytest

from interp.bytecode import ops, verifier
from interp.bytecode.assembler import assemble
from interp.bytecode.errors import CompileError
from interp.bytecode.literals import Symbol
from interp.bytecode.program import MAX_SLOTS, Instruction, Program, Sub
from interp.bytecode.verifier import Flow, verify


def flows(text):
    return verify(assemble(text.replace("|", "\n"), "p.txt"))


def refusal(*subs):
    with pytest.raises(CompileError) as caught:
        verify(Program("p", list(subs), {}))
    return caught.value.pretty()


def handmade(op=ops.MAP, operand=None, **fields):
    sub = Sub("script", "p", 1)
    sub.code = [Instruction(op, operand, "p", 1)]
    vars(sub).update(fields)
    return sub


def test_depths_and_unreachable_code():
    assert flows("push 1|push 2|add|ret|add") == [Flow([0, 1, 2, 1, -1, -1], [-1] * 6, 2, False)]
    assert flows("") == [Flow([0], [-1], 0, False)]


def test_a_handler_starts_one_deeper_and_outside_its_try():
    [flow] = flows("push 1|try a|try b|end_try|push 2|throw|b: throw|a: pop")
    assert flow.depths == [0, 1, 1, 1, 1, 2, 2, 2, 1]
    assert flow.tries == [-1, -1, 1, 2, 1, 1, 1, -1, -1]


@pytest.mark.parametrize(
    ("text", "max_depth"),
    [
        ("push 1|push true|jump_if_true end|pop|end:", 2),
        ("try end|end:", 1),
        ("push 1|try end|push 2|ret|end:", 2),
        ("push 1|push 2|try end|over|dup|end:", 4),
        ("again: jump again", 0),
        ("push 1|push 2|add|jump_if_ok end|pop|end:", 2),
        ("push 1|try end|pick 0|end:", 2),
        ("push 0|jump_table 2|jump end|jump end|push 1|end:", 1),
        ("finally end|push 1|push 2|escape|throw|end:", 2),
    ],
)
def test_accepted(text, max_depth):
    assert flows(text)[0].max_depth == max_depth


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("push 1|add", "2: stack underflow: 'add' needs 2 values, but the stack has 1"),
        (".file a.calc|.line 70|pop", "3: stack underflow"),
        ("push 1|call 1", "2: stack underflow"),
        ("push 1|invoke_super m 0", "2: stack underflow"),
        (".closure f|.captures x|.end|closure f", "4: stack underflow"),
        (".sub f|ret|.end", "2: stack underflow"),
        ("a: push 1|jump a", "1: paths meet here with different stack depths: 1 value coming"),
        ("a: try b|jump a|b:", "1: paths meet here with different open 'try' blocks"),
        ("end_try", "1: 'end_try' has no 'try'"),
        ("push 1|try a|pop|a:", "3: 'pop' takes a value that was pushed before the 'try' on"),
        ("push 1|try a|push 2|swap|a:", "4: 'swap' takes a value"),
        ("try a|push 1|tail_call 0|a:", "3: 'tail_call' would drop the handler"),
        ("finally a|push 1|tail_call 0|a:", "3: 'tail_call' would drop the handler"),
        ("push 1|finally a|neg|a:", "3: 'neg' takes a value that was pushed before"),
        ("finally a|end_try|a: map", "3: paths meet here with different stack depths"),
        ("jump_if_ok a|a:", "1: 'jump_if_ok' must follow an op that can fail"),
        ("push 1|jump_if_ok a|a:", "2: 'jump_if_ok' must follow"),
        ("push 1|call 0|jump_if_ok a|a:", "3: 'jump_if_ok' must follow"),
        ("map|jump_if_ok a|jump_if_ok a|a:", "3: 'jump_if_ok' must follow"),
        ("push 1|neg|b: jump_if_ok a|jump b|a:", "3: 'jump_if_ok' must follow"),
        ("push 1|jump b|neg|b: jump_if_ok a|a:", "4: 'jump_if_ok' must follow"),
        ("push 1|push 2|add|jump_if_ok a|a: pop", "5: paths meet here with different stack"),
        ("push 0|jump_table 2|jump a|a:", "2: 'jump_table 2' must be followed by 2 of 'jump'"),
        ("push 0|jump_table 1|map", "2: 'jump_table 1' must be followed"),
        ("jump_table 0", "1: stack underflow"),
        ("push 1|pick 1", "2: stack underflow: 'pick' needs 2 values, but the stack has 1"),
        ("push 1|escape", "2: stack underflow"),
        ("push 1|call_list", "2: stack underflow"),
        ("push 1|is_type intger", "2: 'is_type' needs one of nil,"),
        ("push 1|rule plus", "2: 'rule' needs one of nil,"),
        (".closure f x|.end|constant f", "3: 'constant' needs a sub with no parameters or"),
        (".closure f|.captures x|.end|constant f", "4: 'constant' needs a sub with no"),
        (".sub f x|.defaults 1 2|.end", "1: 'f' needs a parameter for each default"),
        (".sub f x|.defaults 1|.rest|.end", "1: 'f' needs a parameter for each default"),
        (".sub f|.rest|.end", "1: 'f' needs a parameter for each default, and one for the rest"),
    ],
)
def test_refused(text, start):
    with pytest.raises(CompileError) as caught:
        flows(text)
    assert str(caught.value).startswith("p.txt:" + start)


@pytest.mark.parametrize("op", ops.OPS.values(), ids=repr)
def test_no_op_takes_a_wild_operand(op):
    wild = ["\ud800", [], ("m", -1), ("m", 256), (1, 1), Sub("f", "p", 1)]
    if op is not ops.PUSH:
        wild += [2**63, -(2**63) - 1, -1, True, 0.0, b"x", MAX_SLOTS + 1]
    for operand in wild:
        assert refusal(handmade(op, operand)).startswith(f"p:1: '{op.name}' ")


@pytest.mark.parametrize(
    ("sub", "message"),
    [
        (handmade(ops.LOAD, 1, locals=["x"]), "index of a local"),
        (handmade(ops.LOAD_CAPTURE, 0), "index of a capture"),
        (handmade(ops.JUMP, 2), "label within"),
        (handmade("add"), "not in the instruction set"),
        (handmade(code=[None]), "no instruction"),
        (handmade(code=None), "must be lists"),
        (handmade(code=[Instruction(ops.MAP, None, "p", 2**31)]), "lines in"),
        (handmade(code=[Instruction(ops.MAP, None, None, 1)]), "file names"),
        (handmade(name="\ud800"), "UTF-8"),
        (handmade(namespace=None), "UTF-8"),
        (handmade(qualified_name=1), "UTF-8"),
        (handmade(code=[Instruction(ops.MAP, None, "p", 1, 0, -1)]), "columns in"),
        (handmade(arity=1, locals=["x"], defaults=[[]]), "a default of"),
        (handmade(ops.PUSH, Symbol("\ud800")), "a symbol whose name"),
        (handmade(line="one"), "the line of"),
        (handmade(arity=1), "the arity"),
        (handmade(arity=257, locals=["x"] * 257), "too many parameters"),
        (handmade(arity=1, locals=["x"]), "the main program can't"),
        (handmade(captures=["x"]), "the main program can't"),
        (handmade(locals=["x"] * MAX_SLOTS), "too large"),
    ],
)
def test_a_bad_handmade_sub(sub, message):
    assert message in refusal(sub)


def test_a_bad_list_of_subs(monkeypatch):
    main = handmade()
    assert "list of subs" in refusal()
    assert "twice" in refusal(main, main)
    assert "can't have captures" in refusal(main, handmade(is_global=True, captures=["x"]))
    assert "other than the main one" in refusal(main, handmade(ops.CLOSURE, main))
    monkeypatch.setattr(verifier, "MAX_OPS", 1)
    assert "too large" in refusal(main, handmade())
