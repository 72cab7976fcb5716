"""Which declaration a name refers to, at the parser's current place."""

from interp.lox.tree import Variable


class Scopes:
    def __init__(self) -> None:
        self.function = 0  # how many functions are open
        self.open: list[list[Variable]] = []  # empty at the top level, where names are global
        self.classes: list[bool] = []  # for each open class, whether it has a superclass
        self._by_name: dict[str, list[Variable]] = {}  # innermost last

    def begin(self) -> None:
        self.open.append([])

    def end(self) -> None:
        for variable in self.open.pop():
            self._by_name[variable.name].pop()

    def is_taken(self, name: str) -> bool:
        namesakes = self._by_name.get(name)
        return namesakes[-1].scope == len(self.open) if namesakes else False

    def declare(self, name: str) -> Variable:
        namesakes = self._by_name.setdefault(name, [])
        variable = Variable(name, self.function, len(self.open), len(namesakes))
        namesakes.append(variable)
        self.open[-1].append(variable)
        return variable

    def resolve(self, name: str) -> Variable | None:
        """Find a variable and note if this use captures it. None means a global."""
        namesakes = self._by_name.get(name)
        if not namesakes:
            return None
        variable = namesakes[-1]
        if variable.function != self.function:
            variable.captured = True
        return variable
