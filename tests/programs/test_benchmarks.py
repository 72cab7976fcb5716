"""The benchmarks and their generated twins give the same output."""

import shutil
import subprocess
import sys

import pytest

from programs.benchmarks import run
from programs.benchmarks.twins import Untranslatable, write_twins

PEERS = [peer for peer in ("node", "luajit", "lua5.4") if shutil.which(peer)]

# Where the three languages differ, and the benchmarks may not show it.
DIFFERENCES = """
fun show(value) { if (value) print str(value) + " is true"; else print str(value) + " is false"; }
show(0); show(""); show(nil); show(false);
fun either(a, b) { return a or b; }
print either(0, 1); print either(false, 1); print either(nil, ""); print 0 and "second";
fun plus(a, b) { return a + b; }
print plus("1", "2"); print plus(1, 2); print -7 % 3; print 7 % -3; print 6 / 2; print 0.1 + 0.2;

var map = Map();
map["absent"] = nil;
map[0] = "zero";
print has(map, "absent"); print has(map, "other"); print len(keys(map)); print map[0];
print type(map) + type([]) + type(nil);

class Base { init(end) { this.end = end; } name() { return "base"; } }
class Late < Base {
  init(end) { this.make = Base; super.init(end + 1); }
  name() { return "late " + super.name(); }
}
var bound = Late(1).name;
print bound(); print Late(1).make(5).end; print Late(1).end;

fun leave(limit) {
  var total = 0;
  for (var i = 0; i < 9; i = i + 1) {
    try {
      total = total + 1;
      if (i == 1) continue;
      if (i == 2) throw 10;
      if (i == limit) return total;
      if (i == 5) break;
      total = total + 100;
    } catch (amount) { total = total + amount; }
  }
  return -total;
}
print leave(4); print leave(7);

fun grow() {
  var queue = [3];
  for (var i = 0; i < len(queue); i = i + 1) if (queue[i] > 0) push(queue, queue[i] - 1);
  { var queue = "inner"; print queue[1]; }
  return len(queue);
}
print grow(); print len("é"); print find("abc", "z"); print substr("abc", 1, 9);
"""


def output(*command):
    return subprocess.run(command, cwd=run.ROOT, capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", run.PROGRAMS)
def test_a_benchmark_agrees_with_its_twins(name, tmp_path):
    if (source := run.HERE / f"{name}.lox").exists():
        write_twins(source, tmp_path)
    outputs = {
        engine: run.measure(run.Job(name, engine, "tiny", int(name in run.SIZES)), tmp_path, 120)[1]
        for engine in ("no-jit", "cpython", *PEERS)
        if run.source_file(name, engine, tmp_path)
    }
    assert outputs == dict.fromkeys(outputs, outputs["no-jit"])


@pytest.mark.parametrize("peer", PEERS)
def test_a_twin_keeps_the_meaning_of_lox(peer, tmp_path):
    source = tmp_path / "differences.lox"
    source.write_text(DIFFERENCES, "utf-8")
    write_twins(source, tmp_path)
    twin = run.source_file(source.stem, peer, tmp_path)
    assert output(peer, twin) == output(sys.executable, "-m", "interp", source)


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("getc();", r"a call of getc\(\)"),
        ("var f = len;", "len as a value"),
        ("{ class Local {} }", "a `class` here"),
        ("var a; var a;", "two globals called a"),
        ("var a; print a = 1;", "this expression"),
    ],
)
def test_what_a_twin_cannot_have_is_refused(text, what, tmp_path):
    source = tmp_path / "refused.lox"
    source.write_text("\n" + text)
    with pytest.raises(Untranslatable, match=f"line 2: a twin cannot have {what}"):
        write_twins(source, tmp_path)
