"""Makes and reads the hash tables that native code records into."""

from collections.abc import Iterator
from itertools import count

from interp.lowering import address, size_of
from interp.lowering.types import read_rows
from interp.machine.machine import Machine
from runcores.profiling.native.table import RECORDS_OFFSET, Table, TableRow

CAPACITY = 1 << 21


def new_table(machine: Machine, kind: type[TableRow]) -> Table:
    table = Table(machine.reserve(RECORDS_OFFSET + size_of(kind) * CAPACITY))
    table.record_size, table.capacity = size_of(kind), CAPACITY
    return table


def records(
    table: Table, kind: type[TableRow], fields: str
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each one's address and fields, in the order that they were added."""
    if table.count == table.capacity:
        raise OverflowError("the run made more kinds of call than the profiler has room for")
    first = address(table) + RECORDS_OFFSET
    return zip(count(first, size_of(kind)), read_rows(kind(first), table.count, fields))
