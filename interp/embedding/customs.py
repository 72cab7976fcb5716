"""Which of Python's values are plain data, and what a host has asked for the others."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from interp.embedding.awaiting import Awaiter
    from interp.embedding.host_objects import HostObjects

OUT_OF_MEMORY = "Out of memory."
IMMEDIATES = frozenset({float, int, bool, type(None)})
PLAIN_LEAVES = IMMEDIATES | {str, bytes}
PLAIN = PLAIN_LEAVES | {list, tuple, dict}
Hooks = Mapping[type, Callable[[Any], Any]]


class Customs:
    """How one VM's values cross, on all its threads."""

    def __init__(
        self, convert: Hooks | None = None, doubles: bool = False, annotations: bool = False
    ) -> None:
        if not isinstance(convert, Mapping | None):
            raise TypeError(f"convert must be a dict from classes to functions, not {convert!r}")
        self.hooks, self.doubles, self.annotations = dict(convert or {}), doubles, annotations
        for kind, hook in self.hooks.items():
            if not (isinstance(kind, type) and callable(hook)):
                raise TypeError(f"convert must map classes to functions, not {kind!r} to {hook!r}")
            if kind in PLAIN:
                raise ValueError(f"convert can't change how the type {kind.__name__} crosses")
        self.rules: dict[type, Callable[..., Any]] = {}  # how each other type has crossed
        self.objects: HostObjects | None = None  # once one has crossed
        self.awaiter: Awaiter | None = None  # once `acall` has been used
