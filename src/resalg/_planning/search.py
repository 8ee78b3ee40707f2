"""A search that tries every way to start a few tasks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import reduce
from operator import and_

import numpy as np

from resalg._api.cluster import Cluster, Flags
from resalg._api.questions import tests_of
from resalg._api.task import Task, has_liftable_rule, rules_of
from resalg._scheduler import order_among

MAX_SEARCHED_TASKS = 40
SEARCH_WORK = 4_000_000  # steps of the search, times the cluster's size and then some


class _OutOfSteps(Exception):
    pass


class Search:
    """Every agent for every task, and every order where rules or resources make that matter.

    Like the proofs, its "no" holds only if no hold gives way to the tasks.
    """

    def __init__(
        self, cluster: Cluster, counts: Mapping[Task, int], among: Flags, share: float = 1.0
    ) -> None:
        """It may do such a `share` of the usual work."""
        self.cluster, self.left, self.among = cluster, Counter(counts), among
        self.steps = int(SEARCH_WORK * share) // (len(cluster) + 200)
        self.starts: list[tuple[Task, str]] = []
        self.outcomes: list[Hashable] = []  # of each start: all that it changed
        self.seen: set[Hashable] = set()
        self.ordered: set[Task] = set()  # the tasks that are tried in every order, before the rest

    def run(self) -> bool | None:
        """Whether all can start, with the way left in `starts`; None if that isn't settled."""
        if self.left.total() > MAX_SEARCHED_TASKS:
            return None
        tasks = list(self.left)
        by_resources, is_complete = order_among(self.cluster, tasks)
        self.ordered = {task for task, matters in zip(tasks, by_resources, strict=True) if matters}
        for task in tasks:
            for rule in rules_of(task):
                if not rule.ignores_order:
                    self.ordered.update([task], filter(rule.counts, tasks))
        try:
            return self._goes_on() or (False if is_complete else None)
        except _OutOfSteps:
            return None

    def _goes_on(self) -> bool:
        if not (waiting := [task for task, count in self.left.items() if count]):
            return True
        if (state := frozenset(Counter(self.outcomes).items())) in self.seen:
            return False
        self.seen.add(state)
        self.steps -= len(waiting)
        if self.steps < 0:
            raise _OutOfSteps
        options = {
            task: np.flatnonzero(self.cluster.fits(task, among=self.among)) for task in waiting
        }
        if any(not len(options[task]) and self._is_stuck(task) for task in waiting):
            return False
        waiting.sort(key=lambda task: len(options[task]))
        for task in [task for task in waiting if task in self.ordered] or waiting[:1]:
            for position in options[task].tolist():
                if self._works(task, self.cluster.ids[position]):
                    return True
        return False

    def _is_stuck(self, task: Task) -> bool:
        """For a task that fits nowhere now: whether no other start could change that."""
        if not has_liftable_rule(task):
            return True
        lasting = [
            test.passing for test in tests_of(self.cluster, task) if not test.reason.may_lift
        ]
        return not reduce(and_, lasting, self.among).any()

    def _works(self, task: Task, agent: str) -> bool:
        self.left[task] -= 1
        self.starts.append((task, agent))
        with self.cluster.trial():
            running = self.cluster.start(task, on=agent)
            assert running is not None
            self.outcomes.append((task, agent, running.taken, running.devices))
            if self._goes_on():
                return True
        self.outcomes.pop()
        self.starts.pop()
        self.left[task] += 1
        return False
