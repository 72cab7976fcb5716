"""What Lox has beyond the book, for everyday scripts."""

import itertools

import pytest

from interp import VM, CompileError
from interp.lox import compile_lox
from tests.interp.lox.running import failure, output


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("print [1e9, 2.5E-3, 1e+2, 1e999, 1e-999,];", "[1000000000, 0.0025, 100, inf, 0]"),
        (r'var e = "\n"; print e + e"\\" + "\";', "\\n\\\\"),
        ("print (fun (a, b) { return a - b; })(3, 1);", "2"),
        ("fun () { print 1; }();", "1"),
        ("var f = fun () {}; print [f, fun () {}];", "[<fn f>, <fn anonymous>]"),
        ("{ var f = fun (n) { return n < 1 and 1 or n * f(n - 1); }; print f(4); }", "24"),
        ("{ var m = {1: fun () { return m; }}; print m[1]() == m; }", "true"),
        ("class A { init() { this.f = fun () { return this; }; } } print A().f();", "A instance"),
        ('var k = 2; print {"a": {}, k: [k], k: 3, nil: 0};', "{a: {}, 2: 3, nil: 0}"),
        ("try { throw {1: 2}; } catch (e) { print e; }", "{1: 2}"),
        ("var a = 7; a -= 1; a *= 3; a /= 2; a %= 5; print a += a += 1;", "9"),
        ('{ var s = "a"; fun f() { s += "b"; } f(); print s; }', "ab"),
        ("var a = 1; fun f() { a = 9; return 1; } a += f(); print a;", "2"),
        ("var l = [1]; fun f(x) { write(x); return x; } print f(l)[f(0)] += f(2);", "[1]023"),
        (
            "class A {} var a = A(); a.x = 1; fun f() { write(0); return a; } print f().x -= 3;",
            "0-2",
        ),
        ("var x = [1, 2]; for (var x in x) write(x); print x;", "12[1, 2]"),
        ("for (var a in [1, 2]) for (var b in [3, 4]) write(a * b);", "3468"),
        ("var l = [1, 2, 3, 4]; for (var x in l) write(pop(l));", "43"),
        ("var l = [1, 2]; for (var x in l) { l = nil; write(x); x = 9; }", "12"),
        ("var m = {1: 0, 2: 0}; for (var k in m) { m[k + 2] = remove(m, 3 - k); write(k); }", "12"),
        ('for (var c in "aé€😀") write(len(c));', "1234"),
        ('for (var x in "") print 1; for (var x in {}) print 1; print 2;', "2"),
        ("var in = [1]; for (var in in in) print in;", "1"),
        ("var in = 0; for (in = 1; in < 2; in += 1) print in;", "1"),
        ("fun import(as) { print as; } import(1);", "1"),
        ("fun finally() { print 1; } try {} catch (e) {} finally();", "1"),
        ("var throw = 1; throw -= 3; print throw;", "-2"),
        ("fun f() { var x = 1; try { return x; } finally { x = 2; } } print f();", "1"),
        ("class A { init() { try { return; } finally { write(1); } } } print A();", "1A instance"),
        ("try { try { throw 1; } catch (e) { e += 1; throw e; } } catch (e) { print e; }", "2"),
    ],
)
def test_program(source, printed):
    assert output(source) == [printed]


def test_only_containers_can_be_looped_over():
    error = failure("\nfor (var x in 3) {}")
    message = "Only lists, maps, strings, coroutines and channels can be looped over."
    assert str(error) == f"{message}\n[line 2] in script"
    assert error.__notes__ == ["It was the number 3."]


def test_escapes():
    with VM() as vm:
        vm.run(r"""var s = e"a\n\t\r\0\e\"\'\\//\x41\xff\u00e9\u{1F600}é""" + '\\\nb\nc";')
        assert vm["s"] == "a\n\t\r\0\x1b\"'\\//A\udcffé😀éb\nc"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (r'e"\q";', r"Unknown escape '\q'."),
        (r'e"\x4";', r"Expect two hex digits after '\x'."),
        (r'e"\u{}";', r"Expect four hex digits after '\u', or up to six in braces."),
        (r'e"\ud800";', r"'\ud800' is not a Unicode character."),
        (r'e"\u{110000}";', r"'\u{110000}' is not a Unicode character."),
        (r'e"\033";', r"There are no octal escapes; use '\x'."),
        (r'e"a\";', "Error: Unterminated string."),
        ('e"a\\', "Error: Unterminated string."),
        ("print 1e;", "at 'e': Expect ';' after value."),
        ("print 1.e3 4;", "at '4': Expect ';' after value."),
        ("a + b += 1;", "at '+=': Invalid assignment target."),
        ("f() %= 1;", "at '%=': Invalid assignment target."),
        ("print {1, 2};", "at ',': Expect ':' after map key."),
        ("print {1: 2;", "at ';': Expect '}' after map entries."),
        ("for (;; {}) {}", "at '{': Expect expression."),
        ("for (;;) fun f() {}", "at 'fun': Expect expression."),
        ("for (x in y) {}", "at 'x': Expect 'var' before the loop variable."),
        ("for (;;) fun () { break; };", "at 'break': Can't use 'break' outside of a loop."),
        ("try {} finally print 1;", "at 'print': Expect '{' after 'finally'."),
        ('{ import "a.lox"; }', "at 'import': Can't import except at the top level."),
        ("print " + "fun () { return " * 200, "Can't nest more than 500 levels deep."),
        ("print " + "{1: " * 501, "Can't nest more than 500 levels deep."),
    ],
    ids=lambda text: text[:30],
)
def test_errors(source, message):
    with pytest.raises(CompileError) as caught:
        compile_lox(source, "a.lox")
    assert str(caught.value).split("\n")[0].endswith(message)


def test_finally_agrees_with_python_for_every_way_out_of_each_block():
    ways = {"pass": "", "break": "break;", "continue": "continue;", "return N": "return N;"}
    ways["raise Exception(N)"] = "throw N;"
    lox = """for (var turn in [0, 1]) {
        try { try { push(log, 1); %s } catch (e) { push(log, e); %s } finally { push(log, 3); %s } }
        finally { try { push(log, 4); } finally {} %s }
        push(log, 5); }"""
    python = """def f(log):
      for turn in 0, 1:
        try:
            try: log.append(1); %s
            except Exception as e: log.append(e.args[0]); %s
            finally: log.append(3); %s
        finally: log.append(4); %s
        log.append(5)"""
    cases = [it for it in itertools.product(ways, repeat=4) if "raise" in it[0] or it[1] == "pass"]
    source, expected = "", []
    for case in cases:

        def filled(text, words):
            return text % tuple(word.replace("N", str(at)) for at, word in enumerate(words, 6))

        scope, log = {}, []
        exec(filled(python, case), scope)
        try:
            log.append(scope["f"](log) or 0)
        except Exception as error:
            log.append(-error.args[0])
        expected.append(str(log))
        source += f"fun f(log) {{ {filled(lox, map(ways.get, case))} }} var log = [];"
        source += "try { push(log, f(log) or 0); } catch (e) { push(log, -e); } print log;"
    assert output(source) == expected


def test_nested_finally_blocks_grow_the_code_in_proportion():
    def size(depth):
        body = "if (a) break; if (a) continue; if (a) return 1;"
        source = f"try {{ {body} " * depth + f"}} finally {{ {body} }}" * depth
        source += f"try {{ {body} }} finally {{ " * depth + "}" * depth
        return len(compile_lox(f"fun f(a) {{ while (a) {{ {source} }} }}", "a").subs[1].code)

    assert size(30) - size(20) == size(20) - size(10)


@pytest.mark.parametrize(
    ("handler", "lines"),
    [
        ("finally { try { throw 2; } catch (e) {} }", [1, 2]),
        ("catch (e) { try { throw 2; } catch (e) {}\nthrow e; }", [1, 2]),
        ("catch (e) { e = e;\nthrow e; }", [3]),
        ("catch (e) {\nfun () { throw e; }(); }", [3, 3]),
    ],
)
def test_the_traceback_of_what_is_thrown_again(handler, lines):
    error = failure("fun f() { throw 1; }\ntry { f(); } " + handler)
    assert (error.value, [frame.line for frame in error.traceback]) == (1, lines)
