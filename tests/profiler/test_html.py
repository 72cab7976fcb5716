"""The HTML report, driven in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
from base64 import b64encode
from hashlib import sha256

import pytest

from profiler.formats.html import page
from profiler.model import Profile
from profiler.report import Report
from tests.support import profiles

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
).split()
PRELUDE = """
const seen = {errors: []};
addEventListener("error", (event) => seen.errors.push(event.message));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((it) => it.textContent);
const rows = (id) => all(`#${id} tbody tr`).map((tr) => [...tr.cells].map((td) => td.textContent));
const click = (selector, text) => all(selector).find((it) => it.textContent === text).click();
"""


@pytest.fixture
def browse(tmp_path):
    """Open a report, run some steps in it, and return what they put in `seen`."""
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if browser is None:
        pytest.skip("Chromium is not installed")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0

    def browse(profile, steps):
        driver = f"""{PRELUDE} addEventListener("load", () => {{
            try {{ {steps} }} catch (error) {{ seen.errors.push(error.stack); }}
            document.body.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
        }});"""
        # The page's policy lets only its own script run, so the driver is added to it.
        digest = b64encode(sha256(driver.encode()).digest()).decode()
        document = page.render(Report(profile), "time")
        document = document.replace("script-src", f"script-src 'sha256-{digest}'", 1)
        file = tmp_path / "report.html"
        file.write_text(document.replace("</head>", f"<script>{driver}</script></head>"), "utf-8")
        command = [browser, *FLAGS, *["--no-sandbox"] * as_root, f"--user-data-dir={tmp_path}/data"]
        result = subprocess.run([*command, file.as_uri()], capture_output=True, timeout=120)
        assert result.returncode == 0, result.stderr
        seen = json.loads(html.unescape(result.stdout.decode().split("SEEN")[-2]))
        assert seen.pop("errors") == []
        return seen

    return browse


def test_the_page_can_load_nothing():
    document = page.render(Report(profiles.recursive()), "time")
    assert "default-src 'none'" in document
    assert not re.search(r"https?:|url\(|@import|\bsrc=|href=\"[^#]", document)


def test_exploring_a_profile(browse):
    seen = browse(
        profiles.recursive(),
        """
        seen.facts = texts("#facts dd");
        seen.hottest = rows("costs")[0];
        seen.line = rows("source")[2];
        click("#costs th button", "Total ops");
        seen.sorted = rows("costs").map((row) => row[0]);
        click("#views button", "Lines");
        seen.lines = rows("costs").length;
        const width = () => all(".frame").find((it) => it.textContent === "even").style.width;
        seen.widths = [width()];
        click(".frame", "even");
        seen.widths.push(width());
        seen.callers = rows("callers");
        click("#weights button", "Ops");
        seen.frames = texts(".frame").sort();
        const color = () => getComputedStyle(document.body).backgroundColor;
        const before = color();
        all("#theme")[0].click();
        seen.themes = before !== color();
        """,
    )
    assert seen["facts"] == ["106 ms", "96", "36", "2.0 KiB", "2", "3"]
    assert seen["hottest"][:7] == ["fib", "demo.lox:1", "74 ms77.1%", "74 ms", "74", "74", "25"]
    assert seen["line"][:4] == ["36 ms", "37.5%", "36", "12"]
    assert (
        seen["line"][-1] == "  return fib(n - 1) + fib(n - 2);3 deopts: expected int, found float"
    )
    assert (seen["sorted"], seen["lines"]) == (["script", "fib", "even", "odd"], 6)
    assert seen["widths"] == ["19.7917%", "100%"]
    assert seen["callers"] == [
        ["script", "demo.lox:10", "1", "19 ms", "19"],
        ["odd", "demo.lox:6", "4", "recursive", ""],
    ]
    assert seen["frames"] == ["(root)", "even", "fib", "odd", "script"]
    assert seen["themes"]


def test_markup_stays_text_in_a_profile_without_counts(browse):
    seen = browse(
        profiles.sampled(profiles.hostile()),
        """
        seen.columns = texts("#costs th");
        seen.frames = texts(".frame");
        seen.source = texts("#source code")[0];
        click("#views button", "Ops");
        seen.injected = all("img, b").length;
        """,
    )
    assert seen["columns"] == ["Sub", "Where", "Time", "Total time", "Tier"]
    assert profiles.HOSTILE_NAMES[0] in seen["frames"]
    assert seen["source"].startswith(profiles.HOSTILE_NAMES[0])
    assert seen["injected"] == 0


def test_an_empty_profile(browse):
    empty = Profile(runcore="sample", program="-", counted=False)
    seen = browse(empty, 'seen.note = texts("#flame-detail")[0];')
    assert seen["note"].startswith("Nothing was measured")
