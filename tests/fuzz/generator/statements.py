"""Statements and loops."""

from tests.fuzz.generator.choices import CLOSURE, GETTER, ROUTINE, TURNS
from tests.fuzz.generator.syntax import Node, Statement, Variable


class Statements:
    def statements(self, depth, most=3):
        return Statement(*(self.statement(depth) for _ in range(self.random.randint(1, most))))

    def block(self, depth, most=3):
        with self.scope():
            return self.statements(depth, most)

    def statement(self, depth):
        syntax, nests = self.syntax, depth > 0

        def conditional():
            otherwise = self.block(depth - 1) if self.chance(0.4) else None
            return syntax.when(self.condition(), self.block(depth - 1), otherwise)

        return self.pick(
            (4, self.declaration),
            (self.assignable() and 9, self.assignment),
            (5, self.mutation),
            (1.5, self.output),
            (self.loops and 3, lambda: syntax.when(self.late(), self.surprise())),
            (1, lambda: syntax.when(self.condition(), self.departure())),
            (nests and 3, conditional),
            (nests and 6 * self.controls, lambda: self.controlled_statement(depth - 1)),
            (2 * self.controls, self.store_with_fallback),
            (8 * self.scripts, lambda: self.scripted_statement(depth - 1)),
            (14 * self.texts, self.text_statement),
            (1.5, self.use_builtin),
            (2 * self.yields, self.pause),
            (self.yields and self.rank == ROUTINE and 12, self.advance),
            (self.may_spawn() and depth > 0 and 2, self.threaded),
            (self.selectors and 12, self.messaging),
            (nests and self.weight * 2 <= TURNS and 2, lambda: self.loop(depth - 1)),
            (nests and 2, lambda: self.attempt(lambda: self.block(depth - 1))),
            (nests and self.rank > CLOSURE and 1.5, self.closure),
            (nests and self.rank > CLOSURE and 0.2, self.a_class),
        )

    def assignment(self):
        variable = self.recent(self.assignable())
        if self.rank == GETTER and variable.kind.startswith("object"):
            return self.output()
        value = self.value(variable.kind)
        if variable.kind in ("whole", "number") and self.chance(0.7):
            value = self.syntax.op(self.one_of("add", "add", "sub"), self.read(variable), value)
            if self.chance(0.4):
                value = self.syntax.op("mod", value, self.literal(1000003))
        return self.write(variable, value)

    def mutation(self):
        syntax, number = self.syntax, self.value("number")

        def run(name, *arguments):
            return syntax.do("pop", self.builtin(name, *arguments))

        def resize():
            items = self.recent(self.visible("list"))
            long = syntax.op("gt", syntax.op("length", self.read(items)), self.small(1, 20))
            grow = run("push", self.read(items), number)
            return syntax.when(long, run("pop", self.read(items)), grow)

        def remove():
            table, key = self.recent(self.visible("map")), self.below(9)
            spelt = Node(str(key))  # a copy of the text would repeat any labels in it
            return syntax.when(
                self.builtin("has", self.read(table), spelt), run("remove", self.read(table), spelt)
            )

        def sort():
            less = [syntax.named("before")] * (self.rank == ROUTINE and self.chance(0.6))
            return run("sort", self.value("list", 0), *less)

        def set_field():
            return syntax.set_field(self.value("object", 1), self.one_of("x", "y"), number)

        def escape():
            return syntax.do("set_index", *self.place("objects"), self.value("object", 1))

        objects = self.rank > GETTER
        return self.pick(
            (3, lambda: syntax.do("set_index", *self.place("list"), number)),
            (2, lambda: syntax.do("set_index", self.value("map", 0), self.key(), number)),
            (self.visible("list") and 1.5, resize),
            (self.visible("map") and not self.assembly and 0.5, remove),
            (0.4, sort),
            (objects and 4, set_field),
            (objects and 1, lambda: syntax.when(self.condition(), escape())),
            (2, lambda: syntax.do("pop", number)),
        )

    def output(self):
        shown = self.syntax.do("print", self.value(self.one_of("number", "whole", "any")))
        if self.weight < 50 or self.chance(0.2):
            return shown
        return self.syntax.when(self.syntax.op("eq", self.below(13), self.literal(0)), shown)

    def departure(self):
        syntax = self.syntax

        def leave():
            label, _, _, tries = self.loops[-1]
            return syntax.leave(
                self.one_of("continue", "continue", "break"), label, self.tries - tries
            )

        return self.pick(
            (self.loops and self.may_leave and 2, leave),
            (self.tries and 4 or 0.1, lambda: syntax.do("throw", self.value("any", 1))),
            (self.may_return and 2, self.result),
            (self.visible("home") and 4, self.escape),
            (self.visible("pending") and 2, self.rethrow),
            (1, self.output),
        )

    def leave_program(self):
        return self.syntax.do("pop", self.builtin("exit", self.small(0, 9)))

    def result(self):
        if self.assembly and not self.tries and self.rank == ROUTINE and self.chance(0.5):
            if self.affordable() and self.chance(0.6):
                return self.tail_call(*self.routine_call(1))
            return self.tail_call(self.value("closure", 0), self.value("number"))
        return self.syntax.do("ret", self.value("number"))

    def tail_call(self, callee, *arguments):
        return self.syntax.do(f"tail_call {len(arguments)}", callee, *arguments)

    def surprise(self):
        """Something that compiled code may have assumed would never happen."""
        syntax, variables = self.syntax, self.assignable()
        numbers = [each for each in variables if each.kind in ("whole", "number")]
        objects = self.rank > GETTER

        def set_field(name, value):
            return syntax.set_field(self.value("object", 0), name, value)

        def replace_method():
            owner = self.read(self.one_of(*self.visible("class")))
            return syntax.method(owner, self.function, *self.method(self.one_of("get", "init")))

        def replace_builtin():
            name = Variable(self.one_of("abs", "floor", "sqrt"), "closure", None)
            return self.write(name, syntax.named(self.one_of("ceil", "cos")))

        def replace_routine():
            old, kinds, _ = self.one_of(*self.routines)
            earlier = [each for each, others, _ in self.routines if others == kinds][0]
            return self.write(
                old, self.read(earlier) if earlier is not old else syntax.named("max")
            )

        def replace_class():
            return self.write(
                self.visible("class")[0], self.read(self.recent(self.visible("class")))
            )

        return self.pick(
            (numbers and 5, lambda: self.write(self.recent(numbers), self.edge())),
            (variables and 1, lambda: self.write(self.recent(variables), self.value("any", 1))),
            (variables and 3, self.assignment),
            (1, lambda: syntax.do("set_index", *self.place("list"), self.value("any", 0))),
            (objects and 2, lambda: set_field(self.one_of("x", "y"), self.edge())),
            (objects and 2, lambda: set_field(self.one_of(*"abcdef"), self.value("any", 0))),
            (objects and 1, lambda: set_field("get", syntax.named("abs"))),
            (objects and 0.5, replace_class),
            (objects and self.assembly and 3, replace_method),
            (self.routines and 0.7, replace_routine),
            (1, replace_builtin),
            (self.selectors and 20, self.change),
            (1, lambda: syntax.do("throw", self.value("any", 1))),
            (1, self.departure),
            (0.2, self.leave_program),
        )

    def loop(self, depth, turns=None):
        syntax, label = self.syntax, f"loop{next(self.names)}"
        turns = turns or min(self.one_of(2, 3, 8, 40, 300), TURNS // self.weight)
        counter = self.fresh("whole", fixed=True)
        counter.shared = bool(counter.owner) and self.chance(0.1)
        with self.scope(weight=self.weight * turns, may_leave=True):
            start = syntax.declare(counter, self.literal(0))
            with self.scope(loops=[*self.loops, (label, counter, turns, self.tries)]):
                self.variables.append(counter)
                if turns > 100 and self.chance(
                    0.8 if self.controls else 0.4
                ):  # so that an error doesn't end the loop
                    body = Node(self.attempt(lambda: self.block(depth, 5)))
                else:
                    body = Node(self.statements(depth, 5))
            condition = syntax.op("lt", self.read(counter), self.literal(turns))
            step = self.write(counter, syntax.op("add", self.read(counter), self.literal(1)))
            forms = [syntax.loop] * 3
            if self.assembly:
                forms += [syntax.loop_tested_last, syntax.loop_tested_last, syntax.loop_by_throwing]
            if self.controls:
                forms += [syntax.loop_by_table, syntax.loop_by_fallback, syntax.loop_by_escaping]
            loop = self.one_of(*forms)(label, condition, body, step)
            if self.assembly and self.chance(0.2):
                loop = syntax.side_door(self.condition(), loop, body)
        return Statement(start, loop)

    def attempt(self, make_body):
        if self.chance(self.controls / 2):
            return self.catch_all(make_body)
        with self.scope(tries=self.tries + 1):
            body = make_body()
        with self.scope():
            caught = self.fresh("any", fixed=True)
            self.variables.append(caught)
            shown = self.syntax.do("print", self.read(caught))
            handler = Statement(shown, self.statement(0))
            if self.chance(0.2 * self.scripts):
                again = self.syntax.do("throw", self.read(caught))
                handler.append(self.syntax.when(self.condition(0), again))
            return self.syntax.attempt(body, caught, handler)
