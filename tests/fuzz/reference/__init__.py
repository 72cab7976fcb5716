"""A plain interpreter of Programs, which shares no code with the VM, to compare the VM with.

An op that fails is counted, and so is its `jump_if_ok`. Falling off the end of a sub is not an op.
The op limit fires at the first call or back edge that is executed at or past the count, that op
included. A `constant` is a call only while it has no value.
"""

from tests.fuzz.reference.library import parse
from tests.fuzz.reference.operations import SIMPLE, double
from tests.fuzz.reference.running import OP_LIMIT, Lines, Outcome, Run, run
from tests.fuzz.reference.values import Throw, TooBig, show_double

__all__ = ["OP_LIMIT", "SIMPLE", "Lines", "Outcome", "Run", "Throw", "TooBig"]
__all__ += ["double", "parse", "run", "show_double"]
