"""The calls of `resalg.planning`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.records import Workload
from resalg._api.selectors import Where
from resalg._api.task import Task
from resalg._core import Request
from resalg._engine import core_count
from resalg._errors import ResourceError, wrong_type
from resalg._kubernetes.cautions import Cautions
from resalg._planning import removal
from resalg._planning.losses import Losses
from resalg._planning.machines import MachineType, as_the_cluster_has_them, daemons_of, read_types
from resalg._planning.records import Purchase, Scenario, task_of
from resalg._planning.rollout import start_copies, stop_replaced
from resalg._planning.sizing import Sizing, agents_by
from resalg._readers.loader import limit_pods
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._snapshots.read import checked_options
from resalg._snapshots.snapshot import Snapshot
from resalg._sweep import run_on


def _snapshot_of(subject: Snapshot | Cluster) -> Snapshot:
    if not isinstance(subject, (Snapshot, Cluster)):
        raise wrong_type("what is planned for", "a Snapshot or a Cluster", subject)
    return subject if isinstance(subject, Snapshot) else Snapshot(subject)


def losses_of(subject: Snapshot | Cluster) -> Losses:
    snapshot = _snapshot_of(subject)
    cautions = Cautions(
        snapshot.cluster, snapshot._catalog.budgets.values(), snapshot._is_kubernetes
    )
    return Losses(snapshot.cluster, cautions, snapshot._noun)


def drain(snapshot: Snapshot | Cluster, agents: Iterable[str]) -> Scenario:
    """Cordon some agents, and place their tasks again by priority, under all their rules."""
    ids = list(dict.fromkeys([agents] if isinstance(agents, str) else agents))
    with _snapshot_of(snapshot).cluster.trial():  # so that no other thread changes it meanwhile
        return losses_of(snapshot).scenario(ids, "drained")


def lose(snapshot: Snapshot | Cluster, where: Where) -> Scenario:
    """Like `drain`, for the failure of the agents that a selector matches. They stay, tainted."""
    cluster = _snapshot_of(snapshot).cluster
    with cluster.trial():
        if not (lost := np.array(cluster.ids, object)[cluster.select(where)].tolist()):
            raise ResourceError("the selector matches no agent")
        return losses_of(snapshot).scenario(lost, "failed")


def _failures(losses: Losses, groups: Sequence[list[str]]) -> list[Scenario]:
    return [losses.scenario(lost, "failed") for lost in groups]


def lose_each(
    snapshot: Snapshot | Cluster, attribute: str, *, executor: Any = None
) -> dict[str, Scenario]:
    """`lose` for each value of an attribute in turn.

    `executor` is a concurrent.futures.Executor or a Dask Client, as for `sweep`.
    """
    snapshot = _snapshot_of(snapshot)
    with snapshot.cluster.trial():
        attribute = snapshot._spelling_of(attribute)
        snapshot.cluster._engine.check_attribute(attribute)
        losses, groups = losses_of(snapshot), agents_by(snapshot.cluster, attribute)
        if executor is None:
            return dict(zip(groups, _failures(losses, list(groups.values())), strict=True))
        # Trials on one cluster take turns, so each job has a copy for all its values.
        lost, size = list(groups.values()), -(-len(groups) // (2 * core_count())) or 1
        jobs = [
            partial(_failures, replace(losses, cluster=losses.cluster.copy()), lost[at : at + size])
            for at in range(0, len(lost), size)
        ]
    return dict(
        zip(groups, (item for part in run_on(executor, jobs) for item in part), strict=True)
    )


def removable(snapshot: Snapshot | Cluster) -> Scenario:
    """Agents that can be removed together, such that no single other can go with them.

    It tries the dearest first, by an attribute `price`, and then the largest.
    """
    cluster = _snapshot_of(snapshot).cluster
    with cluster.trial():
        return removal.removable(losses_of(snapshot), list(cluster.ids))


def size(
    snapshot: Snapshot | Cluster,
    machines: Source,
    tasks: Iterable[Task | Request | Workload] | None = None,
    *,
    survive: str | None = None,
    columns: Mapping[str, str] | None = None,
    time_limit: float = 10.0,
) -> Purchase:
    """The cheapest machines to add so that the tasks fit: by default, those that are pending.

    `machines` is a table of agents with a row a type, and optionally `price`, `taints` and `max`.
    A Workload replaces its pods that already run. With `survive`, the loss of each value of that
    attribute must fit too. `time_limit` is roughly the seconds that the solver may take.
    """
    snapshot = _snapshot_of(snapshot)
    types, messages = read_types(machines, checked_options(columns=columns).columns)
    warn(messages)
    listed = list(snapshot.pending if tasks is None else tasks)
    counted = Counter(item for item in listed if not isinstance(item, Workload))
    workloads = [item for item in listed if isinstance(item, Workload)]
    return purchase_for(snapshot, types, counted, workloads, survive, time_limit)


def purchase_for(
    snapshot: Snapshot,
    types: Sequence[MachineType],
    counted: Mapping[Task | Request, int],
    workloads: Sequence[Workload],
    survive: str | None,
    time_limit: float,
) -> Purchase:
    if not 0 < time_limit < 1e9:
        raise ResourceError("the time limit must be a number of seconds above 0")
    base, tasks = snapshot.cluster.copy(), Counter[Task]()
    stop_replaced(base, workloads)
    daemons = {(task.namespace, task.owner): task for task in daemons_of(snapshot)}
    for item in workloads:
        if item.task._facts.stays:
            daemons[item.task.namespace, item.task.owner] = item.task
            start_copies(base, item.task, len(base), None, "first_fit")
        else:
            tasks[item.task] += item.replicas
    for task, count in counted.items():
        if not task_of(task)._facts.stays:  # its DaemonSet pins it to a node that is there
            tasks[task_of(task)] += count
    wanted = {name for task in tasks for name in task.request._names()}
    types = as_the_cluster_has_them(types, snapshot, wanted)
    if base.per_task is None and any(kind.has_pod_limit for kind in types):
        limit_pods(base, ())
    if survive is not None:
        survive = snapshot._spelling_of(survive)
        if not any(survive in kind.attributes for kind in types):
            base._engine.check_attribute(survive)
    return Sizing(base, list(daemons.values()), +tasks, types, snapshot._noun).purchase(
        survive, time_limit
    )
