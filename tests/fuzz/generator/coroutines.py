"""Coroutines. Any code may yield, while a global says that one is probably running."""

from tests.fuzz.generator.choices import ROUTINE
from tests.fuzz.generator.syntax import Node, Statement, Variable

RESUMED = Variable("resumed", "", None)


class Coroutines:
    def switch(self, name, *inputs):
        if self.chance(0.6):
            return self.syntax.op(name, *inputs)
        return self.builtin("Coroutine" if name == "coroutine" else name, *inputs)

    def generator(self):
        variable, turns = self.fresh("generator", fixed=True), self.one_of(3, 30, 300)
        with self.inside(variable.name, ["number"] * self.one_of(0, 1), ROUTINE, 4) as function:
            with self.scope(yields=8):
                made = [self.declaration() for _ in range(self.one_of(0, 1, 3))]
                body = Node(*made, self.loop(1, turns), self.pause(), self.result())
        self.variables.append(variable)
        return self.syntax.function(variable, self.function, function, body)

    def new_coroutine(self, depth):
        if self.visible("generator") and self.chance(0.8):
            return self.switch("coroutine", self.read(self.recent(self.visible("generator"))))
        return self.switch("coroutine", self.value("closure", 0))

    def yielded(self):
        """A number, which the resumer gives if there is one."""
        sent = self.switch("yield", self.value("any" if self.chance(0.2) else "number", 0))
        sent = self.syntax.logical("and", self.read(RESUMED), sent)
        return self.syntax.logical("or", sent, self.value("number", 0))

    def pause(self):
        if self.assembly and self.may_return and not self.tries and self.chance(0.1):
            last = self.tail_call(self.syntax.named("yield"), self.value("number", 0))
            return self.syntax.when(self.read(RESUMED), last)
        return self.syntax.do("pop", self.yielded())

    def resuming(self, make_body):
        def mark(value):
            return self.write(RESUMED, self.syntax.constant(value))

        return Statement(mark(True), self.attempt(make_body), mark(False))

    def advance(self):
        syntax, held = self.syntax, [v for v in self.assignable() if v.kind == "coroutine"]
        if not held:
            return self.declaration("coroutine")
        variable = self.recent(held)

        def status():
            return self.switch("status", self.read(variable))

        def body():
            result = self.switch("resume", self.read(variable), self.value("number", 0))
            shown = [result, status()] if self.chance(0.5) else [result]
            return Statement(*(syntax.do("print", each) for each in shown))

        is_done = syntax.op("eq", status(), syntax.constant(b"done"))
        again = syntax.when(is_done, self.write(variable, self.new_coroutine(0)))
        return Statement(again, self.resuming(body))
