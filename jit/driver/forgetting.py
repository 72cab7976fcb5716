"""Makes a JIT forget what is about to be freed. Its worker is paused meanwhile."""

from collections.abc import Collection, Container

from interp.machine.subs import LoadedSub
from interp.native.state.units import Unit
from jit.driver.pipeline import Pipeline


def needless_units(pipeline: Pipeline, kept: Container[int]) -> set[int]:
    """Those that have been replaced, or that need what isn't kept. One that is running is kept."""
    latest = {each.unit for each in pipeline.latest.values()}
    return {
        unit
        for unit, linked in pipeline.linker.units.items()
        if unit not in kept
        and not (_is_offered(unit, latest) and all(each in kept for each in linked.needs))
    }


def _is_offered(unit: int, latest: set[int]) -> bool:
    return unit in latest or Unit(unit).entry.info.unit == unit


def forget(pipeline: Pipeline, subs: Collection[LoadedSub], units: Collection[int]) -> None:
    def is_going(thing: object) -> bool:
        if isinstance(thing, tuple):
            return any(map(is_going, thing))
        return isinstance(thing, LoadedSub) and thing in subs

    for unit in units:
        if (info := Unit(unit).entry.info).pending == unit:
            info.pending = info.requested = 0
    links = pipeline.linker.links
    going = [links.pop(key) for key in list(links) if is_going(key)]
    for part in pipeline, pipeline.planner, pipeline.scheduler, pipeline.statistics:
        for held in vars(part).values():  # whatever is remembered of a sub, or of a place in one
            if isinstance(held, dict):
                for key in [key for key, value in held.items() if is_going((key, value))]:
                    del held[key]
            elif isinstance(held, set):
                held -= set(filter(is_going, held))
    pipeline.latest = {at: it for at, it in pipeline.latest.items() if it.unit not in units}
    pipeline.compilations[:] = [
        each for each in pipeline.compilations if not (each.unit in units or is_going(each.entry))
    ]
    pipeline.forget_names(bool(subs))
    pipeline.machine.arena.take_back(going)
