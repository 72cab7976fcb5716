"""The HTML report, driven in headless Chromium."""

import re
import shutil
from functools import cache

import pytest
from attrs import evolve
from playwright.sync_api import sync_playwright

from interp import VM
from profiler import cli, dump
from profiler.formats.html import page
from profiler.merge import of_threads
from profiler.model import Deopt, Error, Profile, Thread
from profiler.report import Report
from profiler.terms import Tier
from profiler.timeline import Event
from tests import ROOT
from tests.support import profiles
from tests.support.browser import NARROW, WIDE, ReportPage, number

FLAGS = ["--disable-gpu", "--disable-software-rasterizer", "--renderer-process-limit=1"]  # less CPU


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield ReportPage(chromium.new_page(offline=True), tmp_path_factory.mktemp("pages"))
        chromium.close()


@pytest.fixture
def report(browser):
    browser.errors.clear()
    yield browser
    assert browser.errors == []


def html(profile):
    return page.render(Report(profile), "time")


@cache
def small():
    return html(profiles.timed())


@cache
def walker():
    """A tree-walker of 2,000 lines. `eval` and `visit` call each other 400 frames deep, and at the
    bottom is `lookUp`, which has half of the time. Each of 197 other subs has a tier of its own."""
    names = ["script", "eval", "visit", *(f"helper{n}" for n in range(196)), "lookUp"]
    subs = [
        profiles.sub(name, 10 * n + 1, ("call", 10 * n + 2), ("add", 10 * n + 4), file="walker.lox")
        for n, name in enumerate(names)
    ]
    source = "".join(f"var line{n} = {n}; // {'long ' * 20}\n" for n in range(1, 2001))
    recorder = profiles.Recorder(subs, {"walker.lox": source})

    def descend(depth):
        with recorder.call(1 + depth % 2, 0):
            recorder.run(0)
            if depth in (5, 399):
                with recorder.call(199, 0):
                    recorder.run(1, times=20_000 if depth == 399 else 9)
            if depth < 399:
                descend(depth + 1)

    with recorder.call(0):
        descend(0)
        for n in range(196):
            with recorder.call(3 + n, 0):
                recorder.run(0, times=n + 1 - n % 11)
                recorder.run(1, tier=Tier.COMPILED, times=n % 11 + (n == 0) * 303)
    return html(evolve(recorder.finish(), deopts=[Deopt(8, 1, "int", "string", 7)]))


def test_the_page_can_load_nothing():
    assert "default-src 'none'" in small()
    assert not re.search(r"https?:|url\(|@import|\bsrc=|href=\"[^#]", small())


def test_the_figures_of_a_profile(report):
    report.open(small())
    assert report.texts(".fact b") == ["106 ms", "96", "36", "2.0 KiB", "2 in 15 ms", "3"]
    hottest = report.rows("#table")[0]
    titles = "Sub", "Time", "Total time", "Ops", "Calls", "Where"
    assert [hottest[it] for it in titles] == ["fib", *["74 ms77.1%"] * 2, "74", "25", "demo.lox:1"]
    assert list(report.rows("#source")[2].values())[:4] == ["37.5%", "36 ms", "12", "3"]
    assert "3 deopts: expected int, found float" in report.texts(".remark")
    assert "→ even 19.8% in 1 call" in report.texts(".remark")
    assert report.texts(".unrun .number") == ["7"]

    report.click("#table a", "even")
    report.click("#details button", "Calls")
    assert report.column("#callers", "Caller") == ["script", "odd"]
    assert report.column("#callers", "Calls") == ["1", "4"]
    report.click("#callees a", "odd")
    assert report.column("#callers", "Caller") == ["even"]
    report.click("#details button", "Ops")
    assert report.column("#sub-ops", "Op") == ["eq", "call 1"]

    report.click(".fact", "Allocated2.0 KiB")
    assert report.rows("#table")[0]["Source"] == "print even(9);"
    assert report.in_view("#table [aria-sort]", "Allocated")
    light = report.style("body", "backgroundColor")
    report.click("#theme")
    assert report.style("body", "backgroundColor") != light


def test_the_view_is_in_the_url(report):
    report.open(small())
    whole = report.frames()
    report.click(".frame", "even")
    zoomed = report.frames()
    assert (dict(whole)["even"], dict(zoomed)["even"]) == (19.8, 100)
    report.page.go_back()
    assert (report.frames(), report.text("#sub-name")) == (whole, "fib")
    report.page.go_forward()
    report.click("#source .number", "9")
    report.click("#tables button", "Lines")
    report.click("#table .head button", "Where")
    lines = report.rows("#table")
    report.page.reload()
    assert (report.marked_line(), report.frames(), report.rows("#table")) == (9, zoomed, lines)


def test_a_url_that_makes_no_sense_shows_the_usual_view(report):
    keys = "pane graph stacks table detail weight thread sub file line zoom range sort".split()
    report.open(small(), "&".join(f"{key}=constructor" for key in keys))
    assert (report.marked_line(), dict(report.frames())["fib"]) == (2, 77.1)


def test_a_comparison_is_a_page_of_the_differences(report, tmp_path):
    old, new = profiles.recursive(6), profiles.recursive(7)
    old.subs[2].ops[0].count += 10
    old.subs[4] = evolve(old.subs[4], qualified_name="retired")
    new.subs[4] = evolve(new.subs[4], qualified_name="spare")
    old.subs[4].ops[0].count = 2
    old.sources = {"demo.lox": profiles.SOURCE.replace("n != 0 and even(n - 1)", "was(n)")}
    for name, profile in ("old", old), ("new", new):
        dump.save(profile, tmp_path / name)
    arguments = f"{tmp_path}/new --compare {tmp_path}/old --format html --output {tmp_path}/out"
    assert cli.main(arguments.split()) == 0
    report.open((tmp_path / "out").read_text("utf-8"))
    assert report.texts(".fact b")[0] == "108 → 144 +33.3%"
    assert [list(row.values())[:5] for row in report.rows("#table")] == [
        ["fib", "+48", "+64.9%", "74", "122"],
        ["even", "−10", "−50.0%", "20", "10"],
        ["retired", "−2", "gone", "2", "0"],
    ]
    assert report.texts("#table .name a") == ["fib", "even"]
    assert report.column("#source", "Change")[:3] == ["", "+24", "+24"]
    assert report.texts(".remark.old") == ["removed: fun odd(n) { return was(n); }"]
    assert len({report.style(".frame", "background", it) for it in ("fib", "even", "odd")}) == 3
    report.click("#tables button", "Changed lines")
    report.click("#table a", "demo.lox:5")
    assert (report.marked_line(), report.cursor()) == (5, ["table", "demo.lox:5"])


def test_a_search_counts_filters_and_jumps_to_each_match(report):
    report.open(walker(), "stacks=full")
    report.press("/", *"lookup")
    assert report.text("#match-count") == "2 frames · 50.0% of time"
    assert report.in_view(".frame.match", "lookUp")  # 400 rows down
    assert report.column("#table", "Sub") == ["lookUp"]
    assert report.text("#table-count") == "1 of 200 rows"
    for position, cost in (1, "20 s"), (2, "9 ms"), (1, "20 s"):
        report.press("Enter")
        assert report.text("#match-count").startswith(f"{position} of 2 frames")
        assert report.text("#graph-note").startswith(f"lookUp {cost}")
        assert report.in_view(".frame.cursor", "lookUp")
        assert report.box(".frame.cursor")["width"] > 50
    report.press("x")
    assert report.text("#match-count") == "No frames"
    assert report.texts(".frame.aside") == []


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_a_frame_or_a_name_brings_its_source_into_view(report, width):
    report.open(walker(), width=width)
    report.click(".frame", "visit")
    assert (report.text("#sub-name"), report.marked_line()) == ("visit", 22)
    report.click("#panes button", "Tables")
    for _ in range(2):  # it works again once the source has been scrolled away
        report.click("#table a", "lookUp")
        assert (report.text("#sub-name"), report.marked_line()) == ("lookUp", 1994)
        report.scroll("#source", 0)


def test_the_keyboard(report):
    report.open(walker())
    stops = []
    while "source" not in stops:
        report.press("Tab")
        stops.append(report.page.evaluate("document.activeElement.closest('[id]').id"))
    assert stops == (
        "panes search weights theme facts graphs shapes flame tables table table details source"
    ).split(" ")
    report.page.focus("#flame")
    report.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert report.cursor() == ["flame", "helper0"]
    report.press("ArrowLeft", "ArrowDown", "Enter")
    assert (report.cursor(), report.text("#sub-name")) == (["flame", "visit"], "visit")
    assert dict(report.frames())["visit"] == 100
    report.press("Escape")
    assert (report.cursor(), dict(report.frames())["visit"]) == (["flame", "visit"], 51)
    report.page.focus("#table")
    report.press("End", "ArrowUp", "Enter")
    assert (report.cursor(), report.text("#sub-name")) == (["table", "helper1"], "helper1")
    report.press("Tab", "ArrowRight", "Enter")
    assert report.text("#table [aria-sort] :focus") == "Total time"


def test_sorting_shows_the_top_rows_and_orders_tiers_by_number(report):
    report.open(walker())
    report.scroll("#table", 3000)
    report.click("#table .head button", "Total time")
    assert report.column("#table", "Sub")[:2] == ["script", "eval"]
    assert report.in_view("#table a", "script")
    report.click("#table .head button", "Tier")
    shares = [number(text) for text in report.column("#table", "Tier")]
    assert shares == sorted(shares, reverse=True) and shares[0] == 100 and shares[-1] > 0
    report.click("#table .head button", "Tier")
    assert report.column("#table", "Tier")[0] == "0%"


def test_the_zoom_outlasts_a_change_of_weight_or_shape(report):
    report.open(small())
    report.click(".frame", "even")
    for switch, choice in ("weights", "Ops"), ("weights", "Time"), ("shapes", "Recorded"):
        report.click(f"#{switch} button", choice)
        assert report.frames()[:3] == [("(root)", 100), ("script", 100), ("even", 100)]
    report.click("#shapes button", "Inverted")
    assert report.frames()[:2] == [("(root)", 100), ("even", 100)]


def test_a_deopts_link_marks_one_line(report):
    report.open(walker(), "table=deopts")
    where = report.box("#table a", "walker.lox:84")
    cell = report.box("#table .words", "walker.lox:84")
    assert where["height"] < 20 and where["right"] <= cell["right"]  # whole, and on one line
    report.click("#table a", "walker.lox:84")
    assert report.marked_line() == 84
    assert report.in_view(".remark.deopt", "7 deopts: expected int, found string")
    report.page.mouse.move(*report.point("#source .number", "83"))
    hovered, marked = (report.style("#source .number", "backgroundColor", n) for n in ("83", "84"))
    assert hovered != marked


def test_a_sample_report_says_that_it_has_no_counts(report):
    report.open(html(profiles.sampled(profiles.recursive())))
    assert report.text("#method").startswith("This profile has no counts")
    assert report.texts(".fact b")[1:4] == ["not counted"] * 3
    assert {report.rows("#table")[0][it] for it in ("Ops", "Total ops", "Calls")} == {"–"}
    assert report.texts("#weights :disabled") == ["Ops"]
    unsampled, sampled = (profiles.SOURCE.splitlines()[index] for index in (6, 5))
    for name in "opacity", "color":
        assert report.style("code", name, unsampled) == report.style("code", name, sampled)


def test_a_narrow_screen_has_code_and_navigation(report):
    report.open(walker(), width=NARROW)
    assert report.page.evaluate("document.documentElement.scrollWidth") == NARROW
    assert report.in_view("#source .marked code")
    assert report.box("#source .marked code")["left"] < NARROW / 3
    for pane, part in ("Tables", "#table a"), ("Graph", ".frame"), ("Source", ".marked code"):
        assert report.in_view("#panes button", pane)
        report.click("#panes button", pane)
        assert report.in_view(part)


def test_a_big_report_draws_only_what_is_in_view_and_folds_recursion(report):
    """What a click costs follows the number of elements, which is a test that needs no clock."""
    report.open(walker())
    widths = dict(report.frames())
    assert report.box(".frames")["height"] == 5 * 20
    assert (widths["lookUp"], widths["eval"], widths["↻ eval"]) == (50, 51, 0.5)
    for selector, text in (
        ("#shapes button", "Recorded"),
        (".frame", "visit"),
        ("#tables button", "Ops"),
    ):
        report.click(selector, text)
        assert len(report.texts("body *")) < 1500
    assert report.box(".frames")["height"] == 403 * 20


def test_a_real_run_with_recursion_a_host_function_and_an_error(report):
    program = """fun even(n) { if (n == 0) return 1 + host(); return 1 + odd(n - 1); }
    fun odd(n) { if (n % 50 == 1) leaf(n); return 1 + even(n - 1); }
    fun leaf(n) { for (var i = 0; i < n; i = i + 1) {} }
    even(600); odd(3);"""
    with VM(runcore="subprof", jit=False) as vm:
        vm.register("host", lambda: 1)
        vm.run(program)
        profile = vm.runcore.profile()
    real = Report(evolve(profile, error=Error("not a number", profile.program, 3)))
    report.open(page.render(real, "ops"), "detail=calls")
    for name in "even", "odd", "leaf":
        (row,) = (row for row in real.subs if real.name(row.sub) == name)
        width = sum(width for frame, width in report.frames() if frame == name)
        assert width == pytest.approx(100 * row.total_ops / real.total_ops, abs=0.3)
    assert report.text("#call-caveats").startswith("Under recursion")
    report.click(".fact")
    assert report.marked_line() == 3
    assert report.text(".remark.error") == "error: not a number"
    report.click("#table a", "host")
    assert report.texts("#source [role=columnheader]")[-1] == "This is host code"


def test_the_timeline(report):
    report.open(small(), "graph=timeline&table=events")
    axis, bar = report.box(".axis"), report.box(".bar.compile")
    shares = (bar["left"] - axis["left"]) / axis["width"], bar["width"] / axis["width"]
    assert shares == pytest.approx((0.10, 0.12), abs=0.002)
    assert report.texts(".bar.sub") == ["even", "fib"]
    assert report.text(".omitted") == "Kept 1 of 3 deopts: the last of each 3 in a row."
    assert report.column("#table", "Event") == ["compile", "install", "major collection", "deopt"]
    report.click(".bar.deopt")
    assert report.marked_line() == 3

    mouse, tiers = report.page.mouse, report.box(".tall .plot")
    mouse.move(axis["left"] + 0.3 * axis["width"], tiers["top"] + 5)
    assert report.text("#graph-note").endswith("92.0% compiled, 8.0% collector")
    mouse.down()
    mouse.move(axis["left"] + 0.5 * axis["width"], tiers["top"] + 5)
    mouse.up()
    assert report.column("#table", "Detail") == ["1.0 KiB of 4.0 KiB survived"]
    assert report.box(".bar.major")["width"] / axis["width"] == pytest.approx(0.1, abs=0.002)
    report.press("Escape")
    assert len(report.rows("#table")) == 4


def test_each_thread_has_a_track_and_a_profile(report):
    worker = evolve(profiles.recursive(3), timeline=profiles.timed(100_000_000).timeline)
    report.open(html(of_threads([Thread("main", profiles.timed()), Thread("worker", worker)])))
    report.click("#graphs button", "Timeline")
    assert report.texts(".track h3") == ["main", "worker"]
    axis, late = report.box(".axis"), report.box(".track:last-child .bar.compile")
    assert (late["left"] - axis["left"]) / axis["width"] == pytest.approx(0.55, abs=0.002)
    assert report.rows("#table")[0]["Calls"] == "30"
    report.page.select_option("#threads", "worker")
    calls = {row["Sub"]: row["Calls"] for row in report.rows("#table")}
    assert (report.texts(".track h3"), calls["fib"]) == (["worker"], "5")
    assert "fun fib(n) {" in report.texts("#source code")


def test_markup_stays_text(report):
    markup, profile = profiles.HOSTILE_NAMES[0], profiles.hostile()
    events = [Event("compile", 0, 50_000_000, sub=1, reason=markup)]
    profile.timeline = evolve(profiles.timed().timeline, events=events)
    report.open(html(of_threads([Thread(markup, profile), Thread("__proto__", profile)])))
    assert markup in dict(report.frames())
    assert report.texts("#source code")[0].startswith(markup)
    report.click(".frame", markup)
    report.page.reload()
    assert report.text("#sub-name") == markup
    report.click("#graphs button", "Timeline")
    assert report.texts(".bar.compile") == [markup] * 2
    for tab in "Lines", "Ops", "Deopts", "Events":
        report.click("#tables button", tab)
        assert markup in "".join(report.texts("#table .words"))
        assert report.texts("img, #table b, #source b") == []


@pytest.mark.parametrize("sample", [None, "profile-v1.json"])
def test_every_view_of_an_empty_or_an_old_profile(report, sample):
    empty = Profile(runcore="sample", program="-", counted=False)
    report.open(html(dump.load(ROOT / "tests/samples" / sample) if sample else empty))
    assert report.texts("#graphs :disabled") == ["Timeline"]
    assert bool(report.frames()) != report.text("#flame").startswith("Nothing was measured")
    report.page.evaluate("document.querySelectorAll('button').forEach((it) => it.click())")
    report.page.focus("#search")
    report.press("f", "Enter")
    assert report.text("#sub-name") == ("fib" if sample else "No sub")
