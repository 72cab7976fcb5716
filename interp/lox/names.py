"""Which global a name refers to. That is known only at the end of its file.

A file's own declaration comes first, then what it imports, and any other name is *free*. Top-level
code runs in order, so it doesn't see a declaration that comes later: `var keys = keys(m);` works.
"""

from typing import NamedTuple

from interp.bytecode.errors import suggest
from interp.lox.cursor import Cursor
from interp.lox.tree import Apply

# What a name stands for: the full name of each global that it might be, and the file that gave it.
# More than one is an error, but only where the name is used.
Meaning = dict[str, str]


class Module(NamedTuple):
    file: str
    names: dict[str, Meaning]

    def find(self, cursor: Cursor) -> str:
        """The global for the name that has just been read."""
        name = cursor.text
        if name not in self.names:
            hint = suggest(name, self.names) or "."
            cursor.error(f"{self.file} has no '{name}'{hint}")
            return name
        return _only(self.names[name], cursor, cursor.previous)


class Session:
    """What the entries at a prompt have imported, for those that follow."""

    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}  # by `import ... as`
        self.imported: dict[str, Meaning] = {}


class Globals:
    """Serves one file."""

    def __init__(self) -> None:
        self.mentions: list[tuple[Apply, int, int]] = []  # with its token, and the functions open
        self.modules: dict[str, Module] = {}
        self.imported: dict[str, Meaning] = {}
        self.declared: set[str] = set()
        self.has_long_list = False
        self._chosen: set[str] = set()  # the names that this file's imports spell out
        self._brought: set[str] = set()  # those that they bring in unspoken

    def declare(self, store: Apply, cursor: Cursor, token: int) -> None:
        name = str(store.operands[0])
        if name in self._chosen:
            cursor.error("Already an import with this name.", token)
        self.modules.pop(name, None)
        self.declared.add(name)
        self.mentions.append((store, token, 0))

    def choose(self, cursor: Cursor, what: Module | Meaning) -> None:
        """Give the name that has just been read to a module, or to one of its globals."""
        name = cursor.text
        if name in self.declared:
            cursor.error("Already a variable with this name in this scope.")
        before = self.modules.pop(name, None) or self.imported.pop(name, None)
        if name in self._chosen and before != what:
            cursor.error("Already an import with this name.")
        self._chosen.add(name)
        if isinstance(what, Module):
            self.modules[name] = what
        else:
            self.imported[name] = what

    def bring_in(self, module: Module) -> None:
        for name, meaning in module.names.items():
            if name[0] != "_" and name not in self._chosen:
                others = self.imported[name] if name in self._brought else {}
                self.imported[name] = others | meaning
                self.modules.pop(name, None)
                self._brought.add(name)

    def resolve(self, cursor: Cursor, prefix: str) -> list[Apply]:
        """Put each global's full name in its nodes. Gives those of the free names."""
        free = []
        so_far: set[str] = set()
        for node, token, in_function in self.mentions:
            name = str(node.operands[0])
            if node.op == "store_global":
                so_far.add(name)
            if name in (self.declared if in_function else so_far):
                if prefix:
                    node.operands = (prefix + name,)
            elif name in self.imported:
                node.operands = (_only(self.imported[name], cursor, token),)
            elif name in self.modules:
                cursor.error("Can't use a module above its import.", token)
            else:
                free.append(node)
            if cursor.panic:
                break
        if cursor.errors:
            raise cursor.failure()
        return free

    def exports(self, file: str, prefix: str) -> Module:
        return Module(file, self.imported | {name: {prefix + name: file} for name in self.declared})


def _only(meaning: Meaning, cursor: Cursor, token: int) -> str:
    if len(meaning) > 1:
        first, second, *_ = meaning.values()
        cursor.error(f"Both {first} and {second} have this name; import with 'as' or 'for'.", token)
    return next(iter(meaning))
