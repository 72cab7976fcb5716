"""The package works from a wheel and from a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return call(sys.executable, *arguments, cwd=tmp_path, env=environment)

    (tmp_path / "p.lox").write_text("fun twice(n) { return 2 * n; } print twice(21);")
    assert python("-c", "import interp; print(interp.__file__)").startswith(str(site))
    assert python("-m", "interp", "p.lox", "--runcore=subprof", "--output=p.json") == "42\n"
    assert "twice" in python("-m", "profiler", "p.json", "--format=html")
