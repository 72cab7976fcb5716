"""Numbers to text and back, and arithmetic, against Python."""

import locale
import math
import shutil
import struct
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from interp import VM, GuestError
from tests.fuzz import reference
from tests.fuzz.generator import DOUBLE_EDGES, WHOLE_EDGES

BINARY = "add sub mul div idiv mod eq lt le shl shr ushr wrap_mul".split()
doubles = st.floats() | st.binary(min_size=8, max_size=8).map(lambda b: struct.unpack("d", b)[0])
integers = st.integers(-(2**63), 2**63 - 1) | st.sampled_from(WHOLE_EDGES) | st.integers(-70, 70)
numbers = doubles | integers | integers.map(float) | st.sampled_from(DOUBLE_EDGES)


@pytest.fixture(scope="module")
def vm():
    subs = (f".sub op_{name} a b\nload a\nload b\n{name}\nret\n.end\n" for name in BINARY)
    with VM(jit=False) as vm:
        vm.run("".join(subs), lang="asm")
        yield vm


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
            vm.run('var all = [fixed(1.5, 2), num("2.25"), num("2,25"), str(0.1 + 0.2)];')
            assert vm["all"] == ["1.50", 2.25, None, "0.30000000000000004"]
        assert locale.str(1.5) == "1,5"
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
