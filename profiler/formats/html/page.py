"""The HTML report: one file, whose script draws everything from the data embedded in it."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from profiler.formats import export
from profiler.formats.text import method
from profiler.report import Report
from profiler.stacks import frames, is_estimated
from profiler.terms import CUT, ROOT


def render(report: Report, weight: str, levels: bool = False) -> str:
    weights = ["time", "ops"] if report.profile.counted else ["time"]
    data = export.data(report, levels) | {
        "method": method(report.profile),
        "markers": {marker: report.name(marker) for marker in (ROOT, CUT)},
        "sources": list(report.sources.items()),
        "weight": weight,
        "flames": {weight: _flame(report, weight) for weight in weights},
    }
    script = _asset("page.js")
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # Without a "<", nothing in the data can end its element or open a comment.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )


def _flame(report: Report, weight: str) -> dict[str, Any]:
    return {
        "estimated": is_estimated(report.profile, weight),
        "frames": [[f.parent, f.sub, f.cost] for f in frames(report.profile, weight)],
    }


def _asset(name: str) -> str:
    return files("profiler.formats.html").joinpath(name).read_text(encoding="utf-8")
