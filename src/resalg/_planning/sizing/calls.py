"""The call of `resalg.planning` that buys machines."""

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
from resalg._api.plans import Purchase
from resalg._api.records import Workload
from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import ResourceError, shown
from resalg._helpers import wording
from resalg._planning.platform import Platform
from resalg._planning.reasons import why_not
from resalg._planning.sizing.clock import Clock
from resalg._planning.sizing.market import Market
from resalg._planning.sizing.search import Sizing
from resalg._readers.loader import limit_pods
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._readers.tables.machines import MachineType, read_types
from resalg._snapshots.read import checked_options
from resalg._snapshots.snapshot import Snapshot, platform_of, provide, snapshot_of


def size(
    snapshot: Snapshot | Cluster,
    machines: Source,
    tasks: Iterable[Task | Request | Workload] | Mapping[Task | Request, int] | None = None,
    *,
    survive: str | None = None,
    columns: Mapping[str, str] | None = None,
    time_limit: float = 10.0,
    allow_pinned: bool = False,
) -> Purchase:
    """The cheapest machines to add so that the tasks fit: by default, those that are pending.

    `machines` is a table of agents with a row a type, and optionally `price`, `taints` and `max`.
    `tasks` may map each to a count. A Workload replaces its pods that already run. With `survive`,
    the loss of each value of that attribute must fit too. It buys for all that isn't pinned, and
    `allow_pinned` accepts the rest. After `time_limit` seconds it returns the best plan so far.
    """
    snapshot, clock = snapshot_of(snapshot), Clock.after(checked_limit(time_limit))
    types, messages = read_types(machines, checked_options(columns=columns))
    warn(messages)
    listed = list(snapshot.pending if tasks is None else tasks)
    counted = Counter(item for item in listed if not isinstance(item, Workload))
    if isinstance(tasks, Mapping):
        counted = Counter({task: checked_count(tasks[task]) for task in counted})
    workloads = [item for item in listed if isinstance(item, Workload)]
    for item in workloads if isinstance(tasks, Mapping) else ():
        if tasks[item] != item.replicas:  # type: ignore[index]
            raise ResourceError(
                f"the workload {shown(item.name)} has {item.replicas:,} replicas, and can't be "
                "given another count here: set them where it is read"
            )
    if tasks is None:
        counted.update(platform_of(snapshot).held_back(snapshot.cluster))
    return purchase_for(snapshot, types, counted, workloads, survive, clock, allow_pinned)


def checked_limit(seconds: float) -> float:
    if not 0 < seconds < 1e9:
        raise ResourceError("the time limit must be a number of seconds above 0")
    return seconds


def purchase_for(
    snapshot: Snapshot,
    types: Sequence[MachineType],
    counted: Mapping[Task | Request, int],
    workloads: Sequence[Workload],
    survive: str | None,
    clock: Clock,
    allows_pinned: bool,
) -> Purchase:
    platform: Platform = platform_of(snapshot)
    base, tasks = snapshot.cluster.copy(), Counter[Task]()
    owners = {_owner_of(w.task, f"{w.task.namespace}/{w.name}") for w in workloads}
    for running in base.running():  # the workloads replace the tasks that they already have
        if isinstance(running.task, Task) and _owner_of(running.task, running.name) in owners:
            base.stop(running)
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
    provide(snapshot, base, wanted)
    types = platform.as_joined(types, snapshot.cluster, wanted)
    if base.per_task is None and any(kind.has_pod_limit for kind in types):
        limit_pods(base, ())
    if survive is not None:
        survive = platform.attribute_meant(snapshot.cluster, survive)
        if not any(survive in kind.attributes for kind in types):
            check_attribute(base, survive)
    market = Market(base, list(daemons.values()), types, platform)
    purchase = Sizing(market, +tasks, platform, survive).purchase(clock, allows_pinned)
    notes = purchase.unmodelled
    rivals = [
        t for t in snapshot.pending if t not in counted and _owner_of(t, t.name) not in owners
    ]
    if rivals:
        waiting = wording.counted(len(rivals), f"pending {platform.task_noun}")
        notes += (f"that {waiting} would compete for the room",)
    return replace(purchase, unplaced=(*unplaced, *purchase.unplaced), unmodelled=notes)


def _owner_of(task: Task, name: str | None) -> tuple[str | None, str | None]:
    """A task without one goes by its name."""
    return task.namespace, task.owner or name
