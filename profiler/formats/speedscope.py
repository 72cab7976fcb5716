"""speedscope's own format: a profile for each weight, of the whole run and of each thread."""

import json
from collections import Counter
from functools import cache
from typing import Any

from profiler.report import Report
from profiler.stacks import weights, whole_stacks
from profiler.support.wording import printable
from profiler.terms import NO_OP

SCHEMA = "https://www.speedscope.app/file-format-schema.json"  # which is how the format is known


def render(report: Report, weight: str, by: str = "sub") -> str:
    frames: dict[tuple[str, str, int], int] = {}

    def profile(title: str, own: Report, weight: str) -> dict[str, Any]:
        @cache
        def index(frame: tuple[int, int]) -> int:
            file, line = own.position(frame[0], NO_OP if by == "sub" else frame[1])
            return frames.setdefault(
                (own.frame_name(*frame, by), printable(file), line), len(frames)
            )

        costs = Counter[tuple[int, ...]]()
        for stack, cost in whole_stacks(own.profile, weight):
            costs[*map(index, stack),] += cost
        stacks = sorted(costs)
        amounts = [own.seconds(costs[it]) * 1e9 if weight == "time" else costs[it] for it in stacks]
        return {
            "type": "sampled",
            "name": f"{printable(title)}: {weight}",
            "unit": "nanoseconds" if weight == "time" else "none",
            "startValue": 0,
            "endValue": sum(map(round, amounts)),
            "samples": stacks,
            "weights": [round(amount) for amount in amounts],
        }

    program, kinds = report.profile.program, weights(report.profile)
    parts = [(program, report), *((thread.name, own) for thread, own in report.threads)]
    profiles = [profile(title, own, kind) for title, own in parts for kind in kinds]
    shared = [{"name": name, "file": file, "line": line} for name, file, line in frames]
    document = {
        "$schema": SCHEMA,
        "exporter": "interp",
        "name": printable(program),
        "activeProfileIndex": kinds.index(weight),
        "shared": {"frames": shared},
        "profiles": profiles,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"
