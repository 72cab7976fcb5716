"""A guest that waits for its own input or output can be stopped, and no byte is lost by that."""

import os
import resource
import socket
import subprocess
import sys
import threading

import pytest

from interp import VM, Interrupted, LimitError
from tests.interp.embedding.hosts import ENVIRONMENT


@pytest.fixture(params=["pipe", "socket"])
def ends(request):
    """Gives what opens the reading end, and the writing one."""
    if request.param == "pipe":
        reading, writing = os.pipe()
        yield lambda mode: open(reading, mode), lambda mode: open(writing, mode)
    else:
        one, other = socket.socketpair()
        with one, other:
            yield one.makefile, other.makefile


@pytest.mark.parametrize("mode", ["rb", "r"])
@pytest.mark.parametrize("read", ["readline()", "wait(spawn(readline))"])
def test_the_time_limit_ends_a_wait_for_input(ends, mode, read):
    with ends[0](mode) as source, ends[1]("wb") as feed, VM(stdin=source, jit=False) as vm:
        feed.write(b"the host's\nbuffered\n")
        feed.flush()
        source.readline()
        assert vm.eval(read) == "buffered"
        with pytest.raises(LimitError), vm.limits(timeout=0.02):
            vm.eval(read)
        feed.write(b"late\n")
        feed.flush()
        assert vm.eval(read) == "late"
        assert "readinto" not in vars(getattr(source, "buffer", source).raw)


def test_part_of_a_line_is_kept_for_the_next_read(ends):
    with ends[0]("rb") as source, ends[1]("wb") as feed, VM(stdin=source) as vm:
        feed.write(b"half ")
        feed.flush()
        threading.Timer(0.05, vm.interrupt).start()
        with pytest.raises(Interrupted):
            vm.call("readline")
        feed.write(b"and half\n")
        feed.flush()
        assert vm.call("readline") == "half and half"


def test_the_time_limit_ends_a_wait_for_a_reader_who_later_gets_every_line(ends):
    with ends[0]("rb") as reader, ends[1]("w") as sink, VM(stdout=sink, jit=False) as vm:
        vm.run("var n = 0; fun count() { while (true) { print n; n = n + 1; } }")
        with pytest.raises(LimitError), vm.limits(timeout=0.1):
            vm.call("count")
        lines = []
        thread = threading.Thread(target=lambda: lines.extend(iter(reader.readline, b"end\n")))
        thread.start()
        vm.run('print "end";')
        thread.join()
        assert list(map(int, lines)) == list(range(int(vm["n"])))


def command(folder, source, *options, **keywords):
    (folder / "p.lox").write_text(source)
    line = [sys.executable, "-m", "interp", "--no-code-cache", *options, "p.lox"]
    done = subprocess.run(
        line, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=100, **keywords
    )
    return done.returncode, done.stderr.split("\n")[0]


@pytest.mark.parametrize("source", ['read_file("pipe");', 'write_file("pipe", "x");'])
def test_the_time_limit_ends_a_wait_for_a_named_pipe(tmp_path, source):
    os.mkfifo(tmp_path / "pipe")
    assert command(tmp_path, source, "--timeout=0.05") == (70, "Time limit of 0.05 s reached.")


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path):
    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    VM().close()  # which builds the runtime
    (tmp_path / "data").write_text("old")
    source = 'write_file("data", join(List(5000, "x"), ""));'
    failure = command(tmp_path, source, preexec_fn=restrict)
    assert failure == (70, "Can't write 'data': File too large.")
    assert (tmp_path / "data").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["data", "p.lox"]
