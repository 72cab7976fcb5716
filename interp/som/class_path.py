"""Finds classes' files, and what each inherits."""

import os
from typing import NamedTuple

from interp import UsageError, read_source
from interp.som import parser
from interp.som.tree import Class, Heading

# The classes that the VM's own values, and classes themselves, are instances of
CORE = """Object Class Metaclass Nil True False Integer Double String Symbol Array
    Block Block1 Block2 Block3 Method Primitive System""".split()


class Fields(NamedTuple):
    """In order, with those that are inherited."""

    instance: tuple[str, ...] = ()
    own: tuple[str, ...] = ()

    def extended_by(self, parsed: Class) -> "Fields":
        return Fields(*((*old, *side.fields) for old, side in zip(self, parsed.sides, strict=True)))


class ClassPath:
    def __init__(self, folders: list[str]) -> None:
        self.folders = list(dict.fromkeys(folders))
        self._headings: dict[str, Heading] = {}
        self._fields: dict[str, Fields] = {}

    def file_of(self, name: str) -> str | None:
        files = (os.path.join(folder, f"{name}.som") for folder in self.folders)
        return next(filter(os.path.isfile, files), None) if name.isidentifier() else None

    def check_library(self) -> None:
        for name in CORE:
            if not self.file_of(name):
                folders = " or ".join(f"'{each}'" for each in self.folders)
                raise UsageError(
                    f"SOM's standard library is not on the class path: there is no {name}.som in "
                    f"{folders}. Add the Smalltalk folder of a checkout of SOM to --class-path."
                )

    def find(self, name: str) -> Heading | None:
        if name not in self._headings and (file := self.file_of(name)):
            heading = parser.parse_heading(read_source(file), file)
            if heading.name.text != name:
                message = f"the class in {name}.som must be named {name}"
                raise parser.fault(heading, heading.name, message)
            self._headings[name] = heading
        return self._headings.get(name)

    def ancestors(self, heading: Heading) -> list[Heading]:
        """The root first, and the class itself last."""
        line = [heading]
        while name := line[0].parent:
            at = line[0].superclass or line[0].name
            if any(each.name.text == name for each in line):
                raise parser.fault(line[0], at, f"{name} inherits from itself")
            if not (parent := self.find(name)):
                raise parser.fault(line[0], at, f"there is no {name}.som on the class path")
            line.insert(0, parent)
        return line

    def inherited_by(self, heading: Heading) -> Fields:
        fields = Fields()
        for each in self.ancestors(heading)[:-1]:
            if each.name.text not in self._fields:
                parsed = parser.parse_class(each.text, each.file)
                self._fields[each.name.text] = fields.extended_by(parsed)
            fields = self._fields[each.name.text]
        return fields
