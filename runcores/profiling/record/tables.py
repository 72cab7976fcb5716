"""Makes and reads the hash tables that native code records into."""

from collections.abc import Iterator
from typing import TypeVar

from interp.lowering import address
from interp.machine.machine import Machine
from runcores.profiling.native.table import RECORDS_OFFSET, Table, TableRow

R = TypeVar("R", bound=TableRow)


def new_table(machine: Machine, record_size: int, capacity: int) -> Table:
    table = Table(machine.reserve(RECORDS_OFFSET + record_size * capacity))
    table.record_size, table.capacity = record_size, capacity
    return table


def first_record(table: Table) -> int:
    return address(table) + RECORDS_OFFSET


def records(table: Table, kind: type[R]) -> Iterator[R]:
    first, size = first_record(table), table.record_size
    return map(kind, range(first, first + table.count * size, size))
