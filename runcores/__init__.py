"""Runcores: the ways to run a program. Each is a set of hooks, with set-up and tear-down."""

from runcores.interface import Runcore
from runcores.registry import available, find

__all__ = ["Runcore", "available", "find"]
