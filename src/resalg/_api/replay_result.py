"""Replay: when each job started, and the figures that follow from that."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from resalg._api.trace import Floats, Trace, changed_trace, column_of, tasks_of
from resalg._core import Quantities
from resalg._errors import ResourceError, shown
from resalg._pickling import reduced, register

_LEAST_RUN = 10.0  # seconds; in the bounded slowdown, so that very short jobs don't dominate it
_LEFT_WAITING = "the scheduler left it waiting"

Summary = dict[str, Any]
Indexes = NDArray[np.intp]
# A run that a scheduler cut short: the job, its start, its stop, and what became of it.
Stop = tuple[int, float, float, Literal["afresh", "resumed", "dropped"]]


def _or_nan(values: Floats, figure: Any) -> float:
    return float(figure(values)) if len(values) else math.nan


class _Outcomes(NamedTuple):
    """By job."""

    end: Floats
    wait: Floats  # all the time until its end, but for `ran`
    ran: Floats  # since it last started afresh
    is_killed: NDArray[np.bool_]
    is_dropped: NDArray[np.bool_]
    stops: NDArray[np.int64]


class _Runs(NamedTuple):
    """Every time that a job ran: the last of each first, and then those that were requeued."""

    job: Indexes
    start: Floats
    end: Floats
    requeued: slice


class Replay:
    """What `replay` and `Simulation.result` return. All times are in seconds."""

    __module__ = "resalg"
    __slots__ = ("_amounts", "_reasons", "_starts", "_stops", "_total", "_trace")

    def __init__(
        self,
        trace: Trace,
        starts: bytes,
        total: Quantities,
        amounts: Sequence[Quantities],
        reasons: dict[str, bytes] | None = None,
        stops: Sequence[Stop] = (),
    ) -> None:
        """`amounts` are of one copy of each of the trace's distinct tasks. `reasons` has the jobs
        that could never start, by why; without it, all that didn't start are such."""
        self._trace, self._starts, self._total, self._amounts = trace, starts, total, list(amounts)
        self._stops = list(stops)
        if reasons is None:
            never = np.flatnonzero(np.isnan(self.start)).astype("<i4").tobytes()
            reasons = {"it doesn't fit, even alone": never} if never else {}
        self._reasons = reasons

    @property
    def start(self) -> Floats:
        """When each job last started, in the trace's order; NaN if it didn't."""
        return np.frombuffer(self._starts, "<f8")

    @property
    def recorded(self) -> Replay | None:
        """What really happened to the jobs whose start the trace knows; None if it knows none."""
        return as_recorded(self._trace, self)

    def never_started(self) -> dict[int, str]:
        """Why, by the number of each job that has no start."""
        found = dict.fromkeys(np.flatnonzero(np.isnan(self.start)).tolist(), _LEFT_WAITING)
        for why, jobs in self._reasons.items():
            found |= dict.fromkeys(np.frombuffer(jobs, "<i4").tolist(), why)
        return found

    def _could_start(self) -> NDArray[np.bool_]:
        flags = np.ones(len(self._trace), bool)
        for jobs in self._reasons.values():
            flags[np.frombuffer(jobs, "<i4")] = False
        return flags

    def _outcomes(self) -> _Outcomes:
        trace, start = self._trace, self.start
        kept, stops = np.zeros(len(start)), np.zeros(len(start), np.int64)
        ran, is_dropped = np.minimum(trace.runtime, trace.estimate), np.zeros(len(start), bool)
        for job, began, stopped, fate in self._stops:
            stops[job] += 1
            if fate == "dropped":
                ran[job], is_dropped[job] = kept[job] + (stopped - began), True
            else:
                kept[job] = min(kept[job] + (stopped - began), ran[job]) if fate == "resumed" else 0
        is_killed = (trace.runtime > trace.estimate) & ~np.isnan(start) & ~is_dropped
        end, wait = start + (ran - kept), start - trace.submit - kept
        return _Outcomes(end, wait, ran, is_killed, is_dropped, stops)

    def _runs(self, outcomes: _Outcomes) -> _Runs:
        last = np.flatnonzero(~np.isnan(self.start))
        earlier = [stop[:3] for stop in self._stops if stop[3] != "dropped"]
        job, start, end = np.array(earlier, float).reshape(-1, 3).T
        return _Runs(
            np.concatenate([last, job.astype(np.intp)]),
            np.concatenate([self.start[last], start]),
            np.concatenate([outcomes.end[last], end]),
            slice(len(last), None),
        )

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Arrays for a DataFrame: job, account, count, submit, start, end, wait, killed, eligible,
        preemptions and dropped."""
        trace, outcomes = self._trace, self._outcomes()
        return {
            "job": trace.ids,
            "account": trace.account,
            "count": trace.count,
            "submit": trace.submit,
            "start": self.start,
            "end": outcomes.end,
            "wait": outcomes.wait,
            "killed": outcomes.is_killed,
            "eligible": trace.eligible,
            "preemptions": outcomes.stops,
            "dropped": outcomes.is_dropped,
        }

    @overload
    def summary(self, by: None = None) -> Summary: ...

    @overload
    def summary(self, by: str) -> dict[str | None, Summary]: ...

    def summary(self, by: str | None = None) -> dict[Any, Any]:
        """The figures for all the jobs; or a dict of them `by` "account" or a label, like "user".

        They are `jobs`, `never_started`, `left_waiting`, `killed`, `preemptions`, `dropped`,
        `mean_wait`, `mean_eligible_wait`, `median_wait`, `p95_wait`, `longest_wait`,
        `bounded_slowdown`, `makespan` and, by resource, `utilisation`.
        """
        groups = column_of(self._trace, by) if isinstance(by, str) else None
        if by is not None and groups is None:
            known = ", ".join(["account", *self._trace._labels])
            raise ResourceError(f"`by` is {known} or None for this trace, not {shown(by)}")
        figures = _Figures(self)
        if groups is None:
            return figures.of(np.arange(len(self._trace)))
        jobs = np.split(np.argsort(groups.codes, kind="stable"), np.bincount(groups.codes).cumsum())
        return {value: figures.of(own) for value, own in zip(groups.values, jobs, strict=False)}

    def usage(self) -> dict[str, NDArray[Any]]:
        """Arrays for a step plot: each `time` that something changed, and how things stood after.

        They are the jobs `queued` and `running`, and the jobs' NAME_used of each resource.
        """
        trace, runs = self._trace, self._runs(self._outcomes())
        joined = np.concatenate([trace.eligible[self._could_start()], runs.end[runs.requeued]])
        moments = np.concatenate([runs.start, runs.end, joined])
        time, places = np.unique(moments, return_inverse=True)
        begins, ends, arrives = np.split(places, [len(runs.job), 2 * len(runs.job)])

        def between(first: Indexes, last: Indexes, amount: Any) -> Any:
            steps = np.zeros(len(time), np.int64)  # in integers, so that the sums don't drift
            np.add.at(steps, first, amount)
            np.subtract.at(steps, last, amount)
            return steps.cumsum()

        columns = {"time": time, "queued": between(arrives, begins, 1)}
        columns["running"] = between(begins, ends, 1)
        by_name = defaultdict[str, Any](lambda: np.zeros(len(self._amounts), np.int64))
        for code, amounts in enumerate(self._amounts):
            for name, amount in amounts._pairs():
                by_name[name][code] = amount
        codes, count = tasks_of(trace).codes[runs.job], trace.count[runs.job]
        for name in self._total:
            columns[f"{name}_used"] = between(begins, ends, by_name[name][codes] * count) / 1000
        return columns

    def __eq__(self, other: object) -> bool:
        return (
            self.__reduce__() == other.__reduce__() if isinstance(other, Replay) else NotImplemented
        )

    def __repr__(self) -> str:
        left = int(np.isnan(self.start[self._could_start()]).sum())
        return f"<Replay of {len(self._trace):,} jobs{f', {left:,} left waiting' * bool(left)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = self._trace, self._starts, self._total, self._amounts, self._reasons, self._stops
        return reduced("Replay", *state)


class _Figures:
    """What the summaries of one replay share."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.trace, self.outcomes = replay, replay._trace, replay._outcomes()
        runs = replay._runs(self.outcomes)
        self.seconds = np.bincount(runs.job, runs.end - runs.start, len(self.trace))
        self.last_end = np.full(len(self.trace), -np.inf)
        np.maximum.at(self.last_end, runs.job, runs.end)
        self.is_left = np.isnan(replay.start) & replay._could_start()
        self.whole_span = self._makespan(runs.job)

    def _makespan(self, ran: Indexes) -> float:
        return float(self.last_end[ran].max() - self.trace.submit[ran].min()) if len(ran) else 0.0

    def _utilisation(self, jobs: Indexes) -> dict[str, float]:
        codes, inverse = np.unique(tasks_of(self.trace).codes[jobs], return_inverse=True)
        seconds = np.bincount(inverse, self.seconds[jobs] * self.trace.count[jobs])
        held, amounts = Counter[str](), self.replay._amounts
        for code, spent in zip(codes.tolist(), seconds.tolist(), strict=True):
            held.update({name: amount * spent for name, amount in amounts[code].items()})
        span = self.whole_span or 1
        return {name: held[name] / total / span for name, total in self.replay._total.items()}

    def of(self, jobs: Indexes) -> Summary:
        trace, outcomes = self.trace, self.outcomes
        started, ever = (
            jobs[~np.isnan(self.replay.start[jobs])],
            jobs[self.last_end[jobs] > -np.inf],
        )
        wait, run = outcomes.wait[started], outcomes.ran[started]
        slowdown = np.maximum((wait + run) / np.maximum(run, _LEAST_RUN), 1)
        held_back = trace.eligible[started] - trace.submit[started]
        return {
            "jobs": len(jobs),
            "never_started": len(jobs) - len(started),
            "left_waiting": int(self.is_left[jobs].sum()),
            "killed": int(outcomes.is_killed[jobs].sum()),
            "preemptions": int(outcomes.stops[jobs].sum()),
            "dropped": int(outcomes.is_dropped[jobs].sum()),
            "mean_wait": _or_nan(wait, np.mean),
            "mean_eligible_wait": _or_nan(np.maximum(wait - held_back, 0), np.mean),
            "median_wait": _or_nan(wait, np.median),
            "p95_wait": _or_nan(wait, lambda values: np.percentile(values, 95)),
            "longest_wait": _or_nan(wait, np.max),
            "bounded_slowdown": _or_nan(slowdown, np.mean),
            "makespan": self._makespan(ever),
            "utilisation": self._utilisation(ever),
        }


def total_of(result: Replay) -> Quantities:
    return result._total


def as_recorded(trace: Trace, like: Replay) -> Replay | None:
    """`like` is a replay of the same tasks, on the cluster that the use is to be a part of."""
    if not (is_known := ~np.isnan(trace.started)).any():
        return None
    amounts = dict(zip(tasks_of(like._trace).values, like._amounts, strict=True))
    known = trace if is_known.all() else trace[is_known]
    known = changed_trace(known, estimate=np.maximum(known.estimate, known.runtime))
    starts = known.started.astype("<f8").tobytes()
    return Replay(known, starts, like._total, [amounts[task] for task in tasks_of(known).values])


def renumbered(
    part: Replay, numbers: Indexes, trace: Trace, amounts: list[Quantities], reasons: dict[int, str]
) -> Replay:
    """From a replay of the times of some of a trace's jobs. `reasons` are for the others."""
    starts, jobs = np.full(len(trace), np.nan, "<f8"), defaultdict(list)
    starts[numbers] = part.start
    for job, why in sorted(reasons.items()):
        jobs[why].append(job)
    stored = {why: np.array(own, "<i4").tobytes() for why, own in jobs.items()}
    stops = [(int(numbers[job]), start, stop, fate) for job, start, stop, fate in part._stops]
    return Replay(trace, starts.tobytes(), part._total, amounts, stored, stops)


register("Replay", Replay)
