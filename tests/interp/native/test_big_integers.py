"""Integers beyond 64 bits, against Python's."""

import io
import json
import math
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interp import VM, Builder, GuestError, LimitError
from interp.bytecode.assembler import assemble
from interp.bytecode.disassembler import disassemble
from tests.fuzz import reference
from tests.fuzz.generator.expressions import BIG_EDGES, DOUBLE_EDGES, WHOLE_EDGES
from tests.support.engines import JITS, MODES

BINARY = """big_add big_sub big_mul big_idiv add sub mul div idiv mod eq ne lt le gt ge
    band bor bxor shr shl ushr wrap_add""".split()
UNARY = "neg bnot to_int to_float big_int".split()
LIMBS = [0, 1, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]  # where carries and guesses go wrong


def from_limbs(limbs):
    return sum(limb << 32 * at for at, limb in enumerate(limbs))


sizes = st.lists(st.sampled_from(LIMBS) | st.integers(0, 2**32 - 1), max_size=7).map(from_limbs)
integers = sizes | sizes.map(lambda n: -n) | st.sampled_from(WHOLE_EDGES + BIG_EDGES)
numbers = integers | integers.map(reference.double) | st.sampled_from(DOUBLE_EDGES)


def operand(name):
    """Python can't pass a big integer, so every integer comes as text."""
    return f"load_global number\nload {name}\ncall 1\n"


SUBS = """
.sub number x
    load_global type
    load x
    call 1
    push "string"
    ne
    load x
    swap
    jump_if_true done
    big_int
done:
    ret
.end
.sub read x
    load x
    big_int
    ret
.end
"""
SUBS += "".join(
    f".sub op_{name} a b\n{operand('a')}{operand('b') * (name not in UNARY)}{name}\nret\n.end\n"
    for name in [*BINARY, *UNARY, "big_shl"]
)
FUNCTIONS = """
    fun text(a) { return str(number(a)); }
    fun same_key(a, b) { var m = Map(); m[number(a)] = 1; return has(m, number(b)); }
    fun sorted(x) {
      for (var i = 0; i < len(x); i = i + 1) x[i] = number(x[i]);
      sort(x);
      return x;
    }
"""


def new_vm(mode="no-jit", **limits):
    runcore, jit = MODES[mode]
    vm = VM(runcore=runcore, jit=JITS[jit], **limits)
    vm.run(SUBS, lang="asm")
    vm.run(FUNCTIONS)
    return vm


@pytest.fixture(scope="module", params=["no-jit", "eager", "gcdebug"])
def vm(request):
    with new_vm(request.param) as vm:
        yield vm


@pytest.fixture(scope="module")
def plain():
    with new_vm() as vm:
        yield vm


def passed(number):
    return str(number) if type(number) is int else number


def check(vm, name, *inputs):
    try:
        expected = reference.SIMPLE[name](*inputs)
    except reference.Throw as throw:
        expected = throw.value.decode()
    try:
        actual = vm.call(f"op_{name}", passed(inputs[0]), passed(inputs[-1]))
    except GuestError as error:
        actual = error.value
    assert (name, inputs, repr(actual)) == (name, inputs, repr(expected))


@settings(max_examples=40)
@given(numbers, numbers, st.integers(-1, 200))
def test_every_op(vm, a, b, count):
    for name in BINARY:
        check(vm, name, a, b)
    for name in UNARY:
        check(vm, name, a)
    check(vm, "big_shl", a, count)
    check(vm, "shr", a, count)


def test_division_where_the_guess_is_too_large(plain):
    """Among these are guesses that overflow a limb, and that need one and two corrections."""
    edges = [0, 2**31, 2**32 - 1]
    divisors = [from_limbs(limbs) for limbs in product(edges, edges, [1, *edges[1:]])]
    for divisor, high, low in product(divisors, [1, 2**31, 2**32 - 3, 2**32 - 1], [0, 2**32 - 1]):
        multiple = divisor * from_limbs([low, high])
        for a, b in (multiple, -divisor), (multiple - 1, divisor), (1 - multiple, divisor):
            check(plain, "big_idiv", a, b)
            check(plain, "mod", a, b)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tie_rounds_to_even_and_compares_exactly(plain, sign):
    for bits in [*range(64, 130), 1023, 1024, 1025, 1100]:
        for halves, nudge in product((2**53 + 1, 2**53 + 3, 2**54 - 1, 2**54), (-1, 0, 1)):
            n = sign * ((halves << bits - 54) + nudge)
            check(plain, "to_float", n)
            check(plain, "lt", n, reference.double(n))
            check(plain, "eq", reference.double(n), n)


@settings(max_examples=50)
@given(st.lists(numbers.filter(lambda x: x == x), min_size=2, max_size=6))
def test_keys_and_order(plain, values):
    a, b = values[:2]
    for other in (a, b, reference.double(a)):
        assert plain.call("same_key", passed(a), passed(other)) == (a == other)
    assert repr(plain.call("sorted", [*map(passed, values)])) == repr(sorted(values))


def test_text_round_trips_at_every_length(plain):
    for n in (base**power + step for base in (2, 10) for power in range(130) for step in (-1, 0)):
        assert plain.call("text", str(n)) == str(n)
        assert plain.call("text", f"-00{n}") == str(-n)


@pytest.mark.parametrize("text", ["", "-", "+1", "--1", " 1", "1.0", "1e3", "1_0", "0x1", "1n"])
def test_other_text_is_an_error(plain, text):
    with pytest.raises(GuestError) as caught:
        plain.call("read", text)
    assert caught.value.message == f"Can't read '{text}' as an integer."


def test_results_take_the_smallest_form(plain):
    """Only a small or a wide integer can be an operand of `wrap_add`."""
    for n in WHOLE_EDGES:
        assert plain.call("op_wrap_add", str(n), "0") == n
    assert plain.call("op_big_shl", "0", str(2**100)) == 0
    assert plain.call("op_shr", str(-(2**100)), str(2**100)) == -1


HUGE = 7**20_000  # more digits than Python converts


@pytest.mark.parametrize("n", [2**63, -(2**63) - 1, 2**95, -(2**95), -HUGE], ids=range(5))
@pytest.mark.parametrize("jit", ["no-jit", "eager"])
def test_a_constant_survives_the_disassembler(n, jit):
    builder = Builder()
    builder.main.emit("push", n)
    builder.main.emit("store_global", "n")
    with VM(jit=JITS[jit]) as vm:
        vm.load(assemble(disassemble(builder.build()), "again.txt"))()
        assert vm["n"] == n


def test_the_tools_show_a_huge_integer_briefly(tmp_path, capsys):
    path, brief = tmp_path / "a.heapsnapshot", "<integer of 50,001 bits>"
    code = f"map, dup, store_global m, push 1, push 50000, big_shl, push {2**70}n, set_index"
    with VM(runcore="trace") as vm:
        vm.run(code.replace(",", "\n"), lang="asm")
        vm.heap_snapshot().save(path)
    assert f"[{{}}, {brief}, {2**70}n]" in capsys.readouterr().err
    assert f"[{brief}]" in json.loads(path.read_text())["strings"]


@pytest.mark.parametrize("count", [2**27, 2**40, 2**63 - 1, 2**100])
def test_a_huge_result_is_out_of_memory(count):
    with new_vm(max_heap=1 << 20) as vm, pytest.raises(LimitError, match="Out of memory"):
        vm.call("op_big_shl", "1", str(count))


@pytest.mark.parametrize(
    "slow", ["dup, big_mul", "dup, push 40000000, shr, mod", "print", "load_global digits, big_int"]
)
def test_a_timeout_stops_an_op_that_would_take_hours(slow):
    """The program has no call or loop, so only the op itself can notice."""
    code = f"push 1, push 80000000, big_shl, bnot, {slow}"
    with VM(timeout=0.05, jit=False, stdout=io.BytesIO()) as vm:
        vm["digits"] = "7" * 20_000_000 * ("digits" in slow)
        with pytest.raises(LimitError, match="Time limit"):
            vm.run(code.replace(",", "\n"), lang="asm")


def test_maths_takes_the_nearest_double(plain):
    plain.run('var n = read("1" + join(List(40, "0"), "")); var m = op_big_shl(n, 1000);')
    plain.run("var all = [sqrt(n), abs(m), min(n, m), max(n, 1), fixed(m, 1)];")
    assert plain["all"] == [1e20, math.inf, 10**40, 10**40, "inf"]
