"""Tail calls use no stack of either kind, even when each one crosses between the tiers."""

import subprocess
import sys

import pytest

from tests import ROOT

SUB = """
.sub {name} n
    load n
    push 0
    eq
    jump_if_true done
    load_global {other}
    load n
    push 1
    sub
    tail_call 1
done:
    push "{name}"
    ret
.end
"""
SOURCE = SUB.format(name="ping", other="pong") + SUB.format(name="pong", other="ping")

# In a process of its own, since running out of native stack would kill it.
HOST = """
import sys, threading
from interp import VM
from jit.options import JitOptions

with VM(jit=JitOptions(eager=True, inlining=False, strict=True, limit=int(sys.argv[1]))) as vm:
    vm.load(sys.stdin.read(), lang="asm")
    threading.stack_size(256 << 10)
    thread = threading.Thread(target=lambda: print(vm.call("ping", 10_000_001)))
    thread.start()
    thread.join()
    print(len({each.entry.sub for each in vm.jit.compilations if not each.error}))
"""


@pytest.mark.parametrize(("limit", "compiled"), [(0, 0), (1, 1), (100, 2)])
def test_ten_million_on_a_small_stack(limit, compiled):
    command = [sys.executable, "-c", HOST, str(limit)]
    done = subprocess.run(command, input=SOURCE, capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == ["pong", str(compiled)]
