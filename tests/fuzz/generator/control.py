"""Fallbacks, jump tables, `finally`, escapes and constants. Only assembly has them all."""

from interp.bytecode import ops
from interp.bytecode.literals import Symbol
from tests.fuzz.generator.choices import CLOSURE, GETTER, TURNS
from tests.fuzz.generator.syntax import Expression, Node, Statement, Variable, lines

TALLY = "load_global tally"  # a map that counts what has been seen, and is printed at the end
OPERANDS = {ops.NONE: "", ops.NAME: " x"}
WILD_OPS = [  # A hash can't be foretold, and the other two give too much output.
    op
    for op in ops.OPS.values()
    if op.computes and op.pops and op.operand in OPERANDS and not op.choices
    if op.name not in ("hash", "print", "big_shl")
]


class Control:
    def label(self):
        return next(self.syntax.labels)

    def symbol(self):
        name = self.one_of("x", "y", "m", "at:put:")
        if self.chance(0.3):
            return self.syntax.op("to_symbol", self.syntax.constant(name.encode()))
        return self.syntax.constant(Symbol(name))

    def control_globals(self):
        made = Statement(self.syntax.do("store_global tally", "map"))
        for kind in ("home", "pending"):  # anything may escape to the latest home, stale or not
            if self.chance(0.4):
                self.variables.append(Variable(kind, kind, None, fixed=True))
                made.append(self.syntax.declare(self.variables[-1], self.syntax.constant(0)))
        return made

    def last_words(self):
        rethrown = self.rethrow() if self.visible("pending") else ""
        return Statement(self.syntax.do("print", TALLY), rethrown)

    # Ways to use a value of any type

    def as_number(self, value):
        """What is no number gives the length of its text."""
        done = self.label()
        measured = "load_global str", "swap", "call 1", "length"
        test = "dup", "is_type number", f"jump_if_true {done}"
        return Expression(*lines(value, *test, *measured, f"{done}:"))

    def count(self, value):
        done = self.label()
        key = TALLY, "load_global str", value, "call 1"
        more = "pick 1", "pick 1", "get_index", "push 1", "add", f"jump_if_ok {done}"
        return self.syntax.do("set_index", *key, *more, "swap", "pop", f"{done}:")

    def tolerate(self, make_value):
        """The value, or else what is thrown."""
        done = self.label()
        with self.scope(tries=self.tries + 1, may_leave=False):
            return Expression(*lines(f"try {done}", make_value(), "end_try", f"{done}:"))

    # Fallbacks

    def unreliable(self, kind, depth):
        """A value that is of the wrong kind never, late, sometimes or always."""

        def wrong():
            return self.one_of(self.edge, lambda: self.value("any", 0), self.symbol)()

        def when(condition):
            return self.syntax.choose(condition, wrong(), self.value(kind, depth))

        return self.pick(
            (5, lambda: self.value(kind, depth)),
            (2, lambda: when(self.late())),
            (2, lambda: when(self.syntax.op("eq", self.below(3), self.literal(0)))),
            (self.selectors and 1, lambda: self.value("thing", 0)),
            (1, wrong),
        )

    def fall_back(self, name, inputs, results=1):
        """An op, and what is done with its inputs if it fails."""
        done, count = self.label(), len(inputs)
        dropped, listed = ["pop"] * count, Expression(f"list {count}\n")

        def other_result():
            with self.scope(may_leave=False):
                return self.value("whole", 0) if self.chance(0.8) else self.condition(0)

        def sent():
            return self.as_number(Node(f"invoke {self.one_of(*self.selectors)} {count - 1}\n"))

        def counted():
            return Node("store_global inputs\n", self.count(Node("load_global inputs\n")))

        recovery = self.pick(
            (3, lambda: [*dropped, other_result()]),
            (2, lambda: [self.as_number(Node(*listed))]),
            (2, lambda: [Node(*listed), Node(*counted()), other_result()]),
            (count and 1, lambda: [*dropped[1:], Node(*self.as_number(Node()))]),
            (count and self.selectors and 3, lambda: [Node(*sent())]),
            (name in ("add", "sub", "mul") and 1, lambda: [f"big_{name}"]),
            (self.tries and 1, lambda: [Node(*listed), "throw"]),
        )
        recovery = Node(*lines(*recovery, *["pop"] * (1 - results)))
        parts = lines(*inputs, name, f"jump_if_ok {done}", recovery, f"{done}:")
        return (Expression if results else Statement)(*parts)

    def with_fallback(self, depth, names="add add sub mul mod idiv band shl neg to_int"):
        name = self.one_of(*names.split())
        inputs = [self.unreliable("whole", depth), self.unreliable("whole", 0)]
        return self.fall_back(name, inputs[: ops.OPS[name].pops])

    def wild_op(self):
        op = self.one_of(*WILD_OPS)
        inputs = [self.value("any", 0) for _ in range(op.pops)]
        made = self.fall_back(op.name + OPERANDS[op.operand], inputs, op.pushes)
        return self.count(made) if op.pushes else made

    def late_global(self):
        """One that doesn't exist until something stores it, in this namespace or another."""
        return self.one_of("late", '"a::late"', '"a::b::late"')

    def store_with_fallback(self):
        syntax, numbers = self.syntax, [v for v in self.assignable() if v.kind == "number"]

        def update():
            variable = self.recent(numbers)
            inputs = [self.read(variable), self.unreliable("number", 0)]
            name = self.one_of("add", "sub", "lt")
            return self.write(variable, self.fall_back(name, self.random.sample(inputs, 2)))

        def effect(name, *inputs):
            return self.fall_back(name, [*inputs, self.value("number", 0)], 0)

        def define():
            stored = syntax.do(f"store_global {self.late_global()}", self.value("number", 0))
            return syntax.when(self.late(), stored)

        return self.pick(
            (numbers and 4, update),
            (1, lambda: effect("set_index", self.unreliable("list", 0), self.below(4))),
            (self.rank > GETTER, lambda: effect("set_field y", self.unreliable("object", 0))),
            (1, lambda: effect(f"assign_global {self.late_global()}")),
            (1, define),
            (2, self.wild_op),
        )

    # Expressions

    def controlled_number(self, depth):
        syntax = self.syntax

        def read(name, *inputs):
            return self.as_number(self.fall_back(name, inputs))

        def picked():
            values = [self.value("number", 0) for _ in range(self.one_of(1, 2, 4))]
            copy = f"pick {self.random.randrange(len(values))}"
            with self.scope(may_leave=False):
                return syntax.op(Node(), *values, self.statement(0), copy, *["sub"] * len(values))

        return self.pick(
            (3, lambda: self.with_fallback(depth, "add sub mul div mod neg")),
            (1, lambda: read("get_index", self.unreliable("list", 0), self.below(4))),
            (1, lambda: read("length", self.unreliable("string", 0))),
            (self.rank > GETTER, lambda: read("get_field a", self.unreliable("object", 0))),
            (1, lambda: read(f"load_global {self.late_global()}")),
            (1.5, lambda: Expression(*self.table(lambda: self.value("number", depth - 1)))),
            (1, picked),
            (1, self.constant_object),
            (2, lambda: self.as_number(self.landing(depth))),
            (0.3, lambda: syntax.op("arity", "this_closure")),
        )

    def controlled_condition(self, depth):
        op = self.syntax.op

        def same_hash():
            value = self.value("any", 0)
            copy = self.one_of(["dup"], ["dup", "list 1", "push 0", "get_index"])
            return op("eq", value, *copy, "hash", "swap", "hash")

        def equal_hashes():
            return op("eq", self.below(9), "dup", "to_float", "hash", "swap", "hash")

        return self.pick(
            (3, lambda: self.with_fallback(depth, "lt le gt ge eq")),
            (3, lambda: op(f"is_type {self.one_of(*ops.TYPES)}", self.unreliable("number", 0))),
            (1, lambda: op(f"is_type {self.one_of(*ops.TYPES)}", self.value("any", 0))),
            (0.5, lambda: op("eq", self.symbol(), self.symbol())),
            (0.5, same_hash),
            (0.5, equal_hashes),
        )

    def constant_object(self):
        """Its sub sees only globals, and may throw until one has some value."""
        syntax, shared = self.syntax, [each for each in self.variables if not each.owner]
        with self.scope(variables=shared), self.inside("made", [], GETTER, 1) as function:
            body = Node(self.statement(0))
            if self.chance(0.3):
                body.append(syntax.when(self.condition(0), syntax.do("throw", self.symbol())))
            body.append(syntax.do("ret", self.value(self.one_of("number", "list", "any"), 0)))
        op = f"constant {syntax.sub(function, body)}"
        again = ["pop", op] * self.chance(0.3)
        return self.as_number(self.tolerate(lambda: syntax.op(Node(), op, *again)))

    # Tables

    def table(self, make_arm):
        """The parts of a `jump_table` whose entries share a few arms."""
        count, end = self.one_of(0, 1, 2, 3, 5, 9, 30, 70), self.label()
        key = self.pick(
            (4, lambda: self.below(count + self.one_of(1, 1, 3))),
            (2, lambda: self.syntax.choose(self.late(), self.below(count + 1), self.small(0, 2))),
            (2, lambda: self.unreliable("whole", 0)),
        )
        arms = [self.label() for _ in range(min(count, self.one_of(2, 3)))]
        parts = [key, f"jump_table {count}", *(f"jump {self.one_of(*arms)}" for _ in range(count))]
        parts.append(make_arm())
        for arm in arms:
            parts += [f"jump {end}", f"{arm}:", make_arm()]
        return lines(*parts, f"{end}:")

    # Finally and escapes

    def controlled_statement(self, depth):
        return self.pick(
            (1, lambda: Statement(*self.table(lambda: self.block(depth, 1)))),
            (2, lambda: self.with_clean_up(depth)),
            (3, lambda: self.count(self.landing(depth))),
        )

    def protected(self, make_body, handler):
        with self.scope(tries=self.tries + 1):
            return Node(*lines(f"finally {handler}", make_body(), "end_try"))

    def with_clean_up(self, depth):
        syntax, handler, end = self.syntax, self.label(), self.label()

        def body():
            thrown = syntax.when(self.condition(0), self.departure())
            return Statement(self.block(depth), thrown)

        tried = self.protected(body, handler)
        with self.scope(may_leave=False):
            kept = back = Node()  # or else it waits on the stack
            if self.chance(0.5):
                held = self.fresh("pending", fixed=True)
                self.variables.append(held)
                kept, back = Node(*syntax.declare(held, Node())), self.read(held)
            clean_up = Node(kept, self.block(depth, 1), back, "throw\n")
        return Statement(*lines(tried, f"jump {end}", f"{handler}:", clean_up, f"{end}:"))

    def catch_all(self, make_body):
        """Stop even an escape, and perhaps keep it for later."""
        handler, end = self.label(), self.label()
        tried = self.protected(make_body, handler)
        read = self.fall_back("caught", [Node(), Node("push nil\n")])
        kept = "dup", "store_global pending"
        rest = f"jump {end}", f"{handler}:", *kept, Node(*read), "print", f"{end}:"
        return Statement(*lines(tried, *rest))

    def landing(self, depth):
        """A value that comes from an escape, if there is one."""
        syntax, handler, end = self.syntax, self.label(), self.label()
        tag = self.pick(
            (4, lambda: Node("push nil\nnew_cell\n")), (1, self.symbol), (1, self.small)
        )

        def through_a_block():
            with self.inside("block", ["number"] * 2, min(self.rank, CLOSURE), TURNS) as function:
                leaves = syntax.when(self.condition(0), self.escape())
                body = Node(self.statement(min(depth, 1)), leaves, self.result())
            block = syntax.closure(self.function, function, body)
            if self.chance(0.2):
                items = syntax.list([self.value("number", 0) for _ in range(3)])
                return self.builtin("sort", items, block)
            return syntax.call(block, self.value("number", 0), self.value("number", 0))

        def directly():
            first = self.block(depth, 2), syntax.when(self.condition(0), self.escape())
            return syntax.op(Node(), *first, self.value("number", 0))

        with self.scope(may_leave=False):
            home = self.fresh("home", fixed=True)
            self.variables.append(home)
            start = Node(*syntax.declare(home, tag))
            if self.chance(0.5):
                start.append(syntax.do("store_global home", self.read(home)))
            tried = self.protected(self.one_of(through_a_block, directly), handler)
            landed = Node(*self.read(home)), "caught", f"jump_if_ok {end}", "pop", "throw"
        return Expression(*lines(start, tried, f"jump {end}", f"{handler}:", *landed, f"{end}:"))

    def escape(self):
        home = self.visible("home")[-1] if self.chance(0.7) else self.one_of(*self.visible("home"))
        return self.syntax.do("throw", self.read(home), self.value("number", 0), "escape")

    def rethrow(self):
        return self.syntax.do("throw", self.read(self.recent(self.visible("pending"))))
