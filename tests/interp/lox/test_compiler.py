"""The Lox front end alone: its errors, and the code that it emits."""

import sys

import pytest

from interp import VM
from interp.bytecode.disassembler import describe
from interp.bytecode.errors import CompileError
from interp.bytecode.verifier import verify
from interp.lox import compile_lox
from interp.lox.cursor import MAX_NESTING
from interp.lox.expressions import MAX_STACKED_ITEMS


def subs(source, **options):
    program = compile_lox(source, "a.lox", **options)
    verify(program)
    return program.subs


def listing(sub):
    return ", ".join(describe(sub, index) for index in range(len(sub.code)))


def refusal(source):
    with pytest.raises(CompileError) as caught:
        compile_lox(source, "a.lox")
    return caught.value


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("a = -2;", "push -2.0, store a"),
        ("g = a != b;", "load a, load b, ne, assign_global g"),
        ("print a = b;", "load b, dup, store a, print"),
        ("print a.x = b;", "load a, load b, swap, over, set_field x, print"),
        ("a[b] = a % b;", "load a, load b, load a, load b, mod, set_index"),
        ("a.m(b);", "load a, load b, invoke m 1, pop"),
        ("(a.m)(b);", "load a, get_field m, load b, call 1, pop"),
        ("return a or b;", "load a, dup, jump_if_true L5, pop, load b, ret"),
        (
            "if (a and !b) return;",
            "load a, jump_if_false L6, load b, jump_if_true L6, push nil, ret",
        ),
        ("while (true) if (a) break;", "load a, jump_if_true L3, jump L0"),
        (
            "for (; a; a = b) { if (b) continue; print a; }",
            "load a, jump_if_false L9, load b, jump_if_true L6, load a, print, "
            "load b, store a, jump L0",
        ),
        ("for (;;) try { break; } catch (e) {}", "try L3, end_try, jump L5, store e, jump L0"),
        (
            "try { for (;;) break; } catch (e) {}",
            "try L5, jump L3, jump L1, end_try, jump L6, store e",
        ),
        ("try = catch(throw);", "load_global catch, load_global throw, call 1, assign_global try"),
        ("throw [a];", "load a, list 1, throw"),
        ("fun g() { return a; }", "load a, closure g, store g"),
        ("fun g() { a = 1; }", "load a, new_cell, store a, load a, closure g, store g"),
        ("fun g() { g(); }", "push nil, new_cell, store g, load g, closure g, load g, store_cell"),
    ],
)
def test_code(body, code):
    assert listing(subs(f"fun f(a, b) {{ {body} }}")[1]) == code


def test_methods_take_this_and_capture_super():
    main, init = subs("class B < A { init(x) { super.init(x); } }")
    assert listing(main) == (
        "class B, store_global B, load_global A, store super, load_global B, load super, inherit, "
        "load_global B, load super, closure init, method init"
    )
    assert (init.arity, init.locals) == (2, ["this", "x"])
    assert listing(init) == (
        "load this, load x, load_capture super, invoke_super init 1, pop, load this, ret"
    )


def test_a_capture_passes_through_the_functions_between():
    _, _, middle, inner = subs("fun f(a) { fun g() { fun h() { return a; } } }")
    assert middle.captures == inner.captures == ["a"]


def test_namesakes_share_a_slot_unless_one_hides_the_other():
    assert subs("{ var a; } { var a; { var a; } }")[0].locals == ["a", "a"]


def test_an_op_has_the_line_of_its_last_token():
    code = subs('f(\n1 +\n"a\nb"\n)\n;')[0].code
    assert [(i.op.name, i.line) for i in code[2:5]] == [("push", 4), ("add", 4), ("call", 5)]


def test_crlf_and_a_byte_order_mark_change_nothing():
    assert subs('\ufeffprint "a\r\nb"; // c\r\n')[0].code == subs('print "a\nb";')[0].code


@pytest.mark.parametrize(("source", "prints"), [("1; a;", 2), ("{ 1; }", 0), ("if (a) 1;", 0)])
def test_echo_shows_only_top_level_expressions(source, prints):
    assert listing(subs(source, echo=True)[0]).count("print") == prints
    assert "print" not in listing(subs(source)[0])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("print 1", " at end: Expect ';' after value."),
        ("print é;", ": Unexpected character."),
        ('print "', ": Unterminated string."),
        ("a + b[0] = 1;", " at '=': Invalid assignment target."),
        ("print [1;", " at ';': Expect ']' after list items."),
        ("print a[1;", " at ';': Expect ']' after index."),
        ("break;", " at 'break': Can't use 'break' outside of a loop."),
        ("for (;;) { fun f() { continue; } }", " at 'continue': Can't use 'continue' outside of"),
        ("try {} print 1;", " at 'print': Expect 'catch' after try block."),
        ("{ var a = a; }", " at 'a': Can't read local variable in its own initializer."),
        ("fun f(a, a) {}", " at 'a': Already a variable with this name in this scope."),
        ("return;", " at 'return': Can't return from top-level code."),
        ("this;", " at 'this': Can't use 'this' outside of a class."),
        ("class A < A {}", " at 'A': A class can't inherit from itself."),
        ("class A { m() { super.m(); } }", " at 'super': Can't use 'super' in a class with no"),
        ("class A { init() { return 1; } }", " at 'return': Can't return a value from an"),
        (f"f({'1,' * 255}2);", " at '2': Can't have more than 255 arguments."),
    ],
    ids=lambda text: text[:30],
)
def test_errors(source, message):
    [line] = str(refusal(source)).split("\n")
    assert line.startswith("[line 1] Error" + message)


def test_recovery_reports_one_error_for_each_statement():
    assert str(refusal("var 1 2 3;\nprint 1;\nprint + +;")).split("\n") == [
        "[line 1] Error at '1': Expect variable name.",
        "[line 3] Error at '+': Expect expression.",
    ]


def test_a_terminal_gets_the_file_the_line_and_a_caret():
    assert refusal("\n\tvar 1;").pretty().split("\n") == [
        "[line 2] Error at '1': Expect variable name.",
        "  in a.lox:2:6",
        "  2 |  var 1;",
        "    |      ^",
    ]


@pytest.mark.parametrize(
    ("start", "link", "end", "count"),
    [
        ("print 1", " + 1", ";", 10_000),
        ("if (a", " and a", ") {}", 10_000),
        ("a", ".b()[0]", ";", 5_000),
        ("if (a) {}", " else if (a) {}", "", 10_000),
        ("print [0", ", 1", "];", 100_000),
    ],
)
def test_long_chains_are_not_nesting(start, link, end, count):
    assert len(subs(start + link * count + end)[0].code) > count


@pytest.mark.parametrize(
    ("opening", "middle", "closing", "end"),
    [
        ("(", "1", ")", ";"),
        ("[", "", "]", ";"),
        ("!", "a", "", ";"),
        ("a = ", "1", "", ";"),
        ("a.f(", "", ")", ";"),
        ("{", "", "}", ""),
        ("for (;;) ", "a;", "", ""),
        ("try {", "", "} catch (e) {}", ""),
        ("class A { m() {", "", "} }", ""),
    ],
)
def test_the_nesting_limit_is_ours_and_not_python_s(opening, middle, closing, end):
    def nest(depth):
        return opening * depth + middle + closing * depth + end

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(150)
    try:
        assert subs(nest(MAX_NESTING - 1))
        assert "Can't nest more than 500 levels deep." in str(refusal(nest(MAX_NESTING + 1)))
        assert sys.getrecursionlimit() == 150
    finally:
        sys.setrecursionlimit(limit)


def test_a_long_list_literal_keeps_its_items_and_their_order():
    count = MAX_STACKED_ITEMS + 7
    inner = f"[{', '.join(map(str, range(count)))}]"
    items = ["next()"] * 300 + [inner] + ["nil or next()"] * count
    with VM() as vm:
        vm.run(f"""
            var n = 0; fun next() {{ return n = n + 1; }}
            push = nil;
            fun make(first) {{ return [first, [{", ".join(items)}]]; }}""")
        expected = [*range(1, 301), list(range(count)), *range(301, 301 + count)]
        assert vm.call("make", "a") == ["a", expected]
