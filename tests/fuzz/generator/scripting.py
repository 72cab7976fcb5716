"""The statements and literals that only Lox has."""

from tests.fuzz.generator.choices import GETTER, TURNS
from tests.fuzz.generator.syntax import Expression, Node, Statement, commas

SIGNS = "+= += -= *= /= %=".split()


class Scripting:
    def scripted_statement(self, depth):
        return self.pick(
            (3, lambda: self.syntax.do("pop", self.update())),
            (depth >= 0 and self.weight * 4 <= TURNS and 3, lambda: self.for_each(depth)),
            (depth >= 0 and 3, lambda: self.try_finally(depth)),
        )

    def update(self):
        """`+=` or one of its kin, as a value."""
        syntax, numbers = self.syntax, [v for v in self.assignable() if v.kind == "number"]
        target = self.pick(
            (numbers and 3, lambda: self.read(self.recent(numbers))),
            (1, lambda: syntax.op("get_index", *self.place("list"))),
            (self.rank > GETTER, lambda: syntax.get_field(self.value("object", 0), "x")),
        )
        return Expression("(", Node(*target), self.one_of(*SIGNS), self.value("number", 0), ")")

    def map_literal(self, depth):
        size = self.random.randint(0, 3)
        entries = [Node(self.key(), ": ", self.value("number", depth)) for _ in range(size)]
        return Expression("({", commas(entries), "})")

    def for_each(self, depth):
        syntax, turns = self.syntax, min(self.one_of(4, 4, 40, 300), TURNS // self.weight)
        many = self.literal(turns)
        kind, source = self.pick(
            (2, lambda: ("number", self.value("list", 0))),
            (2, lambda: ("number", self.builtin("List", many, self.value("number", 0)))),
            (1, lambda: ("any", self.value("map", 0))),
            (
                2,
                lambda: ("string", self.builtin("substr", self.long_string(0), self.small(), many)),
            ),
            (self.yields and 6, lambda: ("any", self.value("coroutine", 0))),
            (0.5, lambda: ("any", self.value("any", 0))),
        )
        counter = self.fresh("whole", fixed=True)
        start = syntax.declare(counter, self.literal(-1))
        loops = [*self.loops, ("", counter, turns, self.tries)]
        with self.scope(weight=self.weight * turns, may_leave=True, loops=loops):
            item = self.fresh(kind)
            self.variables += [counter, item]
            body = Node(f"{counter.name} += 1;\n", self.block(depth, 4))
        loop = Statement(start, f"for (var {item.name} in ", source, ") {\n", body, "}\n")
        return self.resuming(lambda: loop) if self.yields and kind == "any" else loop

    def try_finally(self, depth):
        def leaving():
            return Statement(
                self.block(depth, 2), self.syntax.when(self.condition(), self.departure())
            )

        if self.chance(0.4):
            tried = self.attempt(leaving)[:-1]  # without its last brace
        else:
            with self.scope(tries=self.tries + 1):
                tried = ["try {\n", leaving()]
        clean_up = leaving() if self.chance(0.25) else self.block(depth, 2)
        return Statement(*tried, "} finally {\n", clean_up, "}\n")
