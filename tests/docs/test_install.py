"""The package works from a wheel and from a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from interp.lowering.library import cached
from tests import ROOT

PACKAGES = ["interp", "jit", "profiler", "runcores"]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def call(*command, **more):
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, **more)
    assert result.returncode == 0, result.stderr
    return result.stdout


def files_of(root):
    found = (file for package in PACKAGES for file in (root / package).rglob("*.*"))
    return {file.relative_to(root) for file in found if "__pycache__" not in file.parts}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_and_profiles_a_program(route, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for file in [*files_of(ROOT), Path("pyproject.toml"), Path("README.md")]:
        (source / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, source / file)
    if route == "wheel":
        call(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        (wanted,) = tmp_path.glob("*.whl")
    elif shutil.which("git"):
        git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Everything"]):
            call(*git, *step)
        wanted = f"git+{source.as_uri()}"
    else:
        pytest.skip("needs git")
    call(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, wanted)
    assert files_of(site) == files_of(ROOT)

    environment = os.environ | {"PYTHONPATH": str(site)}

    def python(*arguments):
        return call(sys.executable, *arguments, cwd=tmp_path, env=environment)

    def command(name, *arguments):
        command = [site / "bin" / name, *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )
        return done.returncode, done.stdout + done.stderr

    (tmp_path / "p.lox").write_text("fun twice(n) { return 2 * n; } print twice(21);")
    assert python("-c", "import interp; print(interp.__file__)").startswith(str(site))
    assert python("-m", "interp", "p.lox", "--runcore=subprof", "--output=p.json") == "42\n"
    assert "twice" in python("-m", "profiler", "p.json", "--format=html")
    if route == "wheel":
        check_commands(command, wanted.name.split("-")[1], tmp_path)


def check_commands(command, version, folder):
    for name in "interp", "interp-profile", "interp-spesh":
        assert command(name, "--version") == (0, f"interp {version}\n")
        code, text = command(name, "--nonsense")
        assert code == 2 and text.startswith(f"usage: {name} [options]")
    assert command("interp-profile", "no.json")[1].startswith("interp-profile: no.json")

    # Each run ends with the command to type next.
    for runcore, reader in ("subprof", "interp-profile"), ("speshlog", "interp-spesh"):
        code, text = command("interp", "p.lox", "--runcore", runcore, "--output", "saved")
        assert code == 0 and text.startswith("42\n") and text.endswith(f"\n  {reader} saved\n")
        assert command(reader, "saved")[0] == 0

    (folder / "mine.py").write_text("from interp.bundled import Lox\nclass Mine(Lox): pass\n")
    assert command("interp", "--lang", "mine:Mine", "p.lox") == (0, "42\n")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_build_says_so_on_a_terminal(is_terminal, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    building = "interp: building the answer (once only)...\n" * is_terminal

    def build():
        assert capsys.readouterr().err == building  # before the wait, not after it
        return 42

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cached("the answer-1", build) == cached("the answer-1", None) == 42
    assert not capsys.readouterr().err

    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert cached("the answer-1", build) == 42
    warning = f"interp: can't keep it in {os.devnull}/interp, so each run builds it\n"
    assert capsys.readouterr().err == warning * is_terminal
