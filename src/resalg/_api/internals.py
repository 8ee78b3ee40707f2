"""What planning, the readers and the commands may ask of the engine beyond the public API.

Nothing above `_api/` imports the engine or reads another object's private members. What they need
of a cluster or a task is declared here. `building.py` has the calls that fill a new cluster.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from resalg import _scheduler
from resalg._api.cluster import Cluster, Policy
from resalg._api.deserving import Line
from resalg._api.rules import bound
from resalg._api.task import Facts, Task
from resalg._core import Quantities, Ranges, Request, Resource, Resources
from resalg._helpers.requirements import Selector
from resalg._ledger import Running as Running
from resalg._ledger import attribute_text as attribute_text
from resalg._ledger import checked_path as checked_path
from resalg._ledger import whole_number
from resalg._scheduler import NO_ROOM as NO_ROOM
from resalg._scheduler import TAINTED as TAINTED
from resalg._scheduler import Bound as Bound
from resalg._scheduler import Chance
from resalg._scheduler import Reason as Reason
from resalg._scheduler import Rule as Rule
from resalg._scheduler import Sought as Sought
from resalg._scheduler import core_count as core_count
from resalg._scheduler import is_monotone as is_monotone

Flags = NDArray[np.bool_]  # one for each agent

# Agents


def room_under_the_root(cluster: Cluster) -> dict[str, int]:
    """In thousandths, what the root account's limit leaves of each name: below 0 if it is over."""
    if not cluster._engine.has_limits():
        return {}
    _, (root, *_) = cluster.accounts._sheet()
    line = Line(*root)
    return {
        name: round((most - line.used.get(name, 0)) * 1000) for name, most in line.limit.items()
    }


def attribute_names(cluster: Cluster) -> frozenset[str]:
    return cluster._engine.attribute_names()


def check_attribute(cluster: Cluster, name: str) -> None:
    """Raise if no agent has it, and list those that there are."""
    cluster._engine.check_attribute(name)


def attribute_values(cluster: Cluster, name: str) -> list[str | None]:
    """Each agent's value, or None."""
    return cluster._engine.attribute(name)


def values_among(cluster: Cluster, name: str, among: Flags) -> list[str]:
    """The distinct values that some agents have."""
    return _scheduler.values_among(cluster._engine, name, among)


def matching(cluster: Cluster, selector: Selector) -> Flags:
    """`Cluster.select`, for a selector that has already been read."""
    return cluster._engine.select(selector)


def agents_by(cluster: Cluster, attribute: str) -> dict[str, list[str]]:
    """In order of value. An agent without the attribute is in no group."""
    groups = defaultdict(list)
    for agent, value in zip(cluster.ids, attribute_values(cluster, attribute), strict=True):
        if value is not None:
            groups[value].append(agent)
    return dict(sorted(groups.items()))


def excluded_attributes(cluster: Cluster) -> dict[str, dict[str, str]]:
    """The attributes of each agent that a snapshot left out."""
    return {agent: texts for agent, (_, texts) in cluster._engine.exclusions().items()}


def anonymous_use(cluster: Cluster, agent: str) -> Resources:
    """What is in use on an agent, and belongs to no task."""
    return _scheduler.anonymous_use(cluster._engine, agent)


def summed_names(cluster: Cluster) -> tuple[str | None, tuple[str, ...]]:
    """The name that this cluster keeps as the sum of some others, and those others."""
    return cluster._engine.summed_names


def for_a_worker(cluster: Cluster) -> Cluster:
    """The cluster; or a copy, if this thread has a trial open that a worker would wait for."""
    return cluster.copy() if cluster._engine.is_in_own_trial() else cluster


# A task on a cluster


def completed(cluster: Cluster, task: Task | Request) -> Request:
    """Its request, with what the cluster adds to every one."""
    return cluster._engine.completed(task)


def steady_amounts(cluster: Cluster, task: Task | Request) -> dict[str, int]:
    """The thousandths that it takes of each name, less what is revocable."""
    request = completed(cluster, task)
    revocable = request._revocable_names()
    return {name: n for name, n in request.quantities()._pairs() if name not in revocable}


def eligible(cluster: Cluster, task: Task) -> Flags:
    """The agents that pass its selector, tolerations and volumes, whether or not they have room."""
    return _scheduler.eligible(cluster._engine, task)


class Test(NamedTuple):
    """One of the tests that a task puts the agents to."""

    reason: Reason
    key: str | None  # the attribute that it goes by
    passing: Flags


def tests_of(cluster: Cluster, task: Task) -> list[Test]:
    """In the order of blame. The one for resources has the reason NO_ROOM."""
    return [Test(*found) for found in _scheduler.tests_for(cluster._engine, task)]


class Count(NamedTuple):
    """A test that goes by how many of some tasks run in an agent's domain."""

    reason: Reason
    key: str | None  # None if each agent is a domain of its own
    counted: int  # in the whole cluster
    always_admits_one_of: Flags | None  # of these agents' domains, whatever the counts


def leeway_of(cluster: Cluster, task: Task | Request) -> tuple[Flags, list[Count]]:
    """The agents that would take it if its counts all passed, and those counts."""
    flags, counts = _scheduler.leeway_for(cluster._engine, task)
    return flags, [Count(*found) for found in counts]


def order_among(cluster: Cluster, tasks: Iterable[Task]) -> tuple[list[bool], bool]:
    """For each task, whether what it takes can depend on which of the others started before it.

    Then whether trying every order and agent finds every way for the tasks' resources to fit.
    """
    return _scheduler.order_for(cluster._engine, tasks)


def holds_giving_way(cluster: Cluster, tasks: Iterable[Task]) -> list[Running]:
    """The holds that starting one of the tasks could end."""
    return _scheduler.holds_that_give_way(cluster._engine, tasks)


def by_chance(seed: int, usual: Policy, care: float) -> Policy:
    """Goes by `usual` for a share `care` of its choices, and else takes any agent that accepts.

    With a seed above 0, it scores only some hundreds of a large cluster's agents for each choice.
    """
    return cast(Policy, Chance(seed, usual, care, seed > 0))


def end_all(cluster: Cluster, tasks: list[Running], remains: list[Task | None]) -> None:
    """Stop each. Where `remains` has a task, that one takes its place, whatever the rules."""
    _scheduler.end_all(cluster._engine, tasks, remains)


def start_each(
    cluster: Cluster,
    tasks: list[Task | Request],
    policy: Policy,
    among: Flags | None,
    refused: set[Task | Request] | None,
) -> list[Running | None]:
    """`Cluster.start` for each. Those in `refused` aren't tried, and those that fail join it."""
    return _scheduler.start_each(cluster._engine, tasks, policy, among, refused)


def place_group(
    cluster: Cluster,
    tasks: Iterable[Task | Request],
    *,
    counts: list[int] | None = None,
    on: list[str] | None = None,
    among: Flags | None = None,
    policy: Policy = "first_fit",
    atomic: bool = False,
) -> list[tuple[int, str]]:
    """Place the tasks in order, and go round again for as long as a start lets another in.

    Gives the task's index and the agent for each start, in the order that they were made. For each
    task, `counts` has how many copies to place, and `on` the only agent to try. `atomic` is as for
    `Cluster.place`.
    """
    return _scheduler.place_group(cluster._engine, tasks, counts, on, policy, among, atomic)


# Tasks and values


def task_of(item: Task | Request) -> Task:
    return item if isinstance(item, Task) else Task(item)


def name_of(running: Running) -> str:
    if not running.name and isinstance(task := running.task, Task) and task.owner:
        return f"task {running.id} of {label_of(task)}"
    return running.name or f"task {running.id}"


def checked_count(count: object) -> int:
    return whole_number(count, "a count", 0, 2**63 - 1)


def label_of(task: Task) -> str:
    """What to call all the tasks like this one."""
    name = task.owner or task.name or "a task"
    return f"{task.namespace}/{name}" if task.namespace and task.owner else name


def priority_of(running: Running) -> int:
    return task.priority if isinstance(task := running.task, Task) else 0


def has_liftable_rule(task: Task) -> bool:
    """Whether starting another task could end one of its refusals."""
    return any(rule.reason.may_lift for rule in rules_of(task))


def is_plain(task: Task) -> bool:
    """Whether it asks only for amounts of names."""
    return task.request == Request(task.request.quantities()) and not (task.shares or task.within)


def tolerating(task: Task, more: Sequence[str]) -> Task:
    return changed(task, tolerate=(*task.tolerate, *more)) if more else task


def without_liftable_rules(task: Task) -> Task:
    """Without those whose refusal can end when another task starts."""
    rules = [
        r for r in task.rules if not bound([r], task.labels, task.namespace)[0].reason.may_lift
    ]
    return changed(task, rules=rules)


def task_with_facts(request: Request, facts: Facts, **options: Any) -> Task:
    """`options` are Task's own."""
    return Task._of(request, facts, **options)


def facts_of(task: Task) -> Facts:
    return task._facts


def selector_in(task: Task) -> Selector | None:
    return task._selector


def rules_of(task: Task) -> tuple[Rule, ...]:
    """Its rules as the scheduler enforces them. Each says what a proof may assume of it."""
    return task._bound_rules


def under(task: Task, rules: Iterable[Rule]) -> Task:
    """A stand-in with only some of `rules_of(task)`. It is for questions, and for nothing else."""
    return cast(Task, task._under(tuple(rules)))


def changed(
    task: Task, request: Request | None = None, facts: Facts | None = None, **options: Any
) -> Task:
    """The same task, but for what is given."""
    return task._replace(request, facts, **options)


def wanted_names(request: Request) -> list[str]:
    return request._names()


def by_name(request: Request) -> dict[str, Request]:
    """A request for each name alone."""
    return request._split()


def without(request: Request, names: Collection[str]) -> Request:
    return request._without(frozenset(names))


def named(request: Request, name: str) -> Request:
    return request._named(name)


def thousandths(amounts: Quantities) -> dict[str, int]:
    return dict(amounts._pairs())


def exact_value(resource: Resource) -> int | Ranges | frozenset[str]:
    """A scalar is in thousandths."""
    return resource._exact
