"""Moves between the tiers."""

import io

from interp import VM, JitOptions
from interp.native.heap.state import COMPILED, PC_FLAGS
from interp.native.state.units import DeoptPoint


def test_invalidation_reads_no_header_of_an_inlined_frame():
    """Such a header holds whatever an earlier call left there. Here that is a null pointer."""
    source = """
        var scale = 1;
        fun inner(i) { if (i > 0) visit(i); return scale; }
        fun middle(i) { return inner(i) + 0; }
        fun outer(i) { return middle(i) + 0; }
        var total = 0;
        fun run(i) { total = total + outer(i); if (i < 4000) return; print total; }
    """
    stdout, spoilt = io.StringIO(), []

    def visit(i):
        if i == 4000:
            frame, first = tc.frame, tc.stack.first_frame
            while frame >= first:
                inlined = DeoptPoint(frame.pc & ~PC_FLAGS).inlined if frame.pc & COMPILED else 0
                for level in range(1, inlined + 1):
                    (frame - level).pc = COMPILED
                    spoilt.append(level)
                frame -= inlined + 1
            vm["scale"] = 1000.0

    with VM(jit=JitOptions(blocking=True), stdout=stdout) as vm:
        tc = vm.machine.thread
        vm.register("visit", visit)
        vm.run(source + "for (var i = 1; i <= 4000; i = i + 1) run(i);")
    assert len(spoilt) > 1 and stdout.getvalue() == "4999\n"
