"""A lower bound on the cost, as if the machines pooled their room."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from resalg._api.cluster import engine_of
from resalg._api.questions import leeway_of
from resalg._api.task import Task, task_of
from resalg._planning.losses.pinning import places_of
from resalg._planning.platform import Platform
from resalg._planning.sizing import packing
from resalg._planning.sizing.fleet import Fleet

_MAX_VALUES = 12  # to survive; those with the most agents are counted


class PooledBound:
    def __init__(self, plan: Fleet, platform: Platform, survive: str | None) -> None:
        """`plan` shows which of its tasks must start again after any failure."""
        self.market, self.survive = plan.market, survive
        self._values = engine_of(plan.base).attribute(survive) if survive else []
        self._never_pinned: set[Task] = set()  # of the tasks that are bought for
        self._movers: dict[str | None, Counter[Task]] = defaultdict(Counter)  # the others, by value
        if survive is not None:
            self._find_movers(plan, platform, survive)

    def _find_movers(self, plan: Fleet, platform: Platform, survive: str) -> None:
        cluster, keys = plan.cluster, {None, survive, *platform.place_keys}

        def is_free(task: Task) -> bool:
            counts = leeway_of(cluster, task)[1]
            is_held = any(c.key is not None or c.reason.wants_a_peer for c in counts)
            return not is_held and not places_of(task, keys)

        fate_of, running = platform.controllers(cluster, "failed").fate, cluster.running()
        free = {task for task in {item.task for item in running} if is_free(task_of(task))}
        old = {item.id for item in plan.base.running()}
        values = dict(zip(plan.base.ids, self._values, strict=True))
        for item in running:
            if (
                item.task in free
                and (fate := fate_of(item, [item.agent])).successor
                and not fate.pin
            ):
                if item.id in old:
                    self._movers[values[item.agent]][task_of(item.task)] += 1
                else:
                    self._never_pinned.add(task_of(item.task))

    def of(self, plan: Fleet, not_survived: Collection[str]) -> float:
        """For the tasks that a plan holds, and the failures that it survives."""
        placed, market = Counter(plan.tasks) - plan.waiting, self.market
        needs = [*market.needs_of(placed), *self._needs_to_survive(placed, not_survived)]
        most = np.array([kind.most for kind in market.types], float)
        return packing.pooled_bound(market.prices, most, needs)

    def _needs_to_survive(
        self, placed: Counter[Task], not_survived: Collection[str]
    ) -> Iterator[packing.Need]:
        """The room outside a value must hold its tasks, and all those that are bought for."""
        if self.survive is None:
            return
        offered = [kind.attributes.get(self.survive) for kind in self.market.types]
        new = Counter({task: n for task, n in placed.items() if task in self._never_pinned})
        for value, _ in Counter([*self._values, *offered]).most_common(_MAX_VALUES):
            if value is None or value in not_survived:
                continue
            stays, is_elsewhere = (
                np.array(each, object) != value for each in (self._values, offered)
            )
            for name, amount in self.market.demand_of(new + self._movers[value]).items():
                there, by_type = self.market.room_of(name)
                yield packing.Need(amount - there[stays].sum(), by_type * is_elsewhere)
