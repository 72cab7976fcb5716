"""A runcore's hooks as LLVM IR, to be inlined into compiled code."""

from functools import cache

from interp.native import llvm
from interp.native.library import cached
from interp.runtime import build
from interp.runtime.hooks import Hooks
from interp.runtime.machine import Machine


def hook_definitions(machine: Machine) -> str:
    return _definitions(machine.hooks)


@cache
def _definitions(hooks: Hooks) -> str:
    addresses = build.handlers(hooks).addresses

    def lower() -> tuple[str, list[str]]:
        from interp.native.lowering import Module

        module = Module(addresses)
        text = llvm.compile_ir(module.lower(hooks.functions), emit="ir")
        called = [symbol for symbol in module.functions if symbol in addresses]
        return text.replace("\ndefine ", "\ndefine internal "), called

    text, called = cached(build.name_for(f"the hooks of {hooks.name}", hooks.functions), lower)
    for symbol in called:
        llvm.share(symbol, addresses[symbol])
    return str(text)
