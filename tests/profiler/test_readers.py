"""Real readers accept the exports, and show the same totals."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from profiler.formats import callgrind, pprof, speedscope
from profiler.merge import of_threads
from profiler.model import Thread
from profiler.report import Report
from tests.support import profiles


@pytest.fixture
def read(tmp_path):
    def read(profile, *command):
        (tmp_path / "out").write_text(callgrind.render(Report(profile)), "utf-8")
        result = subprocess.run([*command, "out"], cwd=tmp_path, capture_output=True, timeout=60)
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout.decode()

    return read


@pytest.fixture
def annotate(read):
    """callgrind_annotate's figures, by the name that it prints after them."""
    if not shutil.which("callgrind_annotate"):
        pytest.skip("callgrind_annotate is not installed: it comes with valgrind")

    def annotate(profile, *options):
        output = read(profile, "callgrind_annotate", "--threshold=100", "--show-percs=no", *options)
        rows = re.findall(r"^ *((?:[\d,.]+ +)+)(\S.*)$", output, re.MULTILINE)
        return {name: costs.replace(",", "").split() for costs, name in rows}

    return annotate


@pytest.fixture
def gprof2dot(read):
    pytest.importorskip("gprof2dot", reason="gprof2dot is not installed")
    command = sys.executable, "-X", "utf8", "-m", "gprof2dot", "-f", "callgrind", "-n0", "-e0"
    return lambda profile: read(profile, *command)


def test_annotate_shows_own_costs(annotate):
    costs = annotate(profiles.recursive())
    assert costs["PROGRAM TOTALS"] == ["96", "960"]
    assert (costs["demo.lox:fib"], costs["demo.lox:script"]) == (["74", "740"], ["3", "30"])


def test_annotate_counts_recursion_once(annotate):
    costs = annotate(profiles.recursive(), "--inclusive=yes")
    ops = [costs[f"demo.lox:{name}"][0] for name in ("script", "fib", "even", "odd")]
    assert ops == ["96", "74", "19", "17"]


def test_annotate_puts_costs_on_source_lines(annotate, tmp_path):
    (tmp_path / "demo.lox").write_text(profiles.SOURCE)
    assert annotate(profiles.recursive(), "--auto=yes")["if (n < 2) return n;"] == ["38", "380"]


def test_annotate_follows_a_sub_across_files(annotate):
    profile = profiles.recursive()
    profile.subs[0].ops[0].file = "macro.lox"
    costs = annotate(profile)
    assert (costs["macro.lox:script"][0], costs["demo.lox:script"][0]) == ("1", "2")
    assert annotate(profile, "--inclusive=yes")["demo.lox:fib"] == ["74", "740"]


def test_annotate_reads_a_profile_without_counts(annotate):
    profile = profiles.sampled(profiles.recursive())
    assert annotate(profile)["demo.lox:even"] == ["100"]
    assert annotate(profile, "--inclusive=yes")["demo.lox:even"] == ["190"]


def test_annotate_keeps_odd_names_apart(annotate):
    costs = annotate(profiles.hostile())
    assert costs["PROGRAM TOTALS"] == ["9", "90"]
    assert list(costs.values()).count(["1", "10"]) == 9


@pytest.mark.parametrize("view", [lambda profile: profile, profiles.sampled])
def test_gprof2dot_shows_the_same_shares(gprof2dot, view):
    graph = gprof2dot(view(profiles.recursive()))
    assert r"script\n100.00%\n(3.12%)" in graph
    assert r"fib\n77.08%\n(77.08%)" in graph


def test_gprof2dot_shows_calls_and_odd_names(gprof2dot):
    assert r"(77.08%)\n25×" in gprof2dot(profiles.recursive())
    assert gprof2dot(profiles.hostile()).count("(11.11%)") == 9


def two_threads():
    return of_threads([Thread("main", profiles.recursive()), Thread("odd", profiles.hostile())])


@pytest.fixture
def go_pprof(tmp_path):
    """The own and total cost of each row of its table."""
    if not shutil.which("go"):
        pytest.skip("pprof is not installed: it comes with Go")

    def top(profile, *options):
        (tmp_path / "out").write_bytes(pprof.render(Report(profile), "time"))
        command = ["go", "tool", "pprof", "-top", "-nodefraction=0", *options, tmp_path / "out"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (result.returncode, result.stderr) == (0, "")
        rows = re.findall(r"(?m)^ *(\S+) +\S+% +\S+% +(\S+) +\S+% +(.*)$", result.stdout)
        return {name: (own, total) for own, total, name in rows}

    return top


def test_pprof_shows_the_same_costs(go_pprof):
    assert go_pprof(profiles.recursive()) == {
        "fib": ("74ms", "74ms"),
        "even": ("10ms", "19ms"),
        "odd": ("9ms", "17ms"),
        "script": ("3ms", "96ms"),
    }
    assert go_pprof(profiles.recursive(), "-sample_index=ops")["fib"] == ("74", "74")
    assert go_pprof(profiles.recursive(), "-lines")["fib demo.lox:2"] == ("38ms", "38ms")


def test_pprof_keeps_threads_and_odd_names_apart(go_pprof):
    costs = go_pprof(two_threads(), "-tagfocus=thread=odd")
    assert set(costs) == {Report(profiles.hostile()).name(sub) for sub in range(9)}


def test_speedscope_shows_the_same_costs(tmp_path):
    command, browser = shutil.which("speedscope"), shutil.which("chromium")
    if not (command and browser):
        pytest.skip("speedscope or Chromium is not installed")
    (tmp_path / "out.json").write_text(speedscope.render(Report(two_threads()), "time"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(offline=True)
        page.goto((Path(command).resolve().parents[1] / "dist/release/index.html").as_uri())
        page.set_input_files("input[type=file]", tmp_path / "out.json")
        page.get_by_text("demo.lox: time").first.wait_for()
        page.get_by_text("Sandwich").click()
        page.get_by_text("even", exact=True).wait_for()
        rows = [row.split() for row in page.locator("tr").all_inner_texts()]
    assert ["19.00ms", "(18%)", "10.00ms", "(9.5%)", "even"] in rows
    assert sum("twin" in row for row in rows) == 2
