"""Reads an `import` statement."""

from collections.abc import Callable

from interp.lox.cursor import Cursor
from interp.lox.names import Globals, Module
from interp.lox.tree import Node


class CannotImport(Exception):
    pass


# From a path as it is written and the nesting so far, to its module and the code that runs it.
Importer = Callable[[str, int], tuple[Module, list[Node]]]


def import_statement(cursor: Cursor, names: Globals, importer: Importer | None) -> list[Node]:
    cursor.descend()
    cursor.advance()
    cursor.advance()  # the string that made it a keyword
    try:
        if importer is None:
            raise CannotImport("Can't import in a program that wasn't loaded from a file.")
        module, nodes = importer(cursor.text[1:-1], cursor.nesting)
    except CannotImport as error:
        cursor.error(str(error))
        while cursor.kind != "end" and not cursor.match(";"):  # or `for` would seem to start a loop
            cursor.advance()
        return []
    finally:
        cursor.nesting -= 1
    if cursor.match_word("as"):
        cursor.expect("name", "Expect module name after 'as'.")
        names.choose(cursor, module)
    elif cursor.match("for"):
        _choose_names(cursor, names, module)
    else:
        names.bring_in(module)
    cursor.expect(";", "Expect ';' after import.")
    return nodes


def _choose_names(cursor: Cursor, names: Globals, module: Module) -> None:
    more = True
    while more:
        cursor.expect("name", "Expect a name to import.")
        full_name = module.find(cursor)
        if cursor.match_word("as"):
            cursor.expect("name", "Expect name after 'as'.")
        names.choose(cursor, {full_name: module.file})
        more = cursor.match(",")
