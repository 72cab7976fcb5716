"""The Builder, as a compiler's author uses and misuses it."""

import pickle

import pytest

from interp.bytecode.builder import Builder
from interp.bytecode.disassembler import describe
from interp.bytecode.errors import CompileError
from interp.bytecode.verifier import verify


def operands(sub):
    return [instruction.operand for instruction in sub.code]


def test_a_closure_with_parameters_and_captures():
    builder = Builder("adder.calc", "the source")
    add = builder.sub("add", ["n"], ["step"], line=3)
    add.emit("load", add.params[0])
    add.emit("load_capture", "step")
    add.at(4, "other.calc").emit("ADD")
    add.emit("ret")
    builder.main.emit("push", 1)
    builder.main.emit("closure", add)
    builder.add_source("other.calc", "more")
    program = builder.build()

    main, sub = program.subs
    assert (main.name, operands(main)) == ("script", [1, sub])
    assert (sub.arity, sub.locals, sub.captures, sub.is_global) == (1, ["n"], ["step"], False)
    assert [describe(sub, i) for i in range(4)] == ["load n", "load_capture step", "add", "ret"]
    assert [(i.file, i.line) for i in sub.code] == [("adder.calc", 3)] * 2 + [("other.calc", 4)] * 2
    assert program.sources == {"adder.calc": "the source", "other.calc": "more"}
    assert [flow.max_depth for flow in verify(program)] == [1, 2]


def test_a_name_means_the_newest_local_and_store_declares():
    builder = Builder()
    main = builder.main
    old = main.local("x")
    main.local("x")
    for mnemonic, local in [("load", old), ("load", "x"), ("store", "y"), ("store", "y")]:
        main.emit(mnemonic, local)
    sub = builder.build().subs[0]
    assert (sub.locals, operands(sub)) == (["x", "x", "y"], [0, 1, 2, 2])


def test_labels_point_backwards_forwards_and_at_the_end():
    builder = Builder()
    main = builder.main
    start, end = main.label(), main.label()
    main.place(start)
    main.emit("jump", end)
    main.emit("jump", start)
    main.place(end)
    assert operands(builder.build().subs[0]) == [2, 0]


def test_text_constants_become_utf8_and_names_stay_text():
    builder = Builder()
    builder.main.emit("push", "é")
    builder.main.emit("push", None)
    builder.main.emit("invoke", "é", 1)
    assert operands(builder.build().subs[0]) == [b"\xc3\xa9", None, ("é", 1)]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda b: b.main.emit("prnt"), "did you mean 'print'?"),
        (lambda b: b.main.emit("add", 1), "takes no operand"),
        (lambda b: b.main.emit("push"), "takes a constant"),
        (lambda b: b.main.emit("invoke", "m"), "takes a name and a count"),
        (lambda b: b.main.emit("invoke", 1, "m"), "needs a name, then a count"),
        (lambda b: b.main.emit("push", [1]), "not list"),
        (lambda b: b.main.emit("push", "\ud800"), "fits UTF-8"),
        (lambda b: b.main.emit("call", 256), "at most 255 arguments"),
        (lambda b: b.main.emit("load", "x"), "needs a local of 'script', not 'x'"),
        (lambda b: b.main.emit("load", b.sub("f").local("x")), "not <local 'x' of 'f'>"),
        (lambda b: b.main.emit("jump", b.sub("f").label()), "needs a label of 'script'"),
        (lambda b: b.main.emit("load_global", 1), "needs a name"),
        (lambda b: b.main.emit("closure", Builder().sub("f")), "the same Builder"),
        (lambda b: b.main.place(b.sub("f").label()), "needs a label of 'script'"),
        (lambda b: [b.main.place(label) for label in [b.main.label()] * 2], "placed twice"),
        (lambda b: (b.main.emit("jump", b.main.label("out")), b.build()), "never placed"),
        (lambda b: (b.build(), b.main.emit("pop")), "already built"),
        (lambda b: b.sub("f", "ab"), "lists of names"),
        (lambda b: b.sub("f", captures=["x"], is_global=True), "can't capture 'x'"),
        (lambda b: [b.sub("f", is_global=True) for _ in range(2)], "already a global sub"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(CompileError) as caught:
        misuse(Builder("a.calc"))
    assert str(caught.value).startswith("a.calc:1: ")
    assert message in str(caught.value)


def test_an_error_quotes_the_source_and_survives_pickling():
    with pytest.raises(CompileError) as caught:
        Builder("a.calc", "one\n  two\n").main.at(2).emit("pop", 1)
    assert pickle.loads(pickle.dumps(caught.value)).pretty().split("\n") == [
        "a.calc:2: 'pop' takes no operand, but was given 1 operand",
        "  2 |   two",
        "    |   ^",
    ]
