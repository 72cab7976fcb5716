"""Translates a Lox benchmark to JavaScript and to Lua. ../README.md gives the rules."""

from pathlib import Path

from interp.lox.parser import Parser

from .flow import Flow, Untranslatable
from .javascript import JavaScriptWriter
from .lua import LuaWriter

__all__ = ["Untranslatable", "write_twins"]


def write_twins(source: Path, folder: Path) -> None:
    """Write NAME.js and NAME.lua for NAME.lox."""
    flow = Flow(Parser(source.read_text("utf-8"), str(source)).program(echo=False))
    for suffix, writer in (".js", JavaScriptWriter), (".lua", LuaWriter):
        prelude = Path(__file__).with_name("prelude" + suffix).read_text()
        (folder / (source.stem + suffix)).write_text(f"{prelude}\n{writer(flow).program()}")
