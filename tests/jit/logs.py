"""Runs a program under `speshlog`, and picks out what the JIT did."""

import io

from interp import VM
from jit.explain.format import Entry, Inline, Plan
from jit.options import JitOptions


def run(source, **switches):
    """Gives the log, having checked the output against the interpreter's."""
    expected, stdout = io.BytesIO(), io.BytesIO()
    with VM(jit=False, stdout=expected) as vm:
        vm.run(source)
    options = JitOptions(**{"blocking": True, "strict": True, **switches})
    with VM(runcore="speshlog", jit=options, stdout=stdout) as vm:
        vm.run(source)
        log = vm.runcore.log()
    assert stdout.getvalue() == expected.getvalue() != b""
    return log


def installed(log, **wanted):
    units = {entry.unit for entry in log.all(Entry, kind="install")}
    return [plan for plan in log.all(Plan, **wanted) if plan.unit in units]


def inlined(log, into):
    units = {plan.unit for plan in installed(log, sub=into)}
    return {call.callee for call in log.all(Inline, refusal="") if call.unit in units}


def line_of(source, text):
    (number,) = [n for n, line in enumerate(source.split("\n"), 1) if text in line]
    return number


def loop(body, before="", turns=3000):
    return f"""{before}
fun work(n) {{
  var total = 0;
  for (var i = 0; i < n; i = i + 1) {{
    {body}
  }}
  return total;
}}
print work({turns});
"""
