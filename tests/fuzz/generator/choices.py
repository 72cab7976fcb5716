"""What the generator knows at each point of a program, and how it makes its choices."""

from contextlib import contextmanager
from itertools import count
from random import Random

from tests.fuzz.generator.syntax import Assembly, Function, Lox, Variable

KINDS = "whole whole whole number number string list map object object objects any".split()
TURNS = 1500  # the most that nested loops make together
CALL_BUDGET = 15_000  # the most expressions that one call site may run in all

# A function calls only those of a lower rank, so that recursion is never an accident.
GETTER, METHOD, CLOSURE, ROUTINE = range(4)


class Choices:
    def __init__(self, seed, small=False, spawns=False):
        self.is_small = small  # mostly, the fewest classes, functions and hot loops
        self.random = Random(seed)
        self.assembly = seed % 2 == 1
        self.syntax = Assembly() if self.assembly else Lox()
        self.integers = self.random.choice([0.1, 0.8, 1, 1]) if self.assembly else 0
        self.mischief = self.random.choice([0, 0.01, 0.03, 0.08])
        self.grows = self.assembly and seed % 3 == 0  # it has big integers
        # How much it uses of what is in docs/mechanisms.md
        mixes = [(0, 0), (1, 0), (0.3, 1), (0.3, 1), (1, 1)] if self.assembly else [(0, 0)]
        self.controls, self.sends = self.random.choice(mixes)
        self.scripts = 0 if self.assembly else self.random.choice([0, 1, 1])  # Lox's additions
        self.texts = self.random.choice([0, 0, 0.3, 1])  # long strings
        self.yields = self.random.choice([0, 0, 1])  # how often code yields, if it has coroutines
        self.spawns = spawns or seed % 7 == 6  # it has threads
        self.names = count()
        self.main = self.function = Function("script")
        self.variables, self.routines = [], []
        self.loops = []  # in this function: (label, counter, turns, tries open at its start)
        self.rank, self.tries, self.top_level, self.may_return = ROUTINE, 0, True, False
        self.namespaces = self.random.choice([[""], ["", "a"], ["", "a", "a::b", "c"]])
        self.may_leave = True  # a loop: nothing waits on the stack
        self.selectors = []  # what it may send, which keeps methods from recursing
        self.weight, self.cost = 1, 0  # how often this code runs, and expressions run so far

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
