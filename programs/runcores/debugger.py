"""A breakpoint debugger, as a runcore with hooks in ordinary Python.

python -m interp --runcore programs.runcores.debugger:Debugger PROGRAM
"""

import sys

from runcores import GuestFrame, Stepper

HELP = "break LINE, step, next, continue, print NAME, locals, where"


class Debugger(Stepper):
    """Stops at the first line, and reads commands from stdin. A stop holds up every thread."""

    def __init__(self) -> None:
        self.breakpoints: set[int] = set()
        self.stop_depth = sys.maxsize  # stop at the next line in a frame that is no deeper...
        self.thread = "main"  # ...in this thread

    def on_line(self, frame: GuestFrame) -> None:
        is_next = frame.thread == self.thread and frame.depth <= self.stop_depth
        if is_next or frame.line in self.breakpoints:
            self.thread = frame.thread
            say(position(frame))
            while not self.obey(frame, ask()):
                pass

    def obey(self, frame: GuestFrame, command: list[str]) -> bool:
        """Carry out a command, and say whether the program should go on."""
        match command:
            case ["step" | "next" | "continue" as how]:
                self.stop_depth = {"step": sys.maxsize, "next": frame.depth, "continue": -1}[how]
                return True
            case ["break", line] if line.isdecimal():
                self.breakpoints.add(int(line))
            case ["print", name]:
                variables = frame.locals
                say(f"{name} = {variables[name]!r}" if name in variables else f"no local {name}")
            case ["locals"]:
                for name, value in frame.locals.items():
                    say(f"{name} = {value!r}")
            case ["where"]:
                each: GuestFrame | None = frame
                while each:
                    say(position(each))
                    each = each.caller
            case _:
                say(HELP)
        return False


def position(frame: GuestFrame) -> str:
    thread = "" if frame.thread == "main" else f", on {frame.thread}"
    return f"{frame.file}:{frame.line} in {frame.qualified_name}{thread}"


def ask() -> list[str]:
    print("(debug) ", end="", file=sys.stderr, flush=True)
    return (sys.stdin.readline() or "continue").split()


def say(text: str) -> None:
    print(text, file=sys.stderr)  # stdout is the program's
