"""A hash table that never calls `malloc`, so that a signal handler may add to it.

Its records lie in a row, in the order that they were added. The row is reserved whole, and costs
memory only as it fills.
"""

from interp.lowering import Inline, Struct, address, inline, size_of
from interp.lowering.intrinsics import unsigned_shift

BUCKET_BITS = 16
MIX = 0x9E3779B97F4A7C15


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
def find(table: Table, a: int, b: int, c: int, add: bool) -> TableRow:
    """The record with this key. Null if there is none, unless `add` and there is room for it."""
    bucket = unsigned_shift(((a * MIX + b) * MIX + c) * MIX, 64 - BUCKET_BITS)
    record = table.buckets[bucket]
    while record and (record.a != a or record.b != b or record.c != c):
        record = record.next
    if not record and add and table.count < table.capacity:
        record = TableRow(address(table) + RECORDS_OFFSET + table.count * table.record_size)
        record.a, record.b, record.c, record.next = a, b, c, table.buckets[bucket]
        table.buckets[bucket] = record
        table.count += 1
    return record
