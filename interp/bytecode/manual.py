"""Writes the instruction reference: `python -m interp.bytecode.manual > docs/instructions.md`."""

from textwrap import fill

from interp.bytecode.ops import SECTIONS

INTRODUCTION = """\
<!-- Generated: python -m interp.bytecode.manual > docs/instructions.md -->
# Instructions

The *Stack* column shows what an op takes, then `--`, then what it leaves. The top of the stack is
on the right. `x...` is a run of values: as many as COUNT says, or as the sub has captures.
[assembly.md](assembly.md) gives the syntax of operands and the verifier's rules."""


def page() -> str:
    parts = [INTRODUCTION]
    for title, note, ops in SECTIONS:
        rows = ["| Instruction | Stack | Meaning |", "|---|---|---|"]
        for op in ops:
            usage = f"{op.name} {op.operand.value.upper()}".strip()
            rows.append(f"| `{usage}` | `{op.stack}` | {op.doc} |")
        parts += f"## {title}", fill(note, 100), "\n".join(rows)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(page(), end="")
