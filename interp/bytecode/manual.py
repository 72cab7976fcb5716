"""The table in docs/instructions.md. `python -m interp.bytecode.reference` prints it."""

from interp.bytecode.ops import OPS


def instruction_table() -> str:
    rows = ["| Instruction | Stack | Meaning |", "|---|---|---|"]
    for op in OPS.values():
        usage = f"{op.name} {op.operand.value.upper()}".strip()
        rows.append(f"| `{usage}` | `{op.effect}` | {op.doc} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(instruction_table())
