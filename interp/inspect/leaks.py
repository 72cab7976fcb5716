"""A heap snapshot as its reader sees it: who keeps what alive, and what has changed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TypeVar

from interp.inspect import v8_format
from interp.inspect.owners import Amount, Owner, Place, Retention
from interp.inspect.v8_format import FIRST_LINE, Graph, Line
from profiler.support.files import write_atomically
from profiler.support.tables import table
from profiler.support.wording import percent, plural, printable, size

K = TypeVar("K")
ROWS = 10
NO_LINE = Line("(no line)", "", 0)


class HeapSnapshot:
    """The objects that were alive at one moment. It needs nothing more of its VM."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """If this fails, the file is as it was."""
        data = v8_format.encode(self._graph, dict(self.lines))
        try:
            write_atomically(path, data)
        except OSError as error:  # which may name a scratch file
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    @cached_property
    def _retention(self) -> Retention:
        return Retention(self._graph)

    @cached_property
    def _by_owner(self) -> list[tuple[int, int, Amount]]:
        return list(self._retention.totals(by_line=False))

    @cached_property
    def _by_line(self) -> dict[Line, dict[str, Amount]]:
        found: dict[Line, list[tuple[str, Amount]]] = defaultdict(list)
        for number, node, amount in self._retention.totals(by_line=True):
            line = self._graph.lines[number - FIRST_LINE] if number else NO_LINE
            found[line].append((self._retention.kind(node), amount))
        return {line: _summed(kinds) for line, kinds in found.items()}

    @cached_property
    def size(self) -> int:
        return self._graph.total_size()

    @cached_property
    def kinds(self) -> dict[str, Amount]:
        return _summed((self._retention.kind(node), each) for _, node, each in self._by_owner)

    @cached_property
    def lines(self) -> dict[Line, Amount]:
        """Empty unless the run kept track of them."""
        if not self._graph.lines:
            return {}
        return _summed((line, _total(kinds)) for line, kinds in self._by_line.items())

    @cached_property
    def _owners(self) -> dict[int, Owner]:
        """By node, largest first."""
        retention, found = self._retention, {}
        held: dict[int, list[tuple[int, Amount]]] = defaultdict(list)
        for number, node, amount in self._by_owner:
            held[retention.owner_nodes[number]].append((node, amount))
        for node, parts in held.items():
            holds = _summed((retention.kind(first), amount) for first, amount in parts)
            if _total(holds).size >= retention.least:
                example = retention.path(max(parts, key=lambda part: part[1].size)[0])
                kind = "" if retention.is_root(node) else retention.kind(node)
                found[node] = Owner(retention.path(node), kind, _total(holds).size, holds, example)
        return dict(sorted(found.items(), key=lambda item: -item[1].retained))

    @property
    def owners(self) -> list[Owner]:
        return list(self._owners.values())

    def report(self, rows: int = ROWS) -> str:
        whole, title = _total(self.kinds), printable(self._graph.title)
        head = f"Live heap {title}".strip()
        owners = []
        for owner in self.owners[:rows]:
            share = percent(owner.retained, whole.size)
            owners.append({"Retained": size(owner.retained), "Share": share, "Owner": _name(owner)})
            notes = [f"holds {_few(owner.holds)}"] + [f"such as {owner.example}"] * (not owner.kind)
            owners += [{"Retained": "", "Share": "", "Owner": f"- {printable(it)}"} for it in notes]
        kinds = [_figures(it) | {"Kind": printable(kind)} for kind, it in self.kinds.items()]
        lines = [
            _figures(amount) | {"Allocated at": f"{_place(line)}: {_few(self._by_line[line])}"}
            for line, amount in self.lines.items()
        ]
        parts = [f"{head}: {plural(whole.objects, 'object')}, {size(whole.size)}"]
        parts += [table(owners) + _more(len(self.owners) - rows)] * bool(owners)
        return "\n\n".join([*parts, *_tables(rows, kinds, lines)])

    __str__ = report

    def compare(self, old: "HeapSnapshot", rows: int = ROWS) -> str:
        """What has grown or shrunk since an earlier snapshot, the largest change first."""
        before, after = _total(old.kinds), _total(self.kinds)
        head = (
            f"Live heap: from {size(before.size)} to {size(after.size)} "
            f"({_signed(after.size - before.size)}, {after.objects - before.objects:+,} objects)"
        )
        names = {place: name for each in (old, self) for place, (name, _) in each._places.items()}
        sizes = [(name, old._size_at(place), self._size_at(place)) for place, name in names.items()]
        owners = [
            {"Change": _signed(now - then), "Was": size(then), "Retained": size(now), "Owner": name}
            for name, then, now in sorted(sizes, key=lambda it: -abs(it[2] - it[1]))
            if now != then
        ]
        kinds = [it | {"Kind": printable(kind)} for kind, it in _changes(old.kinds, self.kinds)]
        lines = _changes(old.lines, self.lines) if old.lines and self.lines else []
        places = [it | {"Allocated at": _place(line)} for line, it in lines]
        return "\n\n".join([head, *_tables(rows, owners, kinds, places)])

    @cached_property
    def _places(self) -> dict[Place, tuple[str, int]]:
        """Each one's name, and the bytes of the owners that are there."""
        found: dict[Place, tuple[str, int]] = {}
        for node, owner in self._owners.items():
            place = self._retention.place(node)
            name, others = found.get(place, (_name(owner), 0))
            found[place] = name, others + owner.retained
        return found

    def _size_at(self, place: Place) -> int:
        known = self._places.get(place)
        return known[1] if known else self._retention.retained_at(place)


def load(path: str | os.PathLike[str]) -> HeapSnapshot:
    with open(path, "rb") as file:
        return HeapSnapshot(v8_format.decode(file.read()))


def _summed(amounts: Iterable[tuple[K, Amount]]) -> dict[K, Amount]:
    """Largest first."""
    sums: dict[K, Amount] = defaultdict(Amount)
    for key, amount in amounts:
        sums[key] = sums[key].plus(amount)
    return dict(sorted(sums.items(), key=lambda item: -item[1].size))


def _total(amounts: Mapping[K, Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts.values(), strict=True)))


def _changes(old: dict[K, Amount], new: dict[K, Amount]) -> list[tuple[K, dict[str, str]]]:
    pairs = [(key, old.get(key, Amount()), new.get(key, Amount())) for key in new | old]
    return [
        (
            key,
            {
                "Change": _signed(now.size - then.size),
                "Objects": f"{now.objects - then.objects:+,}",
                "Size": size(now.size),
            },
        )
        for key, then, now in sorted(pairs, key=lambda it: -abs(it[2].size - it[1].size))
        if then != now
    ]


def _tables(rows: int, *tables: list[dict[str, str]]) -> list[str]:
    return [table(each[:rows]) + _more(len(each) - rows) for each in tables if each]


def _more(count: int) -> str:
    return f"\n... and {count:,} more" * (count > 0)


def _signed(change: int) -> str:
    return ("-" if change < 0 else "+") + size(abs(change))


def _figures(amount: Amount) -> dict[str, str]:
    return {"Size": size(amount.size), "Objects": f"{amount.objects:,}"}


def _few(kinds: dict[str, Amount]) -> str:
    shown = [
        f"{it.objects:,} {kind}" if it.objects else f"room in {kind}" for kind, it in kinds.items()
    ]
    return printable(", ".join(shown[:3])) + ", ..." * (len(shown) > 3)


def _name(owner: Owner) -> str:
    if owner.kind:
        return printable(f"{owner.path}, {owner.kind}")
    return printable(f"{owner.path or 'several threads'}, in small or shared pieces")


def _place(line: Line) -> str:
    return printable(f"{line.sub} ({line.file}:{line.line})" if line.file else line.sub)
