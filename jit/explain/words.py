"""What came, and how often, in words."""

from collections import Counter
from collections.abc import Iterable, Mapping

from jit.explain.format import Deopt


def either(names: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(names))


def type_of(thing: str) -> str:
    """Of `Point{x y}`, `closure f` or `string`."""
    if thing.endswith("}") and not thing.startswith(("closure ", "bound ", "class ")):
        return "instance"
    return thing.partition(" ")[0].replace("built-in", "builtin")


def short_names(things: Iterable[str]) -> dict[str, str]:
    """A class that came in just one shape goes by its name alone."""
    names = {it: it.rpartition("{")[0] if type_of(it) == "instance" else it for it in things}
    uses = Counter(names.values())
    return {thing: name if uses[name] == 1 else thing for thing, name in names.items()}


def share(count: int, total: int, is_estimate: bool = False) -> str:
    """Never 0% or 100%, unless it is so."""
    part = 100 * count / max(total, 1)
    text = f"{part:.0f}%" if 1 <= part <= 99 or count in (0, total) else f"{part:.1f}%"
    return "~" * is_estimate + {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def shares(counts: Mapping[str, int], is_estimate: bool, whole_shapes: bool = False) -> list[str]:
    """The commonest first. One that came alone needs no figure."""
    names, total = {} if whole_shapes else short_names(counts), sum(counts.values())
    return [
        names.get(thing, thing) + f" {share(count, total, is_estimate)}" * (len(counts) > 1)
        for thing, count in sorted(counts.items(), key=lambda pair: -pair[1])
    ]


def failure(deopt: Deopt) -> str:
    came = either(shares(deopt.counts, False, whole_shapes=True)) or deopt.came
    subject = f"{deopt.variable} to be " if deopt.variable else ""
    return f"expected {subject}{deopt.expected}, got {came}"
