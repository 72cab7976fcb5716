"""The user's cache folder. Whatever goes wrong there only costs time.

An entry is written whole or not at all, and has a checksum, so processes need no lock between them.
"""

import os
import time
from contextlib import suppress
from importlib.util import source_hash

MAX_BYTES = 256 << 20
MAX_AGE = 30 * 24 * 3600  # seconds since an entry was last used
HOUR = 3600  # how exactly use is recorded
PRUNE_EVERY = 4 << 20  # bytes written, on average
BLOCK = 4096  # the least that an entry takes up

_SUM = 8  # bytes


def digest(*parts: bytes) -> str:
    """For a name that stands for all that an entry was made from."""
    return source_hash(b"".join(map(source_hash, parts))).hex()


def read(name: str) -> bytes | None:
    """None if the entry is missing or damaged."""
    try:
        with open(os.path.join(folder(), name), "rb", buffering=0) as file:
            status, checksum, data = os.fstat(file.fileno()), file.read(_SUM), file.read()
            # It may be machine code, so another user's is not to be trusted.
            if status.st_uid not in (os.geteuid(), 0) or checksum != _checksum(name, data):
                return None
            if status.st_mtime < time.time() - HOUR:
                with suppress(OSError):
                    os.utime(file.fileno())
            return data
    except OSError:
        return None


def write(name: str, data: bytes) -> None:
    from profiler.support.files import replace_file  # few runs write anything

    size = len(data) + BLOCK
    if size > MAX_BYTES // 4:  # it would push out too much else
        return
    with suppress(OSError):
        os.makedirs(folder(), 0o700, exist_ok=True)
        os.chmod(folder(), 0o700)
        replace_file(os.path.join(folder(), name), _checksum(name, data) + data, durable=False)
        # Listing the folder is slow, and chance shares that out with no count to keep in step.
        if int.from_bytes(os.urandom(4)) % PRUNE_EVERY < size:
            prune()


def prune() -> None:
    """Remove the entries that are too old, and the least recently used of those that don't fit."""
    entries = []
    with os.scandir(folder()) as listing:
        for entry in listing:
            with suppress(OSError):  # another process may be pruning too
                status = entry.stat(follow_symlinks=False)
                entries.append((status.st_mtime, status.st_size + BLOCK, entry.path))
    total, oldest = 0, time.time() - MAX_AGE
    for used, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES or used < oldest:
            with suppress(OSError):
                os.unlink(path)


def folder() -> str:
    return os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "interp"
    )


def _checksum(name: str, data: bytes) -> bytes:
    return bytes.fromhex(digest(os.fsencode(name), data))
