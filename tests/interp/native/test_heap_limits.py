"""Running out of memory, at the VM's limit or at the system's."""

import resource
import subprocess
import sys

import pytest

from interp import VM, LimitError

HOGS = {
    "nodes": "class N { init(n) { this.n = n; } } var h; while (true) h = N(h);",
    "one list": "var l = List(0, 0); while (true) push(l, 1);",
    "large lists": "var l; while (true) l = List(50000, l);",
    "map": "var m = Map(); while (true) m[len(m)] = 1;",
    "string": 'var s = "ab"; while (true) s = join([s, s], "");',
    "rope": 'var s = "ab"; while (true) s = s + join(List(300, "x"), "");',
}


def run(source, *options, **keywords):
    command = [sys.executable, "-m", "interp", "--lang", "lox", "-", *options]
    return subprocess.run(command, input=source, text=True, capture_output=True, **keywords)


@pytest.mark.parametrize("hog", HOGS)
def test_the_limit_is_honoured(hog):
    with VM(max_heap=8 << 20) as vm:
        with pytest.raises(LimitError, match="Out of memory."):
            vm.run(HOGS[hog])
        assert 2 << 20 < vm.heap_statistics().peak_tenured_bytes < 1.05 * (8 << 20)


def test_live_data_close_to_the_limit_fits():
    with VM(max_heap=8 << 20) as vm:
        vm.run("""
            var kept = List(7000, nil);
            for (var i = 0; i < 30000; i = i + 1) kept[i % 7000] = List(125, i);
        """)
        vm.collect()
        assert vm.heap_statistics().tenured_bytes > 0.85 * (8 << 20)


def test_a_vm_that_has_run_out_many_times_recovers_once_the_data_is_dropped():
    with VM(max_heap=1 << 20) as vm:
        vm.run("var h; fun grow() { while (true) h = List(100, h); }")
        for _ in range(90):
            with pytest.raises(LimitError):
                vm.call("grow")
        vm["h"] = None
        vm.run("for (var i = 0; i < 10000; i = i + 1) h = List(100, i);")
        assert vm["h"] == [9999] * 100


def test_an_absurd_request_is_refused_at_once():
    with VM() as vm:
        with pytest.raises(LimitError, match="Out of memory."):
            vm.run("List(1000000000000, 0);")
        assert vm.heap_statistics().allocated_bytes == 0


def test_the_command_line_gives_a_traceback_and_exit_70():
    result = run(f"fun hog() {{\n{HOGS['one list']} }}\nhog();", "--max-heap", "1M")
    assert result.stderr == "Out of memory.\n[line 2] in hog()\n[line 3] in script\n"
    assert result.returncode == 70


@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't enforce these limits")
@pytest.mark.parametrize("hog", ["large lists", "small lists"])
def test_refusal_by_the_system_ends_the_same_way(hog):
    source = HOGS.get(hog, "var l; while (true) l = List(500, l);")
    script = f"""
import resource, interp
vm = interp.VM(jit=False)
main = vm.load({source!r})
data = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line)
resource.setrlimit(resource.RLIMIT_DATA, ((data << 10) + (32 << 20),) * 2)
try:
    main()
except interp.LimitError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], text=True, capture_output=True)
    message = "Out of memory: the system has no more memory for this process."
    assert (result.stdout, result.stderr) == (f"{message}\n[line 1] in script\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't enforce these limits")
def test_the_heaps_limit_may_be_above_the_limit_on_addresses():
    def restrict():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    result = run("print len(List(1000, 0));", "--max-heap", "64G", preexec_fn=restrict)
    assert (result.stdout, result.returncode) == ("1000\n", 0)
