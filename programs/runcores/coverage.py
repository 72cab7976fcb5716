"""Coverage of lines, branches and subs, as a runcore with native hooks. The JIT stays on.

python -m interp --runcore programs.runcores.coverage:Coverage --output lcov.info PROGRAM
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from runcores import Code, Frame, Hooks, LoadedSub, Ptr, Runcore, Step, Thread, inline, steps_of

# A step's scratch word points to its counters: one for its runs, and then one for each way out.


@inline
def count_line(tc: Thread, frame: Frame, step: Step) -> None:
    Ptr[int](step.info.scratch)[0] += 1


@inline
def count_branch(tc: Thread, frame: Frame, step: Step, way: int) -> None:
    Ptr[int](step.info.scratch)[1 + way] += 1


@inline
def count_call(tc: Thread, frame: Frame, code: Code) -> None:
    code.scratch += 1


@inline
def ignore(tc: Thread, frame: Frame, code: Code) -> None:
    """Or else `call` would hear of each frame that a coroutine takes up again."""


@dataclass
class File:
    lines: dict[int, int] = field(default_factory=dict)  # the runs of each one's busiest step
    branches: list[tuple[int, int, list[int]]] = field(default_factory=list)  # line, column, ways
    subs: list[tuple[int, str, int]] = field(default_factory=list)  # line, name, calls


class Coverage(Runcore):
    """Reports the lines that never ran, and the ways that branches never went."""

    hooks = Hooks("coverage", line=count_line, branch=count_branch, call=count_call, resume=ignore)
    saves_output = True

    def __init__(
        self,
        format: Literal["json", "lcov"] | None = None,  # by default, lcov for .info and .lcov
        omit: tuple[str, ...] = ("*/interp/lox/library/*",),  # patterns of files to leave out
    ) -> None:
        self.format, self.omit = format, omit

    def for_thread(self) -> Runcore:
        return Coverage()

    def loaded(self, subs: list[LoadedSub]) -> None:
        for sub in subs:
            for each in steps_of(sub):
                if each.is_hooked or each.is_branch:
                    each.step.info.scratch = self.machine.allocate(8 + 8 * len(each.successors))

    def files(self) -> dict[str, File]:
        """Each thread has its own copy of a sub, at the same place in its machine's list."""
        files: dict[str, File] = {}
        for number, sub in enumerate(self.machine.subs):
            lists = (each.machine.subs for each in (self, *self.followers))
            copies = [subs[number] for subs in lists if number < len(subs)]
            start, *_ = steps = steps_of(sub)
            calls = sum(each.code.scratch for each in copies)
            name = sub.sub.qualified_name
            files.setdefault(start.file, File()).subs.append((start.line, name, calls))
            for each, *others in zip(steps, *map(steps_of, copies[1:]), strict=True):
                if each.is_hooked or each.is_branch:
                    rows = [Ptr[int](it.step.info.scratch) for it in (each, *others)]
                    size = 1 + len(each.successors)
                    runs, *ways = (sum(row[at] for row in rows) for at in range(size))
                    file = files.setdefault(each.file, File())
                    if each.is_hooked:
                        file.lines[each.line] = max(file.lines.get(each.line, 0), runs)
                    if each.is_branch and not each.is_generated:
                        file.branches.append((each.line, each.column, ways))
        wanted = (it for it in files if not any(fnmatch(it, pattern) for pattern in self.omit))
        return {name: files[name] for name in wanted if files[name].lines}

    def lines(self) -> dict[str, dict[int, bool]]:
        """For each file, whether each line that has code has run."""
        return {
            name: {line: runs > 0 for line, runs in sorted(file.lines.items())}
            for name, file in self.files().items()
        }

    def report(self, ending: str, output: str | None) -> str:
        files = self.files()
        if output is not None:
            usual = "lcov" if output.endswith((".info", ".lcov")) else "json"
            if (self.format or usual) == "lcov":
                text = "".join(f"{row}\n" for each in files.items() for row in lcov(*each))
            else:
                text = json.dumps(self.lines())
            Path(output).write_text(text, encoding="utf-8")
        return "".join(f"{row}\n" for each in files.items() for row in summary(*each))


def summary(name: str, file: File) -> Iterator[str]:
    missed = [str(line) for line, runs in sorted(file.lines.items()) if not runs]
    ran = f"{one_line(name)}: {len(file.lines) - len(missed)} of {len(file.lines)} lines ran"
    yield ran + f"; missed {', '.join(missed)}" * bool(missed)
    if ways := [count for *_, counts in file.branches for count in counts]:
        partly = dict.fromkeys(
            f"{line}{f':{column}' * bool(column)} ({sum(map(bool, counts))} of {len(counts)})"
            for line, column, counts in sorted(file.branches, key=lambda each: each[:2])
            if any(counts) and not all(counts)
        )
        taken = f"{one_line(name)}: {sum(map(bool, ways))} of {len(ways)} branches taken"
        yield taken + f"; only some at {', '.join(partly)}" * bool(partly)


def lcov(name: str, file: File) -> Iterator[str]:
    """One record of a tracefile, as `geninfo` describes it."""
    yield from ("TN:", f"SF:{one_line(str(Path(name).absolute()))}")
    calls: dict[str, int] = {}  # by a name that is the file's only one, and has no comma
    for line, sub, count in file.subs:
        label = one_line(sub).replace(",", ";") or "anonymous"
        label += f" #{len(calls)}" * (label in calls)
        calls[label] = count
        yield f"FN:{max(line, 1)},{label}"
    yield from (f"FNDA:{count},{label}" for label, count in calls.items())
    yield from (f"FNF:{len(calls)}", f"FNH:{sum(map(bool, calls.values()))}")
    for block, (line, _, counts) in enumerate(file.branches):
        for way, count in enumerate(counts):
            yield f"BRDA:{line},{block},{way},{count if any(counts) else '-'}"
    ways = [count for *_, counts in file.branches for count in counts]
    yield from (f"BRF:{len(ways)}", f"BRH:{sum(map(bool, ways))}")
    yield from (f"DA:{line},{runs}" for line, runs in sorted(file.lines.items()))
    yield from (f"LF:{len(file.lines)}", f"LH:{sum(map(bool, file.lines.values()))}")
    yield "end_of_record"


def one_line(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]
