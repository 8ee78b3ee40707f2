"""The call of `resalg.planning` that buys machines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice

from resalg._api.cluster import Cluster, engine_of
from resalg._api.plans import Purchase, Rollout
from resalg._api.records import Workload
from resalg._api.task import Task, label_of, task_of
from resalg._core import Request
from resalg._errors import ResourceError, shown
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.wording import merged
from resalg._ledger import whole_number
from resalg._planning.platform import Platform
from resalg._planning.rollout import rollout_of
from resalg._planning.sizing.demand import Demand, TasksToPlace
from resalg._planning.sizing.fleet import Clock, Fleet
from resalg._planning.sizing.market import Market
from resalg._planning.sizing.search import Sizing
from resalg._readers.loader import limit_pods
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._readers.tables.machines import MachineType, read_types
from resalg._scheduler import place_group
from resalg._snapshots.read import checked_options
from resalg._snapshots.snapshot import Snapshot, platform_of, provide, release_of, snapshot_of

_STEPS = (1, 1, 2, 4, 8, 16)  # machines that are added for each task that is stuck


def size(
    snapshot: Snapshot | Cluster,
    machines: Source,
    tasks: Iterable[Task | Request | Workload] | Mapping[Task | Request, int] | None = None,
    *,
    manifests: Source | Sequence[Source] = (),
    namespace: str | None = None,
    replicas: Mapping[str, int] | None = None,
    peak: bool = False,
    survive: str | None = None,
    columns: Mapping[str, str] | None = None,
    time_limit: float = 10.0,
    allow_pinned: bool = False,
) -> Purchase:
    """The cheapest machines to add so that the tasks fit: by default, those that are pending.

    `machines` is a table of agents with a row a type, and optionally `price`, `taints` and `max`.
    `tasks` may map each to a count. `manifests` is a release that must roll out, with the next
    three options as for `fit`. With `survive`, the loss of each value of that attribute must fit
    too. It buys for all that isn't pinned, and `allow_pinned` accepts the rest. After `time_limit`
    seconds it returns the best plan so far.
    """
    snapshot, clock = snapshot_of(snapshot), Clock.after(checked_limit(time_limit))
    types, messages = read_types(machines, checked_options(columns=columns))
    sources, release = manifests if isinstance(manifests, (list, tuple)) else [manifests], None
    if sources:
        choices = {"namespace": namespace, "replicas": replicas or {}, "peak": peak}
        release, more = release_of(snapshot, sources, **choices)
        messages += more
        if not (release.members or release.doubts):
            raise ResourceError("the manifests have no workload")
    elif replicas or namespace:
        raise ResourceError("replicas and namespace need manifests")
    warn(messages)
    listed = [] if tasks is None else list(tasks)
    counted = Counter(item for item in listed if not isinstance(item, Workload))
    if isinstance(tasks, Mapping):
        counted = Counter({t: whole_number(tasks[t], "a count", 0, 2**63 - 1) for t in counted})
    workloads = [item for item in listed if isinstance(item, Workload)]
    for item in workloads if isinstance(tasks, Mapping) else ():
        if tasks[item] != item.replicas:  # type: ignore[index]
            raise ResourceError(
                f"the workload {shown(item.name)} has {item.replicas:,} replicas, and can't be "
                "given another count here: set them where it is read"
            )
    demand = Demand(None if tasks is None else counted, workloads, release, peak)
    return purchase_for(snapshot, types, demand, survive, clock, allow_pinned)


def checked_limit(seconds: float) -> float:
    if not 0 < seconds < 1e9:
        raise ResourceError("the time limit must be a number of seconds above 0")
    return seconds


def purchase_for(
    snapshot: Snapshot,
    types: Sequence[MachineType],
    demand: Demand,
    survive: str | None,
    clock: Clock,
    allows_pinned: bool,
) -> Purchase:
    platform: Platform = platform_of(snapshot)
    need, release = TasksToPlace(snapshot, demand), demand.release
    wanted = {name for task in need.tasks for name in task.request._names()}
    types = platform.as_joined(types, snapshot.cluster, wanted)

    def prepared(cluster: Cluster) -> Cluster:
        provide(snapshot, cluster, wanted)
        if cluster.per_task is None and any(kind.has_pod_limit for kind in types):
            limit_pods(cluster, ())
        return cluster

    base = prepared(need.base)
    if survive is not None:
        survive = platform.attribute_meant(snapshot.cluster, survive)
        if not any(survive in kind.attributes for kind in types):
            engine_of(base).check_attribute(survive)
    market = Market(base, need.daemons, types, platform)
    is_played = release is not None and not release.is_a_plain_arrival
    sizing = Sizing(market, need.tasks, platform, survive)
    purchase = sizing.purchase(clock.part(0.5) if is_played else clock, allows_pinned)
    purchase = replace(purchase, unplaced=(*need.unplaced, *purchase.unplaced))
    if release is not None and is_played and not (purchase.unplaced or purchase.at_risk):
        fleet = with_machines(prepared(snapshot.cluster.copy()), market, purchase.buy)
        others = need.besides_the_release
        place_group(fleet.cluster, list(others), counts=list(others.values()), policy="spread")
        purchase = topped_up(
            purchase, fleet, lambda on: rollout_of(on, release.on(on), platform, None), clock
        )
    elif need.rivals or release is not None:
        cluster = with_machines(base, market, purchase.buy).cluster
        purchase = replace(purchase, unmodelled=(*purchase.unmodelled, *need.doubts_on(cluster)))
    return replace(
        purchase,
        unmodelled=tuple(merged([*need.doubts, *purchase.unmodelled])),
        is_priced=all(kind.has_price for kind in types),
    )


def with_machines(cluster: Cluster, market: Market, counts: Mapping[str, int]) -> Fleet:
    """`counts` are by the types' names."""
    kinds = (kind for kind in market.types for _ in range(counts.get(kind.name, 0)))
    return Fleet(cluster, market, {}, Clock()).with_machines(kinds)


def topped_up(
    purchase: Purchase, fleet: Fleet, rollout_on: Callable[[Cluster], Rollout], clock: Clock
) -> Purchase:
    """Adds machines until the release rolls out. If none helps, it names what is at risk."""
    first = rollout = rollout_on(fleet.cluster)
    for step in _STEPS:
        more = [kind for task, _ in _stuck(rollout) for kind in _holders(fleet, task, step)]
        if not more or clock.left() < 0:
            break
        fleet = fleet.with_machines(_in_stock(fleet, more))
        rollout = rollout_on(fleet.cluster)
    if rollout.good_runs < rollout.runs:
        doubts = (*purchase.unmodelled, *first.doubts)
        return replace(purchase, at_risk=tuple(_stuck(first)), unmodelled=doubts)
    purchase = replace(purchase, unmodelled=(*purchase.unmodelled, *rollout.doubts))
    if rollout is first:
        return purchase
    buy = {kind.name: count for kind, count in fleet.counts.most_common()}
    single = (next(iter(buy)), len(fleet.bought), fleet.cost()) if len(buy) == 1 else None
    return replace(purchase, buy=ReadOnly(buy), cost=fleet.cost(), single_type=single)


def _stuck(rollout: Rollout) -> Iterator[tuple[Task, str]]:
    for outcome in rollout.workloads:
        if outcome.stalled_runs:
            reason = "its rollout stalls" + f": {outcome.reason}" * bool(outcome.reason)
            remedy = f". {outcome.remedy} would let it through" * bool(outcome.remedy)
            yield outcome.workload.task, reason + remedy
    victims = {label_of(task_of(item.task)): (item, why) for item, why in rollout.stranded}
    for item, why in victims.values():
        yield task_of(item.task), f"the release preempts it, and {why}"


def _holders(fleet: Fleet, task: Task, count: int) -> list[MachineType]:
    """Of the cheapest size that holds it, in each of its places in turn, the emptiest first."""
    holders = fleet.market.holders_of(task)
    kinds = [k for k in fleet.market.types if k in holders and fleet.counts[k] < k.most]
    alike = sorted((k for k in kinds if k.total == kinds[0].total), key=fleet.counts.__getitem__)
    return list(islice(cycle(alike), count))


def _in_stock(fleet: Fleet, kinds: list[MachineType]) -> Iterator[MachineType]:
    for kind, count in Counter(kinds).items():
        yield from [kind] * int(min(count, kind.most - fleet.counts[kind]))
