"""Profiles on disk: versioned JSON, checked so thoroughly on load that reports can trust it."""

import json
import zlib
from typing import Any

import attrs

from profiler.model import MAX_DEPTH, Profile
from profiler.support import schema
from profiler.support.files import StrPath, write_atomically
from profiler.support.invocation import command_for
from profiler.terms import CUT, NO_OP, ROOT, Tier

FORMAT = "interp-profile"
VERSION = 2
_BEFORE_JSON = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"  # byte-order marks and blanks
_MARKERS = {"caller": ROOT, "parent": ROOT, "sub": CUT, "site": NO_OP, "op": NO_OP}
_OPTIONAL = {"threads", "timeline", "error", "folded", "last_level", "paths"}
_OPTIONAL |= {"outer_ops", "outer_ticks", "StackNode.ops"}
_ABSENT = {1: {"column", "qualified_name", *_OPTIONAL}, 2: set()}  # what each version lacks
_READERS = {
    version: schema.reader(Profile, _MARKERS, absent=absent, optional=_OPTIONAL)
    for version, absent in _ABSENT.items()
}


class DumpError(Exception):
    """Not a dump that this version can read. The message says why."""


def save(profile: Profile, path: StrPath) -> None:
    """Write a dump atomically. `files.check_writable` tells beforehand whether this will work."""
    write_atomically(path, dumps(profile).encode())


def dumps(profile: Profile) -> str:
    body = attrs.asdict(profile)
    dump = {"format": FORMAT, "version": VERSION, "crc32": _checksum(body), "profile": body}
    return json.dumps(dump, separators=(",", ":")) + "\n"


def load(path: StrPath) -> Profile:
    with open(path, "rb") as file:
        start = file.read(4096)  # enough to turn away an endless or enormous file of another kind
        if not start.lstrip(_BEFORE_JSON).startswith(b"{"):
            raise DumpError("not a profile dump")
        if b'"format": "interp-speshlog"' in start:
            raise DumpError(f"not a profile dump, but a log that `{command_for('jit')}` reads")
        return loads(start + file.read())


def loads(data: bytes) -> Profile:
    try:
        dump = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise DumpError(f"damaged dump: not valid JSON: {error}") from None
    if not isinstance(dump, dict) or dump.get("format") != FORMAT:
        raise DumpError("not a profile dump")
    version: Any = dump.get("version")
    _require(type(version) is int and version > 0, "version", "is not a version number")
    if version > VERSION:
        raise DumpError(
            f"the dump is version {version}, and this profiler reads up to version {VERSION}: "
            "upgrade interp to read it"
        )
    _require(dump.keys() <= {"format", "version", "crc32", "profile"}, "it", "has an unknown field")
    profile = _read(dump.get("profile"), version)
    if "crc32" in dump:
        _require(dump["crc32"] == _checksum(dump["profile"]), "crc32", "does not match the content")
    return profile


def check(profile: Profile) -> None:
    """Raise DumpError if a dump of this profile would be refused."""
    _read(attrs.asdict(profile))


def _checksum(body: object) -> int:
    return zlib.crc32(json.dumps(body, sort_keys=True, separators=(",", ":")).encode())


def _require(condition: bool, where: str, problem: str) -> None:
    if not condition:
        raise DumpError(f"damaged dump: {where} {problem}")


def _read(body: object, version: int = VERSION) -> Profile:
    try:
        profile: Profile = _READERS[version](body, "profile")
    except schema.Mismatch as mismatch:
        raise DumpError(f"damaged dump: {mismatch}") from None
    except RecursionError:
        raise DumpError("damaged dump: a thread has threads of its own") from None
    _check_references(profile)
    return profile


def _check_references(profile: Profile, path: str = "profile") -> None:
    def position(where: str, sub: int, op: int = NO_OP) -> None:
        _require(0 <= sub < len(profile.subs), where, "names a sub that does not exist")
        _require(op < len(profile.subs[sub].ops), where, "names an op that does not exist")

    for i, sub in enumerate(profile.subs):
        whole = all(len(op.ticks) == len(Tier) for op in sub.ops)
        _require(whole, f"{path}.subs[{i}]", "has an op without ticks for each tier")
    for i, call in enumerate(profile.calls):
        position(f"{path}.calls[{i}]", call.callee)
        if (call.caller, call.site) != (ROOT, NO_OP):
            position(f"{path}.calls[{i}]", call.caller, call.site)
    for name, tree in ("stacks", profile.stacks), ("paths", profile.paths):
        depths = {ROOT: 0}
        for i, node in enumerate(tree):
            where = f"{path}.{name}[{i}]"
            _require(node.parent in depths, where, "does not come after its parent")
            depths[i] = depths[node.parent] + 1
            _require(depths[i] <= MAX_DEPTH, where, f"is more than {MAX_DEPTH} frames deep")
            _require(len(node.ticks) == len(Tier), where, "does not have ticks for each tier")
            if (node.sub, node.op) != (CUT, NO_OP):
                position(where, node.sub, node.op)
    for i, compiled in enumerate(profile.compiles):
        for index in (compiled.sub, *compiled.inlined):
            position(f"{path}.compiles[{i}]", index)
    for i, deopt in enumerate(profile.deopts):
        _require(deopt.op != NO_OP, f"{path}.deopts[{i}]", "names no op")
        position(f"{path}.deopts[{i}]", deopt.sub, deopt.op)
    for i, part in enumerate(profile.timeline.slices):
        where = f"{path}.timeline.slices[{i}]"
        _require(len(part.tiers) == len(Tier), where, "does not have a time for each tier")
        if part.sub != ROOT:
            position(where, part.sub)
    for i, event in enumerate(profile.timeline.events):
        if (event.sub, event.op) != (ROOT, NO_OP):
            position(f"{path}.timeline.events[{i}]", event.sub, event.op)
    for i, thread in enumerate(profile.threads):
        where = f"{path}.threads[{i}].profile"
        _require(not thread.profile.threads, where, "has threads of its own")
        _check_references(thread.profile, where)
