"""How a reader fills a cluster. These calls take no lock, so nobody may share the cluster yet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from resalg import _scheduler
from resalg._api.cluster import Cluster
from resalg._api.task import Task
from resalg._core import Request, Resources
from resalg._helpers.omissions import Omission
from resalg._ledger import with_sum_covered as with_sum_covered


class TaskRecord(NamedTuple):
    name: str | None
    task: Task
    taken: Resources


def load_agent(
    cluster: Cluster,
    agent_id: str,
    total: Resources,
    claimed: Resources,
    attributes: Mapping[str, object],
    taints: Iterable[str],
    tasks: Sequence[TaskRecord],
) -> None:
    """Add an agent with what runs on it, whatever the rules and the room."""
    _scheduler.load_agent(cluster._engine, agent_id, total, claimed, attributes, taints, tasks)


def exclude(cluster: Cluster, agent_id: str, reason: str, attributes: Mapping[str, object]) -> None:
    """List an agent in `Cluster.excluded`."""
    _scheduler.exclude(cluster._engine, agent_id, reason, attributes)


def set_conventions(
    cluster: Cluster,
    per_task: Request | None,
    sum_name: str | None,
    parts: Sequence[str],
    omissions: Iterable[Omission] = (),
) -> None:
    """What every task needs, which name is the sum of which, and what the reader didn't keep."""
    _scheduler.set_conventions(cluster._engine, per_task, sum_name, parts, omissions)
