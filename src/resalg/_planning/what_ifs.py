"""The calls of `resalg.planning`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from resalg._api.cluster import Cluster
from resalg._api.internals import (
    check_attribute,
    checked_count,
    facts_of,
    place_group,
    task_of,
    wanted_names,
)
from resalg._api.plans import Backlog, Purchase, Rollout
from resalg._api.records import Workload
from resalg._api.selectors import Where
from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import ResourceError
from resalg._helpers import wording
from resalg._helpers.taints import normal_tolerations
from resalg._planning.backlog import backlogs_of
from resalg._planning.platform import Platform
from resalg._planning.reasons import why_not
from resalg._planning.rollout import rollout_of
from resalg._planning.sizing.search import Sizing
from resalg._readers.loader import limit_pods
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._readers.tables.machines import MachineType, read_types
from resalg._snapshots.read import checked_options
from resalg._snapshots.snapshot import Snapshot, platform_of, release_of, snapshot_of


def fit(
    snapshot: Snapshot | Cluster,
    *manifests: Source,
    namespace: str | None = None,
    replicas: Mapping[str, int] | None = None,
    peak: bool = False,
    where: Where | None = None,
    tolerate: Iterable[str] = (),
) -> Rollout:
    """Play out a release of Kubernetes manifests, in many orders, and say whether it rolls out.

    `namespace` is for the objects that have none, and `replicas` overrides counts by workload name.
    With `peak`, autoscalers are at their most. New pods go only to the agents that match `where`,
    and have the tolerations in `tolerate` too.
    """
    snapshot = snapshot_of(snapshot)
    if any(isinstance(m, list) and m and isinstance(m[0], Workload) for m in manifests):
        raise TypeError(
            "fit takes the manifests themselves, since a Workload has no update strategy"
        )
    cluster = snapshot.cluster
    with cluster.trial():
        among = None if where is None else cluster.select(where)
        release, messages = release_of(
            snapshot,
            manifests,
            namespace=namespace,
            replicas={} if replicas is None else replicas,
            peak=peak,
            tolerate=normal_tolerations(tolerate),
            among=among,
        )
        warn(messages)
        if not release.members and not release.doubts:
            raise ResourceError("the manifests have no workload")
        return rollout_of(cluster, release, platform_of(snapshot), among)


def pending(
    snapshot: Snapshot | Cluster, *, where: Where | None = None, tolerate: Iterable[str] = ()
) -> tuple[Backlog, ...]:
    """Why each owner's pods wait, with the longest queue first. The options are as for `fit`."""
    snapshot = snapshot_of(snapshot)
    cluster = snapshot.cluster
    with cluster.trial():
        among = None if where is None else cluster.select(where)
        return backlogs_of(cluster, platform_of(snapshot), among, normal_tolerations(tolerate))


def size(
    snapshot: Snapshot | Cluster,
    machines: Source,
    tasks: Iterable[Task | Request | Workload] | Mapping[Task | Request, int] | None = None,
    *,
    survive: str | None = None,
    columns: Mapping[str, str] | None = None,
    time_limit: float = 10.0,
) -> Purchase:
    """The cheapest machines to add so that the tasks fit: by default, those that are pending.

    `machines` is a table of agents with a row a type, and optionally `price`, `taints` and `max`.
    `tasks` may map each to a count. A Workload replaces its pods that already run. With `survive`,
    the loss of each value of that attribute must fit too. `time_limit` is roughly the seconds that
    the solver may take.
    """
    snapshot = snapshot_of(snapshot)
    types, messages = read_types(machines, checked_options(columns=columns))
    warn(messages)
    listed = list(snapshot.pending if tasks is None else tasks)
    counted = Counter(item for item in listed if not isinstance(item, Workload))
    if isinstance(tasks, Mapping):
        counted = Counter({task: checked_count(tasks[task]) for task in counted})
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
    platform: Platform = platform_of(snapshot)
    base, tasks = snapshot.cluster.copy(), Counter[Task]()
    _stop_replaced(base, workloads)
    daemons = {(task.namespace, task.owner): task for task in platform.daemons(snapshot.cluster)}
    unplaced = [(item.task, item.refused, item.refusal or "") for item in workloads if item.refused]
    staying = Counter[Task]()  # they are for the agents that are there, so no machine helps them
    for item in workloads:
        own = staying if facts_of(item.task).stays else tasks
        own[item.task] += item.replicas - item.refused
        if own is staying and not item.refused:
            daemons[item.task.namespace, item.task.owner] = item.task
    for given, count in counted.items():
        (staying if facts_of(task := task_of(given)).stays else tasks)[task] += count
    for task, count in staying.items():
        if left := count - len(place_group(base, [task], counts=[count])):
            why = why_not(base, task, platform.agent_noun)
            unplaced.append(
                (task, left, f"it belongs to a {platform.agent_noun} that is there, and {why}")
            )
    wanted = {name for task in tasks for name in wanted_names(task.request)}
    types = platform.as_joined(types, snapshot.cluster, wanted)
    if base.per_task is None and any(kind.has_pod_limit for kind in types):
        limit_pods(base, ())
    if survive is not None:
        survive = platform.attribute_meant(snapshot.cluster, survive)
        if not any(survive in kind.attributes for kind in types):
            check_attribute(base, survive)
    sizing = Sizing(base, list(daemons.values()), +tasks, types, platform)
    purchase = sizing.purchase(survive, time_limit)
    notes = purchase.unmodelled
    owners = {(item.task.namespace, item.task.owner) for item in workloads if item.task.owner}
    rivals = [
        t for t in snapshot.pending if t not in counted and (t.namespace, t.owner) not in owners
    ]
    if rivals:
        waiting = wording.counted(len(rivals), f"pending {platform.task_noun}")
        notes += (f"that {waiting} would compete for the room",)
    return replace(purchase, unplaced=(*unplaced, *purchase.unplaced), unmodelled=notes)


def _stop_replaced(cluster: Cluster, workloads: Sequence[Workload]) -> None:
    """Stop the tasks that the workloads already have. One without an owner goes by its name."""
    owners = {
        (item.task.namespace, item.task.owner or f"{item.task.namespace}/{item.name}")
        for item in workloads
    }
    for running in cluster.running():
        task = running.task
        if isinstance(task, Task) and (task.namespace, task.owner or running.name) in owners:
            cluster.stop(running)
