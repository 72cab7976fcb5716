"""A hash table that never calls `malloc`, so that a signal handler may add to it.

Its records lie in a row, in the order that they were added. The row is reserved whole, and costs
memory only as it fills.
"""

from interp.lowering import Inline, Struct, address, inline, native, size_of, unlikely
from interp.lowering.intrinsics import unsigned_shift

BUCKET_BITS = 16
MIX, MIX_B, MIX_C = 0x9E3779B97F4A7C15, 0xC13FA9A902A6328F, 0x91E10DA5C79E7B1D


class TableRow(Struct):
    """A key of three words. A subclass adds the value, which starts as zeros."""

    next: "TableRow"  # in its bucket
    a: int
    b: int
    c: int


class Table(Struct):
    record_size: int
    capacity: int
    count: int
    buckets: Inline[TableRow]


RECORDS_OFFSET = size_of(Table) + (8 << BUCKET_BITS)


@inline
def bucket_of(a: int, b: int, c: int) -> int:
    return unsigned_shift(a * MIX + b * MIX_B + c * MIX_C, 64 - BUCKET_BITS)


@inline
def find(table: Table, a: int, b: int, c: int, add: bool) -> TableRow:
    """The record with this key. Null if there is none, unless `add` and there is room for it."""
    record = table.buckets[bucket_of(a, b, c)]
    while record and (record.a != a or record.b != b or record.c != c):
        record = record.next
    return add_record(table, a, b, c) if unlikely(not record and add) else record


@inline
def row(table: Table, a: int, b: int, c: int) -> TableRow:
    """Never null. A table that is full gives its first record, and the host won't read it."""
    record = find(table, a, b, c, True)
    return record if record else TableRow(address(table) + RECORDS_OFFSET)


@native(cold=True)
def add_record(table: Table, a: int, b: int, c: int) -> TableRow:
    if table.count == table.capacity:
        return TableRow(0)
    record = TableRow(address(table) + RECORDS_OFFSET + table.count * table.record_size)
    record.a, record.b, record.c, record.next = a, b, c, table.buckets[bucket_of(a, b, c)]
    table.buckets[bucket_of(a, b, c)] = record
    table.count += 1
    return record
