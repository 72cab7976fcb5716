"""Short subs with no structure: any op, and jumps to wherever the stack happens to suit.

They are for the verifier and the translation to steps. Most are valid, and some only nearly so.
"""

from random import Random

from interp.bytecode import ops
from tests.fuzz.generator.syntax import Assembly, Function, Node, Statement

LOCALS = ["a", "b", "c"]
CONSTANTS = ["0", "1", "1", "2", "1.0", "nil", "false", '"s"', "'x", "0x7fffffffffffffff"]
COMMON = "push push load load load store store pop dup swap over pick add sub lt eq neg".split()
COMMON += "jump jump_if_true jump_if_false jump_table try finally end_try end_try".split()
COMMON += "escape caught throw constant list is_type get_index this_closure call".split()
RARE = [name for name in ops.OPS if name not in ("hash", "big_shl", "jump_if_ok")]
TURNS = 160

FRAME = """\
.closure helper
    .captures kept
.end
.closure made
    load_global x
    ret
.end
.closure begin
    .captures function a b
    load_capture function
    load_capture a
    load_capture b
    call 2
    ret
.end
.sub in_coroutine function a b
    load function
    load a
    load b
    closure begin
    coroutine
again:
    dup
    load b
    resume
    print
    dup
    status
    push "done"
    ne
    jump_if_true again
.end
.closure tangle a b
    .captures kept
    .locals c
"""
# It calls `tangle` with integers, and later with other values.
DRIVER = f"""\
.end
    push 3
    closure tangle
    store tangle
    push 0
    store turn
again:
    finally failed
    load_global in_coroutine
    load tangle
    load turn
    push 3
    mod
    load turn
    push {TURNS - 20}
    lt
    jump_if_true early
    push nil
    push "s"
    push 0.5
    list 3
    over
    get_index
    jump ready
early:
    load turn
ready:
    call 3
    end_try
failed:
    push nil
    caught
    jump_if_ok show
    pop
show:
    print
    load turn
    push 1
    add
    dup
    store turn
    push {TURNS}
    lt
    jump_if_true again
"""


class Tangle:
    """Has what the fuzzer needs of a `Generator`."""

    assembly = True

    def __init__(self, seed):
        self.random, self.syntax, self.main = Random(seed), Assembly(), Function("script")
        self.code, self.states = [], []  # a state is a depth, and the depth at each open `try`
        self.jumps = []  # (where, the state that its label needs)
        self.depth, self.tries = 0, ()
        self.yields = seed % 3 == 0
        for _ in range(self.random.choice([8, 15, 30, 50])):
            self.add_something()
        self.finish()
        for at, state in self.jumps:
            self.code[at] += f" L{self.label_for(at, state)}"
        parts = (Node(f"L{at}:\n", Statement(f"    {op}\n")) for at, op in enumerate(self.code))
        self.tree = Node(*parts, f"L{len(self.code)}:\n")

    def text(self):
        direct = DRIVER.replace("    load_global in_coroutine\n", "").replace("call 3", "call 2")
        return FRAME + str(self.tree) + (DRIVER if self.yields else direct)

    def emit(self, text, change=0):
        self.states.append(None if text == "jump_if_ok" else (self.depth, self.tries))
        self.code.append(text)
        self.depth += change

    def emit_jump(self, name, change=0):
        self.emit(name, change)
        self.jumps.append((len(self.code) - 1, (self.depth, self.tries)))

    def resume(self):
        """After an op that doesn't fall through, be where some jump can lead."""
        if self.jumps:
            self.depth, self.tries = self.random.choice(self.jumps[-3:])[1]

    def operand(self, op):
        choice = self.random.choice
        match op.operand:
            case ops.CONSTANT:
                return choice(CONSTANTS), 0
            case ops.LOCAL:
                return choice(LOCALS), 0
            case ops.CAPTURE:
                return "kept", 0
            case ops.NAME:
                return choice(op.choices or ["x"]), 0
            case ops.SUB_NAME:
                return ("made", 0) if op is ops.ONCE else ("helper", 1)
            case ops.COUNT | ops.NAME_COUNT:
                most = max(self.depth, 1) if op is ops.PICK else 4
                count = self.random.randrange(most + (self.random.random() < 0.02))
                return "x " * (op.operand is ops.NAME_COUNT) + str(count), count * op.repeats
        return "", 0

    def add_something(self):
        random = self.random
        common = COMMON + ["yield"] * 6 * self.yields
        op = ops.OPS[random.choice(common if random.random() < 0.85 else RARE)]
        if op is (ops.TAIL_CALL if self.tries else ops.END_TRY) and random.random() < 0.98:
            return
        operand, more = self.operand(op)
        floor = self.tries[-1] if self.tries else 0
        while self.depth - floor < max(op.pops + more, op is ops.PICK) and random.random() < 0.995:
            self.emit(f"load {random.choice(LOCALS[:2])}", 1)
        before, change = self.depth, op.pushes - op.pops - more
        if op in (ops.TRY, ops.FINALLY):
            self.emit_jump(op.name, 1)
            self.depth, self.tries = before, (*self.tries, before)
        elif op.operand is ops.LABEL:
            self.emit_jump(op.name, change)
        else:
            self.emit(f"{op.name} {operand}", change)
        if op is ops.END_TRY:
            self.tries = self.tries[:-1]
        elif op is ops.JUMP_TABLE:
            for _ in range(int(operand)):
                self.emit_jump("jump")
        elif not op.falls_through:
            self.resume()
        elif random.random() < (0.6 if op.computes else 0.003):
            self.emit_jump("jump_if_ok")
            self.depth = before

    def finish(self):
        """Return the stack and the locals, from each state that some jump still needs."""
        wanted = [(self.depth, self.tries)]
        wanted += (state for at, state in self.jumps if state not in self.states[at + 1 :])
        for self.depth, self.tries in dict.fromkeys(wanted):
            if self.depth > (self.tries[-1] if self.tries else 0) and self.random.random() < 0.5:
                self.emit(f"store {self.random.choice(LOCALS)}", -1)
            for _ in self.tries:
                self.emit("end_try")
                self.tries = self.tries[:-1]
            for name in LOCALS:
                self.emit(f"load {name}", 1)
            self.emit(f"list {max(self.depth, 0)}", 1 - self.depth)
            self.emit("ret")

    def label_for(self, at, state):
        suitable = [place for place, each in enumerate(self.states) if each == state]
        ahead = [place for place in suitable if place > at]
        chance = self.random.random()
        if chance < 0.02:
            return self.random.choice([len(self.code), self.random.randrange(len(self.code))])
        return self.random.choice(suitable if chance < 0.1 else ahead[:4])
