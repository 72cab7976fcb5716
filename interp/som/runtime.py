"""The host functions of one VM's SOM: loading classes, globals by name, and a few primitives."""

import random
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from interp import VM, GuestError, Handle, Language, RunError, Symbol, TracebackLine
from interp.som import classes, parser
from interp.som.class_path import CORE, ClassPath
from interp.som.tree import Heading


def describe(message: str, frames: Sequence[TracebackLine]) -> str:
    """A traceback, without the frames that only start SOM or help a primitive."""
    error = RunError(message)
    error.traceback = [each for each in frames if not (each.is_main or ">>_" in each.name)]
    return str(error)


class Runtime:
    def __init__(self, vm: VM, language: Language, path: ClassPath) -> None:
        self.vm: VM = weakref.proxy(vm)  # or its own functions would keep the VM from being freed
        self.language, self.path = language, path
        functions: dict[str, Callable[..., Any]] = {
            "start": self.start,
            "load": self.load,
            "global": self.global_named,
            "has global": lambda name: self.full_name(name) in self.vm,
            "setter": self.setter,
            "collect": lambda: self.vm.collect(),
            "file": self.file_text,
            "trace": lambda: describe("", self.vm.traceback()[1:]).lstrip("\n") + "\n",
            "is in error": lambda: "Object>>error:" in (f.name for f in self.vm.traceback()[:2]),
            "is": lambda text, kind: getattr(text, f"is{kind}")(),
            "in exponent form": lambda x: (
                repr(x).replace("e+", "e").replace("e-0", "e-").replace("nan", "NaN")
            ),
            "random": random.random,
        }
        for name, function in functions.items():
            vm.register(self.full_name(f"({name})"), function)

    def full_name(self, name: str | Symbol) -> str:
        return f"{classes.NAMESPACE}::{name if isinstance(name, str) else name.name}"

    def global_named(self, name: str | Symbol) -> Handle | None:
        return self.vm.handle(full) if (full := self.full_name(name)) in self.vm else None

    def setter(self, name: str) -> Handle:
        """Setting it from here would copy a list, and refuse a big integer."""
        key = self.full_name(f"(set {name})")
        if key not in self.vm:
            self.vm[key] = self.vm.run(classes.setter(name))
        return self.vm.handle(key)

    def file_text(self, path: str) -> Any:
        """Only if the host lets guests read files, as the command line does."""
        with suppress(GuestError):
            return self.vm.call("read_file", path) if "read_file" in self.vm else None

    def start(self, *own_folders: str) -> None:
        self.path.folders[:0] = (each for each in own_folders if each not in self.path.folders[:1])
        if not self.global_named("system"):
            found = (self.path.find(name) for name in CORE)
            lines = (self.path.ancestors(heading) for heading in found if heading)
            headings = list(dict.fromkeys(each for line in lines for each in line))
            self.define(headings, classes.core)

    def load(self, name: str) -> Handle | None:
        """A global, which is a class from the path if it isn't anything yet."""
        if not self.global_named(name) and (heading := self.path.find(name)):
            inherited = self.path.inherited_by(heading)
            if heading.parent:
                self.load(heading.parent)
            self.define(
                [heading], lambda parsed: classes.one_class(parsed[0], inherited), *inherited
            )
        return self.global_named(name)

    def define(self, headings: list[Heading], make: Callable[[Any], Any], *inputs: Any) -> None:
        def compile() -> Any:
            with parser.not_too_deep(headings[-1].file):
                return make([parser.parse_class(each.text, each.file) for each in headings])

        texts = [(each.file, each.text) for each in headings]
        self.vm.run(self.vm.cached(compile, texts, *inputs), lang=self.language)
