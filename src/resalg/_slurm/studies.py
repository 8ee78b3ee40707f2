"""A site's replay beside its what-ifs, and beside what really happened."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from resalg._api.replay_result import Replay, as_recorded
from resalg._api.trace import Trace, with_submit
from resalg._helpers.executors import run_on
from resalg._helpers.wording import merged
from resalg._pickling import reduced, register
from resalg._slurm.replays import replayed
from resalg._slurm.site import Site, model_of

AS_IT_IS = "as it is"
RUNS = 5
FIGURES = ("mean_wait", "median_wait", "p95_wait", "longest_wait", "bounded_slowdown")
_MOVE = 5  # seconds, the most that an arrival is put off
# How far the replay's mean wait may be from the recorded one, as a part of it or in seconds.
_TRUSTED_PART, _TRUSTED_SECONDS = 0.25, 60


@dataclass(frozen=True)
class Study:
    """What `slurm.replay` returns. `replays` has the site "as it is", and then each what-if.

    `ranges` has, for each of those, the least and the most of each wait and of the slowdown over
    all its runs. `recorded` is what really happened, if the trace knows. `unmodelled` lists the
    settings and the jobs that the replays couldn't follow.
    """

    replays: dict[str, Replay]
    ranges: dict[str, dict[str, tuple[float, float]]]
    recorded: Replay | None
    unmodelled: tuple[str, ...]
    _mean_waits: tuple[float, float] | None  # replayed and recorded, of the jobs that have both

    @property
    def is_trusted(self) -> bool | None:
        """Whether the site as it is comes within a quarter, or a minute, of the recorded mean wait
        once eligible. None if there is no record."""
        if self._mean_waits is None:
            return None
        ours, real = self._mean_waits
        return abs(ours - real) <= max(_TRUSTED_PART * real, _TRUSTED_SECONDS)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("slurm.Study", *vars(self).values())


register("slurm.Study", Study)


class _Run(NamedTuple):
    figures: dict[str, float]
    replay: Replay | None  # of the unmoved run alone
    unmodelled: list[str]


def _moved(trace: Trace, seed: int) -> Trace:
    """Jobs that were submitted at once move together, and none passes another."""
    times, places = np.unique(trace.submit, return_inverse=True)
    moved = times + np.random.default_rng(seed).integers(0, _MOVE + 1, len(times))
    return with_submit(trace, np.maximum.accumulate(moved)[places])


def _run(site: Site, trace: Trace, seed: int, report: Callable[[int], None] | None) -> _Run:
    result, unmodelled = replayed(model_of(site), _moved(trace, seed) if seed else trace, report)
    summary = result.summary()
    return _Run({name: summary[name] for name in FIGURES}, None if seed else result, unmodelled)


def _ranges(runs: list[_Run]) -> dict[str, tuple[float, float]]:
    figures = {name: [run.figures[name] for run in runs] for name in FIGURES}
    return {name: (min(each), max(each)) for name, each in figures.items()}


def _mean_waits(trace: Trace, result: Replay) -> tuple[float, float] | None:
    """Once eligible, since the replay only copies the time before that from the record."""
    ours, real = result.start - trace.eligible, trace.started - trace.eligible
    has_both = ~np.isnan(ours + real)
    return (float(ours[has_both].mean()), float(real[has_both].mean())) if has_both.any() else None


def study_of(
    sites: Mapping[str, Site],
    real: Trace,
    runs: int,
    executor: Any = None,
    report: Callable[[int], None] | None = None,
    load: Callable[[Trace], Trace] = lambda trace: trace,
) -> Study:
    """The first site is the one as it is, and `real` is its trace `as_submitted`. From that, `load`
    gives the trace that is to be replayed."""
    trace = load(real)
    seeded = itertools.product(sites.values(), range(runs))
    done = run_on(executor, [partial(_run, site, trace, seed, report) for site, seed in seeded])
    by_site = {label: done[at * runs : (at + 1) * runs] for at, label in enumerate(sites)}
    replays = {label: own[0].replay for label, own in by_site.items()}
    ranges = {label: _ranges(own) for label, own in by_site.items()}
    unmodelled = [note for site in sites.values() for note in site.unmodelled]
    unmodelled += [note for own in by_site.values() for note in own[0].unmodelled]
    check = replays[AS_IT_IS]
    if trace is not real and not np.isnan(real.started).all():  # the record is of the real load
        check = replayed(model_of(sites[AS_IT_IS]), real, None).replay
    waits = _mean_waits(real, check)
    return Study(
        replays, ranges, as_recorded(real, replays[AS_IT_IS]), tuple(merged(unmodelled)), waits
    )


def mean_waits_of(study: Study) -> tuple[float, float] | None:
    return study._mean_waits
