"""Messages to *things*: instances, classes, and the values to which rules give methods.

A *family* is a class of things. Any of them may lack a method, or take other arguments, and
`change` rearranges them while the program runs.
"""

from interp.bytecode import ops
from interp.bytecode.literals import Symbol, write_constant
from tests.fuzz.generator.choices import GETTER, TURNS
from tests.fuzz.generator.syntax import Expression, Node, Statement, Variable

LEAVES = ["m", "k", "x"]  # methods that send nothing. `x` is often a field too.
SELECTORS = [*LEAVES, "n"]
HOOKS = {"missing_method": ["missing", "missing", "k"], "call": ["apply", "apply", "m"]}
FIELDS = ["x", "x", "y", "k", "m"]
PATTERNS = [
    *("Undefined property '%1'.", "Expected %1 arguments but got %2.", "%1 has no class."),
    *("Only instances have methods.", "Operands must be numbers.", "%1() expects %2."),
    *("Can only call functions and classes.", "%1 index %2 is out of range."),
]
DEFAULTS = [None, True, 3, 2**60, 2**70, 0.5, b"text", Symbol("absent")]
RULED = [None, True, False, 7, 2**60, 2**70, 2.0, 0.5, b"text", Symbol("x")]


class Messages:
    def families(self):
        """Classes, each language's rules, and some things."""
        made = Statement()
        with self.scope(variables=self.variables, top_level=True, mischief=0):
            for _ in range(self.how_many(2, 3, 4)):
                made.append(self.family())
            made.append(self.twins())
            for namespace in self.namespaces:
                names = [name for name in ops.RULES if self.chance(0.75)]
                made.append(self.in_language(namespace, lambda names=names: self.rules(names)))
            made += [self.declaration(kind) for kind in ("thing", "thing", "things")]
        self.selectors = SELECTORS
        with self.scope(variables=self.variables, top_level=True, mischief=0):
            made += [self.add_method(each, "n") for each in self.visible("family")[::2]]
        return made

    def a_family(self):
        return self.read(self.one_of(*self.visible("family")))

    def members(self, variable):
        made = Statement()
        if self.visible("family") and self.chance(0.5):
            made.append(self.syntax.do("inherit", self.read(variable), self.a_family()))
        made += [self.add_field(variable) for _ in range(self.one_of(0, 1, 2))]
        names = [name for name in (*LEAVES, "missing", "apply") if self.chance(0.6)]
        made += [self.add_method(variable, name) for name in names + ["init"] * self.chance(0.3)]
        if self.visible("family") and self.chance(0.6):
            made.append(self.syntax.do("metaclass", self.read(variable), self.a_family()))
        return made

    def family(self):
        variable = self.fresh("family", fixed=True)
        made = self.syntax.declare(variable, self.syntax.op(f"class {variable.name}"))
        made = Statement(made, self.members(variable))
        self.variables.append(variable)
        return made

    def twins(self):
        """Classes that come from the same ops, and so share a table until one of them changes."""
        syntax = self.syntax
        with self.inside("twin", ["number"], GETTER, 2) as function:
            body = Node(self.family(), syntax.do("ret", self.read(self.variables[-1])))
        made = Statement(syntax.function(Variable("twin", "", None), self.function, function, body))
        for _ in "12":
            self.variables.append(self.fresh("family", fixed=True))
            made.append(syntax.declare(self.variables[-1], self.builtin("twin", self.small())))
        return made

    def flexible(self, name, receivers):
        """A closure that may have optional parameters and take the rest."""
        syntax = self.syntax
        count = receivers + self.one_of(0, *[2 if name == "missing" else 1] * 4, 2, 3)
        selectors = LEAVES if name == "n" else []
        with (
            self.scope(selectors=selectors),
            self.inside(name, ["any"] * count, GETTER, TURNS) as f,
        ):
            optional = self.one_of(0, 0, self.random.randint(0, count))
            rest = self.chance(0.25) and optional < count
            defaults = (write_constant(self.one_of(*DEFAULTS)) for _ in range(optional))
            f.directives += [" ".join([".defaults", *defaults]), *[".rest"] * rest]
            values = [self.read(each) for each in f.parameters]
            this = f.parameters[0] if receivers else None
            result = self.pick(
                (2, lambda: syntax.list([self.small(0, 99), *values[self.chance(0.7) :]])),
                (2, lambda: self.small(0, 99)),
                (2, lambda: self.value("number", 0)),
                (
                    count and 3,
                    lambda: syntax.op("add", self.small(0, 99), self.as_number(values[-1])),
                ),
                (this and 1, lambda: self.fall_back("get_field x", [self.read(this)])),
                (this and 1, lambda: self.fall_back("new", [self.read(this)])),
                (this and selectors and 9, lambda: self.send(self.read(this))),
            )
            body = Node(self.statement(0) if self.chance(0.2) else "")
            if this and self.chance(0.8 if name == "init" else 0.1):
                field = f"set_field {self.one_of(*FIELDS)}"
                body.append(self.fall_back(field, [self.read(this), self.value("number", 0)], 0))
            body.append(syntax.do("ret", self.read(this) if name == "init" else result))
        return syntax.closure(self.function, f, body)

    def add_method(self, family, name):
        owner, closure = self.read(family), self.flexible(name, 1)
        if self.chance(0.3):
            return self.syntax.do("set_method", owner, self.syntax.constant(Symbol(name)), closure)
        return self.syntax.do(f"method {name}", owner, closure)

    def add_field(self, family):
        return self.syntax.do(f"field {self.one_of(*FIELDS)}", self.read(family), self.content())

    def content(self):
        return self.pick(
            (3, lambda: self.value("number", 0)),
            (1, lambda: self.syntax.constant(None)),
            (2, lambda: self.flexible("held", 0)),
            (self.visible("thing") and 1, lambda: self.value("thing", 0)),
        )

    def rules(self, names):
        def value(name):
            if name in HOOKS:
                return self.syntax.constant(Symbol(self.one_of(*HOOKS[name])))
            if name != "messages":
                return self.a_family()
            made = ["map"]
            for pattern in self.random.sample(PATTERNS, 4):
                words = self.one_of(f"%2 and %1, {next(self.names)}%", "no", None)
                texts = (self.syntax.constant(it and it.encode()) for it in (pattern, words))
                made += ["dup", *texts, "set_index"]
            return self.syntax.op(Node(), *made)

        return Statement(*(self.syntax.do(f"rule {name}", value(name)) for name in names))

    def in_language(self, namespace, make_body):
        with self.inside("rules", [], GETTER, 1) as function:
            function.namespace = namespace
            body = make_body()
        return self.syntax.do("pop", self.syntax.closure(self.function, function, body), "call 0")

    def change(self):
        syntax, family = self.syntax, self.one_of(*self.visible("family"))
        names = [*self.selectors, "missing", "apply", "init"]

        def rule():
            return self.rules([self.one_of(*ops.RULES, *HOOKS, "integer", "double")])

        def replace():
            things = [each for each in self.assignable() if each.kind == "thing"]
            return self.write(self.recent(things), self.new_thing(0)) if things else rule()

        return self.pick(
            (6, lambda: self.add_method(family, self.one_of(*names))),
            (3, lambda: self.add_field(family)),
            (1, lambda: syntax.do("inherit", self.read(family), self.a_family())),
            (1.5, lambda: syntax.do("metaclass", self.read(family), self.a_family())),
            (2, rule),
            (1, lambda: self.in_language(self.one_of(*self.namespaces), rule)),
            (2, replace),
            (2, self.set_a_field),
        )

    # Things

    def new_thing(self, depth):
        syntax = self.syntax

        def one_of_many():
            return syntax.op("get_index", *self.place("things"))

        return self.pick(
            (5, lambda: syntax.op("new", self.a_family())),
            (0.5, lambda: syntax.op("new", self.builtin("twin", self.small()))),
            (2, self.a_family),
            (3, lambda: syntax.constant(self.one_of(*RULED))),
            (1, lambda: self.value(self.one_of("whole", "number", "string", "list", "map"), 0)),
            (0.5, lambda: self.condition(0)),
            (1, lambda: self.flexible("free", 0)),
            (self.visible("things") and 6, one_of_many),
        )

    def new_things(self, depth):
        return self.syntax.list([self.new_thing(-1) for _ in range(self.one_of(1, 2, 3, 6, 12))])

    def receiver(self):
        return self.value("thing", 1) if self.chance(0.5) else self.new_thing(0)

    def arguments(self):
        return [self.value("number", 0) for _ in range(self.one_of(0, 0, 1, 1, 1, 1, 1, 2, 3, 9))]

    def name(self, names):
        """A symbol, which may differ from turn to turn."""

        def one():
            return self.syntax.constant(Symbol(self.one_of(*names)))

        return self.syntax.choose(self.condition(0), one(), one()) if self.chance(0.3) else one()

    def send(self, receiver):
        syntax, name = self.syntax, self.one_of(*self.selectors, "absent")
        if self.chance(0.8):
            return syntax.invoke(receiver, name, *self.arguments())
        return syntax.invoke_super(receiver, self.a_family(), name, *self.arguments())

    def callee(self):
        syntax, name = self.syntax, self.one_of(*self.selectors)
        owner = self.pick((1, self.a_family), (1, lambda: syntax.op("class_of", self.receiver())))
        return self.pick(
            (3, self.receiver),
            (2, self.a_family),
            (2, lambda: self.flexible("free", 0)),
            (2, lambda: syntax.get_field(self.receiver(), name)),
            (1, lambda: syntax.get_super(self.receiver(), owner, name)),
            (1, lambda: syntax.op("find_method", owner, self.name(self.selectors))),
        )

    def message(self):
        """A value of any type, if nothing is thrown."""
        syntax = self.syntax

        def with_list():
            items = syntax.list(self.arguments()) if self.chance(0.7) else self.value("list", 0)
            grown = ["load_global push", "over", "push 5", "call 2", "pop"]
            grown = [Node(*items), *grown] if self.chance(0.1) else [items]
            return syntax.op("call_list", self.callee(), *grown)

        def in_tail():
            with self.inside("forward", [], GETTER, self.weight) as function:
                body = self.tail_call(self.callee(), *self.arguments())
            return syntax.call(syntax.closure(self.function, function, body))

        def sort():
            items = syntax.list([self.value("number", 0) for _ in range(3)])
            run = "load_global sort", "over", self.callee(), "call 2", "pop"
            return syntax.op(Node(), items, *run)

        def made_and_used():
            return self.send(Expression(syntax.call(self.a_family(), *self.arguments())))

        return self.pick(
            (10, lambda: self.send(self.receiver())),
            (4, lambda: syntax.call(self.callee(), *self.arguments())),
            (2, with_list),
            (1, in_tail),
            (0.5, sort),
            (1, made_and_used),
            (3, lambda: syntax.get_field(self.receiver(), self.one_of(*FIELDS))),
            (1.5, lambda: syntax.op("get_named", self.receiver(), self.name(FIELDS))),
            (1.5, lambda: syntax.op("class_of", self.receiver())),
            (0.5, lambda: syntax.op("arity", self.callee())),
        )

    def set_a_field(self):
        if self.chance(0.3):
            return self.fall_back(
                "set_named", [self.receiver(), self.name(FIELDS), self.content()], 0
            )
        name = self.one_of(*FIELDS, *"abcdef")
        return self.fall_back(f"set_field {name}", [self.receiver(), self.content()], 0)

    def messaging(self):
        return self.pick(
            (8, lambda: self.count(self.tolerate(self.message))),
            (2, self.set_a_field),
            (1, lambda: self.declaration("thing")),
            (self.loops and 3, lambda: self.syntax.when(self.late(), self.change())),
            (0.2, lambda: self.syntax.when(self.condition(), self.change())),
        )
