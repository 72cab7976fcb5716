"""What SOM's library does with booleans and symbols, once it is compiled."""

import io

from interp import VM
from interp.som import Som
from jit.ir.printer import listing
from jit.options import JitOptions
from tests.interp.som.running import LIBRARY


def compiled(body, true="", false="", folder=None):
    """Gives the sum of the body over 6,000 turns, and the loop's units."""
    for name, methods in (("True", true), ("False", false)) if folder else ():
        (folder / f"{name}.som").write_text(f"{name} = ( {methods} )")
    source = f"| sum | sum := 0. 1 to: 6000 do: [ :i | sum := sum + ({body}) ]. sum println"
    stdout, options = io.StringIO(), JitOptions(blocking=True, strict=True, explains=True)
    with VM(jit=options, stdout=stdout) as vm:
        vm.run(source, lang=Som([folder, LIBRARY] if folder else [LIBRARY]))
        return int(stdout.getvalue()), [it for it in vm.jit.compilations if it.is_loop]


def test_a_method_that_has_never_run_is_left_out_until_it_does(tmp_path):
    total, (first, second) = compiled("(i < 4001) n", "n = ( ^ 1 )", "n = ( ^ 10 )", tmp_path)
    assert total == 24000
    assert [str(call.sub) for call in first.inlinings] == ["True>>n"]
    assert [call.refusal for call in second.inlinings] == ["", ""]


def test_true_and_false_have_one_path_to_a_method_that_they_share():
    total, (unit,) = compiled("(i & 1 = 0) value ifTrue: [ 1 ] ifFalse: [ 10 ]")
    assert total == 33000
    assert [str(call.sub) for call in unit.inlinings] == ["Object>>value"]


def test_a_constant_symbols_text_is_a_constant():
    total, (unit,) = compiled("#four length")
    assert total == 24000 and "call" not in listing(unit.blocks)
