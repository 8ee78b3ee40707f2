"""Simulation: a trace's events, for a scheduler of the caller's own."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._api.accounts import limited_paths
from resalg._api.cluster import Among, Cluster, Policy, read_among
from resalg._api.coded import Coded, all_of
from resalg._api.reasons import why_not
from resalg._api.replay_result import Replay
from resalg._api.task import Task, task_of
from resalg._api.trace import Floats, Trace, any_together
from resalg._core import Quantities, Request
from resalg._errors import shown, wrong_type
from resalg._replay import Jobs, SimulationBase, likeness_of
from resalg._scheduler import Dispatcher, Engine, shares_as_use

Indexes = NDArray[np.intp]
_MOST_EXPLAINED = 1000  # tasks that no agent takes; each explanation looks at every agent


class Arrivals(NamedTuple):
    """A trace's jobs in order of arrival, which is how the engine numbers them."""

    numbers: Indexes  # in the trace
    times: Floats
    spans: Floats  # the estimates; for the first of a group, the longest in it
    groups: list[range]


def _arrivals(trace: Trace) -> Arrivals:
    """Jobs that start together arrive when the last of them does."""
    if not any_together(trace):
        numbers = np.argsort(trace.eligible, kind="stable")
        return Arrivals(numbers, trace.eligible[numbers], trace.estimate[numbers], [])
    values, codes = trace._together
    firsts = np.unique(codes, return_index=True)[1][codes]
    is_alone = np.array([value is None for value in values])[codes]
    leaders = np.where(is_alone, np.arange(len(trace)), firsts)
    times, spans = trace.eligible.copy(), trace.estimate.copy()
    np.maximum.at(times, leaders, trace.eligible)
    np.maximum.at(spans, leaders, trace.estimate)
    numbers = np.lexsort((leaders, times[leaders]))
    sizes = np.bincount(leaders, minlength=len(trace))[numbers]
    groups = [range(job, job + sizes[job]) for job in np.flatnonzero(sizes > 1).tolist()]
    return Arrivals(numbers, times[leaders][numbers], spans[numbers], groups)


def _pair_codes(first: NDArray[Any], second: NDArray[Any]) -> tuple[Indexes, Indexes]:
    """For two columns of numbers below 2^31: a row of each distinct pair, and each row's pair."""
    distinct, codes = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)
    rows = np.empty(len(distinct), np.intp)
    rows[codes] = np.arange(len(codes))
    return rows, codes


class _Shapes:
    """The jobs that every agent and limit treats alike. `Jobs` describes the fields."""

    def __init__(self, trace: Trace, arrivals: Arrivals, accounts: Coded) -> None:
        known: dict[Any, tuple[int, Any]] = {}
        values, codes = trace._tasks
        alike = [known.setdefault(likeness_of(task), (len(known), task))[0] for task in values]
        numbers, tasks = arrivals.numbers, [task for _, task in known.values()]
        kind, count = np.array(alike, np.intp)[codes[numbers]], trace.count[numbers]
        self.tasks = [(task, False) for task in tasks]
        if (is_apart := trace.apart[numbers] & (count > 1)).any():
            rows, kinds = _pair_codes(kind, is_apart)
            self.tasks = [(tasks[kind[row]], bool(is_apart[row])) for row in rows.tolist()]
            kind = kinds
        rows, self.codes = _pair_codes(kind, count)
        account = accounts.codes[numbers]
        if len(accounts.values) > 1:
            rows, self.codes = _pair_codes(self.codes, account)
        paths = [accounts.values[code] for code in account[rows].tolist()]
        listed = zip(kind[rows].tolist(), count[rows].tolist(), paths, strict=True)
        self.described: list[Any] = list(listed)
        wholes: dict[tuple[int, ...], int] = {}
        for group in arrivals.groups:
            parts = tuple(self.codes[group.start : group.stop].tolist())
            self.codes[group.start] = wholes.setdefault(parts, len(self.described) + len(wholes))
        self.described += map(list, wholes)


def _limited_accounts(cluster: Cluster, trace: Trace) -> Coded:
    """For each job, the nearest account with a limit, other than the root; or None."""
    if not cluster._engine.has_limits():
        return all_of(None, len(trace))
    limited = limited_paths(cluster.accounts)

    def nearest(path: str | None) -> str | None:
        while path and path not in limited:
            path = path.rpartition("/")[0]
        return path or None

    return trace._accounts.mapped(nearest)


def _use_of(engine: Engine, task: Task | Request, total: Quantities) -> Quantities:
    """Of one copy. A sum such as `gpus` goes with its part, wherever it is clear which that is."""
    use = engine.completed(task).quantities()
    if isinstance(task, Task):
        use += shares_as_use(engine, task)
    whole, parts = engine.summed_names
    present = [part for part in parts if part in total]
    if whole is not None and whole in use and len(present) == 1:
        return use + (Quantities({present[0]: use[whole]}) - use)
    return use


class _Study:
    """What a simulation and its copies share."""

    def __init__(self, cluster: Cluster, trace: Trace) -> None:
        self.trace, self.arrivals = trace, _arrivals(trace)
        self.reasons: dict[str, bytes] = {}
        self.total, self._engine = cluster._engine.sum("total"), cluster._engine

    @cached_property
    def amounts(self) -> list[Quantities]:
        return [_use_of(self._engine, task, self.total) for task in self.trace._tasks.values]

    def explain(self, cluster: Cluster, shapes: _Shapes, never: dict[int, Any]) -> None:
        """`never` is from `Simulator._begin`, and no job has started on the cluster."""

        @lru_cache(None)
        def refusal(kind: int) -> str:
            if refusal.cache_info().currsize >= _MOST_EXPLAINED:
                return "no agent takes it"
            return why_not(cluster, task_of(shapes.tasks[kind][0]), "agent").text

        def reason(code: int, nth: int | None, limit: Any, copies: int | None) -> str:
            if nth is None:
                return "the jobs that start together don't all fit at once"
            if isinstance(parts := shapes.described[code], list):
                own = reason(parts[nth], 0, limit, copies)
                return f"one of the jobs that start together can't: {own}"
            kind, count, _ = parts
            if limit:
                return f"it is past the limit on {limit[1]} of the account {shown(limit[0])}"
            if copies == 0 or not cluster.fits(shapes.tasks[kind][0]).any():
                return refusal(kind)
            if copies is None or copies >= count:
                return "its rules or its account's limits don't let all its copies start"
            if shapes.tasks[kind][1]:
                return f"it needs {count:,} different agents, and fits on only {copies:,}"
            return f"it is {count:,} copies, and there is room for {copies:,}"

        whys = {code: reason(code, *found) for code, found in never.items()}
        codes = shapes.codes.copy()
        for group in self.arrivals.groups:
            codes[group.start : group.stop] = codes[group.start]
        jobs: dict[str, list[int]] = {}
        for job in np.flatnonzero(np.isin(codes, list(whys))).tolist():
            jobs.setdefault(whys[codes[job]], []).append(job)
        numbers = self.arrivals.numbers.astype("<i4")
        self.reasons = {why: np.sort(numbers[own]).tobytes() for why, own in jobs.items()}


class Simulation(SimulationBase):
    """A trace's arrivals and ends on a copy of a cluster, with the decisions left to the caller.

    A job is known by its number in the trace. One that could never start, even alone, never waits.
    Of jobs that start together only the first waits, and `start` and `stop` act on them all.
    `policy` chooses the agents, as for `Cluster.place`.
    """

    __module__ = "resalg"
    __slots__ = ("_cluster", "_dispatcher", "_study")

    def _read_among(self, among: Among) -> object:
        """For the compiled `start`."""
        return read_among(among)

    def __init__(self, cluster: Cluster, trace: Trace, policy: Policy = "first_fit") -> None:
        self._set_up(cluster, trace, policy, True)

    def _set_up(self, cluster: Cluster, trace: Trace, policy: Policy, by_account: bool) -> None:
        """Unless it is `by_account`, only the accounts that have limits are kept up."""
        if not isinstance(cluster, Cluster):
            raise wrong_type("cluster", "a Cluster", cluster)
        if not isinstance(trace, Trace):
            raise wrong_type("trace", "a Trace", trace)
        own = cluster.copy()
        dispatcher, study = Dispatcher(own._engine, policy), _Study(own, trace)
        accounts = trace._accounts.mapped(lambda path: path or "")
        shapes = _Shapes(
            trace, study.arrivals, accounts if by_account else _limited_accounts(own, trace)
        )
        numbers, times, spans, _ = study.arrivals
        estimate = trace.estimate[numbers]
        columns = times, np.minimum(trace.runtime[numbers], estimate), estimate, spans
        jobs = Jobs(columns, numbers, shapes.codes, shapes.tasks, shapes.described)
        if never := self._begin(dispatcher, jobs):
            study.explain(own, shapes, never)
        self._cluster, self._dispatcher, self._study = own, dispatcher, study

    @property
    def trace(self) -> Trace:
        """The jobs."""
        return self._study.trace

    def free(self) -> Quantities:
        """What is free now, on all the agents together."""
        return self._alone(self._cluster.free)

    def cluster(self) -> Cluster:
        """A copy of the cluster as it is now, with the jobs that run, under their accounts."""
        return self._alone(self._cluster.copy)

    def copy(self) -> Simulation:
        """An independent simulation at the same point, to look ahead with."""
        twin = Simulation.__new__(Simulation)
        twin._cluster, twin._study = self.cluster(), self._study
        twin._dispatcher = self._dispatcher.on(twin._cluster._engine)
        twin._begin_as(self, twin._dispatcher)
        return twin

    __copy__ = copy

    def __deepcopy__(self, _memo: object) -> Simulation:
        return self.copy()

    def result(self) -> Replay:
        """The figures so far. A job that runs is taken to run to its end, and one that hasn't
        started counts as `left_waiting`."""
        starts, stops = self._outcome()
        study, stored = self._study, starts.astype("<f8").tobytes()
        return Replay(study.trace, stored, study.total, study.amounts, study.reasons, stops)

    def __repr__(self) -> str:
        waiting, running = len(self.waiting), len(self.running)
        return f"<Simulation at {self.now:,.0f} s: {waiting:,} waiting, {running:,} running>"


def for_a_scheduler(
    cluster: Cluster, trace: Trace, policy: Policy, by_account: bool
) -> tuple[Simulation, Arrivals]:
    """For a compiled one, which numbers the jobs by arrival."""
    simulation = Simulation.__new__(Simulation)
    simulation._set_up(cluster, trace, policy, by_account)
    return simulation, simulation._study.arrivals
