"""The release, and the two ways to start each of its commands."""

import os
import sys

VERSION = "0.1.0"
COMMANDS = {"interp": "interp", "profiler": "interp-profile", "jit": "interp-spesh"}  # by module


def name_of(module: str) -> str:
    """What its messages begin with."""
    return COMMANDS.get(module, module) if _is_by_command() else module


def command_for(module: str) -> str:
    """How to start it, in the way that this process was started."""
    return COMMANDS[module] if _is_by_command() else f"python -m {module}"


def _is_by_command() -> bool:
    return bool(sys.argv) and os.path.basename(sys.argv[0]) in COMMANDS.values()
