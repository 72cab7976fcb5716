"""A guest's input and output."""

import codecs
import ctypes
import io
import sys
import time
from _thread import RLock  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from interp.embedding.conversion import encode
from interp.embedding.waiting import (
    PIECE,
    WRITABLE,
    Check,
    raw_file,
    read_patiently,
    room_in,
    wait_until,
)
from interp.errors import RunError
from interp.lowering import U8, Ptr, address
from interp.lowering.types import offset_of
from interp.machine.machine import Machine
from interp.machine.signals import is_from_signal
from interp.native.heap.state import Buffer

GRACE = 0.2  # seconds
LONGEST_LINE = 1 << 20  # bytes that a thread keeps back, for want of a line end


class Sink:
    """Writes bytes to a text or a binary stream. With none, it follows `sys.<name>`."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.unwritten = b""  # but for `_done` bytes, and as many more as `_counts` add up to
        self._done, self._counts, self._gives_up_at = 0, list[int](), 0.0

    @property
    def stream(self) -> Any:
        return getattr(sys, self._name) if self._stream is None else self._stream

    def drain(self, check: Check) -> None:
        """A signal's handler may raise between any two calls, and no byte is lost or repeated."""
        stream = self.stream
        if raw := raw_file(stream):
            wait_until(WRITABLE, raw.fileno(), check := self._with_grace(check))
            stream.flush()
            return self._drain_into(raw, check)
        if isinstance(stream, io.TextIOWrapper):
            stream.flush()
            stream = stream.buffer
        binary = isinstance(stream, io.RawIOBase | io.BufferedIOBase)
        binary = binary or "b" in getattr(stream, "mode", "")
        data = self.unwritten[self._done + sum(self._counts) :]
        thing = data if binary else self._decoder.decode(data)
        self.unwritten, self._done, self._counts = b"", 0, []
        if stream is not None:
            stream.write(thing)
        if hasattr(stream, "flush"):
            stream.flush()
        return None

    def _drain_into(self, raw: Any, check: Check) -> None:
        file, data = raw.fileno(), memoryview(self.unwritten)
        while True:
            self._done, self._counts = self._done + sum(self._counts), []
            if (left := len(data) - self._done) == 0:
                return self.discard()
            piece = data[self._done :][: room_in(file) if left > PIECE else left]
            self._counts.extend(filter(None, map(raw.write, [piece])))  # in one step of Python's
            if sum(self._counts) < left:
                wait_until(WRITABLE, file, check)

    def _with_grace(self, check: Check) -> Check:
        """A stopped guest's last lines may well be read in a moment."""

        def check_after_grace() -> None:
            try:
                check()
                self._gives_up_at = 0.0
            except RunError:
                self._gives_up_at = self._gives_up_at or time.monotonic() + GRACE
                if time.monotonic() > self._gives_up_at:
                    raise

        return check_after_grace

    def discard(self) -> None:
        self.unwritten, self._done, self._counts, self._gives_up_at = b"", 0, [], 0.0


class Source:
    """Reads what a stream has, without waiting for more."""

    def __init__(self, stream: Any) -> None:
        self._read = getattr(stream, "read1", None) or stream.readline
        self._raw = raw_file(stream)
        self.check: Check = bool  # that of the thread which is reading

    def read(self) -> Any:
        return read_patiently(self._read, self._raw, self.check) if self._raw else self._read()


class Console:
    """Native code buffers the output. It is flushed before anything else could be seen first."""

    def __init__(self, machine: Machine, stdin: Any, stdout: Any, stderr: Any) -> None:
        self._output = output = machine.thread.output
        self.waiting = ctypes.c_int64.from_address(address(output) + offset_of(Buffer, "used"))
        self._stdout, self._stderr = Sink(stdout, "stdout"), Sink(stderr, "stderr")
        if getattr(self._stdout.stream, "isatty", bool)():
            machine.thread.flush_at = 1
        if isinstance(stdin, str | bytes):
            stdin = io.BytesIO(encode(stdin))
        self._source = Source(stdin)
        self._read = self._source.read
        self.check: Check = bool
        self._input, self._chunk = machine.thread.input, b""
        self.failure: Exception | None = None  # of a write, which no guest's `try` may catch
        self.keeps_lines_whole, self._part_line = False, b""
        self.reading: AbstractContextManager[object] = nullcontext()
        self._writing: AbstractContextManager[object] = nullcontext()

    def for_thread(self, machine: Machine) -> "Console":
        """One with the same streams. From now on, each thread reads and writes whole lines."""
        if not self.keeps_lines_whole:
            self.keeps_lines_whole, self.reading, self._writing = True, RLock(), RLock()
            self._read = _by_lines(self._take(self._input.size), self._read)
        other = Console(machine, b"", self._stdout.stream, None)
        other._read, other._stdout, other._stderr = self._read, self._stdout, self._stderr
        other._source = self._source
        other.keeps_lines_whole, other.reading, other._writing = True, self.reading, self._writing
        return other

    def forget_threads(self) -> None:
        """In a forked child. What they hadn't written yet is the parent's to write."""
        if self.keeps_lines_whole:
            self.reading, self._writing = RLock(), RLock()
            self._stdout.discard()
            self._stderr.discard()

    def flush(self, ends_line: bool = True) -> None:
        """Unless it `ends_line`, part of one may be kept back."""
        if self.waiting.value or self._part_line or self._stdout.unwritten:
            data = self._part_line + ctypes.string_at(self._output.data, self.waiting.value)
            end = len(data) if ends_line or not self.keeps_lines_whole else data.rfind(b"\n") + 1
            end = len(data) if len(data) - end > LONGEST_LINE else end
            with self._writing:
                self.waiting.value, self._part_line = 0, data[end:]
                self._stdout.unwritten += data[:end]
                self._write(self._stdout, b"")

    def write(self, data: bytes) -> None:
        self.flush()
        self._write(self._stdout, data)

    def write_error(self, data: bytes) -> None:
        self.flush(ends_line=False)
        self._write(self._stderr, data)

    def _write(self, sink: Sink, data: bytes) -> None:
        with self._writing:
            sink.unwritten += data
            try:
                sink.drain(self.check)
            except Exception as error:
                if not (isinstance(error, RunError) or is_from_signal(error)):
                    self.failure = error
                    sink.discard()
                raise

    def _next_chunk(self, so_far: bytes | bytearray = b"") -> bytes:
        """If the guest is stopped meanwhile, its next read starts with what it had `so_far`."""
        try:
            self.flush()
            if so_far:  # the input may never end, and never keep it waiting
                self.check()
            self._source.check = self.check
            return encode(self._read())
        except BaseException:
            self._offer(bytes(so_far))
            raise

    def _offer(self, chunk: bytes) -> None:
        """Native code takes its bytes from here on."""
        window = self._input
        window.size = window.taken = 0  # first, as Ctrl-C may come between any two lines
        self._chunk = chunk
        window.data = Ptr[U8](ctypes.cast(chunk, ctypes.c_void_p).value or 0)  # type: ignore[arg-type]
        window.size = len(chunk)

    def _take(self, end: int) -> bytes:
        start, self._input.taken = self._input.taken, end
        return self._chunk[start:end]

    def _take_line(self) -> bytes:
        window = self._input
        return self._take(self._chunk.find(b"\n", window.taken, window.size) + 1 or window.size)

    def getc(self) -> float:
        """Native code asks only when it has taken all that was read."""
        self._offer(self._next_chunk())
        return float(self._take(1)[0]) if self._chunk else -1.0

    def readline(self, longest: int) -> bytes | None:
        """For a line that hasn't all been read yet, or that needs a collection first.

        Gives up on one once it is longer than `longest`, which no string could then hold.
        """
        line = bytearray(self._take_line() if self._chunk else b"")
        while (
            not line.endswith(b"\n") and len(line) <= longest and (chunk := self._next_chunk(line))
        ):
            if 0 < chunk.find(b"\n") + 1 < len(chunk):  # other lines follow
                self._offer(chunk)
                chunk = self._take_line()
            line += chunk
        if line.endswith(b"\n"):
            return bytes(line[:-1].removesuffix(b"\r"))
        return bytes(line) or None

    def read_all(self, longest: int) -> bytearray:
        """Gives up once it has more than `longest`, which no string could then hold."""
        data = bytearray(self._take(self._input.size))
        while len(data) <= longest and (chunk := self._next_chunk(data)):
            data += chunk
        return data


def _by_lines(unread: bytes, read: Callable[[], Any]) -> Callable[[], bytes]:
    """Like `read`, but it gives no more than one line, so that no thread has another's."""
    chunk = io.BytesIO(unread)

    def read_line() -> bytes:
        nonlocal chunk
        return chunk.readline() or (chunk := io.BytesIO(encode(read()))).readline()

    return read_line
