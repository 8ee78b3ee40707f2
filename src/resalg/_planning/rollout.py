"""Whether a whole release fits, and why tasks are waiting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.internals import Flags, facts_of
from resalg._api.records import Workload
from resalg._api.rules import Near
from resalg._api.task import Task
from resalg._planning.reasons import why_not

_BATCH = 4096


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


def start_copies(cluster: Cluster, task: Task, count: int, among: Flags | None, policy: str) -> int:
    """As many as fit, up to `count`."""
    placed = 0
    while placed < count:
        batch = [task] * min(count - placed, _BATCH)
        started = int(cluster.place(batch, policy=policy, among=among).placed.sum())
        placed += started
        if started < len(batch):
            break
    return placed


def _place_all(
    cluster: Cluster,
    workloads: Sequence[Workload],
    order: list[int],
    among: Flags | None,
    policy: str,
) -> list[int]:
    """A scheduler tries a pod again when others arrive, so go round until nothing more starts."""
    placed, goes_on = [0] * len(workloads), True
    while goes_on:
        goes_on = False
        for index in order:
            item = workloads[index]
            started = start_copies(cluster, item.task, item.replicas - placed[index], among, policy)
            placed[index] += started
            goes_on |= started > 0
    return placed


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
        placed = _place_all(
            cluster, workloads, sorted(range(len(workloads)), key=rank), among, "spread"
        )
        return [
            Outcome(
                item,
                count,
                old,
                why_not(cluster, item.task, noun, among) if count < item.replicas else None,
            )
            for item, count, old in zip(workloads, placed, replaced, strict=True)
        ]
