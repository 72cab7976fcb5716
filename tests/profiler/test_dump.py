"""Dumps: saved whole, read back the same, and refused clearly when they are wrong."""

import json
import os
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profiler import dump
from profiler.compare import Comparison
from profiler.formats import callgrind, folded, text
from profiler.formats.html import page
from profiler.model import MAX_DEPTH, StackNode
from profiler.report import Report, at_assembly_positions
from profiler.support.files import check_writable
from tests import ROOT
from tests.support import profiles

VERSION_1 = ROOT / "tests/samples/profile-v1.json"


def edited(*edits):
    """The version 1 sample with new values at some paths, and no checksum to give that away."""
    document = json.loads(VERSION_1.read_bytes())
    del document["crc32"]
    for (*path, last), value in edits:
        parent = document
        for step in path:
            parent = parent[step]
        parent[last] = value
    return json.dumps(document).encode()


def leaves(value, path=()):
    if not value or not isinstance(value, dict | list):
        return [path]
    items = value.items() if isinstance(value, dict) else list(enumerate(value))[:3]
    return [leaf for key, item in items for leaf in leaves(item, (*path, key))]


@pytest.mark.parametrize("make", [profiles.recursive, profiles.hostile])
def test_round_trip(make, tmp_path):
    dump.save(make(), tmp_path / "dump")
    assert dump.load(tmp_path / "dump") == make()
    assert os.listdir(tmp_path) == ["dump"]


def test_version_1_stays_readable():
    report = Report(dump.load(VERSION_1))
    assert (report.total_ops, report.total_ticks, report.subs[1].hits) == (96, 960, 25)
    assert all(sub.qualified_name == sub.name for sub in report.profile.subs)


def test_version_2_stays_readable():
    report = Report(dump.load(VERSION_1.with_name("profile-v2.json")))
    assert (report.total_ops, report.name(1), report.place(1, 2)) == (
        8,
        "Point>>twice:",
        "p.st:4:9",
    )


def test_version_2_stays_readable_with_its_optional_fields():
    report = Report(dump.load(VERSION_1.with_name("profile-v2-threads.json")))
    assert [thread.name for thread, _ in report.threads] == ["main", "thread 1 (down)"]
    assert (report.profile.error.line, report.profile.last_level) == (3, 31)
    assert [edge.ops for edge in report.edges() if edge.caller == edge.callee] == [10 + 4]
    assert "\ndown 24\n" in "\n" + folded.render(report, "ops")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 3, "version 3, and this profiler reads up to version 2"),
        ("version", 2, "lacks the field 'qualified_name'"),
        ("profile subs 0 qualified_name", "a", "unknown field 'qualified_name'"),
        ("version", True, "not a version number"),
        ("format", "other", "not a profile dump"),
        ("profile", [], "profile is not an object"),
        ("profile extra", 1, "unknown field 'extra'"),
        ("profile subs 0", {}, r"subs\[0\] lacks the field 'file'"),
        ("profile subs 1 ops 2 count", "3", r"subs\[1\].ops\[2\].count is not of type int"),
        ("profile subs 1 ops 2 count", -1, "out of range"),
        ("profile subs 1 ops 2 ticks", [1], "each tier"),
        ("profile seconds_per_tick", float("nan"), "out of range"),
        ("profile tick_method", "guessed", "not one of"),
        ("profile calls 1 callee", 5, "sub that does not exist"),
        ("profile calls 1 site", 3, "op that does not exist"),
        ("profile stacks 1 parent", 1, "after its parent"),
        ("profile compiles 0 inlined", [9], "sub that does not exist"),
        ("profile deopts 0 op", -1, "names no op"),
    ],
)
def test_a_bad_field_is_named(path, value, message):
    steps = [int(step) if step.isdigit() else step for step in path.split()]
    with pytest.raises(dump.DumpError, match=message):
        dump.loads(edited((steps, value)))


@pytest.mark.parametrize(
    "data",
    [b"", b"\xff\xfe{", b'{"a":' * 100_000, b'{"a":' + b"9" * 9999 + b"}", b"[]"],
    ids=["empty", "binary", "nested", "long number", "list"],
)
def test_other_files_are_refused(data):
    with pytest.raises(dump.DumpError):
        dump.loads(data)


def test_truncation_and_flipped_bits_are_noticed():
    data = VERSION_1.read_bytes().strip()
    for at in range(0, len(data), 37):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]:
            with pytest.raises(dump.DumpError):
                dump.loads(damaged)


def test_check_refuses_an_uncut_deep_stack():
    profile = profiles.recursive()
    profile.stacks = [StackNode(depth - 1, 1, 2) for depth in range(MAX_DEPTH)]
    dump.check(profile)
    profile.stacks.append(StackNode(MAX_DEPTH - 1, 1, 2))
    with pytest.raises(dump.DumpError, match="frames deep"):
        dump.check(profile)


PATHS = st.sampled_from(leaves(json.loads(edited())))
VALUES = st.integers(-2, 4) | st.sampled_from([2**64 - 1, 5e-324, "", "x\n", None, False, []])


@settings(max_examples=150, deadline=None)
@given(st.dictionaries(PATHS, VALUES, min_size=1, max_size=2))
def test_a_mutated_dump_is_refused_or_every_report_works(edits):
    try:
        profile = dump.loads(edited(*edits.items()))
    except dump.DumpError as error:
        assert "dump" in str(error)
        return
    report = Report(at_assembly_positions(profile))
    subs = range(len(profile.subs))
    outputs = [
        text.heading(report),
        text.costs(report, "sub", report.rows("sub"), 5),
        text.annotated(report, subs),
        text.calls(report, report.subs, 0, levels=True),
        text.jit(report, subs),
        callgrind.render(report),
        folded.render(report, "time", "op"),
        page.render(report, "time"),
        Comparison(report, Report(dump.load(VERSION_1))).text(["sub", "line"], 0),
    ]
    assert all(output.encode() for output in outputs)


def test_a_failed_save_leaves_the_old_dump(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "no space")

    (tmp_path / "dump").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space: .*dump"):
        dump.save(profiles.recursive(), tmp_path / "dump")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"dump": "old"}


def test_saving_keeps_links_and_permissions(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    dump.save(profiles.recursive(), tmp_path / "link")
    assert dump.load(tmp_path / "real") == profiles.recursive()
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_saving_to_a_pipe_does_not_replace_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        dump.save(profiles.hostile(), tmp_path / "pipe")
        assert dump.loads(reader.read()) == profiles.hostile()


def test_an_unwritable_path_is_known_beforehand(tmp_path):
    check_writable(tmp_path / "fine")
    for path in tmp_path, tmp_path / "missing" / "dump", "":
        with pytest.raises(OSError):
            check_writable(path)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_dump_may_be_saved_again_with_a_byte_order_mark(encoding, tmp_path):
    (tmp_path / "again").write_text(VERSION_1.read_text("utf-8"), encoding)
    assert dump.load(tmp_path / "again") == dump.load(VERSION_1)
