"""Which agents could go if the others' room were one pool. No set beyond that is worth playing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from resalg._api.questions import steady_amounts
from resalg._planning.losses.loss import Losses

_ROUNDING = 1e-6


class PooledRoom:
    def __init__(self, losses: Losses) -> None:
        cluster, self._positions = losses.cluster, losses.positions
        tasks = {item.task for item in losses.running}
        amounts = {task: steady_amounts(cluster, task) for task in tasks}
        names = sorted(set().union(*amounts.values()))
        rows = {
            task: [each.get(name, 0) / 1000 for name in names] for task, each in amounts.items()
        }
        shape = len(cluster), len(names)
        # What the pool loses with each agent: its free room, and what its tasks take elsewhere.
        self._costs = np.array([cluster.column(name) for name in names]).T.reshape(shape)
        self._room, self._tasks = self._costs.sum(axis=0), Counter[str]()
        for item in losses.running:
            if losses.controllers.fate(item, [item.agent]).successor is not None:
                self._costs[self._positions[item.agent]] += rows[item.task]
                self._tasks[item.agent] += 1

    def tasks_on(self, agents: Collection[str]) -> int:
        """Those that would move."""
        return sum(map(self._tasks.__getitem__, agents))

    def those_that_fit(
        self, gone: Sequence[str], candidates: Sequence[str], is_together: bool
    ) -> list[str]:
        """Beside those that are `gone`: each by itself, or else all together, taken in order."""
        room = self._room - self._costs[[self._positions[agent] for agent in gone]].sum(axis=0)
        room, found = room + _ROUNDING * (1 + self._room), []
        for agent in candidates:
            if ((cost := self._costs[self._positions[agent]]) <= room).all():
                found.append(agent)
                room -= cost * is_together
        return found
