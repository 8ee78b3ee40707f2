"""All that planning, the readers and the commands may ask beyond the public API.

Nothing above `_api/` imports the engine or reads another object's private members. When one of
them needs more, it is declared here. `building.py` has the calls that fill a new cluster.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.cluster import Cluster
from resalg._api.peers import Sought as Sought
from resalg._api.selectors import Selector
from resalg._api.task import Facts, Task
from resalg._core import Ranges, Request, Resource, Resources
from resalg._engine import Running as Running
from resalg._engine import attribute_text as attribute_text
from resalg._engine import core_count as core_count

Flags = NDArray[np.bool_]  # one for each agent

# Agents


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
    return cluster._engine.values_among(name, among)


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
    return cluster._engine.claimed(agent)


def summed_names(cluster: Cluster) -> tuple[str | None, tuple[str, ...]]:
    """The name that this cluster keeps as the sum of some others, and those others."""
    return cluster._engine.summed_names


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
    return cluster._engine.eligible(task)


def verdicts(cluster: Cluster, task: Task) -> list[tuple[str, str | None, Flags]]:
    return cluster._engine.verdicts(task)


# Tasks and values


def task_of(item: Task | Request) -> Task:
    return item if isinstance(item, Task) else Task(item)


def name_of(running: Running) -> str:
    return running.name or f"task {running.id}"


def task_with_facts(request: Request, facts: Facts, **options: Any) -> Task:
    """`options` are Task's own."""
    return Task._of(request, facts, **options)


def facts_of(task: Task) -> Facts:
    return task._facts


def selector_in(task: Task) -> Selector | None:
    return task._selector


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


def named(request: Request, name: str) -> Request:
    return request._named(name)


def exact_value(resource: Resource) -> int | Ranges | frozenset[str]:
    """A scalar is in thousandths."""
    return resource._exact
