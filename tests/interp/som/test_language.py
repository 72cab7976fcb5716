"""SOM's syntax, its primitives and its errors."""

import io
import math
import re

import pytest

from interp import VM, CompileError, GuestError, GuestExit
from tests.interp.som.running import CLASSES, OURS, TIERS, output


def table(text):
    return dict(re.findall(r"(.+?)\s+->  (.*)", text))


VALUES = table(r"""
2 + 3 * 4 max: 7 - -1  ->  20
1 "one" + "and" 2  ->  3
'a\tb\'\\' length  ->  5
#(1 -2.5 'a' #b #at:put: #+ #'c d' #(3))  ->  ( 1 -2.5 a b at:put: + c d ( 3 ) )
| a b | a := b := 2. a * b  ->  4
[ :a :b || c | c := a. c - b ] value: 5 with: 1  ->  4
[] value  ->  nil

false ifTrue: [ 1 ]  ->  nil
1 < 2 ifFalse: [ 1 ]  ->  nil
(1 < 2 and: [ 2 < 1 ]) or: [ 7 ]  ->  7
(3 ifNil: [ 4 ]) + (nil ifNotNil: [ 10 ] ifNil: [ 20 ])  ->  23
| block | block := [ 9 ]. true ifTrue: block  ->  9
| t | t := ''. 7 downTo: 1 by: 3 do: [ :i | t := t + i ]. t  ->  741
| t | t := ''. 1 to: 2 do: [ :i | | x | t := t + x. x := i ]. t  ->  nilnil
| n | n := 3. 1 to: n do: [ :i | n := n + 1 ]. n  ->  6
| n | n := 0. [ n = 4 ] whileFalse: [ n := n + 1 ]. n  ->  4
| a | a := #(0 0). 1 to: 2 do: [ :i | a at: i put: [ i ] ]. a collect: [ :b | b value ]  ->  ( 1 2 )
| n get | n := 1. get := [ n ]. n := 2. get value  ->  2
#(1 2) do: [ :each | ^ each ]. 9  ->  1

9223372036854775807 + 1  ->  9223372036854775808
(1 << 70) - (1 << 70) + 1  ->  1
-9223372036854775808 / -1  ->  9223372036854775808
#(7 -7) collect: [ :n | '' + (n / 2) + (n / -2) + (n % 2) + (n rem: 2) ]  ->  ( 3-311 -331-1 )
7 // 2  ->  3.5
1 // 0 = Double PositiveInfinity  ->  true
(12 & 10) + (12 bitXor: 10)  ->  14
-1 >>> 1  ->  9223372036854775807
(1 << 70) >>> 69  ->  2
'' + 16 sqrt + ' ' + 2 sqrt + ' ' + 16.0 sqrt  ->  4 1.4142135623730951 4.0
'' + -1 as32BitUnsignedValue + 4294967295 as32BitSignedValue  ->  4294967295-1
1 atRandom  ->  0
(Integer fromString: '-123456789012345678901') + 1  ->  -123456789012345678900
(Double fromString: '2.5') + 1 asDouble  ->  3.5
Double fromString: 'x'  ->  NaN
-7.5 % 2  ->  -1.5
#(2.5 -2.5 2.4) collect: [ :x | x round ]  ->  ( 3 -2 2 )
-2.9 asInteger  ->  -2
0.0 sin + 0.0 cos  ->  1.0
0.00001  ->  1e-5
#(#+ #- #* #// #< #=) collect: [ :s | 3 perform: s withArguments: #(2) ]
    ->  ( 5 1 6 1.5 false false )
#(#+ #- #* #// #< #=) collect: [ :s | 1.5 perform: s withArguments: #(3) ]
    ->  ( 4.5 -1.5 4.5 0.5 true false )

'hello' primSubstringFrom: 2 to: 4  ->  ell
'é' length  ->  2
('a' + 'b') asSymbol == #ab  ->  true
#ab = 'ab' and: [ #ab hashcode = 'ab' hashcode ]  ->  true
#('aé' 'a1' '') collect: [ :s | s isLetters ]  ->  ( true false false )
#('12' '1 ') collect: [ :s | s isDigits ]  ->  ( true false )
#(' \n' ' a') collect: [ :s | s isWhiteSpace ]  ->  ( true false )

(Square of: 3) area  ->  9
((Shape of: 1) + (Shape of: 2)) size  ->  3
(Shape of: 1) < (Shape of: 2) ifTrue: [ #less ]  ->  less
| n | n := Shape made. Square of: 1. Shape made == n  ->  true
'' + Shape new restart  ->  again
Square new turn: 1 by: 2  ->  turn:by:2
Square new perform: #spin  ->  spin0
(Square of: 3) perform: #area inSuperclass: Shape  ->  3
#(1 1.0 'a' #a #()) collect: [ :x | x class ]  ->  ( Integer Double String Symbol Array )
'' + [] class + [ :a | ] class + [ :a :b | ] class  ->  Block1Block2Block3
[ :a :b | a - b ] perform: #value:with: withArguments: #(5 3)  ->  2
'' + Square class superclass + ', ' + Square class class  ->  Shape class, Metaclass
'' + Object class superclass + Object superclass  ->  Classnil
'' + Square fields + Square class fields + Class fields  ->  ( size colour )( made )( )
Symbol methods collect: [ :m | '' + m class + m holder + m signature ]
    ->  ( PrimitiveSymbolasString )
(Square methods at: 1) invokeOn: (Square of: 4) with: #()  ->  16
| s | s := Square of: 5. s instVarAt: 2 put: 6. (s instVarAt: 1) * (s instVarNamed: #colour)  ->  30
| o | o := Object new. o hashcode = (system fullGC and: [ o hashcode ])  ->  true
Square new objectSize - Shape new objectSize  ->  8

| a | a := #(1). system global: #Kept put: a. Kept == a and: [ (system global: #Kept) == a ]
    ->  true
'' + (system hasGlobal: #Absent) + (system load: #Absent) + (system global: #Absent)
    ->  falsenilnil
system time * 1000 <= system ticks  ->  true
system loadFile: 'pyproject.toml'  ->  nil
""")
ERRORS = table(r"""
#(1) at: 0  ->  Index 0 is not valid for an array of length 1.
#(1) at: 2 put: 0  ->  Index 2 is not valid for an array of length 1.
#(1) at: nil  ->  Index nil is not valid for an array of length 1.
Array new: -1  ->  An array can't have the length -1.
Array new: nil  ->  An array can't have the length nil.
1 + nil  ->  Expected a number, but got an instance of Nil.
1 / nil  ->  Expected a number, but got an instance of Nil.
1 / 0  ->  Division by zero.
'a' concatenate: 1  ->  Expected a string, but got an instance of Integer.
'ab' primSubstringFrom: 1 to: 3  ->  The range from 1 to 3 is not within a string of length 2.
Integer fromString: 'x'  ->  Can't read 'x' as an integer.
[] value: 1  ->  The block takes 0 argument(s), but got 1.
1 perform: #+  ->  Wrong number of arguments for #+: expected 1, but got 0.
Shape new native  ->  This VM has no primitive for Shape>>native.
True new ifTrue: [ 1 ]
    ->  #ifTrue: with a literal block is compiled to jumps, so an instance of True can't answer it.
| f | f := [ f value ]. f value  ->  Stack overflow.
""")
REFUSALS = {
    "1 +\n)": "2:1: expected an expression, but found ')'",
    "'open": "1:1: this string runs to the end of the text",
    r"'\q'": r"1:1: unknown escape sequence '\q'",
    "^ 1. 2": "1:6: expected the end of the text, but found '2'",
    "[ :self | ]": "1:4: 'self' can't be the name of a variable",
    "{add 1 2}": "1:1: expected an expression, but found '{'",
    "nil _class": "1:5: expected the end of the text, but found '_'",
    "A = ( f = ( x := 1 ) )": "1:13: 'x' is no variable or field, so it can't be assigned",
    "A = B ( )": "1:5: there is no B.som on the class path",
    "A = A ( )": "1:5: A inherits from itself",
    "(" * 5000: " the code nests too deeply",
}
WORKOUT = [math.prod(range(280, 301)), sum(range(290)) + sum(i * i for i in range(290, 301))]
WORKOUT += [307, 300.5, "escaped", "turn:by:2"]


@pytest.fixture(scope="module")
def vm():
    with VM(jit=False, stdout=io.StringIO(), stderr=io.StringIO()) as shared:
        yield shared


@pytest.mark.parametrize("source", VALUES)
def test_value(vm, source):
    assert vm.text(vm.run(source, lang=OURS)) == VALUES[source]


@pytest.mark.parametrize("source", ERRORS)
def test_error(vm, source):
    with pytest.raises(GuestError) as caught:
        vm.run(source, lang=OURS)
    assert caught.value.message == ERRORS[source]
    assert "in Nil>>doIt" in str(caught.value) and ">>_" not in str(caught.value)


@pytest.mark.parametrize("source", REFUSALS, ids=lambda source: source[:20])
def test_refusal(source):
    with pytest.raises(CompileError) as caught:
        OURS.compile(source, "f")
    assert str(caught.value) == f"f:{REFUSALS[source]}"


@pytest.mark.parametrize("tier", TIERS)
def test_every_tier(tier):
    for _ in range(2 if tier == "cached" else 1):
        assert output(CLASSES / "Workout.som", tier).split() == [*map(str, WORKOUT)]


def test_printing():
    stderr = io.StringIO()
    source = "system errorPrint: 'a'. system errorPrintln: #b. 1 inspect halt.\n"
    source += "[ system printStackTrace ] value"
    assert output(source, stderr=stderr).splitlines() == [
        *("1", "BREAKPOINT"),
        *("  in [] in Nil>>doIt (<string>:2:10)", "  in Nil>>doIt (<string>:2:28)"),
    ]
    assert stderr.getvalue() == "ab\n"


@pytest.mark.parametrize("source", ["3 frob", "3 ifFalse: [ 1 ]", "nil to: 2 do: [ :i | ]", "Lost"])
def test_the_librarys_errors_say_where(source):
    stderr = io.StringIO()
    with pytest.raises(GuestExit) as caught:
        output(f"\n{source}", stderr=stderr)
    assert caught.value.code == 1
    assert stderr.getvalue().splitlines()[-1].startswith("  in Nil>>doIt (<string>:2:")


def test_an_override_that_is_bypassed_gets_a_warning():
    stderr = io.StringIO()
    source = "A = (\n== other = ( ^ true )\nifNil: b = ( ^ 1 ) run: all = ( (self == 1) println ) )"
    assert output(source, stderr=stderr) == "false\n"
    assert stderr.getvalue().splitlines() == [
        "<string>:2: warning: A>>== is bypassed, as #== is compiled to a test",
        "<string>:3: warning: A>>ifNil: is bypassed, as #ifNil: with literal blocks is compiled"
        " to a test",
    ]


def test_eval_gives_the_value_and_prints_nothing(capsys):
    with VM(jit=False) as vm:
        assert vm.eval("3 + 4", lang=OURS) == 7
    assert capsys.readouterr().out == ""
