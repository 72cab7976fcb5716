"""Line coverage, as a runcore with a native hook. It costs one store a line, and the JIT stays on.

python -m interp --runcore programs.runcores.coverage:Coverage PROGRAM
"""

import json
from pathlib import Path

from runcores import Frame, Hooks, Runcore, Step, Thread, hooked_steps, inline


@inline
def mark(tc: Thread, frame: Frame, step: Step) -> None:
    step.info.scratch = 1


class Coverage(Runcore):
    """Reports the lines that never ran."""

    hooks = Hooks("coverage", line=mark)
    saves_output = True

    def lines(self) -> dict[str, dict[int, bool]]:
        """For each file, whether each line that has code has run."""
        files: dict[str, dict[int, bool]] = {}
        for sub in self.machine.subs:
            for step, file, line in hooked_steps(sub):
                lines = files.setdefault(file, {})
                lines[line] = lines.get(line, False) or step.info.scratch == 1
        return {file: dict(sorted(lines.items())) for file, lines in files.items()}

    def report(self, ending: str, output: str | None) -> str:
        files, summary = self.lines(), ""
        if output is not None:
            Path(output).write_text(json.dumps(files))
        for file, lines in files.items():
            missed = [str(line) for line, ran in lines.items() if not ran]
            summary += f"{file}: {len(lines) - len(missed)} of {len(lines)} lines ran"
            summary += f"; missed {', '.join(missed)}\n" if missed else "\n"
        return summary
