"""The built-ins that read give the same, however the input arrives."""

import io
import random

import pytest

from interp import VM, JitOptions, LimitError

each_tier = pytest.mark.parametrize("jit", [False, JitOptions(eager=True)], ids=["no-jit", "eager"])


class Chunks:
    """A stream that gives each item in turn, or raises it."""

    def __init__(self, *items):
        self.items, self.reads = list(items), 0

    def read1(self):
        self.reads += 1
        item = self.items.pop(0) if self.items else b""
        if isinstance(item, Exception):
            raise item
        return item


@each_tier
@pytest.mark.parametrize("longest", [1, 2, 7, 100, 10_000])
def test_lines_and_bytes_across_the_ends_of_chunks(longest, jit):
    chance = random.Random(longest)
    data = bytes(chance.choices(b"aaab\0\r\r\n", k=4000))
    source, chunks = io.BytesIO(data), []
    while chunk := source.read(chance.randint(1, longest)):
        chunks.append(chunk)
    source.seek(0)
    asks, expected = [chance.random() < 0.5 for _ in range(1500)], []
    for wants_line in asks:
        if not wants_line:
            expected.append((source.read(1) or [-1])[0])
        elif (line := source.readline().decode()).endswith("\n"):
            expected.append(line[:-1].removesuffix("\r"))
        else:
            expected.append(line or None)
    with VM(jit=jit, stdin=Chunks(*chunks)) as vm:
        vm.run("""
            fun read(asks) {
              for (var i = 0; i < len(asks); i = i + 1)
                if (asks[i]) asks[i] = readline(); else asks[i] = getc();
              return asks;
            }
        """)
        assert vm.call("read", asks) == expected


@each_tier
def test_an_error_or_an_end_is_seen_once_and_reading_can_go_on(jit):
    stdin = Chunks(b"a\nb\n", OSError("lost"), b"c", b"", b"", b"d\n")
    with VM(jit=jit, stdin=stdin) as vm:
        vm.run("""
            var seen = [];
            while (len(seen) < 6) try { push(seen, readline()); } catch (e) { push(seen, e); }
        """)
        assert (vm["seen"], stdin.reads) == (["a", "b", "OSError: lost", "c", None, "d"], 6)


@each_tier
def test_no_line_is_lost_when_the_heap_must_be_collected_first(jit):
    lines = [str(number) * 40_000 for number in range(10)] * 10
    with VM(jit=jit, max_heap=256 << 10, stdin="\r\n".join(lines) + "\n") as vm:
        vm.run("""
            var seen = "";
            for (var line = readline(); line; line = readline()) seen = seen + line[len(line) - 1];
        """)
        assert vm["seen"] == "0123456789" * 10


@each_tier
@pytest.mark.parametrize("longest", [1, 3, 100])
def test_read_all_gives_the_rest_byte_for_byte(jit, longest):
    data = b"ab\r\n\xef\xbb\xbf\xff\0\r\nz"
    chunks = [data[at : at + longest] for at in range(0, len(data), longest)]
    with VM(jit=jit, stdin=Chunks(*chunks)) as vm:
        vm.run("var seen = [getc(), readline(), read_all(), read_all(), getc(), readline()];")
        assert vm["seen"] == [97, "b", data[4:].decode(errors="surrogateescape"), "", -1, None]


def test_read_all_stops_at_the_heap_limit():
    stdin = Chunks(*[b"x" * 50_000] * 100)
    with VM(max_heap=256 << 10, stdin=stdin) as vm, pytest.raises(LimitError, match="memory"):
        vm.run("try { read_all(); } catch (e) {}")
    assert stdin.reads == 6


def test_write_error_has_no_line_end_and_keeps_its_place_in_the_output():
    both = io.BytesIO()
    with VM(stdout=both, stderr=both) as vm:
        vm.run('write(1); write_error([2, "a"]); write_error(chr(255)); print 3;')
    assert both.getvalue() == b"1[2, a]\xff3\n"
