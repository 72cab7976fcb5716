"""Functions, classes and the whole program."""

from contextlib import contextmanager

from tests.fuzz.generator.choices import CLOSURE, GETTER, KINDS, METHOD, ROUTINE, TURNS
from tests.fuzz.generator.coroutines import RESUMED
from tests.fuzz.generator.syntax import Function, Node, Statement, Variable


class Definitions:
    @contextmanager
    def inside(self, name, kinds, rank, weight):
        function = Function(name, self.function.namespace)
        if self.sends and self.chance(0.2):
            function.namespace = self.one_of(*self.namespaces)
        with self.scope(function=function, rank=rank, weight=weight, loops=[], tries=0):
            with self.scope(cost=0, may_return=name != "init"):
                for kind in kinds:
                    parameter = self.fresh(kind, fixed=kind == "depth" or self.chance(0.5))
                    parameter.shared = False
                    function.parameters.append(parameter)
                self.variables += function.parameters
                yield function

    def closure(self):
        variable = self.fresh("closure", fixed=self.chance(0.5))
        function, body = self.of_one_number(variable.name)
        self.variables.append(variable)
        return self.syntax.function(variable, self.function, function, body)

    def of_one_number(self, name):
        with self.inside(name, ["number"], CLOSURE, TURNS // 2) as function:
            return function, Node(self.statements(self.one_of(0, 0, 1), 2), self.result())

    def anonymous(self):
        return self.syntax.closure(self.function, *self.of_one_number(""))

    def method(self, name, parent=None):
        syntax, rank = self.syntax, METHOD if name == "bump" else GETTER
        with self.inside(name, ["object", "number"], rank, TURNS) as function:
            this, argument = function.parameters
            this.name, this.fixed = "this", True
            body, inherited = Node(), None
            if parent and self.chance(0.6):
                inputs = self.read(this), self.read(parent), name
                inherited = syntax.invoke_super(*inputs, self.read(argument))
                if self.chance(0.2):
                    inherited = syntax.call(syntax.get_super(*inputs), self.read(argument))
            if name == "init":
                self.variables.remove(this)  # its fields aren't there yet
                body += [syntax.do("pop", inherited)] if inherited else []
                fields = ["x", "y", *self.random.sample("abcdef", self.one_of(0, 0, 1, 5))]
                for field in self.random.sample(fields, len(fields)):
                    body.append(syntax.set_field(self.read(this), field, self.value("number", 0)))
                body += [syntax.do("ret", self.read(this))] * self.assembly
            else:
                body += [self.statement(0)] if self.chance(0.3 + rank * 0.6) else []
                mine = inherited or syntax.get_field(self.read(this), self.one_of("x", "y"))
                body.append(syntax.do("ret", syntax.op("add", mine, self.value("number", 1))))
        return function, body

    def a_class(self):
        variable, classes = self.fresh("class", fixed=True), self.visible("class")
        parent = self.one_of(*classes) if classes and self.chance(0.7) else None
        names = [name for name in ("init", "get", "bump") if not parent or self.chance(0.5)]
        names = [name for name in names if classes or name != "bump"]
        methods = [self.method(name, parent) for name in names]
        self.variables.append(variable)
        if not classes:  # `bump` may make objects, so it needs a class to exist
            methods.append(self.method("bump"))
        return self.syntax.a_class(variable, self.function, parent, methods)

    def routine(self):
        syntax, variable = self.syntax, self.fresh("routine", fixed=True)
        kinds = [self.one_of(*KINDS) for _ in range(self.one_of(0, 1, 1, 2, 2, 3, 5))]
        recursive, weight = self.chance(0.3), self.one_of(20, 200, 700)
        kinds = ["depth"] * recursive + kinds
        with self.inside(variable.name, kinds, ROUTINE, weight) as function:
            body = Node(self.statements(self.one_of(0, 1, 2)))
            if recursive:
                depth = function.parameters[0]
                deeper = syntax.op("sub", self.read(depth), self.literal(1))
                call = self.read(variable), deeper, *(self.value(kind, 1) for kind in kinds[1:])
                if self.assembly and self.chance(0.6):
                    again = self.tail_call(*call)
                else:
                    total = syntax.op("add", syntax.call(*call), self.value("number", 1))
                    again = syntax.do("ret", total)
                body.append(syntax.when(syntax.op("gt", self.read(depth), self.literal(0)), again))
            body.append(self.result())
            cost = self.cost // weight * (4 if recursive else 1)
        self.routines.append((variable, kinds, cost))
        return syntax.function(variable, self.function, function, body)

    def comparison(self):
        with self.inside("before", ["number", "number"], GETTER, TURNS) as function:
            less = self.syntax.op("gt", *map(self.read, function.parameters))
            body = Node(self.statement(0) if self.chance(0.3) else "", self.syntax.do("ret", less))
        return self.syntax.function(Variable("before", "", None), self.function, function, body)

    def report(self, variables):
        return Statement(*(self.syntax.do("print", self.read(each)) for each in variables))

    def hot_part(self):
        """A hot loop, with variables of its own, at the top level or in a function."""

        def body():
            first = len(self.variables)
            kinds = ["whole", "number", None, None][: self.random.randint(1, 4)]
            kinds += ["thing", "things"] if self.selectors else []
            kinds += ["coroutine"] if self.yields else []
            kinds += ["string"] * 2 if self.texts else []
            made = Statement(*map(self.declaration, kinds))
            made += [self.closure()] if self.chance(0.4) else []
            is_brief = self.is_small and self.chance(0.9)  # but long enough to be compiled
            loop = self.loop(2, 220 if is_brief else self.one_of(12, 60, 250, 250, 600, TURNS))
            return Statement(made, loop, self.report(self.variables[first:]))

        if self.top_level and self.chance(0.5):
            return body()
        if self.chance(0.3):
            with self.scope():
                return self.syntax.block(body())
        with self.scope(weight=1):
            variable = self.fresh("part", fixed=True)
            with self.inside(variable.name, [], ROUTINE, 1) as function:
                made = body()
            calls = [self.syntax.do("pop", self.syntax.call(self.read(variable))) for _ in "12"]
            defined = self.syntax.function(variable, self.function, function, made)
            return self.syntax.block(Statement(defined, *calls[: self.one_of(1, 1, 2)]))

    def program(self):
        made = Node(self.seeding(), self.syntax.declare(RESUMED, self.syntax.constant(False)))
        with self.scope(variables=self.variables, top_level=True, mischief=0):
            made += [self.constants(), *(self.a_class() for _ in range(self.how_many(1, 2, 2, 4)))]
            with self.scope(variables=self.variables, top_level=True, rank=METHOD):
                made += [self.declaration(kind) for kind in ("list", "map", "object", "objects")]
        made += [self.control_globals()] if self.controls else []
        made += [self.families()] if self.sends else []
        made += [self.comparison(), *(self.closure() for _ in range(self.how_many(0, 1, 2)))]
        made += [self.routine() for _ in range(self.how_many(0, 1, 2, 3))]
        made += [self.generator() for _ in range(self.yields and self.one_of(1, 2))]
        for _ in range(self.how_many(1, 1, 2)):
            made.append(self.attempt(self.hot_part) if self.chance(0.6) else self.hot_part())
        made += [self.threaded() for _ in range(self.spawns and self.how_many(2, 3, 5))]
        made.append(self.report(self.variables))
        kept = self.visible("object")[0]
        made += [self.syntax.do("print", self.syntax.get_field(self.read(kept), f)) for f in "xy"]
        made += map(self.use_builtin, self.rare_builtins)
        made += [self.leave_program()] if self.chance(0.1) else []
        return Node(made, self.last_words()) if self.controls else made

    def constants(self):
        made = Statement()
        for kind in ("whole", "number", "string"):
            self.variables.append(self.fresh(kind))
            value = self.new_string(-1) if kind == "string" else self.small()
            made.append(self.syntax.declare(self.variables[-1], value))
        return made
