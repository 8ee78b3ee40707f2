"""Whether a whole release fits, and why tasks are waiting."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.internals import Flags, facts_of, place_group
from resalg._api.records import Workload
from resalg._api.rules import Near
from resalg._api.task import Task
from resalg._planning.reasons import why_not


class Outcome(NamedTuple):
    workload: Workload
    placed: int
    replaced: int  # of its pods that were running
    reason: str | None  # what stops the next, if some are left


def stop_replaced(cluster: Cluster, workloads: Sequence[Workload]) -> list[int]:
    """Stop the pods that each workload already has, and return how many."""
    by_owner = defaultdict(list)
    for running in cluster.running():
        if isinstance(task := running.task, Task):
            by_owner[task.namespace, task.owner or running.name].append(running)
    counts = []
    for item in workloads:
        namespace = item.task.namespace
        own = by_owner.pop((namespace, item.task.owner or f"{namespace}/{item.name}"), [])
        for running in own:
            cluster.stop(running)
        counts.append(len(own))
    return counts


def roll_out(
    cluster: Cluster, workloads: Sequence[Workload], noun: str, among: Flags | None, replaces: bool
) -> list[Outcome]:
    """Place them together, in a trial: by priority, spreading as a scheduler does."""

    def rank(index: int) -> tuple[int, bool, bool]:
        task = workloads[index].task
        return (
            -task.priority,
            not facts_of(task).stays,
            any(isinstance(r, Near) for r in task.rules),
        )

    with cluster.trial():
        replaced = stop_replaced(cluster, workloads) if replaces else [0] * len(workloads)
        order = sorted(range(len(workloads)), key=rank)
        tasks, counts = [workloads[i].task for i in order], [workloads[i].replicas for i in order]
        starts = place_group(cluster, tasks, counts=counts, among=among, policy="spread")
        started = Counter(order[index] for index, _ in starts)
        placed = [started[index] for index in range(len(workloads))]
        return [
            Outcome(
                item,
                count,
                old,
                why_not(cluster, item.task, noun, among) if count < item.replicas else None,
            )
            for item, count, old in zip(workloads, placed, replaced, strict=True)
        ]
