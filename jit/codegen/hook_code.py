"""A runcore's hooks as LLVM IR, to be inlined into compiled code."""

import re
from functools import cache
from typing import Any, NamedTuple

from interp.lowering.library import cached
from interp.machine import build
from interp.native.state.hooks import Hooks


class HookCode(NamedTuple):
    text: str
    names: dict[Any, str]  # of each hook in the text
    imports: dict[str, int]  # the addresses of the functions that they call


@cache
def hook_code(hooks: Hooks) -> HookCode:
    if not hooks.functions:
        return HookCode("", {}, {})
    addresses = build.handlers(hooks).addresses

    def lower() -> tuple[str, list[str], list[str]]:
        from interp.lowering import llvm
        from interp.lowering.module import Module

        module = Module(build.runtime().addresses)
        # What a hook calls was compiled with the handlers, so no unit needs a copy.
        text = re.sub(
            "(?m)^define (?=.* noinline)",
            "define available_externally ",
            module.lower(hooks.functions),
        )
        text = llvm.compile_ir(text, emit="ir").replace("\ndefine ", "\ndefine internal ")
        called = [
            name for name, it in module.functions.items() if "noinline" in it.marks.attributes
        ]
        return text, [module.function(each) for each in hooks.functions], called

    text, names, called = cached(
        build.name_for(f"the hooks of {hooks.name}", hooks.functions), lower
    )
    return HookCode(
        text, dict(zip(hooks.functions, names, strict=True)), {it: addresses[it] for it in called}
    )
