"""The order in which to visit a sub's steps, and the loops among them."""

from collections import defaultdict
from collections.abc import Callable

from interp.machine.subs import LoadedSub


class ControlFlow:
    """Covers the steps that `wanted` admits and that can be reached from `start`.

    `restarts` are the tail calls that go back to step 1, just past `enter`. Nothing follows a step
    that `suspends`.
    """

    def __init__(
        self,
        sub: LoadedSub,
        start: int,
        wanted: Callable[[int], bool],
        restarts: set[int],
        suspends: Callable[[int], bool],
    ) -> None:
        self.restarts, self._suspends = restarts, suspends
        self.successors: dict[int, list[int]] = {}
        self.order: list[int] = []  # reverse postorder
        self.bodies: dict[int, set[int]] = {}  # by loop header
        self.back_edges: set[tuple[int, int]] = set()
        self.tangled: set[tuple[int, int]] = set()  # edges back into a loop with two ways in
        retreating = self._search(sub, start, wanted)
        predecessors = defaultdict(list)
        for number, following in self.successors.items():
            for successor in following:
                predecessors[successor].append(number)
        for source, header in retreating:
            body, pending = {header}, [source]
            while pending:
                if (number := pending.pop()) not in body:
                    body.add(number)
                    pending += predecessors[number]
            if start in body and start != header:
                self.tangled.add((source, header))
            else:
                self.back_edges.add((source, header))
                self.bodies.setdefault(header, set()).update(body)

    def _search(
        self, sub: LoadedSub, start: int, wanted: Callable[[int], bool]
    ) -> list[tuple[int, int]]:
        path, on_path, retreating = [], set(), []

        def visit(number: int) -> None:
            step = sub.steps[number]
            following = [step.target] * (step.target >= 0)
            if step.falls_through and not (step.op.is_call and self._suspends(number)):
                following.append(1 if number in self.restarts else number + 1)
            following[:0] = [
                each for each in (step.catch, step.fallback, *step.others) if each >= 0
            ]
            self.successors[number] = [each for each in following if wanted(each)]
            path.append((number, iter(self.successors[number])))
            on_path.add(number)

        visit(start)
        while path:
            number, rest = path[-1]
            successor = next(rest, None)
            if successor is None:
                on_path.remove(number)
                self.order.append(path.pop()[0])
            elif successor in on_path:
                retreating.append((number, successor))
            elif successor not in self.successors:
                visit(successor)
        self.order.reverse()
        return retreating
