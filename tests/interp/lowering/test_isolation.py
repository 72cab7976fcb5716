"""Our LLVM and the one that others in the process use, as Numba does, share no option."""

import subprocess
import sys

import pytest

from tests import ROOT

START = '''
import llvmlite.binding as other

LOOP = """define i64 @sum(ptr %row, i64 %count) {
start: br label %turn
turn:
    %n = phi i64 [0, %start], [%next, %turn]
    %sum = phi i64 [0, %start], [%more, %turn]
    %at = getelementptr [3 x i64], ptr %row, i64 %n
    %item = load i64, ptr %at
    %more = add i64 %sum, %item
    %next = add i64 %n, 1
    %done = icmp eq i64 %next, %count
    br i1 %done, label %end, label %turn
end: ret i64 %more
}"""

def theirs():
    other.initialize_native_target()
    other.initialize_native_asmprinter()
    machine = other.Target.from_default_triple().create_target_machine()
    return machine.emit_assembly(other.parse_assembly(LOOP))

def ours(quick):
    from interp.native.state.hooks import Hooks
    from jit.backend.passes import generate

    return generate(LOOP, Hooks("plain"), quick, "assembly")
'''
APART = """
before, thorough = theirs(), ours(False)
assert ours(True) != thorough
assert theirs() == before
other.set_option("other", "-disable-lsr")
assert theirs() != before
assert ours(False) == thorough
"""
SHARED = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # which rules out a copy of the library
before = theirs()
assert ours(True) == ours(False)
assert theirs() == before
"""
SIGNALLED = """
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)  # while the library is copied
assert ours(True) != ours(False)
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize("script", [APART, SHARED, SIGNALLED], ids=["apart", "shared", "signalled"])
def test_options_change_nobody_elses_code(script):
    result = subprocess.run(
        [sys.executable, "-B", "-c", START + script], capture_output=True, text=True, cwd=ROOT
    )
    assert (result.returncode, result.stderr) == (0, "")
