"""Long strings, which become views, buffers and ropes, and the built-ins that are used less."""

from tests.fuzz.generator.syntax import Statement

LENGTHS = [1, 15, 100, 127, 128, 200, 255, 256, 257, 300, 700]  # round where a form changes
INPUT = b"first line\r\n" + b"".join(b"%d,\xc3\xa9\n" % n for n in range(200)) + b"no end"

# The kinds of their arguments. Those that are written in Lox come second.
NATIVE = {
    **dict.fromkeys(("getc", "readline", "read_all", "args", "Map"), ""),
    **dict.fromkeys(("write", "write_error", "print_error"), "any"),
    **{"keys": "map", "num": "string", "len": "string", "remove": "map any"},
}
STREAMS = "getc readline read_all write write_error print_error".split()  # threads would race
IN_LOX = {
    **dict.fromkeys(("trim", "upper", "lower", "char_count", "parse_json"), "string"),
    **dict.fromkeys(("pad_left", "pad_right"), "string width"),
    **{"replace": "string string string", "round": "number width", "values": "map"},
    **{"to_json": "any", "random": "", "seed_random": "whole"},
}


class Texts:
    def long_literal(self):
        letters = self.one_of("abcdefgh", "ab, ", "0123456789", "aé€ ")
        return self.syntax.constant(
            "".join(self.random.choices(letters, k=self.one_of(*LENGTHS))).encode()
        )

    def position(self):
        return self.pick(
            (2, self.small),
            (2, lambda: self.literal(self.one_of(*LENGTHS) * self.one_of(1, -1))),
            (1, lambda: self.below(self.one_of(*LENGTHS))),
        )

    def long_string(self, depth):
        """It is no longer than a constant more than one variable, so a loop can't double it."""
        op = self.syntax.op

        def string():
            return self.value("string", depth)

        def piece():
            return self.long_literal() if self.chance(0.5) else self.new_string(-1)

        def cut(text):
            return self.builtin(
                "substr", text, self.position(), self.literal(self.one_of(600, 3000))
            )

        return self.pick(
            (2, lambda: op("add", string(), piece())),
            (2, lambda: op("add", piece(), string())),
            (1, lambda: op("add", op("add", piece(), string()), piece())),
            (2, lambda: cut(op("add", string(), string()))),
            (2, lambda: self.builtin("substr", string(), self.position(), self.position())),
            (1, lambda: op("add", self.long_literal(), self.long_literal())),
        )

    def text_statement(self):
        syntax, op = self.syntax, self.syntax.op
        strings = [each for each in self.assignable() if each.kind == "string"]
        if not strings:
            return self.declaration("string")
        text = self.recent(strings)

        def with_letter():
            parts = [
                self.read(text),
                self.builtin("chr", op("add", self.below(3), self.literal(97))),
            ]
            return op("add", *self.random.sample(parts, 2))

        def grow():
            too_long = op("gt", op("length", self.read(text)), self.literal(self.one_of(900, 5000)))
            end = self.builtin("substr", self.read(text), self.literal(-400), self.literal(-1))
            grown = self.write(text, self.long_string(0) if self.chance(0.5) else with_letter())
            return Statement(grown, syntax.when(too_long, self.write(text, end)))

        def fork():
            other = self.write(self.recent(strings), with_letter())
            return Statement(syntax.do("pop", with_letter()), other, grow())

        def look():
            index = op("mod", self.value("whole", 1), op("length", self.read(text)))
            key = self.value("map", 0), self.read(text)
            found = self.pick(
                (3, lambda: op("get_index", self.read(text), index)),
                (2, lambda: op(self.one_of("eq", "lt"), with_letter(), with_letter())),
                (1, lambda: self.builtin("has", *key)),
                (
                    1,
                    lambda: self.builtin(
                        "find", self.read(text), self.new_string(-1), self.position()
                    ),
                ),
            )
            return syntax.when(self.read(text), syntax.do("print", found))

        return self.pick((3, grow), (3, fork), (3, lambda: self.attempt(look)))

    def choose_builtins(self):
        """A few for each program, as the large ones take long to compile."""
        names = self.random.sample([it for it in NATIVE if not self.spawns or it not in STREAMS], 3)
        return names if self.assembly else names + self.random.sample([*IN_LOX], 3)

    def seeding(self):
        if "random" not in self.rare_builtins:
            return ""
        return f"seed_random({self.random.randrange(9)});\n"  # as text, which shrinking keeps

    def use_builtin(self, name=None):
        name = name or self.one_of(*self.rare_builtins)

        def call():
            kinds = (NATIVE | IN_LOX)[name].split()
            arguments = [self.small() if k == "width" else self.value(k, 1) for k in kinds]
            made = self.builtin(name, *arguments)
            if name == "to_json" and self.chance(0.5):
                made = self.builtin("parse_json", made)
            if self.chance(0.05):
                made = self.builtin("type", self.builtin("clock"))
            return self.syntax.do("print", made)

        return self.attempt(call)
