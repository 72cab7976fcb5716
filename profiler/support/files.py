"""Writing a file so that it is either whole or as it was."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def same_file(a: StrPath, b: StrPath) -> bool:
    """Whether two paths lead to one existing file, through links or not."""
    try:
        return os.path.samefile(a, b)
    except OSError:
        return False


def check_writable(path: StrPath) -> None:
    """Raise the OSError that `write_atomically` would, without changing anything."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    if not is_special(path):
        with _scratch_beside(os.path.realpath(path)):
            pass


def write_atomically(path: StrPath, data: bytes) -> None:
    try:
        check_writable(path)
        if is_special(path):
            with open(path, "ab") as stream:
                stream.write(data)
        else:
            replace_file(os.path.realpath(path), data)  # through a symbolic link, not over it
    except OSError as error:  # which names no file, or the scratch one
        error.filename = os.fspath(path)
        raise


def replace_file(target: str, data: bytes, durable: bool = True) -> None:
    """Unless it is `durable`, a power cut may leave it damaged."""
    with _scratch_beside(target) as scratch:
        with suppress(FileNotFoundError):  # a private file stays private
            os.chmod(scratch.name, os.stat(target).st_mode)
        scratch.write(data)
        scratch.flush()
        if durable:
            os.fsync(scratch.fileno())
        scratch.close()
        os.replace(scratch.name, target)


def is_special(path: StrPath) -> bool:
    """A device, a pipe or this process's own output, which renaming a file over would destroy."""
    is_ours = same_file(path, "/dev/stdout") or same_file(path, "/dev/stderr")
    return is_ours or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _scratch_beside(target: str) -> Iterator[BinaryIO]:
    name = os.path.join(os.path.dirname(target), f".interp-{os.urandom(8).hex()}.tmp")
    try:
        with open(name, "xb") as scratch:
            yield scratch
    finally:
        with suppress(OSError):
            os.unlink(name)
