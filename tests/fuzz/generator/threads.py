"""Threads, in patterns whose results don't depend on the schedule, but for the order of lines.

Each channel has one sender and one receiver, and every thread is waited for.
"""

from tests.fuzz.generator.choices import KINDS, ROUTINE
from tests.fuzz.generator.syntax import Node, Statement

CARGO = [*KINDS, "closure", "closure"]


class Threads:
    def may_spawn(self):
        return self.spawns and self.rank == ROUTINE and self.weight <= 250

    def threaded(self):
        few = self.weight <= 4
        return self.pick(
            (2, lambda: self.tried(lambda: self.shown(self.builtin("wait", self.spawning())))),
            (1, self.round_trip),
            (few and 2, self.fan_out),
            (few and 3, self.pipeline),
        )

    def tried(self, make_body):
        """Nothing gets out of this but an escape."""
        with self.scope(tries=self.tries + 1):
            body = make_body()
        caught = self.fresh("any", fixed=True)
        return self.syntax.attempt(body, caught, self.shown(self.read(caught)))

    def shown(self, value):
        return self.syntax.do("print", value)

    def done(self, name, *variables):
        return self.syntax.do("pop", self.builtin(name, *map(self.read, variables)))

    def cargo(self):
        return self.one_of(*CARGO, *["thing"] * 3 * bool(self.selectors))

    def spawning(self):
        return self.builtin(
            "spawn",
            *self.pick(
                (self.affordable() and 3, lambda: self.routine_call(1)),
                (1, lambda: (self.value("closure", 0), self.value("number", 0))),
            ),
        )

    def task(self, kinds, make_body):
        """Gives a function's variable and its definition. `make_body` takes its parameters."""
        variable = self.fresh("task", fixed=True)
        with self.inside(variable.name, kinds, ROUTINE, self.weight) as function:
            for each in function.parameters:
                each.fixed = True
            with self.scope(spawns=self.chance(0.2)):
                body = make_body(*function.parameters)
        return variable, self.syntax.function(variable, self.function, function, body)

    def round_trip(self):
        """A copy comes back, to be used like any other value of its kind."""
        kind = self.cargo()

        def body(given):
            return Node(self.statements(1), self.syntax.do("ret", self.read(given)))

        task, definition = self.task([kind], body)
        there = self.builtin("spawn", self.read(task), self.value(kind, 1))
        value, variable = self.builtin("wait", there), self.fresh(kind)
        self.variables.append(variable)
        return Statement(definition, self.syntax.declare(variable, value))

    def started(self, spawns, between=""):
        """One statement, of which shrinking can't leave a thread that nothing waits for."""
        threads = [self.fresh("thread", fixed=True) for _ in spawns]
        waits = [
            self.tried(lambda each=each: self.shown(self.builtin("wait", self.read(each))))
            for each in threads
        ]
        return Statement(*map(self.syntax.declare, threads, spawns), between, *waits)

    def fan_out(self):
        """Threads run the same hot loop at once."""

        def body(_):
            made = [self.declaration() for _ in range(2)]
            return Node(*made, self.loop(1, self.one_of(8, 60, 250)), self.result())

        task, definition = self.task(["number"], body)
        spawns = [
            self.builtin("spawn", self.read(task), self.small()) for _ in range(self.one_of(2, 3))
        ]
        return Statement(definition, self.started(spawns))

    def pipeline(self):
        kind, turns = self.cargo(), self.one_of(2, 10, 40)

        def sending(output):
            return self.syntax.do(
                "pop", self.builtin("send", self.read(output), self.value(kind, 1))
            )

        def source(output):
            sent = self.tried(lambda: self.times(turns, lambda: sending(output)))
            return Node(sent, self.done("close", output))

        def stage(input, output):
            def passing(item):
                return Statement(self.statement(1), sending(output))

            passed = self.tried(lambda: self.for_received(input, kind, turns, passing))
            return Node(passed, self.done("close", output), self.drained(input, turns))

        channels = [self.fresh("channel", fixed=True) for _ in range(self.one_of(1, 2, 3))]
        made = Statement()
        for each in channels:
            capacity = [self.literal(self.one_of(0, 1, 5))] * self.chance(0.8)
            made.append(self.syntax.declare(each, self.builtin("Channel", *capacity)))
        spawns = []
        for number in range(len(channels)):
            ends = channels[max(number - 1, 0) : number + 1]
            task, definition = self.task(["channel"] * len(ends), stage if number else source)
            made.append(definition)
            spawns.append(self.builtin("spawn", *map(self.read, (task, *ends))))

        def using(item):
            return Statement(self.shown(self.read(item)), self.statement(0))

        with self.scope(may_return=False, loops=[]):
            taken = self.tried(lambda: self.for_received(channels[-1], kind, turns, using))
        return Statement(made, self.started(spawns, Node(taken, self.drained(channels[-1], turns))))

    def times(self, turns, make_body):
        syntax, counter = self.syntax, self.fresh("whole", fixed=True)
        start = syntax.declare(counter, self.literal(0))
        with self.scope(weight=self.weight * turns, loops=[], may_return=False):
            self.variables.append(counter)
            body = make_body()
        condition = syntax.op("lt", self.read(counter), self.literal(turns))
        step = self.write(counter, syntax.op("add", self.read(counter), self.literal(1)))
        return Statement(start, syntax.loop(f"loop{next(self.names)}", condition, body, step))

    def drained(self, channel, turns):
        return self.times(turns, lambda: self.done("receive", channel))

    def for_received(self, channel, kind, turns, make_body):
        def body(declares):
            item = self.fresh(kind, fixed=True)
            self.variables.append(item)
            return Node(declares(item), make_body(item))

        def receiving(item):
            return self.syntax.declare(item, self.builtin("receive", self.read(channel)))

        if self.assembly or self.chance(0.3):
            return self.times(turns, lambda: body(receiving))
        with self.scope(weight=self.weight * turns, loops=[], may_return=False):
            return Statement(
                body(lambda item: f"for (var {item.name} in {channel.name}) {{\n"), "}\n"
            )
