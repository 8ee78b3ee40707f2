"""What planning asks of a cluster, where the engine's answer needs names or arranging."""

from collections import defaultdict
from typing import NamedTuple

from resalg._api.cluster import Cluster, Flags
from resalg._api.task import Task
from resalg._core import Request
from resalg._ledger import Running
from resalg._scheduler import Reason


def agents_by(cluster: Cluster, attribute: str) -> dict[str, list[str]]:
    """In order of value. An agent without the attribute is in no group."""
    groups = defaultdict(list)
    for agent, value in zip(cluster.ids, cluster._engine.attribute(attribute), strict=True):
        if value is not None:
            groups[value].append(agent)
    return dict(sorted(groups.items()))


def running_beside(cluster: Cluster, starts: list[tuple[int, str]]) -> list[Running]:
    """All that runs on the agents that `place_group` has used."""
    return [item for agent in {agent for _, agent in starts} for item in cluster.running(agent)]


def steady_amounts(cluster: Cluster, task: Task | Request) -> dict[str, int]:
    """The thousandths that it takes of each name, less what is revocable."""
    request = cluster._engine.completed(task)
    revocable = request._revocable_names()
    return {name: n for name, n in request.quantities()._pairs() if name not in revocable}


class Test(NamedTuple):
    """One of the tests that a task puts the agents to."""

    reason: Reason
    key: str | None  # the attribute that it goes by
    passing: Flags


def tests_of(cluster: Cluster, task: Task) -> list[Test]:
    """In the order of blame. The one for resources has the reason NO_ROOM."""
    return [Test(*found) for found in cluster._engine.tests(task)]


class Count(NamedTuple):
    """A test that goes by how many of some tasks run in an agent's domain."""

    reason: Reason
    key: str | None  # None if each agent is a domain of its own
    counted: int  # in the whole cluster
    always_admits_one_of: Flags | None


def feasible_ignoring_counts(cluster: Cluster, task: Task | Request) -> tuple[Flags, list[Count]]:
    """The agents that would take it if its counts all passed, and those counts."""
    flags, counts = cluster._engine.feasible(task)
    return flags, [Count(*found) for found in counts]
