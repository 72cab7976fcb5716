"""A language for tests, which has every optional member and loads code on demand.

It is assembly in which `need("f")` loads the sub in `f.lazy` from a folder on its path.
"""

import os

from interp import CompileError, Diagnostic, Language, UsageError, read_source

COMPILED = []  # each file, whenever it is
SHOW = 'fun shown(x) { if (x == 13) throw "unlucky"; return "<" + str(x) + ">"; }'


class Lazy(Language):
    """Assembly that loads on demand."""

    name, suffixes = "lazy", [".lazy"]
    options = {
        "load_path": {"type": lambda text: text.split(":"), "help": "where to look"},
        "loud": {"action": "store_true"},
    }

    def __init__(self, load_path=(".",), loud=False):
        self.load_path, self.loud = list(load_path), loud

    def set_up(self, vm):
        def need(name):
            paths = [os.path.join(folder, f"{name}.lazy") for folder in self.load_path]
            path = next(filter(os.path.exists, paths), paths[0])
            text = read_source(path)
            return vm.load(vm.cached(lambda: self.compile(text, path), text, path), lang=self)

        if not any(map(os.path.isdir, self.load_path)):
            raise UsageError("no folder of the load path exists")
        vm["set_ups"] = vm["set_ups"] + 1 if "set_ups" in vm else 1
        vm.register("need", need, arity=1)
        vm.run(SHOW, file="<prelude>")

    def compile(self, text, file):
        from interp.bytecode.assembler import assemble

        COMPILED.append(file)
        for line, words in enumerate(text.split("\n"), 1):
            if "?" in words:
                raise CompileError([Diagnostic(file, line, words.index("?") + 1, "what?")])
        return assemble(text.replace("LOUD", str(self.loud).lower()), file)

    def compile_entry(self, text, file):
        return self.compile(text.replace("?\n", "\n") + "\nret", file)

    def is_unfinished(self, text, error):
        return text.endswith("?")

    def show(self, vm, value):
        return vm.call("shown", value)

    def describe_frame(self, frame):
        return f"  at {frame.name}:{frame.line}"

    def describe_error(self, error):
        return "\n".join([*map(str, reversed(error.traceback)), f"Oops: {error.message}"])
