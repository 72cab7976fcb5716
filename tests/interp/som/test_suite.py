"""SOM's own test suite in every tier, and Are We Fast Yet's benchmarks, through the command line.

Set SOM_CHECKOUT to a checkout of github.com/SOM-st/SOM, and for the benchmarks also
ARE_WE_FAST_YET to one of github.com/smarr/are-we-fast-yet.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from programs.benchmarks.som import SIZES, harness
from tests import ROOT

SOM, BENCHMARKS = (os.environ.get(name) for name in ("SOM_CHECKOUT", "ARE_WE_FAST_YET"))
TIERS = {
    "no-jit": "--no-jit",
    "default": "",
    "eager": "--jit-eager",
    "blocking": "--jit-blocking",
    "stress-deopt": "--jit-eager --stress-deopt",
    **{name: f"--runcore {name}" for name in ("subprof", "sample", "speshlog", "gcdebug")},
}

pytestmark = pytest.mark.skipif(not SOM, reason="SOM_CHECKOUT is not set")


def run(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def run_the_suite(*flags):
    library, main = (
        Path(SOM, each).resolve() for each in ("Smalltalk", "TestSuite/TestHarness.som")
    )
    done = run(sys.executable, "-m", "interp", *flags, "--class-path", library, main)
    tests, unsupported, passed, _ = map(int, re.findall(r": +(\d+)\n", done.stdout))
    assert tests == passed >= 221 and unsupported == 0
    return done.stderr


@pytest.mark.parametrize("tier", TIERS)
def test_the_suite(tier):
    run_the_suite("--no-code-cache", *TIERS[tier].split())


def test_the_suite_from_the_cache():
    run_the_suite("--jit-eager")
    assert "from the cache" in run_the_suite("--jit-eager", "--jit-stats")


@pytest.mark.skipif(not BENCHMARKS, reason="ARE_WE_FAST_YET is not set")
@pytest.mark.parametrize("name", SIZES)
def test_benchmark(name):
    """The harness fails unless the result is right."""
    done = run(*harness(Path(SOM), Path(BENCHMARKS)), name, "1", str(SIZES[name]))
    assert f"{name}: iterations=1 runtime: " in done.stdout
