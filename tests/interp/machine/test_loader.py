"""A large program's subs are laid out when they are first wanted, and nothing else changes."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from interp import VM, CompileError, JitOptions
from interp.lowering import address
from interp.machine import layout, loader
from tests.support import engines, expectations

PROGRAM = """
class Point { init() { this.x = 1; this.y = 2; } more() { this.z = 3; } }
fun called(a, b) { return "a string"; }
fun never() { return unheard_of + "another"; }
print called(1, 2);
"""


@pytest.fixture(autouse=True)
def every_program_is_large(monkeypatch):
    monkeypatch.setattr(loader, "LAZY_FROM", 0)


def laid_out(vm):
    return [each.sub.name for each in vm.machine.subs if each.code.step_count]


@pytest.mark.parametrize("jit", ["no-jit", "jit", "eager"])
@pytest.mark.parametrize("path", expectations.programs_in("tests/corpus"), ids=lambda it: it.name)
def test_the_corpus_runs_as_it_does_when_laid_out_at_once(path, jit, monkeypatch):
    program, max_ops, input, _ = expectations.read(path)
    lazily = engines.run(program, jit, max_ops, input)
    monkeypatch.setattr(loader, "LAZY_FROM", 10**9)
    assert lazily == engines.run(program, "no-jit", max_ops, input)


def test_only_what_is_called_or_sizes_an_instance_is_laid_out():
    with VM(stdout=io.StringIO()) as vm:
        vm.run(PROGRAM)
        assert laid_out(vm) == ["script", "called"]
        vm.call("Point")
        assert laid_out(vm) == ["script", "init", "more", "called"]


@pytest.mark.parametrize("options", [{"runcore": "sample"}, {"runcore": "gcdebug"}, {"max_ops": 9}])
def test_hooks_and_counts_have_every_sub_from_the_start(options):
    with VM(**options) as vm:
        vm.load(PROGRAM)
        assert len(laid_out(vm)) == 5


def test_a_fault_in_a_sub_that_is_never_called_is_still_found_first():
    with VM(stdout=(out := io.StringIO())) as vm, pytest.raises(CompileError, match="underflow"):
        vm.run("push 1\nprint\n.sub f\npop\n.end", lang="asm")
    assert not out.getvalue()


def test_other_threads_may_ask_for_steps_while_the_program_calls_them():
    text = "".join(f'fun f{n}() {{ return len("{"x" * n}"); }}' for n in range(300))
    with VM(jit=JitOptions(strict=True)) as vm, ThreadPoolExecutor(2) as pool:
        vm.run(text)
        subs, strings = vm.machine.subs, vm.machine.thread.heap.immortal_top
        asked = [pool.submit(lambda: [each.first for each in subs]) for _ in range(2)]
        assert [vm.call(f"f{n}") for n in range(300)] == list(range(300))
        assert asked[0].result() == asked[1].result() == [address(it.code.steps) for it in subs]
        assert vm.machine.thread.heap.immortal_top == strings  # no thread has touched the heap


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_failure_to_lay_out_stops_the_call_and_the_next_one_tries_again(error, monkeypatch):
    def fail(*_):
        raise error

    with VM(stdout=io.StringIO()) as vm:
        vm.run(
            "fun inner() { return 7; } fun f(go) { try { return go and inner(); } catch (e) {} }"
        )
        vm.call("f", False)
        with monkeypatch.context() as patch, pytest.raises(error):
            patch.setattr(layout, "translate", fail)
            vm.call("f", True)
        assert vm.call("f", True) == 7
