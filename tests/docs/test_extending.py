"""The manual's new op and built-in, added to a copy of the source, are right in every tier."""

import os
import shutil
import subprocess
import sys

from tests import ROOT
from tests.docs.test_manual import blocks

# Each loop reads what the newcomer has just changed, which a JIT that took it as pure would miss.
FLIPPING = """
push 1
push 2
list 2
store pair
push 0
store total
push 0
store turn
again:
load pair
flip
load total
load pair
push 0
get_index
add
store total
load turn
push 1
add
dup
store turn
push 3001
lt
jump_if_true again
load total
print
list 0
flip
"""
COUNTING = """
push 1
push 2
push 3
count 2
print
quote "a"
print
list 0
flip
"""
CLEARING = """
fun work(items) {
  push(items, 1);
  var before = len(items);
  return before + clear(items) * 10 + len(items) * 100;
}
var items = [];
var total = 0;
for (var i = 0; i < 3000; i = i + 1) total = total + work(items);
print total;
class Counter { value() { return 1; } }
fun ten(self) { return 10; }
var counter = Counter();
total = 0;
for (var i = 0; i < 3000; i = i + 1) {
  teach(i == 2500 and Counter, ten);
  total = total + counter.value() + given();
}
print total;
clear(nil);
"""
# Not in the manual: one that breaks an assumption, and one whose only parameter is optional
MORE = """
from interp.native.heap.values import UNDEFINED
from interp.native.ops.classes import add_method, is_class, table_of

@builtin("teach")
def teach(tc: Thread, owner: Value, method: Value) -> Value:
    return add_method(tc, owner, table_of(owner).name, method) if is_class(owner) else NIL

@builtin("given")
def given(tc: Thread, value: Value = UNDEFINED) -> Value:
    return number(int(value != UNDEFINED))
"""
MORE_OPS = """
COUNTER = Op("count", COUNT, "first item... -- count", "Give the operand.")
QUOTE = Op("quote", CONSTANT, "-- value", "Give the operand.")
Op("unfinished", NONE, "--", "It has no function.")
"""
MORE_FUNCTIONS = """
from interp.lowering import Ptr
from interp.native.heap.values import from_float
from interp.native.state.code import Step

@op(ops.COUNTER)
def count(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    return from_float(float(step.operand * 10 + step.row_length) + 0.5)

@op(ops.QUOTE)
def quote(tc: Thread, step: Step) -> Value:
    return step.operand
"""
MODES = "--no-jit", "--jit-blocking", "--jit-eager", "--jit-eager --stress-deopt"


def test_an_op_and_a_built_in_need_only_their_declaration_and_their_function(tmp_path):
    for package in "interp", "jit", "runcores", "profiler":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.pyc"))
    declaration, op, builtin = blocks("docs/extending.md", "python")
    with open(tmp_path / "interp/bytecode/ops.py", "a") as table:
        table.write(declaration + MORE_OPS)
    (tmp_path / "interp/native/ops/flipping.py").write_text(op + MORE_FUNCTIONS)
    (tmp_path / "interp/native/builtins/clearing.py").write_text(builtin + MORE)
    environment = os.environ | {
        "PYTHONPATH": "",
        "PYTHONDONTWRITEBYTECODE": "",
        "XDG_CACHE_HOME": str(tmp_path),
    }

    def run(file, source, mode):
        (tmp_path / file).write_text(source)
        command = [sys.executable, "-m", "interp", *mode.split(), file]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout, done.stderr.split("\n")[0]

    for file, source, output, error in [
        ("p.txt", COUNTING, "23.5\na\n", "Can't flip [...]."),
        ("p.txt", FLIPPING, "4502\n", "Can't flip [...]."),
        ("p.lox", CLEARING, "33000\n7500\n", "clear() expects a list."),
    ]:
        for mode in MODES:
            assert run(file, source, mode) == (output, error), mode
    refusal = "interp: not implemented: the op 'unfinished' has no function marked @op"
    for source in "unfinished", ".sub f\nunfinished\n.end\nload_global f\ncall 0":
        assert run("p.txt", source, "--jit-eager") == ("", refusal)
    listing, _ = run("p.txt", COUNTING, "--disasm --steps")
    assert "= count[2] (stack 0), " in listing and '= quote["a"]\n' in listing
