"""Finds the classes that other packages supply: languages and runcores."""

from importlib import import_module
from typing import Any


def installed(group: str) -> dict[str, str]:
    """The name and the `module:Class` of each entry point in a group."""
    from importlib.metadata import entry_points  # slow, and most runs have no need of it

    found = sorted(entry_points(group=group), key=lambda each: each.name)
    return {each.name: each.value for each in found}


def load(place: str, base: type, package: str, name: str = "") -> Any:
    """The subclass of `package`'s `base` at `module:Class`. Or else raise LookupError."""
    module, _, attribute = place.partition(":")
    which = f"{name!r} ({place})" if name else repr(place)
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:  # importing a plug-in runs its code, which can raise anything
        reason = f"{type(error).__name__}: {error}"
        raise LookupError(f"can't load the {base.__name__.lower()} {which}: {reason}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise LookupError(f"{which} is not a subclass of {package}.{base.__name__}")
    return found
