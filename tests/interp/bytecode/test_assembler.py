"""The assembler and the disassembler. In short programs, lines are split at `|`."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interp.bytecode.assembler import MAX_ERRORS, assemble
from interp.bytecode.builder import Builder
from interp.bytecode.disassembler import disassemble
from interp.bytecode.errors import CompileError
from interp.bytecode.manual import page
from interp.bytecode.verifier import verify
from interp.lox import compile_lox
from tests import ROOT


def asm(text):
    return assemble(text.replace("|", "\n"), "p.txt")


def refusal(text):
    with pytest.raises(CompileError) as caught:
        asm(text)
    return str(caught.value)


def essence(program):
    """All that a round trip must keep. `repr` tells 1 from 1.0 and True, and 0.0 from -0.0."""
    numbers = {sub: index for index, sub in enumerate(program.subs)}
    return [
        (sub.name, sub.arity, sub.is_global, sub.locals, sub.captures)
        + ((sub.file, sub.line) if numbers[sub] else ())
        + tuple((i.op, repr(numbers.get(i.operand, i.operand)), i.file, i.line) for i in sub.code)
        for sub in program.subs
    ]


def survives_round_trip(program):
    return essence(assemble(disassemble(program), "again.txt")) == essence(program)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1", 1),
        ("1.0", 1.0),
        ("-.5e1", -5.0),
        ("-9223372036854775808", -(2**63)),
        ("-0x1e", -30),
        ("0xFFFFFFFFFFFFFFFF", -1),
        ("-inf", float("-inf")),
        ("NaN", float("nan")),
        ("nil", None),
        ("TRUE", True),
        ('"a # b ; c:" # "comment', b"a # b ; c:"),
        (r'"\n\t\r\0\\\"\xff\u{e9}é"', b'\n\t\r\0\\"\xff\xc3\xa9\xc3\xa9'),
    ],
)
def test_constants(text, value):
    assert repr(asm(f"push {text}").subs[0].code[0].operand) == repr(value)


def test_layout_changes_nothing():
    plain = asm("push 1|a:|print|jump a|")
    assert essence(asm("\ufeff\tPUSH\t1 ; one\r|a:# label\r|  Print\r|jump a")) == essence(plain)


def test_names_may_be_used_before_they_are_defined():
    main, first, second = asm("load x|store x|closure f@2|.sub f a|.end|.closure f@2|.end").subs
    assert [i.operand for i in main.code] == [0, 0, second]
    assert [(s.name, s.arity, s.is_global) for s in (first, second)] == [
        ("f", 1, True),
        ("f", 0, False),
    ]


def test_an_op_has_a_source_position_and_an_assembly_position():
    code = asm('map||.file "a b.calc"|.line 40|map|map').subs[0].code
    assert [i[2:5] for i in code] == [("p.txt", 1, 1), ("a b.calc", 40, 5), ("a b.calc", 40, 6)]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("|psuh 1", "2: unknown mnemonic 'psuh'; did you mean 'push'?"),
        (".sbu f", "1: unknown directive '.sbu'; did you mean '.sub'?"),
        ("loop:|jump lop", "2: there is no label 'lop' in the main program; did you mean 'loop'?"),
        ("a:|.sub f|jump a|.end", "3: there is no label 'a' in 'f'"),
        ("a:|a:", "2: the label 'a' is defined twice"),
        ("load x", "1: the local 'x' is never stored"),
        ("load_capture x", "1: 'x' is not among the '.captures'"),
        ("closure f", "1: there is no sub named 'f'"),
        ("push", "1: 'push' takes a constant, but was given none"),
        ("add 1", "1: 'add' takes no operand"),
        ("call x", "1: 'call' needs a count"),
        ("invoke m 256", "1: 'invoke' takes at most 255 arguments"),
        ("push hello", "1: 'hello' is not a number"),
        ("push 9223372036854775808", "1: this integer doesn't fit"),
        pytest.param("push " + "9" * 5000, "1: this integer doesn't fit", id="5000 digits"),
        ('push "abc', "1: this string has no closing quote"),
        (r'push "\q"', r"1: unknown escape '\q'"),
        (r'push "\u{d800}"', "1: this string holds a surrogate"),
        (r'load_global "\xff"', "1: a name must be valid UTF-8"),
        ("|.sub f|map", "2: 'f' has no '.end'"),
        (".end", "1: '.end' has no '.sub'"),
        (".sub|.end", "1: '.sub' needs a name"),
        (".sub f|.sub g|.end", "2: subs don't nest"),
        (".sub f|.end|.sub f|.end", "3: the sub 'f' is defined twice"),
        (".sub f a a|.end", "1: 'a' is declared twice"),
        (".sub f|.captures a|.end", "2: only a sub that begins with '.closure'"),
        (".line -1", "1: '.line' takes one number"),
    ],
)
def test_one_fault_gives_one_message(text, start):
    [message] = refusal(text).split("\n")
    assert message.startswith("p.txt:" + start)
    assert "Lox" not in message


def test_many_faults_are_reported_up_to_a_limit():
    assert len(refusal("oops|" * 100).split("\n")) == MAX_ERRORS


@pytest.mark.parametrize(
    "text",
    ['print "hi";', 'print "a; #b";', "// note|x", "var a = 1;", "class A {|}", "f(1); // x"],
)
def test_lox_gets_a_hint(text):
    [message] = refusal(text).split("\n")
    assert "--lang lox" in message


@settings(deadline=None)
@given(
    st.lists(st.text(max_size=3), min_size=1, max_size=4),
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary(),
)
def test_any_name_and_constant_survives_a_round_trip(names, value):
    builder = Builder()
    for line, name in enumerate([*names, *names, "a@2", "a:", ".end"]):
        sub = builder.sub(name, names, [*names, name], line=line, file=name)
        sub.emit("load", sub.local(name))
        sub.emit("load_capture", name)
        sub.at(7).emit("push", value)
        sub.emit("invoke", name, 2)
        builder.main.emit("closure", sub)
    assert survives_round_trip(builder.build())


def test_compiled_lox_survives_a_round_trip():
    source = """
        class A { init(x) { this.x = x; } }
        class B < A { init(x) { { var x = 1; super.init(x); } } }
        while (true) try { B(1); break; } catch (e) { print e; }
    """
    assert survives_round_trip(compile_lox(source, "a.lox"))


def test_notes_are_comments():
    program = asm("push 1|print")
    text = disassemble(program, lambda sub, index: f"{sub.name}\n{index}" if index else "")
    assert re.findall("#.*", text) == ["# script 1"]
    assert essence(assemble(text, "again.txt")) == essence(program)


def test_the_manual_s_examples_verify():
    examples = re.findall(r"```asm\n(.*?)```", (ROOT / "docs/assembly.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert verify(assemble(example, "example.txt"))[0].max_depth > 0


def test_the_instruction_reference_is_current():
    """To update it, paste the output of `python -m interp.bytecode.manual`."""
    assert (ROOT / "docs/instructions.md").read_text() == page(), "generate it again"
