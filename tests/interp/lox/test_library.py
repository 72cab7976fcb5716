"""The built-ins that are written in Lox, mostly against Python's."""

import decimal
import json
import math
import re
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from interp import VM, GuestError
from interp.lox import compile_lox, library
from tests import ROOT
from tests.interp.lox.running import failure, output
from tests.support.engines import JITS

SPACES = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
few = settings(max_examples=60)
finite = st.floats(allow_nan=False, allow_infinity=False)
edges = st.sampled_from(b"\0 a\x80\x85\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe2\xed\xf0\xf4\xf5")
any_bytes = st.lists(edges).map(lambda it: bytes(it).decode(errors="surrogateescape"))
documents = st.recursive(
    st.none() | st.booleans() | finite | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def call():
    with VM(jit=False) as vm:
        vm.run("".join(f"{name};" for name in library.EXPORTS))
        yield vm.call


@few
@given(any_bytes | st.text(SPACES + "aé\u200b\x1c"))
def test_characters_and_trimming(call, text):
    assert call("char_count", text) == len(text)
    assert call("trim", text) == text.strip(SPACES)
    assert call("pad_left", text, 9) == text.rjust(9)
    assert call("pad_right", text, 9, "é") == text.ljust(9, "é")
    assert call("replace", text, "a", "aa") == text.replace("a", "aa")


def test_every_space_and_every_case(call):
    assert call("trim", SPACES + "a b" + SPACES) == "a b"
    cased = [c for c in map(chr, range(sys.maxunicode + 1)) if c.swapcase() != c or c.istitle()]
    text = " ".join(cased) + "1\udcff"
    assert (call("upper", text), call("lower", text)) == (text.upper(), text.lower())


@few
@given(finite | st.integers(-9999, 9999).map(lambda n: n / 64), st.integers(0, 6))
@example(0.49999999999999994, 0)
@example(2.0**52 + 1, 0)
@example(-2.5, 0)
@example(-0.125, 2)
@example(2.675, 2)
def test_round_is_exact_and_takes_ties_away_from_zero(call, x, digits):
    context = decimal.Context(prec=400, rounding=decimal.ROUND_HALF_UP)
    exact = context.quantize(decimal.Decimal(x), decimal.Decimal(10) ** -digits)
    assert repr(call("round", x, digits)) == repr(float(exact) + 0.0)


def test_round_keeps_what_is_no_finite_number():
    assert output("print [round(1/0), round(-1/0, 2), round(0/0), round(0/0, 2)];") == [
        "[inf, -inf, nan, nan]"
    ]


def test_a_seed_fixes_the_sequence_in_every_tier_and_across_programs():
    draw = "for (var i = 0; i < 3; i += 1) print random();"
    runs = [output("seed_random(1);", draw, draw, jit=JITS[it]) for it in ("no-jit", "stress")]
    assert runs[0] == runs[1] == output(f"random(); seed_random(1); {draw} {draw}")
    assert len(set(runs[0])) == 6 and output(draw) != output(draw)


@pytest.mark.parametrize("reseeds", [False, True])
def test_random_pairs_are_uniform_even_from_adjacent_seeds(call, reseeds):
    call("seed_random", "test")
    cells = [0] * 25
    for turn in range(0, 2500, 2):
        x, y = (reseeds and call("seed_random", turn + it) or call("random") for it in (0, 1))
        assert 0 <= x < 1
        cells[int(x * 5) * 5 + int(y * 5)] += 1
    assert sum((count - 50) ** 2 / 50 for count in cells) < 51.2  # chi-squared at 0.1%


@settings(max_examples=30)
@given(documents, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_json_agrees_with_python(call, document, indent, is_ascii):
    text = json.dumps(document, indent=indent, ensure_ascii=is_ascii)
    assert repr(call("parse_json", "\ufeff" * is_ascii + text)) == repr(document)
    written = call("to_json", document, indent)
    read = json.loads(written, parse_int=float)
    assert repr(read) == repr(document)
    separators = None if indent is not None else (",", ":")
    expected = json.dumps(document, indent=indent, ensure_ascii=False, separators=separators)
    assert re.sub(r"\d[\d.e+-]*", "0", written) == re.sub(r"\d[\d.e+-]*", "0", expected)


PIECES = [*'[]{},:"\\ \n\f0123-+.eEué', "true", "null", '"a"', "\\u00e9", "\\n", '{"a":', "NaN"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_json_is_refused_when_python_refuses_it(call, text):
    try:
        expected = json.loads(text, parse_int=float, parse_constant=int)
    except ValueError:
        with pytest.raises(GuestError, match=r"^parse_json\(\) expects .* at line \d, column"):
            call("parse_json", text)
    else:
        assert call("parse_json", text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'"\ud83d\uDE00\/"', "😀/"),
        (r'"\ud83d\u0041\ude00\ud83d"', "\ufffdA\ufffd\ufffd"),
        (r'"\u007f\u0080\u07ff\u0800\uffff\udbff\udfff"', "\x7f\x80\u07ff\u0800\uffff\U0010ffff"),
        ('{"a": 1, "a": 1E400}\r\n', {"a": math.inf}),
    ],
)
def test_json_corners(call, text, expected):
    assert call("parse_json", text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a value at line 1, column 1"),
        ('[\r\n "é" 1]', "',' or ']' at line 2, column 6"),
        ("[1,]", "a value at line 1, column 4"),
        ('{"a":1,}', "a key in double quotes at line 1, column 8"),
        ('{"a" 1}', "':' at line 1, column 6"),
        ("01", "the end of the text at line 1, column 2"),
        ("1.e1", "a digit at line 1, column 3"),
        ('"\\', "a valid escape at line 1, column 2"),
        ('"\\u12', "a hex digit at line 1, column 6"),
        ('"\udcc3"', "UTF-8 at line 1, column 2"),
        ("[" * 10_001, "at most 10000 levels of nesting at line 1, column 10001"),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_bad_json(call, text, message):
    with pytest.raises(GuestError) as caught:
        call("parse_json", text)
    assert caught.value.message == f"parse_json() expects {message}."


def test_json_takes_plain_keys_shared_parts_and_deep_nesting():
    deep = "[" * 10_000 + "]" * 10_000
    assert output(
        "var l = []; print to_json({1: l, true: l, nil: -0});",
        f'print to_json(parse_json("{deep}"));',
    ) == ['{"1":[],"true":[],"null":-0}', deep]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("to_json([0/0]);", "to_json() can't write nan."),
        ("to_json({1/0: 1});", "to_json() can't write inf as a key."),
        ("to_json({[]: 1});", "to_json() can't write a list as a key."),
        ('to_json({1: 1, "1": 2});', 'to_json() can\'t write two keys as "1".'),
        ("class A {} to_json(A());", "to_json() can't write A instance."),
        ("to_json(chr(200));", "to_json() can't write a string that isn't UTF-8."),
        (
            "var m = {}; m[1] = [m]; to_json(m);",
            "to_json() can't write a map that contains itself.",
        ),
        ("var l; for (;;) to_json(l = List(1, l), -1);", "to_json() expects a value and perhaps"),
        ("var l; for (var i in List(10001, 0)) l = [l]; to_json(l);", "to_json() can't nest more"),
        ('pad_left("", 1, "ab");', "pad_left() expects a string, a whole number and perhaps one"),
        ('replace("a", "", "b");', "replace() expects a string, a part that isn't empty"),
        ("round(1, 0.5);", "round() expects a number and perhaps a count of digits"),
        ("trim();", "Expected 1 arguments but got 0."),
    ],
)
def test_errors_read_like_those_of_a_native_built_in(source, message):
    first, *trace = str(failure(source)).split("\n")
    assert first.startswith(message) and trace[0] == "[line 1] in script"


@pytest.mark.parametrize("name", sorted(set(library.EXPORTS) - {"random", "to_json"}))
def test_a_wrong_argument_names_the_function(call, name):
    count = {"replace": 3, "pad_left": 2, "pad_right": 2}.get(name, 1)
    with pytest.raises(GuestError, match=rf"^{name}\(\) expects "):
        call(name, *[[]] * count)


def test_the_manual_lists_the_library():
    manual = (ROOT / "docs/lox.md").read_text(encoding="utf-8")
    assert [name for name in library.EXPORTS if f"`{name}(" not in manual] == []


@pytest.mark.parametrize(
    ("source", "subs"),
    [
        ("fun f(trim) { return trim.round; }", ["f"]),
        ("fun f() { trim(); } fun trim() {} trim();", ["f", "trim"]),
        ("var round = 0; round = round + 1;", []),
        ("var values = values({});", ["values"]),
        ("pad_left;", ["pad_left", "(text.padding)", "char_count"]),
    ],
)
def test_a_program_gets_only_what_it_needs(source, subs):
    assert [sub.name for sub in compile_lox(source, "a.lox").subs[1:]] == subs


def test_redefining_built_ins_breaks_neither_the_library_nor_loops():
    spoil = "var len; var keys; var type; var push; fun join() {} fun char_count() {}"
    use = 'for (var k in {"a": 1}) print pad_left(upper(k), 2) + to_json(values({1: 2}));'
    assert output(spoil + use) == output(spoil, use) == output(use, spoil, use)[1:] == [" A[2]"]


def test_the_library_replaces_no_definition_and_costs_no_ops():
    assert output("fun trim(s) { return 1; }", 'print trim("");') == ["1"]
    assert output("trim = nil;", "print trim;") == ["nil"]
    counts = []
    for name in ("char_count", "mine"):
        with VM(max_ops=1000) as vm:
            vm.register(name, lambda text: 7)
            vm.run(f'var x = {name}("");')
            counts.append(vm.ops)
            vm.run('var y = pad_left("", 1);')
            assert (vm["x"], vm["y"]) == (7, " ")
    assert counts[0] == counts[1]
