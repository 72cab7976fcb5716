"""Runs a host program in a process of its own, for what would disturb the tests' process."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import interp

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(interp.__file__).parents[1])}


def host(script, **keywords):
    """Gives the lines that it prints. It must end well, and silently."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", dedent(script)]
    done = subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120, **keywords
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout.splitlines()
