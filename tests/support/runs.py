"""Real runs under a profiling runcore."""

import io
from contextlib import suppress

import pytest

import runcores
from interp import VM, RunError
from jit.options import JitOptions
from profiler import dump
from profiler.report import Report

TIERS = {
    "no-jit": False,
    "eager": JitOptions(strict=True, eager=True),
    "stress": JitOptions(strict=True, eager=True, stress_deopt=True),
}
every_tier = pytest.mark.parametrize("jit", TIERS.values(), ids=TIERS)


def report_of(vm):
    profile = vm.runcore.profile()
    dump.check(profile)
    return Report(profile)


def profiled(source, jit=False, *, lang=None, name="subprof", fails=False, options=None, **limits):
    """`fails` says whether the run must end early. None accepts either."""
    runcore = runcores.find(name)(**options or {})
    with VM(runcore=runcore, jit=jit, stdout=io.BytesIO(), stderr=io.BytesIO(), **limits) as vm:
        with pytest.raises(RunError) if fails else suppress(*[RunError] * (fails is None)):
            vm.run(source, lang=lang)
        report = report_of(vm)
        assert not report.profile.counted or report.total_ops == vm.ops
        return report


def sub_row(report, name):
    (row,) = (row for row in report.subs if report.name(row.sub) == name)
    return row
