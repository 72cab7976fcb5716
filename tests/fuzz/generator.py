"""Random valid programs, made to warm a JIT up on one story and then tell it another.

Each variable has a kind, so that most of a program runs without error. `surprise` breaks the rules,
mostly late in a loop.
"""

import math
from contextlib import contextmanager
from itertools import count
from random import Random

from tests.fuzz.syntax import Assembly, Function, Lox, Node, Statement, Variable

WHOLE_EDGES = [
    sign * (2**power + offset)
    for power in (31, 32, 47, 52, 53, 62, 63)
    for offset in (-200, -2, -1, 0, 1)
    for sign in (1, -1)
    if -(2**63) <= sign * (2**power + offset) < 2**63
]
BIG_EDGES = [2**63, -(2**63) - 1, 2**64, 1 - 2**64, 2**70 + 1, -(2**95), 10**21, 10**309]
DOUBLE_EDGES = [0.0, -0.0, -0.0, math.nan, math.inf, -math.inf, 0.5, -1.5, 2.0**63, 1e21, 1e308]
DOUBLE_EDGES += [5e-324, 2.0**52 - 0.5]
STRINGS = [b"", b"a", b"b", b"ab", b"key", b"1.5", b"a,b,c", "é".encode(), b"long " * 30]
KINDS = "whole whole whole number number string list map object object objects any".split()
TURNS = 1500  # the most that nested loops make together
CALL_BUDGET = 15_000  # the most expressions that one call site may run in all

# A function calls only those of a lower rank, so that recursion is never an accident.
GETTER, METHOD, CLOSURE, ROUTINE = range(4)


class Generator:
    def __init__(self, seed, small=False):
        self.is_small = small  # mostly, the fewest classes, functions and hot loops
        self.random = Random(seed)
        self.assembly = seed % 2 == 1
        self.syntax = Assembly() if self.assembly else Lox()
        self.integers = self.random.choice([0.1, 0.8, 1, 1]) if self.assembly else 0
        self.mischief = self.random.choice([0, 0.01, 0.03, 0.08])
        self.grows = self.assembly and seed % 3 == 0  # it has big integers
        self.names = count()
        self.main = self.function = Function("script")
        self.variables, self.routines = [], []
        self.loops = []  # in this function: (label, counter, turns, tries open at its start)
        self.rank, self.tries, self.top_level, self.may_return = ROUTINE, 0, True, False
        self.weight, self.cost = 1, 0  # how often this code runs, and expressions run so far
        self.tree = self.program()

    def text(self):
        return self.syntax.program(self.main, self.tree)

    # Choices

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def how_many(self, *choices):
        return choices[0] if self.is_small and self.chance(0.8) else self.one_of(*choices)

    def pick(self, *options):
        """Each option is a weight, which is falsy if it doesn't apply, and a function."""
        weights = [weight or 0 for weight, _ in options]
        return self.random.choices(options, weights)[0][1]()

    # Variables

    @contextmanager
    def scope(self, **changes):
        changes = {"variables": self.variables[:], "top_level": False, **changes}
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        yield
        vars(self).update(before)

    def fresh(self, kind, fixed=False):
        owner = None if self.top_level else self.function
        shared = bool(owner) and not fixed and self.chance(0.25)
        return Variable(f"{kind}{next(self.names)}", kind, owner, shared, fixed)

    def visible(self, kind):
        return [each for each in self.variables if each.kind == kind]

    def recent(self, variables):
        return self.random.choice(variables[-3:] if self.chance(0.6) else variables)

    def assignable(self):
        mine = (None, self.function)
        return [v for v in self.variables if not v.fixed and (v.shared or v.owner in mine)]

    def read(self, variable):
        return self.syntax.read(variable, self.function)

    def write(self, variable, value):
        return self.syntax.write(variable, self.function, value)

    def declaration(self, kind=None):
        kind = kind or self.one_of(*KINDS)
        if self.rank == GETTER and kind.startswith("object"):
            kind = "number"
        value, variable = self.value(kind), self.fresh(kind, fixed=self.chance(0.15))
        self.variables.append(variable)
        return self.syntax.declare(variable, value)

    # Expressions

    def literal(self, integer):
        return self.syntax.constant(integer if self.chance(self.integers) else float(integer))

    def small(self, low=-3, high=12):
        return self.literal(self.random.randint(low, high))

    def edge(self):
        if self.chance(0.5):
            return self.literal(self.one_of(*WHOLE_EDGES))
        return self.syntax.constant(self.one_of(*DOUBLE_EDGES))

    def builtin(self, name, *arguments):
        return self.syntax.call(self.syntax.named(name), *arguments)

    def value(self, kind, depth=2):
        self.cost += self.weight
        if self.chance(self.mischief / 8):
            kind = self.one_of("any", "number")
        variables = self.visible(kind)
        if variables and self.chance(0.8 if depth <= 0 or kind not in KINDS[:5] else 0.2):
            return self.read(self.recent(variables))
        if depth > 0 and self.chance(0.06):
            choices = self.value(kind, depth - 1), self.value(kind, depth - 1)
            return self.syntax.choose(self.condition(depth - 1), *choices)
        if depth > 0 and self.assembly and self.chance(0.04):
            with self.scope(loops=[]):  # statements run while this value waits on the stack
                return self.syntax.op(Node(), self.value(kind, depth - 1), self.statement(1))
        return getattr(self, f"new_{kind}")(depth - 1)

    def new_whole(self, depth):
        if depth < 0:
            return self.literal(self.one_of(*WHOLE_EDGES)) if self.chance(0.03) else self.small()
        op = self.syntax.op

        def whole():
            return self.value("whole", depth)

        def bits():
            name = self.one_of("band", "bor", "bxor", "shl", "shr", "bnot")
            count = self.pick((3, lambda: self.small(0, 66)), (1, lambda: self.below(70)))
            inputs = [whole()] if name == "bnot" else [whole(), count if "sh" in name else whole()]
            return op(name, *inputs) if self.chance(0.7) else self.builtin(name, *inputs)

        def assembly_only():
            return self.pick(
                (3, lambda: op(f"wrap_{self.one_of('add', 'sub', 'mul')}", whole(), whole())),
                (1, lambda: op("ushr", whole(), self.small(0, 66))),
                (2, lambda: op("idiv", whole(), self.literal(self.one_of(-3, -1, 2, 7)))),
                (2, lambda: op(self.one_of("to_int", "to_float"), whole())),
                (1, lambda: op("sub", whole(), whole(), "swap")),
                (1, lambda: op("add", whole(), whole(), "over", "sub")),
                (1, lambda: op("add", whole(), "dup")),
            )

        def any_size():
            return self.pick(
                (6, lambda: op(f"big_{self.one_of('add', 'sub', 'mul')}", whole(), whole())),
                (1, lambda: op("big_idiv", whole(), op("bor", whole(), self.literal(1)))),
                (2, lambda: op("big_shl", whole(), self.small(0, 66))),
                (1, lambda: op("big_int", self.value("number", depth))),
                (1, lambda: op("big_int", self.builtin("str", whole()))),
                (1, lambda: self.syntax.constant(self.one_of(*BIG_EDGES))),
            )

        modulus = self.literal(self.one_of(2, 3, 7, 256, 1000003, -5, 2**32))
        return self.pick(
            (6, lambda: op(self.one_of("add", "add", "sub"), whole(), whole())),
            (1, lambda: op("mul", whole(), self.small())),
            (2, lambda: op("mod", op("mul", whole(), whole()), modulus)),
            (2, lambda: op("mod", whole(), modulus)),
            (1, lambda: op("neg", whole())),
            (2, bits),
            (1, lambda: op("length", self.value(self.one_of("list", "map", "string"), depth))),
            (1, lambda: self.builtin(self.one_of("min", "max"), whole(), whole())),
            (0.5, lambda: self.builtin("floor", op("div", whole(), modulus))),
            (0.5, lambda: self.builtin("find", self.value("string", 0), self.value("string", 0))),
            (0.3, lambda: self.builtin("ord", self.builtin("chr", self.below(256)))),
            (4 * self.assembly, assembly_only),
            (8 * self.grows, any_size),
        )

    def new_number(self, depth):
        syntax, op = self.syntax, self.syntax.op
        if depth < 0:
            return self.pick(
                (6, lambda: self.value("whole", 0)),
                (3, lambda: syntax.constant(self.random.randint(-20, 40) / 8)),
                (1, self.edge),
            )

        def number():
            return self.value("number", depth)

        def an_object():
            return self.value("object", depth)

        def from_map():
            return syntax.logical("or", op("get_index", self.value("map", 0), self.key()), number())

        def rounding():
            if self.chance(0.3):
                return op("to_int", number())
            return op("idiv", number(), number())

        of_one = "floor floor ceil abs abs sqrt exp log sin cos".split()
        objects = self.rank > GETTER or self.visible("object")
        return self.pick(
            (8, lambda: op(self.one_of("add", "add", "sub", "mul"), number(), number())),
            (2, lambda: op(self.one_of("div", "div", "mod"), number(), number())),
            (4, lambda: self.value("whole", depth + 1)),
            (1, lambda: op("neg", number())),
            (0.5 * self.assembly, rounding),
            (1.5, lambda: self.builtin(self.one_of(*of_one), number())),
            (
                1,
                lambda: self.builtin(self.one_of("min", "max", "pow", "atan2"), number(), number()),
            ),
            (2, lambda: op("get_index", *self.place("list"))),
            (1, from_map),
            (objects and 4, lambda: syntax.get_field(an_object(), self.one_of("x", "y"))),
            (self.rank > GETTER and 3, lambda: syntax.invoke(an_object(), "get", number())),
            (self.rank > METHOD and 2, lambda: syntax.invoke(an_object(), "bump", number())),
            (self.rank > CLOSURE and 4, lambda: syntax.call(self.value("closure", 0), number())),
            (self.affordable() and 6, lambda: syntax.call(*self.routine_call(depth))),
        )

    def below(self, limit):
        return self.syntax.op("mod", self.value("whole", 1), self.literal(limit))

    def key(self):
        return self.pick(
            (4, lambda: self.below(9)),
            (2, lambda: self.value("string", 1)),
            (1, lambda: self.value("any", 0)),
        )

    def place(self, kind):
        """A list, which is never empty, and an index that is nearly always in range."""
        if not self.visible(kind):
            return self.value(kind, 1), self.literal(0)
        items, index = self.recent(self.visible(kind)), self.value("whole", 1)
        if not self.chance(self.mischief * 3):
            index = self.syntax.op("mod", index, self.syntax.op("length", self.read(items)))
        return self.read(items), index

    def new_string(self, depth):
        if depth < 0:
            return self.syntax.constant(self.one_of(*STRINGS))

        def string():
            return self.value("string", depth)

        def rejoined():
            parts = self.builtin("split", string(), self.syntax.constant(b","))
            return self.builtin("join", parts, self.new_string(-1))

        def shared():  # long enough to be a view, and cut so that a loop can't double it for ever
            long = op("add", self.syntax.constant(STRINGS[-1]), string())
            grown = op("add", string(), op("add", long, self.new_string(-1)))
            return self.builtin("substr", grown, self.small(0, 9), self.small(140, 400))

        op = self.syntax.op
        return self.pick(
            (1, shared),
            (0.5, lambda: op("add", self.builtin("chr", self.small(97, 99)), string())),
            (3, lambda: op("add", string(), self.builtin("chr", self.small(97, 99)))),
            (2, lambda: self.builtin("substr", op("add", string(), string()), *self.bounds())),
            (2, lambda: self.builtin("str", self.value("number", depth))),
            (1, lambda: self.builtin("type", self.value("any", depth))),
            (1, lambda: self.builtin("fixed", self.value("number", depth), self.small(0, 4))),
            (1, lambda: op("get_index", self.syntax.constant(b"abcde"), self.below(5))),
            (0.5, rejoined),
        )

    def bounds(self):
        return self.small(-4, 2), self.small(-1, 9)

    def new_list(self, depth):
        def several():
            size = self.random.randint(1, 4)
            return self.syntax.list([self.value("number", depth) for _ in range(size)])

        def part():
            return self.builtin("slice", self.value("list", 0), self.literal(0), self.small(1, 5))

        return self.pick(
            (4, several),
            (1, lambda: self.builtin("List", self.small(1, 9), self.value("number", 0))),
            (depth >= 0, part),
        )

    def new_map(self, depth):
        return self.syntax.op("map")

    def new_object(self, depth):
        if self.visible("objects") and self.chance(0.5):
            return self.syntax.op("get_index", *self.place("objects"))
        if self.rank == GETTER:
            return self.read(self.recent(self.visible("object")))
        owner = self.read(self.one_of(*self.visible("class")))
        return self.syntax.call(owner, self.value("number", depth))

    def new_objects(self, depth):
        return self.syntax.list([self.new_object(-1) for _ in range(self.one_of(1, 2, 3, 10))])

    def new_closure(self, depth):
        """Anything that can be called with one number."""
        return self.pick(
            (1, lambda: self.syntax.named(self.one_of("abs", "floor"))),
            (self.rank > GETTER, lambda: self.syntax.get_field(self.value("object", 0), "get")),
        )

    def new_any(self, depth):
        kinds = [kind for kind in (*KINDS, "closure") if self.rank > GETTER or "object" not in kind]
        return self.pick(
            (1, lambda: self.syntax.constant(self.one_of(None, True, False))),
            (1, lambda: self.condition(depth)),
            (1, self.edge),
            (5, lambda: self.value(self.one_of(*kinds), depth)),
        )

    def condition(self, depth=1):
        op, order = self.syntax.op, self.one_of("lt", "le", "gt", "ge", "eq", "ne")

        def two(kind):
            return self.value(kind, depth), self.value(kind, 0)

        def both():
            sides = self.condition(depth - 1), self.condition(depth - 1)
            return self.syntax.logical(self.one_of("and", "or"), *sides)

        return self.pick(
            (5, lambda: op(order, *two(self.one_of("whole", "number", "number", "string")))),
            (3, lambda: op("eq", self.below(self.one_of(2, 3, 17)), self.literal(1))),
            (1, lambda: op(self.one_of("eq", "ne"), *two("any"))),
            (0.5, lambda: self.builtin("has", self.value("map", 0), self.key())),
            (self.loops and 2, self.late),
            (depth > 0, lambda: self.value("any", 0)),
            (depth > 0, lambda: op("not", self.condition(depth - 1))),
            (depth > 0, both),
        )

    def late(self):
        """A condition that is false until a loop is well under way."""
        if not self.loops:
            return self.syntax.op("eq", self.below(101), self.literal(100))
        _, counter, turns, _ = self.one_of(*self.loops)
        turn = self.literal(self.random.randint(turns * 2 // 3, turns - 1))
        return self.syntax.op(self.one_of("eq", "eq", "ge"), self.read(counter), turn)

    def affordable(self):
        cheap = [each for each in self.routines if each[2] * self.weight <= CALL_BUDGET]
        return cheap if self.rank == ROUTINE else []

    def routine_call(self, depth):
        variable, kinds, cost = self.recent(self.affordable())
        self.cost += cost * self.weight
        arguments = [self.small(0, 6) if k == "depth" else self.value(k, depth) for k in kinds]
        return self.read(variable), *arguments

    # Statements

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
            (self.loops and 2, leave),
            (self.tries and 4 or 0.1, lambda: syntax.do("throw", self.value("any", 1))),
            (self.may_return and 2, self.result),
            (1, self.output),
        )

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
            (1, lambda: syntax.do("throw", self.value("any", 1))),
            (1, self.departure),
        )

    def loop(self, depth, turns=None):
        syntax, label = self.syntax, f"loop{next(self.names)}"
        turns = turns or min(self.one_of(2, 3, 8, 40, 300), TURNS // self.weight)
        counter = self.fresh("whole", fixed=True)
        counter.shared = bool(counter.owner) and self.chance(0.1)
        with self.scope(weight=self.weight * turns):
            start = syntax.declare(counter, self.literal(0))
            with self.scope(loops=[*self.loops, (label, counter, turns, self.tries)]):
                self.variables.append(counter)
                if turns > 100 and self.chance(0.4):  # so that an error doesn't end the loop
                    body = Node(self.attempt(lambda: self.block(depth, 5)))
                else:
                    body = Node(self.statements(depth, 5))
            condition = syntax.op("lt", self.read(counter), self.literal(turns))
            step = self.write(counter, syntax.op("add", self.read(counter), self.literal(1)))
            forms = [syntax.loop] * 3
            if self.assembly:
                forms += [syntax.loop_tested_last, syntax.loop_tested_last, syntax.loop_by_throwing]
            loop = self.one_of(*forms)(label, condition, body, step)
            if self.assembly and self.chance(0.2):
                loop = syntax.side_door(self.condition(), loop, body)
        return Statement(start, loop)

    def attempt(self, make_body):
        with self.scope(tries=self.tries + 1):
            body = make_body()
        with self.scope():
            caught = self.fresh("any", fixed=True)
            self.variables.append(caught)
            shown = self.syntax.do("print", self.read(caught))
            return self.syntax.attempt(body, caught, Statement(shown, self.statement(0)))

    # Functions and classes

    @contextmanager
    def inside(self, name, kinds, rank, weight):
        function = Function(name)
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
        with self.inside(variable.name, ["number"], CLOSURE, TURNS // 2) as function:
            body = Node(self.statements(self.one_of(0, 0, 1), 2), self.result())
        self.variables.append(variable)
        return self.syntax.function(variable, self.function, function, body)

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
            made = Statement(*map(self.declaration, kinds))
            made += [self.closure()] if self.chance(0.4) else []
            loop = self.loop(2, self.one_of(12, 60, 250, 250, 600, TURNS))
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
        made = Node()
        with self.scope(variables=self.variables, top_level=True, mischief=0):
            made += [self.constants(), *(self.a_class() for _ in range(self.how_many(1, 2, 2, 4)))]
            with self.scope(variables=self.variables, top_level=True, rank=METHOD):
                made += [self.declaration(kind) for kind in ("list", "map", "object", "objects")]
        made += [self.comparison(), *(self.closure() for _ in range(self.how_many(0, 1, 2)))]
        made += [self.routine() for _ in range(self.how_many(0, 1, 2, 3))]
        for _ in range(self.how_many(1, 1, 2)):
            made.append(self.attempt(self.hot_part) if self.chance(0.6) else self.hot_part())
        made.append(self.report(self.variables))
        kept = self.visible("object")[0]
        made += [self.syntax.do("print", self.syntax.get_field(self.read(kept), f)) for f in "xy"]
        return made

    def constants(self):
        made = Statement()
        for kind in ("whole", "number", "string"):
            self.variables.append(self.fresh(kind))
            value = self.new_string(-1) if kind == "string" else self.small()
            made.append(self.syntax.declare(self.variables[-1], value))
        return made
