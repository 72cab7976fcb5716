"""Values of each kind, and conditions."""

import math

from tests.fuzz.generator.choices import CALL_BUDGET, CLOSURE, GETTER, KINDS, METHOD, ROUTINE
from tests.fuzz.generator.syntax import Node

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
ESCAPED = [b"\n", b'"\\', b"\xff\t", b" [1, {}]\r\n"]


class Expressions:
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
            with self.scope(may_leave=False):  # statements run while this value waits on the stack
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
            (2 * self.controls, lambda: self.with_fallback(depth)),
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
            (self.yields / 2, self.yielded),
            (self.scripts, self.update),
            (objects and 4, lambda: syntax.get_field(an_object(), self.one_of("x", "y"))),
            (self.rank > GETTER and 3, lambda: syntax.invoke(an_object(), "get", number())),
            (self.rank > METHOD and 2, lambda: syntax.invoke(an_object(), "bump", number())),
            (self.rank > CLOSURE and 4, lambda: syntax.call(self.value("closure", 0), number())),
            (6 * self.controls, lambda: self.controlled_number(depth)),
            (self.selectors and 5, lambda: self.as_number(self.tolerate(self.message))),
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
            return self.syntax.constant(self.one_of(*ESCAPED if self.chance(0.1) else STRINGS))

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
            (15 * self.texts, lambda: self.long_string(depth)),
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
        return self.map_literal(depth) if self.scripts and depth >= 0 else self.syntax.op("map")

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
            (self.rank > CLOSURE and 2 * self.scripts, self.anonymous),
            (self.rank > GETTER, lambda: self.syntax.get_field(self.value("object", 0), "get")),
        )

    def new_any(self, depth):
        kinds = [kind for kind in (*KINDS, "closure") if self.rank > GETTER or "object" not in kind]
        return self.pick(
            (1, lambda: self.syntax.constant(self.one_of(None, True, False))),
            (1, lambda: self.condition(depth)),
            (1, self.edge),
            (self.controls, self.symbol),
            (self.yields and 0.3, lambda: self.value("coroutine", 0)),
            (self.selectors and 2, lambda: self.value("thing", depth)),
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
            (3 * self.controls, lambda: self.controlled_condition(depth)),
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
