"""Runcores: the ways to run a program. Each is a set of hooks, with set-up and tear-down."""

from importlib import import_module

from runcores.interface import Runcore

BUILT_IN = {"plain": "runcores.interface:Runcore"}


def find(name: str) -> type[Runcore]:
    module, _, attribute = BUILT_IN[name].partition(":")
    found: type[Runcore] = getattr(import_module(module), attribute)
    return found
