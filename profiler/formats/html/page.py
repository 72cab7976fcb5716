"""The HTML report: one file, whose script draws everything from the data embedded in it."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

from profiler.compare import Comparison
from profiler.formats.html.data import page_data
from profiler.report import Report

# They share one scope, and are joined in this order.
SCRIPTS = (
    "words profile state elements grid columns tables stacks flame timeline syntax source "
    "inspector summary main"
).split()


def render(
    report: Report, weight: str, levels: bool = False, comparison: Comparison | None = None
) -> str:
    """With a `comparison`, whose new profile `report` must be, the page leads with what changed."""
    data = page_data(report, weight, levels, comparison)
    script = "\n".join(['"use strict";', *(_asset(f"script/{name}.js") for name in SCRIPTS)])
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # Without a "<", nothing in the data can end its element or open a comment.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )


def _asset(name: str) -> str:
    return files("profiler.formats.html").joinpath(name).read_text(encoding="utf-8")
