"""Numbers to text and back, and arithmetic, against Python."""

import ctypes
import locale
import math
import random
import shutil
import struct
import subprocess
from fractions import Fraction

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from interp import VM, GuestError
from tests.fuzz import reference
from tests.fuzz.generator.expressions import DOUBLE_EDGES, WHOLE_EDGES

BINARY = "add sub mul div idiv mod eq lt le shl shr ushr wrap_mul".split()
doubles = st.floats() | st.binary(min_size=8, max_size=8).map(lambda b: struct.unpack("d", b)[0])
integers = st.integers(-(2**63), 2**63 - 1) | st.sampled_from(WHOLE_EDGES) | st.integers(-70, 70)
numbers = doubles | integers | integers.map(float) | st.sampled_from(DOUBLE_EDGES)


@pytest.fixture(scope="module")
def vm():
    subs = (f".sub op_{name} a b\nload a\nload b\n{name}\nret\n.end\n" for name in BINARY)
    with VM(jit=False) as vm:
        vm.run("".join(subs), lang="asm")
        vm.run("""
            fun each(f, x) { for (var i = 0; i < len(x); i = i + 1) x[i] = f(x[i]); return x; }
            fun pairs(f, x, y) { fun with(it) { return f(it, y); } return each(with, x); }
        """)
        yield vm


def many_doubles(count, seed=1):
    """Of any bits, of few digits, of few bits, and subnormal."""
    chance = random.Random(seed)
    found = [*struct.unpack(f"{count}d", chance.randbytes(8 * count))]
    for _ in range(count):
        digits = chance.randrange(10 ** chance.randint(1, 18))
        found.append(float(f"{digits}e{chance.randint(-25, 10)}"))
        found.append(
            -math.ldexp(chance.getrandbits(chance.randint(1, 53)), chance.randint(-60, 30))
        )
    found += [5e-324 * number for number in range(count // 10)]
    return [each for each in found if math.isfinite(each)]


def test_many_doubles_print_with_pythons_digits_and_read_back(vm):
    values = many_doubles(20_000)
    texts = vm.call("each", vm["str"], values)
    assert texts == [reference.show_double(x) for x in values]
    assert vm.call("each", vm["num"], texts) == values


def test_numerals_at_and_beside_a_tie_read_as_pythons(vm):
    texts = [f"{2**53 + 1 + 2 * n}{tail}" for n in range(4) for tail in ("", ".0", ".01", "e0")]
    for x in many_doubles(2000):
        tie = (Fraction(abs(x)) + Fraction(math.nextafter(abs(x), 0))) / 2
        power = math.floor(math.log10(abs(x) or 1)) - 17
        texts += [f"{int(tie / Fraction(10) ** power) + step}e{power}" for step in (0, 1)]
    assert vm.call("each", vm["num"], texts) == [float(text) for text in texts]


@pytest.mark.parametrize("digits", [0, 1, 2, 3, 6, 15, 18, 19])
def test_fixed_rounds_ties_and_near_ties_as_python_does(vm, digits):
    values = many_doubles(1000) + [(n + 0.5) / 10**digits for n in range(2000)]
    assert vm.call("pairs", vm["fixed"], values, digits) == [f"{x:.{digits}f}" for x in values]


@pytest.mark.parametrize("y", [2.0, 0.5, 3.0])
def test_pow_is_libms_to_the_last_bit(vm, y):
    values = many_doubles(10_000) + DOUBLE_EDGES + [n * 0.37 for n in range(50_000)]
    power = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)(("pow", ctypes.CDLL(None)))
    expected = [power(x, y).hex() for x in values]
    assert [each.hex() for each in vm.call("pairs", vm["pow"], values, y)] == expected


@pytest.mark.parametrize("n", [0, 9, 10, 99, 100, -1, -9, -10, -11, -100, 2**63 - 1, -(2**63)])
def test_an_integer_prints_as_pythons(vm, n):
    assert vm.call("str", n) == str(n)


@settings(max_examples=500)
@given(doubles)
@example(1e21)
@example(1e23)
@example(999999999999999900000.0)
@example(1.7976931348623157e308)
def test_a_double_prints_with_pythons_digits(vm, x):
    text = vm.call("str", x)
    assert text == reference.show_double(x)
    assert repr(float(text)) == repr(vm.call("num", text)) == repr(x)


def test_powers_of_two_and_ten_and_their_neighbours(vm):
    powers = [2.0**n for n in range(-1074, 1024)] + [float(f"1e{n}") for n in range(-323, 309)]
    for power in powers:
        for x in (math.nextafter(power, 0), power, math.nextafter(power, math.inf)):
            assert vm.call("str", x) == reference.show_double(x)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"0019..eE+-__ \t\n\0xp(,", "inf", "inity", "NaN"]), max_size=7))
def test_num_reads_what_python_does(vm, pieces):
    text = "".join(pieces)
    assert repr(vm.call("num", text)) == repr(reference.parse(text.encode()))


@given(doubles, st.integers(0, 20) | st.integers(0, 1100))
@example(-1.7976931348623157e308, 1100)
def test_fixed_rounds_as_python_does(vm, x, digits):
    assert vm.call("fixed", x, digits) == f"{x:.{digits}f}"


@settings(max_examples=500)
@given(numbers, numbers)
def test_arithmetic(vm, a, b):
    for name in BINARY:
        try:
            expected = reference.SIMPLE[name](a, b)
        except reference.Throw as throw:
            expected = throw.value.decode()
        try:
            actual = vm.call(f"op_{name}", a, b)
        except GuestError as error:
            actual = error.value
        assert (name, repr(actual)) == (name, repr(expected))


def test_the_hosts_locale_changes_no_number(tmp_path, monkeypatch):
    command = ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "comma"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("localedef can't make a locale with a decimal comma")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "comma")
    try:
        with VM() as vm:
            vm.run('var all = [fixed(1.5, 20), num(" 2.25"), num("2,25"), str(0.1 + 0.2)];')
            assert vm["all"] == ["1.5" + "0" * 19, 2.25, None, "0.30000000000000004"]
        assert locale.str(1.5) == "1,5"
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


@pytest.mark.parametrize("y", [1.0, 3.0, 7.0, 1000003.0, 2.0**31 - 1, 2.0**53 + 2, 0.1, math.inf])
def test_a_remainder_is_exact_where_the_quotient_rounds_up(vm, y):
    chance = random.Random(1)
    multiples = [min(y, 1e18) * chance.getrandbits(bits) for bits in range(1, 60) for _ in range(9)]
    values = [math.nextafter(x, toward) for x in multiples for toward in (0, x, math.inf)]
    assert vm.call("pairs", vm["op_mod"], values, y) == [x % y for x in values]
