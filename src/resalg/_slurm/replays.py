"""One replay of a trace under a site's Slurm."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._api.coded import all_of
from resalg._api.replay_result import Replay, renumbered
from resalg._api.simulation import for_a_scheduler
from resalg._api.task import Task, changed, selector_in, task_of
from resalg._api.trace import Trace, changed_trace, column_of, origin_of, tasks_of
from resalg._core import Request
from resalg._errors import ResourceError, located, shown
from resalg._helpers.requirements import Requirement, term_of
from resalg._helpers.wording import grouped
from resalg._replay import Events
from resalg._slurm.asks import Ask, Sizes, ask_from, features_in, gpu_types_in
from resalg._slurm.nodes import Node
from resalg._slurm.owners import Charged, Owners
from resalg._slurm.scheduler import (
    ANY_TYPE,
    Controller,
    Demand,
    Limit,
    Measure,
    Nodes,
    Priorities,
    obstacle,
)
from resalg._slurm.site import Model
from resalg._slurm.tres import listed_in

_YEAR = 365 * 86_400.0  # what Slurm plans for, for a job with no time limit
_ASKING = ("reqtres", "alloctres", "constraints")
_OWNING = ("account", "user", "qos")


class Outcome(NamedTuple):
    replay: Replay
    unmodelled: list[str]  # about the jobs


class _Choice(NamedTuple):
    """A job in one partition."""

    pair: tuple[Demand, Any]
    most_time: float
    why_never: str | None
    unmodelled: tuple[str, ...]


def _texts(trace: Trace, name: str) -> list[str]:
    column = column_of(trace, name) or all_of(None, len(trace))
    return column.mapped(lambda text: text or "").objects().tolist()  # type: ignore[no-any-return]


def as_submitted(model: Model, trace: Trace) -> Trace:
    """sacct lists each run of a job that was requeued. Where the replay does its own preempting,
    the runs that were preempted go, and the last is submitted when the first was."""
    states = _texts(trace, "state")
    if not model.settings.preempts_by or "PREEMPTED" not in states:
        return trace
    submit, eligible, ids = trace.submit.copy(), trace.eligible.copy(), trace.ids
    is_kept, preempted = np.ones(len(trace), bool), dict[str, int]()
    for job in np.argsort(submit, kind="stable").tolist():
        if (before := preempted.pop(ids[job], None)) is not None:
            submit[job], eligible[job], is_kept[before] = submit[before], eligible[before], False
        if states[job] == "PREEMPTED":
            preempted[ids[job]] = job
    return changed_trace(trace, submit=submit, eligible=eligible)[is_kept]


def in_their_partitions(trace: Trace) -> Trace:
    """For a scheduler other than Slurm's: a job keeps to its partition, features and GPU type."""

    @cache
    def confined(task: Task | Request, listed: str, constraint: str, asked: str) -> Task | Request:
        gpus = [f"gpu.{each}" for each in gpu_types_in(listed_in(asked))]
        terms = [
            [*[f"partition.{name}"] * bool(name), *(f"feature.{each}" for each in features), *gpus]
            for name in listed.split(",")
            for features in features_in(constraint)[0]
        ]
        if not all(terms) or selector_in(task_of(task)):
            return task
        selector = tuple(term_of(Requirement(key, "exists") for key in keys) for keys in terms)
        return changed(task_of(task), where=selector)

    columns = (_texts(trace, name) for name in ("partition", "constraints", "reqtres"))
    return changed_trace(trace, tasks=map(confined, trace.tasks, *columns))


class _Choices:
    """Makes each distinct demand and owner once."""

    def __init__(self, model: Model) -> None:
        self.model, self.usable, self.gpu_types = model, model.usable_nodes(), dict[str, int]()
        self.nodes = Nodes([self._described(node) for node in self.usable])
        self.owners = Owners(model, self.gpu_types)
        self.members = {
            name: np.array([name in node.partitions for node in self.usable], bool)
            for name in model.partitions
        }
        self.licences = {
            name: Limit(f"the licences of {name}", Measure.JOBS, count, False, ANY_TYPE)
            for name, count in model.settings.licences.items()
        }
        self.default = [name for name, each in model.partitions.items() if each.is_default][-1:]
        self.charged, self.sizes = cache(self.owners.charged), cache(self._sizes)
        self.demand, self.having = cache(self._demand), cache(self._having)
        self.of = cache(self._of)

    def type_code(self, name: str) -> int:
        return self.gpu_types.setdefault(name, len(self.gpu_types))

    def _described(self, node: Node) -> tuple[int, int, int, int, dict[int, int]]:
        gpus = {self.type_code(name): count for name, count in node.gpus.items()}
        return node.cpus, node.threads, node.mem, node.weight, gpus

    def _sizes(self, partition: str) -> Sizes:
        own = [node for node in self.usable if partition in node.partitions]
        return Sizes(
            min([n.cpus for n in own], default=1), max([n.threads for n in own], default=1)
        )

    def _having(self, constraint: str) -> tuple[NDArray[np.bool_], bool]:
        features, is_whole = features_in(constraint)
        has = [any(each.issubset(node.features) for each in features) for node in self.usable]
        return np.array(has, bool), is_whole

    def _demand(
        self, task: Task | Request, count: int, texts: tuple[str, ...], name: str
    ) -> tuple[Demand, Ask, list[str]]:
        settings, (requested, allocated, constraint) = self.model.settings, texts
        ask = ask_from(
            task_of(task).request.quantities(), count, requested, allocated, self.sizes(name)
        )
        if settings.gives_whole_nodes or self.model.partitions[name].is_exclusive:
            ask = ask._replace(is_exclusive=True)
        if not settings.counts_memory:
            ask = ask._replace(mem=0, mem_a_cpu=0)
        having, is_whole = self.having(constraint)
        unknown, licences = [f"jobs' {other}" for other in ask.others], []
        if not is_whole:
            unknown.append("constraints with brackets or counts")
        if task_of(task) != Task(task_of(task).request):
            unknown.append("a Task's own rules, selector and shares")
        for licence, taken in ask.licences:
            if licence in self.licences:
                licences.append((self.licences[licence], taken))
            else:
                unknown.append(f"the licence {licence}, which slurm.conf doesn't list")
        gpu_type = self.type_code(ask.gpu_type) if ask.gpu_type else ANY_TYPE
        nodes, number = self.members[name] & having, list(self.members).index(name)
        return Demand(ask, nodes, number, gpu_type, tuple(licences)), ask, unknown

    def _why_never(self, demand: Demand, ask: Ask, charged: Charged, name: str) -> str | None:
        if self.model.partitions[name].state not in ("up", "drain"):
            return f"its partition {shown(name)} is down"
        if ask.nodes > charged.most_nodes:
            return f"it is past MaxNodes of the partition {shown(name)}"
        if (found := obstacle(self.nodes, demand, charged.owner)) is True:
            return f"the partition {shown(name)} has too few nodes with its features and size"
        return None if found is None else f"it is past {found.name}"

    def _of(
        self,
        task: Task | Request,
        count: int,
        asking: tuple[str, ...],
        owning: tuple[str, ...],
        listed: str,
    ) -> list[_Choice] | str:
        """Or why it has none."""
        names = list(dict.fromkeys(listed.split(","))) if listed else self.default
        if not names:
            return "it names no partition, and none is the default"
        if not (known := [name for name in names if name in self.members]):
            return f"slurm.conf has no partition {shown(listed)}"
        choices = []
        for name in known:
            demand, ask, unknown = self.demand(task, count, asking, name)
            charged = self.charged(*owning, self.model.partitions[name])
            why = self._why_never(demand, ask, charged, name)
            if len(known) > 1 and self.model.partitions[name].is_restricted:
                unknown = [*unknown, f"whether a job in several partitions may use {name}"]
            choices.append(_Choice((demand, charged.owner), charged.most_time, why, tuple(unknown)))
        return choices


def _by_id(trace: Trace) -> NDArray[np.intp]:
    """Slurm gives out ids in order of submission, and an array's tasks go by their index."""
    ids = trace.ids.tolist()
    if all(each.isdigit() and len(each) < 19 for each in ids):
        return np.lexsort((np.array(ids, float), trace.submit))
    numbers = [[int(part) for part in re.findall(r"[0-9]{1,18}", each)] for each in ids]
    keys = list(zip(trace.submit.tolist(), numbers, strict=True))
    return np.array(sorted(range(len(ids)), key=keys.__getitem__), np.intp)


class _Jobs:
    """Those of a trace that can start, in order of id, as the controller takes them."""

    def __init__(self, choices: _Choices, trace: Trace) -> None:
        self.trace, self.ids = trace, trace.ids.tolist()
        self.reasons: dict[int, str] = {}
        self.unmodelled: list[tuple[str, str]] = []
        self.limits, self.choices = trace.estimate.tolist(), list[Any]([()] * len(trace))
        unlimited = _texts(trace, "timelimit")
        for job, own in enumerate(self._choices(choices)):
            self._choose(job, own, bool(unlimited[job]))
        self.groups = self._groups(choices.model.settings.backfills)
        self.numbers = np.array(
            [job for job in _by_id(trace).tolist() if job not in self.reasons], np.intp
        )

    def _choices(self, choices: _Choices) -> Iterator[list[_Choice] | str]:
        trace = self.trace
        asking, owning = (
            zip(*(_texts(trace, name) for name in names), strict=True)
            for names in (_ASKING, _OWNING)
        )
        partitions = zip(_texts(trace, "partitions"), _texts(trace, "partition"), strict=True)
        listed = [asked if ran in asked.split(",") else ran for asked, ran in partitions]
        rows = zip(trace.tasks.tolist(), trace.count.tolist(), asking, owning, listed, strict=True)
        for job, row in enumerate(rows):
            try:
                yield choices.of(*row)
            except ResourceError as error:
                raise located(error, f"job {self.ids[job]}") from None

    def _choose(self, job: int, choices: list[_Choice] | str, has_no_limit: bool) -> None:
        if isinstance(choices, str):
            self.reasons[job] = choices
            return
        if has_no_limit:
            self.limits[job] = min(choices[0].most_time, _YEAR)
        fitting = [
            each for each in choices if not each.why_never and self.limits[job] <= each.most_time
        ]
        if not fitting:
            self.reasons[job] = choices[0].why_never or "its time limit is past MaxTime or MaxWall"
        self.choices[job] = tuple(each.pair for each in fitting)
        unknown = dict.fromkeys(what for each in choices for what in each.unmodelled)
        self.unmodelled += [(what, self.ids[job]) for what in unknown]

    def _groups(self, backfills: bool) -> list[list[int]]:
        """The parts of each heterogeneous job that can start."""
        groups: dict[object, list[int]] = {}
        for job, name in enumerate(self.trace.together.tolist()):
            if name is not None:
                groups.setdefault(name, []).append(job)
        for jobs in groups.values():
            why = next((self.reasons[job] for job in jobs if job in self.reasons), None)
            if len(jobs) > 1 and (why or not backfills):
                self.reasons |= dict.fromkeys(
                    jobs, why or "only backfilling starts a heterogeneous job"
                )
        return [jobs for jobs in groups.values() if len(jobs) > 1 and jobs[0] not in self.reasons]

    def described(self) -> tuple[Trace, Callable[[int], tuple[Any, ...]]]:
        """A trace of their times alone, for the simulation; and the rest, for the controller."""
        numbers, trace = self.numbers.tolist(), self.trace
        places = dict(zip(numbers, range(len(numbers)), strict=True))
        submit, eligible, runtime = (
            each[self.numbers] for each in (trace.submit, trace.eligible, trace.runtime)
        )
        parts: dict[int, tuple[int, bool]] = {}
        for jobs in self.groups:
            own = sorted(places[job] for job in jobs)
            eligible[own] = eligible[own].max()
            parts |= {number: (own[0], number == own[-1]) for number in own}
        firsts: dict[tuple[str, float], int] = {}
        arrays = [
            firsts.setdefault((self.ids[job].partition("_")[0], time), number)
            if "_" in self.ids[job]
            else number
            for number, (job, time) in enumerate(zip(numbers, submit.tolist(), strict=True))
        ]
        # Whether the next job is a task of the same array that arrives with it: they get one pass.
        goes_on = np.append(
            (np.diff(arrays) == 0) & (np.diff(eligible) == 0) & (eligible == submit)[1:], False
        )

        def describe(number: int) -> tuple[Any, ...]:
            job, (leader, is_last) = numbers[number], parts.get(number, (None, not goes_on[number]))
            times = submit[number], self.limits[job], runtime[number]
            return *times, arrays[number], self.choices[job], leader, is_last

        tasks: Any = all_of(Request(), len(numbers))
        # The simulation would stop a job at its estimate, and the real limit is the controller's.
        longer = np.minimum(2 * runtime + 1, 1e15)
        return Trace(tasks, eligible, runtime, estimate=longer), describe


def replayed(model: Model, trace: Trace, report: Callable[[int], None] | None) -> Outcome:
    """For a trace that is `as_submitted`."""
    if not model.files.conf:
        raise ResourceError("a replay under Slurm's scheduler needs slurm.conf")
    choices, cluster = _Choices(model), model.idle_cluster()
    jobs = _Jobs(choices, trace)
    times, describe = jobs.described()
    simulation, _ = for_a_scheduler(cluster, times, "first_fit", False)
    priorities = Priorities(model.settings, choices.nodes, choices.owners.tree())
    partitions, origin = list(choices.members.values()), origin_of(trace)
    events = Events(simulation)
    Controller(events, priorities, model.settings, partitions, describe, origin).run(report)
    # The accounting has how long each job really ran, so none is killed here.
    as_run = changed_trace(trace, estimate=np.maximum(trace.estimate, trace.runtime))
    amounts = [task_of(task).request.quantities() for task in tasks_of(trace).values]
    result = renumbered(simulation.result(), jobs.numbers, as_run, amounts, jobs.reasons)
    unmodelled = [*jobs.unmodelled, *_about_the_accounts(model, choices.owners, trace)]
    return Outcome(result, grouped(unmodelled))


def _about_the_accounts(model: Model, owners: Owners, trace: Trace) -> Iterator[tuple[str, str]]:
    settings = model.settings
    for what, name in owners.strangers:
        yield f"jobs whose {what} isn't listed, and so has Slurm's defaults", name
    weighs = settings.is_multifactor
    if model.associations is None and (
        settings.enforces_limits or (weighs and settings.share_weight)
    ):
        yield "the accounts' shares and limits, which weren't given", "sacctmgr -P show assoc tree"
    if model.qos is None and (
        settings.enforces_limits
        or settings.preempts_by == "qos"
        or (weighs and settings.qos_weight)
    ):
        yield "the QOS, which weren't given", "sacctmgr -P show qos"
    needed = {"partition": len(model.partitions) > 1, "user": weighs and settings.share_weight > 0}
    needed["qos"] = len(model.qos or ()) > 1
    for name, matters in needed.items():
        if matters and len(trace) and column_of(trace, name) is None:
            yield "a column that the trace lacks", name
