import ctypes
import sys

from interp.bytecode.assembler import assemble
from interp.bytecode.errors import CompileError
from interp.heap import values
from interp.lox import compile_lox
from interp.native import Ptr, Value
from interp.runtime import builtins, calls, lists, loader, state
from interp.runtime.hooks import Hooks
from interp.runtime.machine import HeapOptions, Machine


def main(argv):
    path = [a for a in argv if not a.startswith("-")][0]
    text = open(path).read()
    m = Machine(Hooks(), HeapOptions())
    tc = m.thread
    tc.native_room = 3 << 20

    def flush(a=0, b=0):
        sys.stdout.buffer.write(ctypes.string_at(tc.output.data, tc.output.used))
        tc.output.used = 0
        sys.stdout.flush()
        return values.NIL

    def show(v):
        v = m.library[builtins.to_text](tc, v)
        flush()
        start = tc.output.used
        m.library[builtins.write](tc, v)
        r = ctypes.string_at(tc.output.data, tc.output.used)
        tc.output.used = 0
        return r.decode()

    def host(n, count):
        if m.builtin_names[n] == "args":
            rest = [
                m.constant(a.encode())
                for a in (argv[argv.index("--") + 1 :] if "--" in argv else [])
            ]
            return m.library[lists.new_list](tc, len(rest), Ptr[Value](m.words(rest)), len(rest))
        print(show(tc.frame.slots[0]), file=sys.stderr)
        return values.NIL

    m.requests.update({state.FLUSH: flush, state.CALL_HOST: host, state.HEAP_FULL: lambda a, b: 0})
    for n in ("args", "print_error"):
        m.set_global(n, m.new_builtin(n, calls.call_host, 0, 1, True))
    try:
        sub = loader.load(m, (compile_lox if path.endswith(".lox") else assemble)(text, path))
    except CompileError as e:
        print(e, file=sys.stderr)
        return 65
    r = m.call(m.closure_of(sub))
    flush()
    if r == values.FAIL:
        print(
            show(tc.result) if tc.status == state.THROWING else f"halt {tc.halt}", file=sys.stderr
        )
        for i in range(min(tc.trace_length, 20)):
            s, ix = m.locate(tc.trace[i])
            print(f"[line {s.position(ix)[1]}] in {s.sub.name}", file=sys.stderr)
        return 70
    return 0


sys.exit(main(sys.argv[1:]))
