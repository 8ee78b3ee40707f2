"""Replay: when each job started, and the figures that follow from that."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from resalg._api.trace import Floats, Trace, names_in
from resalg._core import Quantities
from resalg._errors import ResourceError, shown
from resalg._pickling import reduced, register

_LEAST_RUN = 10.0  # seconds; in the bounded slowdown, so that very short jobs don't dominate it

Summary = dict[str, Any]


def _or_nan(values: Floats, figure: Any) -> float:
    return float(figure(values)) if len(values) else math.nan


class Replay:
    """What `replay` returns. All times are in seconds."""

    __module__ = "resalg"
    __slots__ = ("_amounts", "_starts", "_total", "_trace")

    def __init__(
        self, trace: Trace, starts: bytes, total: Quantities, amounts: Sequence[Quantities]
    ) -> None:
        """`amounts` are of one copy of each of the trace's distinct tasks."""
        self._trace, self._starts, self._total, self._amounts = trace, starts, total, list(amounts)

    @property
    def start(self) -> Floats:
        """When each job started, in the trace's order; NaN if it couldn't, even on its own."""
        return np.frombuffer(self._starts, "<f8")

    def _ran(self) -> Floats:
        return np.minimum(self._trace.runtime, self._trace.estimate)

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Arrays for a DataFrame: job, account, count, submit, start, end, wait and killed."""
        trace, start = self._trace, self.start
        return {
            "job": np.array(names_in(trace), object),
            "account": trace.account,
            "count": trace.count,
            "submit": trace.submit,
            "start": start,
            "end": start + self._ran(),
            "wait": start - trace.submit,
            "killed": (trace.runtime > trace.estimate) & ~np.isnan(start),
        }

    @overload
    def summary(self, by: None = None) -> Summary: ...

    @overload
    def summary(self, by: Literal["account"]) -> dict[str | None, Summary]: ...

    def summary(self, by: str | None = None) -> dict[Any, Any]:
        """The figures for all the jobs; or with by="account", a dict of those for each account's.

        They are `jobs`, `never_started`, `killed`, `mean_wait`, `median_wait`, `p95_wait`,
        `longest_wait`, `bounded_slowdown`, `makespan` and, by resource, `utilisation`.
        """
        if by not in (None, "account"):
            raise ResourceError(f"`by` is account or None, not {shown(by)}")
        ran, codes = self._ran(), self._trace._account_codes
        span = self._makespan(np.flatnonzero(~np.isnan(self.start)), ran)
        if by is None:
            return self._summary(np.arange(len(ran)), ran, span)
        jobs = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
        groups = zip(self._trace._accounts, jobs, strict=False)
        return {path: self._summary(own, ran, span) for path, own in groups if len(own)}

    def _makespan(self, started: NDArray[np.intp], ran: Floats) -> float:
        if not len(started):
            return 0.0
        return float((self.start[started] + ran[started]).max() - self._trace.submit[started].min())

    def _summary(self, jobs: NDArray[np.intp], ran: Floats, whole_span: float) -> Summary:
        trace, started = self._trace, jobs[~np.isnan(self.start[jobs])]
        wait, run = self.start[started] - trace.submit[started], ran[started]
        slowdown = np.maximum((wait + run) / np.maximum(run, _LEAST_RUN), 1)
        codes, inverse = np.unique(trace._task_codes[started], return_inverse=True)
        seconds, held = np.bincount(inverse, run * trace.count[started]), Counter[str]()
        for code, spent in zip(codes.tolist(), seconds.tolist(), strict=True):
            held.update({name: amount * spent for name, amount in self._amounts[code].items()})
        return {
            "jobs": len(jobs),
            "never_started": len(jobs) - len(started),
            "killed": int((trace.runtime[started] > run).sum()),
            "mean_wait": _or_nan(wait, np.mean),
            "median_wait": _or_nan(wait, np.median),
            "p95_wait": _or_nan(wait, lambda values: np.percentile(values, 95)),
            "longest_wait": _or_nan(wait, np.max),
            "bounded_slowdown": _or_nan(slowdown, np.mean),
            "makespan": self._makespan(started, ran),
            "utilisation": {
                name: held[name] / total / (whole_span or 1) for name, total in self._total.items()
            },
        }

    def usage(self) -> dict[str, NDArray[Any]]:
        """Arrays for a step plot: each `time` that something changed, and how things stood after.

        They are the jobs `queued` and `running`, and the jobs' NAME_used of each resource.
        """
        trace, started = self._trace, ~np.isnan(self.start)
        start, codes, count = self.start[started], trace._task_codes[started], trace.count[started]
        moments = np.concatenate([trace.submit[started], start, start + self._ran()[started]])
        time, places = np.unique(moments, return_inverse=True)
        arrives, begins, ends = places.reshape(3, -1)

        def between(first: NDArray[np.intp], last: NDArray[np.intp], amount: Any) -> Any:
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
        for name in self._total:
            columns[f"{name}_used"] = between(begins, ends, by_name[name][codes] * count) / 1000
        return columns

    def __eq__(self, other: object) -> bool:
        return (
            self.__reduce__() == other.__reduce__() if isinstance(other, Replay) else NotImplemented
        )

    def __repr__(self) -> str:
        return f"<Replay of {len(self._trace):,} jobs>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Replay", self._trace, self._starts, self._total, self._amounts)


register("Replay", Replay)
