"""All that a run has recorded, decoded only as far as its summary needs."""

from typing import NamedTuple

from interp.machine.subs import LoadedSub
from jit.backend.code_map import CodeMap
from jit.driver.worker import Jit
from jit.records import Compilation, Deopt
from profiler.formats.summary import SubTotals, Totals, how_timed, summary
from profiler.terms import NO_OP, no_ticks
from runcores.profiling.decode.counts import Counts
from runcores.profiling.decode.places import Places, op_of
from runcores.profiling.decode.samples import Samples
from runcores.profiling.record.sampler import Sampler
from runcores.profiling.record.tallies import Tallies
from runcores.profiling.record.timeline import Strips


class Recording(NamedTuple):
    runcore: str
    program: str
    subs: list[LoadedSub]
    wall_seconds: float
    seconds_per_tick: float
    strips: Strips
    counts: Counts | None
    samples: Samples | None  # or else the ticks are exact, and among the counts
    compilations: list[Compilation]
    deopts: list[Deopt]

    def summary(self, ending: str, saved_to: str | None) -> str:
        subs, samples = self.sub_totals(), self.samples
        counts = sum(sub.ops for sub in subs), sum(sub.calls for sub in subs)
        sampling = (samples.rate, samples.count, samples.lost) if samples else (0, 0, 0)
        totals = Totals(
            self.runcore,
            self.program,
            ending,
            self.wall_seconds,
            counts if self.counts else None,
            how_timed(not samples, *sampling),
            [sum(tier) for tier in zip(*(sub.seconds for sub in subs), strict=True)],
            [each.seconds for each in self.compilations],
            sum(each.count for each in self.deopts),
        )
        return summary(totals, subs, saved_to)

    def sub_totals(self) -> list[SubTotals]:
        ticks, calls = [no_ticks() for _ in self.subs], [0] * len(self.subs)
        for sample in self.samples.taken if self.samples else ():
            ticks[sample.sub][sample.tier] += sample.nanoseconds
        if self.counts:
            for cost in self.counts.costs:
                ticks[cost.sub] = list(map(sum, zip(ticks[cost.sub], cost.ticks, strict=True)))
            for call in self.counts.calls:
                calls[call.callee] += call.calls
        return [
            SubTotals(
                *(each.sub.qualified_name, each.sub.file, each.sub.line),
                [tier * self.seconds_per_tick for tier in ticks[each.number]],
                sum(self.counts.ops.get(each, ())) if self.counts else 0,
                calls[each.number],
            )
            for each in self.subs
        ]


def read_instruments(
    subs: list[LoadedSub], jit: Jit | None, tallies: Tallies | None, sampler: Sampler | None
) -> tuple[Counts | None, Samples | None, list[Compilation], list[Deopt]]:
    places = Places(subs)
    done = [each for each in list(jit.compilations if jit else ()) if not each.error]
    return (
        Counts(tallies, done, places) if tallies else None,
        Samples(sampler, places, CodeMap(done)) if sampler else None,
        done,
        [deopt for each in done for deopt in each.deopts() if op_of(deopt.place) != NO_OP],
    )
