"""The VM class: a machine, its JIT and its runcore, put together for a Python host."""

import gc
import os
from _weakref import ref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Literal, Self

import runcores
from interp.bytecode.builder import Builder
from interp.bytecode.program import MAX_ARGUMENTS, Program
from interp.bytecode.source_files import read_stream
from interp.embedding import lifetime
from interp.embedding.bridge import Bridge, HostFunction
from interp.embedding.builtins import host_builtins
from interp.embedding.compiling import Compiled, Recipe, compile_source
from interp.embedding.console import Console
from interp.embedding.conversion import Cell, Handle, decode
from interp.embedding.customs import Customs, Hooks
from interp.embedding.languages import PLAIN
from interp.embedding.limits import MAX_THREADS, Limited, check_limits
from interp.embedding.programs import Programs, field_getter
from interp.errors import TracebackLine, UsageError
from interp.language import Language
from interp.lowering import Value, address, perf_map
from interp.machine.machine import TLAB_POLICIES, HeapOptions, Machine
from interp.native.heap import values
from interp.native.state.crossing import BUSY
from interp.native.state.thread import Request
from jit.driver.worker import Jit
from jit.options import JitOptions

if TYPE_CHECKING:
    from interp.embedding.jobs import Job
    from interp.inspect.gcstats import HeapStatistics
    from interp.inspect.leaks import HeapSnapshot
    from interp.inspect.records import Record

Source = str | os.PathLike[str] | Builder | Program | Recipe | Compiled
Lang = str | Language | None
DEFAULT_HEAP = HeapOptions()


class VM(Limited):
    """A guest's world: its globals, its heap and its compiled code. See docs/embedding.md."""

    def __init__(
        self,
        *,
        runcore: str | runcores.Runcore = "plain",
        jit: bool | JitOptions = True,
        max_ops: int | None = None,
        timeout: float | None = None,
        max_heap: int | None = None,
        max_threads: int = MAX_THREADS,
        stdin: str | bytes | IO[Any] | None = None,
        stdout: IO[Any] | None = None,
        stderr: IO[Any] | None = None,
        args: Iterable[str] = (),
        heap: HeapOptions = DEFAULT_HEAP,
        code_cache: bool = False,
        convert: Hooks | None = None,
        doubles: bool = False,
        annotations: bool = False,
    ) -> None:
        customs = Customs(convert, doubles, annotations)
        check_limits(max_ops, timeout, max_heap, max_threads)
        if isinstance(args, str):
            raise TypeError("args must be a list of strings")
        if heap.tlab_policy not in TLAB_POLICIES:
            raise ValueError(f"tlab_policy must be one of {', '.join(TLAB_POLICIES)}")
        lifetime.close_abandoned()
        self.runcore: Any = _make_runcore(runcore)  # each kind has methods of its own
        self._caches = uses_cache(code_cache, self.runcore)
        hooks = self.runcore.hooks
        if max_ops is not None:
            hooks = hooks._replace(counts=True)
        self.machine = machine = Machine(hooks, heap._replace(limit=max_heap or heap.limit))
        with ExitStack() as parts:
            parts.callback(machine.close)
            self.console = console = Console(
                machine, b"" if stdin is None else stdin, stdout, stderr
            )
            self._bridge = bridge = Bridge(machine, console, self.runcore, ref(self), customs)
            self.languages, self.args = bridge.languages, list(args)
            self._checked_modules: set[bytes] = set()
            self._getters: dict[str, Handle] = {}
            for name, (host, arity) in host_builtins(bridge, self.args).items():
                machine.set_global(name, bridge.new_function(name, host, arity))
            self.jit = _make_jit(machine, self.runcore, jit, self._caches)
            if self.jit:
                parts.callback(self.jit.close)
            self._programs = Programs(bridge, self.jit)
            self._cells = bridge.cells
            bridge.max_ops = max_ops
            self.runcore.set_up(machine, self.jit)
            parts.callback(self.runcore.tear_down)
            machine.thread.group.most_workers = max_threads
            machine.requests[Request.CATCH_UP] = partial(
                _begin_threads, bridge, self.jit, self.args
            )
            if timeout is not None:
                self.timeout = timeout
            lifetime.keep_open(self, bridge, self.jit, parts.pop_all())

    def load(self, source: Source, *, lang: Lang = None, file: str = "<string>") -> Handle:
        """Verify a program and define its global subs. Calling the result runs the program.

        A str is source text, in Lox unless `lang` is given. A path's suffix tells its language.
        """
        with self._bridge:
            self._bridge.check_idle()
            if isinstance(source, Compiled):
                lang, source = lang or source.lang, source.program
            language = None if lang is None else self.languages.choose(lang)
            is_file = isinstance(source, os.PathLike)
            if isinstance(source, os.PathLike):
                file = os.fspath(source)
                language = language or self.languages.choose(None, file)
                with open(file, "rb") as stream:
                    source = read_stream(stream, file)
            with _no_python_collections():
                if isinstance(source, str):
                    language = language or self.languages.choose("lox")
                    file = self._programs.name_for(source, file)
                    source = compile_source(source, file, language, self._caches, is_file=is_file)
                elif isinstance(source, Recipe):
                    source = source.program(language or PLAIN, self._caches)
                program = source.build() if isinstance(source, Builder) else source
            if not isinstance(program, Program):
                raise TypeError(f"can't load a {type(program).__name__}")
            if self.languages.enter(language, is_nested=self._bridge.row != 0):
                self.runcore.program_file = self.runcore.program_file or program.file
            with _no_python_collections():
                return self._programs.load(program, language)

    def cached(self, make: Callable[[], Builder | Program], *inputs: Any) -> Recipe:
        """A source for `load` or `run`, which call `make` only if the cache lacks its program.

        The inputs must be all that it depends on, besides its language's code and options.
        """
        recipe = Recipe(make, *inputs)
        recipe.checked = self._checked_modules  # checking takes longer than making a small program
        return recipe

    def run(
        self, source: Source, *, lang: Lang = None, file: str = "<string>", atomic: bool = False
    ) -> Any:
        """Load a program and run it. Gives what its main sub returns.

        If it is `atomic` and fails, every global gets back the value that it had.
        """
        if atomic:
            return self._programs.all_or_nothing(partial(self.run, source, lang=lang, file=file))
        main = self.load(source, lang=lang, file=file)
        with self.interruptible():
            return main()

    def eval(self, expression: str, *, lang: Lang = None, file: str = "<expression>") -> Any:
        """The value of an expression, which is in Lox unless `lang` is given."""
        if not isinstance(expression, str):
            raise TypeError(f"an expression must be a str, not {type(expression).__name__}")
        language = self.languages.choose("lox" if lang is None else lang)
        file = self._programs.name_for(expression, file)
        return self.run(
            compile_source(expression, file, language, is_expression=True), lang=language
        )

    def call(self, function: str | Handle, /, *arguments: Any) -> Any:
        """Call a guest function, given as a handle or by the name of a global."""
        bridge = self._bridge
        if (result := bridge.call_quickly(function, arguments)) is not bridge:
            return result
        bridge.__enter__()
        try:
            if isinstance(function, str):
                return bridge.call(self._cells.get(function) or self._cell(function), arguments)
            if not isinstance(function, Handle) or function._converter is not bridge.converter:
                raise UsageError("the function must be a global's name, or a handle of this VM")
            return bridge.call(function._cell, arguments)
        finally:
            bridge.end_call()

    def start(self, function: str | Handle, /, *arguments: Any) -> "Job":
        """A `call` that pauses when its ops are used up. None of it runs until the job's `run`."""
        from interp.embedding.jobs import Job

        with self._bridge:
            return Job(self._bridge, partial(self.call, function, *arguments))

    @property
    def job(self) -> "Job | None":
        """The one that has begun and isn't done."""
        return self._bridge.job

    async def acall(self, function: str | Handle, /, *arguments: Any) -> Any:
        """`call` on another thread, with host functions awaited here. Cancelling stops it."""
        from interp.embedding.awaiting import Awaiter

        customs = self._bridge.converter.customs
        customs.awaiter = customs.awaiter or Awaiter(self._bridge)
        return await customs.awaiter.call(partial(self.call, function, *arguments))

    def register(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        arity: int | None = None,
        copy: bool = True,
    ) -> None:
        """Make a Python function a global. Without `copy`, it gets lists and maps as handles."""
        if not callable(function):
            raise TypeError(f"{function!r} is not callable")
        if arity is not None and not 0 <= arity <= MAX_ARGUMENTS:
            raise ValueError(f"arity must be from 0 to {MAX_ARGUMENTS}")
        with self._bridge:
            self._bridge.check_idle()
            self._bridge.converter.make_room_for_code()
            host = HostFunction(function, copy, flushes=True)
            self.machine.set_global(name, self._bridge.new_function(name, host, arity))

    def _cell(self, name: str) -> Cell:
        if name not in self._cells:
            if name not in self:
                raise KeyError(name)
            self._cells[name] = Cell.from_address(address(self.machine.globals[name]))
        return self._cells[name]

    def __getitem__(self, name: str) -> Any:
        with self._bridge:
            return self._bridge.converter.to_host(Value(self._cell(name).value))

    def __setitem__(self, name: str, value: Any) -> None:
        with self._bridge:
            self._bridge.check_idle()
            if name not in self.machine.globals:
                self._bridge.converter.make_room_for_code()
            self.machine.set_global(name, self._bridge.converter.to_guest([value], name)[0])

    def __delitem__(self, name: str) -> None:
        with self._bridge:
            self._bridge.check_idle()
            if name not in self:
                raise KeyError(name)
            self._programs.delete(name)

    __iter__ = None  # or Python would try `vm[0]`

    def globals(self) -> list[str]:
        """The names of those that are set, in order, without the built-ins."""
        with self._bridge:
            return self._programs.names()

    def __contains__(self, name: str) -> bool:
        with self._bridge:
            variable = self.machine.globals.get(name)
            return variable is not None and variable.value != values.UNDEFINED

    def handle(self, name: str) -> Handle:
        """A global's value itself, where `vm[name]` would copy a list or a map."""
        with self._bridge:
            return Handle(self._bridge.converter, Value(self._cell(name).value))

    def field(self, instance: Handle, name: str) -> Any:
        """An instance's field, or its method bound to it."""
        if name not in self._getters:
            self._getters[name] = self.load(field_getter(name))()
        return self.call(self._getters[name], instance)

    def text(self, value: Any, *, lang: Lang = None) -> str:
        """How a language shows a value. By default, it is that of the host's latest program."""
        with self._bridge:
            converter, languages = self._bridge.converter, self.languages
            language = languages.current if lang is None else languages.choose(lang)
            is_ours = isinstance(value, Handle) and value._converter is converter
            if languages.shows(language) and self._bridge.row != BUSY:
                languages.enter(language, is_nested=True)
                value = converter.to_host(Value(value._cell.value)) if is_ours else value
                return languages.show(language, value)
            if is_ours:
                return decode(converter.whole_text(Value(value._cell.value)))
            self._bridge.check_idle()
            return decode(converter.whole_text(converter.to_guest([value])[0]))

    @property
    def ops(self) -> int:
        """Ops run so far, if `max_ops` is set or the runcore counts."""
        with self._bridge:
            return sum(each.thread.ops for each in self.machine.shared.machines)

    def join(self) -> None:
        """Raise Deadlock if any guest thread is left. Between calls, all such are blocked."""
        with self._bridge:
            if self._bridge.row:
                raise UsageError("threads can be joined only between calls")
            if self._bridge.threads:
                self._bridge.threads.join()

    def traceback(self) -> list[TracebackLine]:
        """From a host function, the guest's frames, innermost first."""
        from interp.inspect.describe import running_steps

        with self._bridge:
            self._bridge.check_idle()
            return self._bridge.traceback([*map(address, running_steps(self.machine))])[0]

    def collect(self) -> None:
        """Collect the whole heap, and free the code that nothing can reach."""
        with self._bridge:
            self._bridge.check_idle()
            self.machine.thread.heap.wants_reclaim = True
            self._bridge.converter.collect(True)
            if objects := self._bridge.converter.customs.objects:
                objects.sweep()

    def heap_statistics(self) -> "HeapStatistics":
        from interp.inspect.gcstats import measure

        with self._bridge:
            return measure(self.machine)

    def set_log(
        self,
        loggers: str,
        *,
        size: int | None = None,
        skip_scans: int | None = None,
        trace: IO[str] | Literal[False] | None = None,
    ) -> str:
        """Turn loggers on and off, and give a selection that would undo that.

        With only `loggers`, any thread may do this at any time. The rest are set between calls.
        """
        from interp.inspect.vmlog import choose, log_of

        choose(loggers)
        if self._bridge.closed:
            raise UsageError("the VM is closed")
        log = log_of(self.machine)
        if (size, skip_scans, trace) != (None, None, None):
            with self._bridge:
                if self._bridge.row:
                    raise UsageError("while the guest runs, only the loggers can be changed")
                if size is not None:
                    log.resize(size)
                if skip_scans is not None:
                    log.skip_scans(skip_scans)
                if trace is not None:
                    log.trace_to(None if trace is False else trace)
        return log.switch(loggers)

    def read_log(self) -> "list[Record]":
        """The VM log's records since the last read, from all threads, in order."""
        from interp.inspect.vmlog import log_of

        with self._bridge:
            return log_of(self.machine).read()

    def heap_snapshot(self) -> "HeapSnapshot":
        """What is alive now, and what keeps it so. From a host function, that covers the frames."""
        from interp.inspect.leaks import HeapSnapshot
        from interp.inspect.snapshot import parked, take_snapshot

        with self._bridge:
            self._bridge.check_idle()
            self._bridge.converter.clear_released()
            with parked(self.machine):
                return HeapSnapshot(take_snapshot(self.machine, "when the host asked"))

    def close(self) -> None:
        """Free the heap, the code and the threads. Closing twice does no harm."""
        if not self._bridge.closed:
            lifetime.close(self._bridge)
            self._getters.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def uses_cache(code_cache: bool, runcore: runcores.Runcore) -> bool:
    """A log of the JIT's decisions must show them all being made."""
    return code_cache and not runcore.explains_jit


def _make_runcore(runcore: str | runcores.Runcore) -> runcores.Runcore:
    if isinstance(runcore, str):
        runcore = runcores.find(runcore)()
    if not isinstance(runcore, runcores.Runcore):
        raise TypeError(f"runcore must be a name or an instance of Runcore, not {runcore!r}")
    if hasattr(runcore, "machine"):
        raise UsageError("a runcore serves one VM, and this one has been used: make another")
    if not type(runcore).__module__.startswith("runcores."):
        from runcores.spelling import check_spelling

        check_spelling(runcore)
    return runcore


@contextmanager
def _no_python_collections() -> Iterator[None]:
    """Loading makes little garbage, and looking for it would slow large programs the most."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _begin_threads(bridge: Bridge, jit: Jit | None, args: list[str], a: int, b: int) -> int:
    """A run that sends no object to a thread or a channel never gets here."""
    from interp.embedding.threads import Threads

    bridge.threads = Threads(bridge, jit, args)
    return bridge.machine.requests[Request.CATCH_UP](a, b)


def _make_jit(
    machine: Machine, runcore: runcores.Runcore, jit: bool | JitOptions, cache: bool
) -> Jit | None:
    options = jit if isinstance(jit, JitOptions) else JitOptions(compiles=jit)
    options = options._replace(
        compiles=options.compiles and runcore.allows_jit,
        explains=options.explains or runcore.explains_jit,
        strict=options.strict or os.environ.get("INTERP_JIT_STRICT") == "1",
        cache=cache,
    )
    if options.perf_map:
        perf_map.name_libraries()
    if not (options.compiles or options.explains):
        return None
    return Jit(machine, options)
