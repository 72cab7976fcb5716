"""The programs and globals that a host has put in a VM: loading them, and taking them away."""

from collections.abc import Callable
from functools import partial
from typing import Any

from interp.bytecode.builder import Builder
from interp.bytecode.program import BUILTIN, Program
from interp.embedding.bridge import Bridge
from interp.embedding.conversion import Handle
from interp.errors import LimitError
from interp.language import Language
from interp.lowering import Value
from interp.machine.loader import Loader
from interp.machine.machine import Machine
from interp.machine.natives import address_of, natives
from interp.machine.signals import see_through
from interp.native.heap.values import UNDEFINED
from interp.native.state.thread import Request
from jit.driver.worker import Jit

PREFIX = f"{BUILTIN}::"


class Programs:
    def __init__(self, bridge: Bridge, jit: Jit | None) -> None:
        self.bridge, self.machine, self.jit = bridge, bridge.machine, jit
        self.loader, self._heap = Loader(bridge.machine), bridge.machine.thread.heap
        self.cells = bridge.cells
        self._versions: dict[str, dict[str, str]] = {}  # for each file, the name of each text
        self._counts: dict[str, int] = {}
        self._heap.reclaim = address_of(natives.reclaim)
        self._serve(self.machine)
        self.machine.shared.on_new_machine.append(self._serve)

    def _serve(self, machine: Machine) -> None:
        machine.requests[Request.RECLAIM] = self._reclaim

    def name_for(self, text: str, file: str) -> str:
        """Profiles and logs find a text by its name, so a different one gets a number."""
        versions = self._versions.setdefault(file, {})
        if text not in versions:
            number = self._counts[file] = self._counts.get(file, 0) + 1
            versions[text] = file if number == 1 else f"{file} ({number})"
        return versions[text]

    def load(self, program: Program, language: Language | None) -> Handle:
        """Gives its main sub."""
        bridge, loaded = self.bridge, self.loader.load(program)
        bridge.languages.loaded(loaded.subs, language)
        bridge.runcore.loaded(loaded.subs)
        main = Handle(bridge.converter, loaded.closures[0])
        try:
            bridge.converter.make_room_for_code()
        except LimitError:
            del main  # or else the error would keep it
            raise
        return main

    def _reclaim(self, a: int, b: int) -> int:
        try:
            from interp.embedding.reclaim import Reclaim  # which few runs need

            Reclaim(self.bridge, self.loader, self.jit).run()
            files = {each.subs[0].program.file for each in self.machine.programs}
            for file, versions in list(self._versions.items()):
                self._versions[file] = {text: it for text, it in versions.items() if it in files}
                if not self._versions[file]:
                    del self._versions[file], self._counts[file]
        except BaseException as error:
            self.machine.escape(error)
        return 0

    def _builtins(self) -> dict[str, Value]:
        """Their own values, whatever their names have been given since."""
        machine, hosts = self.machine, self.bridge.functions.values()
        own = {name: it.value for name, it in machine.globals.items() if name.startswith(PREFIX)}
        others = {UNDEFINED, *(each.value for each in hosts if each.flushes)}
        own = machine.originals | own
        return {name.removeprefix(PREFIX): it for name, it in own.items() if it not in others}

    def names(self) -> list[str]:
        """Leaves out the built-ins, unless they have been given other values."""
        builtins = self._builtins()
        return sorted(
            name
            for name, variable in self.machine.globals.items()
            if _is_own(name) and variable.value not in (UNDEFINED, builtins.get(name))
        )

    def delete(self, name: str) -> None:
        """A built-in that it has hidden comes back."""
        machine = self.machine
        may_hide = PREFIX + name in machine.globals or PREFIX + name in machine.originals
        hidden = self._builtins().get(name) if may_hide else None
        if hidden is None or hidden == machine.globals[name].value:
            self._unset(name)
        else:
            machine.set_global(name, hidden)

    def _unset(self, name: str) -> None:
        """Compiled code doesn't check that a global is set, so what uses this one must go."""
        self.cells.pop(name, None)
        self.machine.shared.deletions += 1
        try:
            self.machine.unset(self.machine.globals[name])
        finally:
            see_through(partial(self._drop_users_of, name))

    def _drop_users_of(self, name: str) -> None:
        if self.jit:
            self.jit.drop_users_of(name)
            self.machine.thread.broken = True

    def all_or_nothing(self, work: Callable[[], Any]) -> Any:
        """If it fails, each global gets back the value that it had."""
        machine, converter = self.machine, self.bridge.converter

        def undo() -> None:
            for name in filter(_is_own, machine.globals.keys() | before.keys()):
                value = Value(before[name].value) if name in before else UNDEFINED
                if value == UNDEFINED != machine.globals[name].value:
                    self._unset(name)
                elif value != machine.global_named(name).value:
                    machine.set_global(name, value)

        with self.bridge:
            self.bridge.check_idle()
            values = {name: it.value for name, it in machine.globals.items() if _is_own(name)}
            before = {name: converter.root(it) for name, it in values.items() if it != UNDEFINED}
            try:
                return work()
            except BaseException:
                see_through(undo)
                raise
            finally:
                converter.released += before.values()


def field_getter(name: str) -> Builder:
    """A program that gives a function. As an op reads the field, a language's rules apply."""
    builder = Builder("<host>")
    getter = builder.sub(f"get {name}", ["instance"])
    getter.emit("load", "instance")
    getter.emit("get_field", name)
    getter.emit("ret")
    builder.main.emit("closure", getter)
    builder.main.emit("ret")
    return builder


def _is_own(name: str) -> bool:
    """And not the VM's, for a rule, a constant or a built-in."""
    return "::(" not in name and not name.startswith(("(", PREFIX))
