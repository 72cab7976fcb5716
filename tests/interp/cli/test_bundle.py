"""The bundle of Python bytecode never changes what an import gives."""

import inspect
import os
import sys
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from unittest.mock import patch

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


def start_up(save=bundle.save_first):
    """The module, which notes whether it came from the bundle."""
    invalidate_caches()
    bundle.start()
    try:
        with patch.object(bundle, "_compile", wraps=bundle._compile) as compiled:
            module = import_module("bundled.inner.leaf")
        module.is_bundled = not compiled.called
        return module
    finally:
        save()
        del sys.meta_path[0]
        for name in "bundled", "bundled.inner", "bundled.inner.leaf":
            sys.modules.pop(name, None)


@pytest.mark.parametrize("save", [bundle.save_first, bundle.save_rest])
def test_a_second_start_takes_the_same_module_from_the_bundle(package, save):
    first, second = start_up(save), start_up(save)
    assert not first.is_bundled and second.is_bundled
    leaf = package / "leaf.py"
    assert second.value() == 1 and inspect.getsource(second.value) == leaf.read_text()
    assert (second.__file__, second.__package__) == (str(leaf), "bundled.inner")
    assert second.__spec__.cached == cache_from_source(leaf)


def test_what_a_start_needs_moves_to_the_first_entry(package, tmp_path):
    start_up(bundle.save_rest)
    start_up(bundle.save_first)
    (rest,) = tmp_path.glob("cache/interp/*-rest")
    rest.unlink()
    assert start_up().is_bundled


def test_an_edit_of_the_same_size_is_seen_and_then_kept(package):
    start_up()
    leaf = package / "leaf.py"
    later = leaf.stat().st_mtime + 2
    leaf.write_text(leaf.read_text().replace("1", "2"))
    os.utime(leaf, (later, later))
    assert start_up().value() == 2
    assert (again := start_up()).is_bundled and again.value() == 2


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
