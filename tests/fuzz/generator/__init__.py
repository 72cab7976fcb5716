"""Random valid programs, made to warm a JIT up on one story and then tell it another.

Each variable has a kind, so that most of a program runs without error. `surprise` breaks the rules,
mostly late in a loop.
"""

from tests.fuzz.generator.choices import Choices
from tests.fuzz.generator.control import Control
from tests.fuzz.generator.coroutines import Coroutines
from tests.fuzz.generator.definitions import Definitions
from tests.fuzz.generator.expressions import Expressions
from tests.fuzz.generator.messages import Messages
from tests.fuzz.generator.scripting import Scripting
from tests.fuzz.generator.statements import Statements
from tests.fuzz.generator.texts import Texts
from tests.fuzz.generator.threads import Threads


class Generator(
    Choices,
    Expressions,
    Statements,
    Definitions,
    Control,
    Messages,
    Scripting,
    Texts,
    Coroutines,
    Threads,
):
    def __init__(self, seed, small=False, spawns=False):
        super().__init__(seed, small, spawns)
        self.rare_builtins = self.choose_builtins()
        self.tree = self.program()

    def text(self):
        return self.syntax.program(self.main, self.tree)
