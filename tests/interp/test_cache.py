"""The cache folder: whatever is wrong with it only costs time."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from interp import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "interp"


def last_used(file, hours_ago):
    os.utime(file, (time.time() - hours_ago * 3600,) * 2)


def test_an_entry_is_read_back_from_a_private_folder(folder):
    folder.mkdir(0o755)
    assert cache.read("name") is None
    cache.write("name", b"data")
    assert cache.read("name") == b"data" and folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"first", b"fir5t")],
    ids=["empty", "cut short", "altered"],
)
def test_a_damaged_entry_is_missing_until_it_is_replaced(folder, damage):
    cache.write("name", b"first")
    (folder / "name").write_bytes(damage((folder / "name").read_bytes()))
    assert cache.read("name") is None
    cache.write("name", b"second")
    assert cache.read("name") == b"second"


def test_an_entry_under_the_wrong_name_is_missing(folder):
    cache.write("one", b"1")
    (folder / "one").rename(folder / "two")
    assert cache.read("two") is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_entry_is_missing(folder):
    cache.write("name", b"data")
    os.chown(folder / "name", 12345, -1)
    assert cache.read("name") is None


def test_an_unwritable_folder_keeps_nothing(folder):
    folder.write_text("a file, where the folder should be")
    cache.write("name", b"data")
    assert cache.read("name") is None


def test_a_failed_write_leaves_nothing_behind(folder):
    (folder / "name").mkdir(parents=True)
    cache.write("name", b"data")
    assert cache.read("name") is None and os.listdir(folder) == ["name"]


def test_readers_see_whole_entries_while_others_write():
    versions = [bytes([n]) * 200_000 for n in range(4)]

    def churn(data):
        return {cache.write("name", data) or cache.read("name") for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(churn, versions)) <= set(versions)


def test_pruning_goes_by_last_use(folder, monkeypatch):
    ages = {"ancient": 31 * 24, "read": 9, "older": 8, "newer": 7}
    for name in ages:
        cache.write(name, b"data")
    for name, hours in ages.items():
        last_used(folder / name, hours)
    cache.prune()
    assert sorted(os.listdir(folder)) == ["newer", "older", "read"]
    cache.read("read")
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * cache.BLOCK)
    cache.prune()
    assert sorted(os.listdir(folder)) == ["newer", "read"]


def test_writing_keeps_the_folder_within_its_bound(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 100_000)
    monkeypatch.setattr(cache, "PRUNE_EVERY", 10_000)
    for number in range(30):
        cache.write(str(number), bytes(10_000))
    cache.write("huge", bytes(90_000))
    assert len(os.listdir(folder)) == 7 and cache.read("huge") is None


def test_a_digest_tells_where_its_parts_end():
    assert cache.digest(b"ab", b"c") == cache.digest(b"ab", b"c") != cache.digest(b"a", b"bc")
