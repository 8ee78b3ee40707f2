"""A fleet that holds a release's new pods may still be too small to roll them out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle, islice

from resalg._api.cluster import Cluster
from resalg._api.plans import Purchase, Rollout
from resalg._api.task import Task, label_of, task_of
from resalg._helpers.read_only import ReadOnly
from resalg._planning.sizing.clock import Clock
from resalg._planning.sizing.fleet import Fleet
from resalg._planning.sizing.market import Market
from resalg._readers.tables.machines import MachineType

_STEPS = (1, 1, 2, 4, 8, 16)  # machines that are added for each task that is stuck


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
