"""The saved log: a header, a JSON object a line, and a checksum. See docs/specialization.md."""

import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, BinaryIO, TypeVar

from profiler.support import schema

FORMAT, VERSION = "interp-speshlog", 2
INLINED, COVERED = "inlined in a caller instead", "the code around it was compiled instead"
LONGEST_HEADER, LONGEST_LINE = 1 << 16, 1 << 29  # bytes


class LogError(Exception):
    """The file can't be read as a log."""


@dataclass
class Record:
    kind: str


@dataclass
class Header(Record):
    """Starts the log, and each further thread's records. Version 1 has no field with a default."""

    format: str
    version: int
    program: str
    ending: str
    switches: str
    dropped: int  # entries refused while the quota was spent
    seconds: float = 0.0  # like every time, since the VM was made
    cpu_seconds: float = 0.0  # the compiler's
    thread: str = ""


@dataclass
class Source(Record):
    file: str
    text: str


@dataclass
class Located(Record):
    sub: str  # its qualified name
    sub_id: int  # names aren't unique
    file: str
    line: int
    column: int


@dataclass
class Sub(Located):
    bytecode: str
    plain_name: str = ""  # if it differs
    calls: int = 0  # these are the interpreter's...
    turns: int = 0
    steps: int = 0
    sampled: bool = False  # ...and estimates if so, as its steps' counts are


@dataclass
class Step(Located):
    step: int
    op: str
    runs: int
    counts: dict[str, dict[str, int]]  # for each input and the result, of each thing that came
    variables: dict[str, str] = field(default_factory=dict)  # what the program calls those


@dataclass
class Entry(Located):
    step: int
    op: str
    name: str
    value: str
    activation: int
    signature: int
    unit: int
    time: float = 0.0
    detail: str = ""  # the first such value's shape, class or sub
    variable: str = ""


@dataclass
class Decision(Located):
    unit: int  # the number of its plan. Its own sub differs from the plan's if it was inlined.


@dataclass
class Plan(Decision):
    loop: bool
    specialisation: str
    reason: str
    types: dict[str, str]
    skipped: str  # why it wasn't compiled, if it wasn't
    resumes: bool = False  # it starts after a call at which a coroutine goes on
    time: float = 0.0


@dataclass
class Compile(Decision):
    error: str
    seconds: float
    size: int
    entered: int
    specialised: str
    llvm: str
    assembly: str
    cpu_seconds: float = 0.0
    steps: int = 0
    runs: int = 0
    turns_by_sub: dict[str, int] = field(default_factory=dict)  # of loops, by sub_id

    @property
    def turns(self) -> int:
        return sum(self.turns_by_sub.values())


@dataclass
class Guard(Decision):
    expected: str
    removed: bool
    variable: str = ""


@dataclass
class Inline(Decision):
    callee: str
    builtin: bool
    refusal: str
    callee_id: int = 0
    step: int = 0


@dataclass
class Allocation(Decision):
    op: str


@dataclass
class Deopt(Decision):
    expected: str
    came: str
    count: int
    variable: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    time: float = 0.0
    last_time: float = 0.0


ENTRY_KINDS = "entry parameter type static shape invoke return reach hot osr first_deopt".split()
ENTRY_KINDS += "install discard invalidate".split()
CLASSES: dict[str, type[Record]] = {
    **dict.fromkeys(ENTRY_KINDS, Entry),
    **{each.__name__.lower(): each for each in (Source, Sub, Step, Plan, Compile)},
    **{each.__name__.lower(): each for each in (Guard, Inline, Allocation, Deopt)},
    "thread": Header,
}
_READERS = {of: schema.reader(of, markers={}) for of in CLASSES.values()}
# The fields that are left out when they have these values
_OPTIONAL: dict[type[Record], dict[str, Any]] = {
    of: {"column": 0}
    | {it.name: it.default for it in fields(of) if it.default is not MISSING}
    | {it.name: {} for it in fields(of) if it.default_factory is dict}
    for of in CLASSES.values()
}
R = TypeVar("R", bound=Record)


@dataclass
class Log:
    """The main thread's records. Each other thread has a log of its own, but for shared sources."""

    header: Header
    records: list[Record] = field(default_factory=list)
    complete: bool = True
    threads: "list[Log]" = field(default_factory=list)

    def all(self, of: type[R], **wanted: object) -> list[R]:
        """The records of a class whose fields have these values."""
        found = [record for record in self.records if isinstance(record, of)]
        return [it for it in found if wanted.items() <= vars(it).items()] if wanted else found

    def by_thread(self) -> "list[Log]":
        """A log that stands alone for each thread, the main one first."""
        shared: list[Record] = list(self.all(Source))
        others = (
            Log(replace(it.header, kind="log"), shared + it.records, self.complete)
            for it in self.threads
        )
        return [replace(self, threads=[]), *others]

    def sources(self) -> dict[str, list[str]]:
        return {source.file: source.text.split("\n") for source in self.all(Source)}


def encode(record: Record) -> str:
    optional, values = _OPTIONAL[type(record)], vars(record).items()
    return json.dumps({name: value for name, value in values if optional.get(name) != value})


def lines(log: Log) -> Iterator[str]:
    checksum = 0
    for line in (encode(it) for part in (log, *log.threads) for it in (part.header, *part.records)):
        checksum = zlib.crc32(line.encode(), checksum)
        yield line
    if log.complete:
        yield json.dumps({"kind": "end", "crc32": checksum})


def read(stream: BinaryIO) -> Log:
    """A log that has lost its end is read as far as it goes. Any other damage is a LogError."""
    first = stream.readline(LONGEST_HEADER).removeprefix(BOM_UTF8).rstrip(b"\r\n")
    log, checksum = Log(_header(first), complete=False), zlib.crc32(first)
    for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 2):
        if line.isspace():
            continue
        found = _parse(line)
        if log.complete:
            raise LogError(f"the log is damaged: line {number} comes after its end")
        if found is None and _is_cut_short(line):
            break
        if found is None:
            raise LogError(f"the log is damaged: line {number} is not a JSON object")
        kind = found.get("kind")
        if kind == "end":
            if found.get("crc32") != checksum:
                raise LogError("the log is damaged: it has changed since it was written")
            log.complete = True
        elif isinstance(kind, str) and kind in CLASSES:
            record = _build(CLASSES[kind], found, number)
            if isinstance(record, Header):
                log.threads.append(Log(record))
            else:
                (log.threads[-1] if log.threads else log).records.append(record)
            checksum = zlib.crc32(line.rstrip(b"\r\n"), checksum)
        else:
            raise LogError(f"the log is damaged: line {number} is of no known kind")
    return log


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _is_cut_short(line: bytes) -> bool:
    """Whether this could be the start of a record. Those are written in printable ASCII."""
    start, text = b'{"kind": "', line.rstrip(b"\r").decode("latin-1")
    plausible = start.startswith(line[: len(start)]) and text.isascii() and text.isprintable()
    return plausible and len(line) < LONGEST_LINE and _parse(line[:-1]) is None


def _header(line: bytes) -> Header:
    found = _parse(line) or {}
    if found.get("format") != FORMAT:
        raise LogError("not a specialization log: make one with --runcore speshlog --output FILE")
    version = found.get("version")
    if type(version) is not int or version < 1:
        raise LogError("the log is damaged: it has no valid version")
    if version > VERSION:
        raise LogError(f"the log is version {version}, and this reads {VERSION}: upgrade interp")
    return _build(Header, found, 1)


def _build(of: type[R], found: dict[str, Any], number: int) -> R:
    """Fields that the class doesn't have are passed over."""
    try:
        values = {name: found.get(name, _OPTIONAL[of].get(name)) for name in of.__match_args__}
        record: R = _READERS[of](values, "")
    except schema.Mismatch as mismatch:
        name = mismatch.where.removeprefix(".")
        raise LogError(f"the log is damaged: line {number} has no valid {name!r}") from None
    return record
