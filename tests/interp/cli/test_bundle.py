"""The bundle of Python bytecode never changes what an import gives."""

import inspect
import os
import sys
from importlib import import_module, invalidate_caches

import pytest

from interp.cli import bundle


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(bundle, "PACKAGES", ("bundled.",))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    return write_package(tmp_path, 1)


def write_package(root, value):
    inner = root / "bundled" / "inner"
    inner.mkdir(parents=True)
    (inner.parent / "__init__.py").touch()
    (inner / "__init__.py").touch()
    (inner / "leaf.py").write_text(f"def value():\n    return {value}\n")
    return inner


def start_up():
    invalidate_caches()
    bundle.start()
    try:
        return import_module("bundled.inner.leaf")
    finally:
        bundle.finish()
        for name in "bundled", "bundled.inner", "bundled.inner.leaf":
            sys.modules.pop(name, None)


def is_bundled(module):
    return type(module.__loader__).__module__ == bundle.__name__


def test_a_second_start_takes_the_same_module_from_the_bundle(package):
    finders = list(sys.meta_path)
    first, second = start_up(), start_up()
    assert not is_bundled(first) and is_bundled(second) and sys.meta_path == finders
    assert second.value() == 1 and inspect.getsource(second.value) == inspect.getsource(first.value)
    for name in "__file__", "__cached__", "__package__":
        assert getattr(second, name) == getattr(first, name)


def test_an_edit_of_the_same_size_is_seen_and_then_kept(package):
    start_up()
    leaf = package / "leaf.py"
    later = leaf.stat().st_mtime + 2
    leaf.write_text(leaf.read_text().replace("1", "2"))
    os.utime(leaf, (later, later))
    assert start_up().value() == 2
    assert is_bundled(again := start_up()) and again.value() == 2


def test_a_deleted_module_is_not_found(package):
    start_up()
    (package / "leaf.py").unlink()
    with pytest.raises(ModuleNotFoundError):
        start_up()


def test_another_copy_of_the_package_gives_its_own_modules(package, tmp_path, monkeypatch):
    start_up()
    write_package(tmp_path / "other", 3)
    monkeypatch.syspath_prepend(tmp_path / "other")
    assert start_up().value() == 3
