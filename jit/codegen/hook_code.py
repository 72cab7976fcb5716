"""A runcore's hooks as LLVM IR, to be inlined into compiled code."""

from functools import cache

from interp.lowering import llvm
from interp.lowering.library import cached
from interp.machine import build
from interp.native.state.hooks import Hooks


@cache
def hook_code(hooks: Hooks) -> tuple[str, dict[str, int]]:
    """The hooks' definitions, and the addresses of the runtime's functions that they call."""
    if not hooks.functions:
        return "", {}
    addresses = build.handlers(hooks).addresses

    def lower() -> tuple[str, list[str]]:
        from interp.lowering.statements import Module

        module = Module(addresses)
        text = llvm.compile_ir(module.lower(hooks.functions), emit="ir")
        called = [symbol for symbol in module.functions if symbol in addresses]
        return text.replace("\ndefine ", "\ndefine internal "), called

    text, called = cached(build.name_for(f"the hooks of {hooks.name}", hooks.functions), lower)
    return text, {symbol: addresses[symbol] for symbol in called}
