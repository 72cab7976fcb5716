"""What an uncaught runtime error says of the values, after clox's own lines."""

import pytest

from interp import VM, GuestError

SHAPES = """\
class Box { init(width) { this.width = width; } area() {} }
class Cube < Box { volume() { super.aera(); } }
fun pair(a, b) {}
var total = 0;
"""
LONG = "a long string, of which only the start is shown"


@pytest.fixture(scope="module")
def vm():
    with VM() as vm:
        vm.run(SHAPES)
        yield vm


def error_of(vm, source):
    with pytest.raises(GuestError) as caught:
        vm.run(source)
    return caught.value


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ('1 + "a";', 'They were the number 1 and the string "a".'),
        ("nil < 2.5;", "They were nil and the number 2.5."),
        ("Box + Box(1);", "They were the class Box and an instance of Box."),
        ("({}) * clock;", "They were a map and the built-in clock()."),
        (f'-"{LONG}";', f'It was the string "{LONG[:30]}...".'),
        ("[1]();", "It was a list."),
        ("3[0];", "It was the number 3."),
        ("nil.x;", "It was nil, which has no 'x'."),
        ("true.m();", "It was true, which has no 'm'."),
        ("pair(1);", "The call was to the function pair(a, b), from line 3."),
        ("Box();", "The call was to the function Box.init(width), from line 1."),
        ("Cube(1).area(2);", "The call was to the function Box.area(), from line 1."),
        ("class Plain {} Plain(1);", "The call was to the class Plain."),
        ("sqrt(1, 2);", "The call was to the built-in sqrt()."),
        ("trim();", "The call was to the built-in trim()."),
        ("[1, 2][2];", "The list has 2 items."),
        ("[1][5] = 0;", "The list has 1 item."),
        ('"abc"[-1];', "The string has 3 bytes."),
        ("[1][0.5];", "The index was the number 0.5."),
        ("totl = 1;", "Did you mean 'total'?"),
        ("fun f(count) { return cuont; } f(1);", "Did you mean 'count'?"),
        ("sqtr(2);", "Did you mean 'sqrt'?"),
        ('uper("a");', "Did you mean 'upper'?"),
        ("Box(1).widht;", "It was an instance of Box. Did you mean 'width'?"),
        ("Cube(1).volume();", "It was an instance of Cube. Did you mean 'area'?"),
        ("Box(1).zzz();", "It was an instance of Box."),
        ("try { -nil; } catch (e) { throw e; }", "It was nil."),
        ("try { -nil; } finally { try { -true; } catch (e) {} }", "It was nil."),
        ('try { -nil; } catch (e) {} throw "mine";', None),
        ("zzzzzz;", None),
        ("{ var qqq; } qqq;", None),
    ],
)
def test_the_note(vm, source, note):
    assert getattr(error_of(vm, source), "__notes__", [None]) == [note]


def test_it_follows_cloxs_lines_in_which_a_method_has_its_plain_name(vm):
    error = error_of(vm, "Cube(1).volume();")
    assert error.with_notes().splitlines() == [
        "Undefined property 'aera'.",
        "[line 2] in volume()",
        "[line 1] in script",
        "It was an instance of Cube. Did you mean 'area'?",
    ]
    assert error.traceback[0].qualified_name == "Cube.volume"
