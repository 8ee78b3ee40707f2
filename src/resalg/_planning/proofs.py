"""Proofs that some tasks can't all start, and a search that tries every way on small cases.

The cluster is as it is once the tasks have left, and `among` marks the agents that remain.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import reduce
from operator import and_

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.internals import (
    Bound,
    Flags,
    Rule,
    changed,
    facts_of,
    rules_of,
    selector_in,
    steady_amounts,
    tests_of,
    under,
)
from resalg._api.task import Task
from resalg._core import Quantities, Request
from resalg._errors import ResourceError

MAX_SEARCHED_TASKS = 40
SEARCH_WORK = 4_000_000  # steps of the search, times the cluster's size and then some


def exceeds_the_room(cluster: Cluster, demand: Mapping[str, int], among: Flags) -> bool:
    """Pooled. The margin is for the rounding of the sums."""
    return any(
        amount / 1000 > cluster.column(name)[among].sum() * (1 + 1e-9) + 1e-6
        for name, amount in demand.items()
    )


def demand_of(cluster: Cluster, counts: Mapping[Task, int]) -> Counter[str]:
    """In thousandths."""
    demand: Counter[str] = Counter()
    for task, count in counts.items():
        for name, amount in steady_amounts(cluster, task).items():
            demand[name] += amount * count
    return demand


def _relaxations(family: list[Task], everyone: list[Task]) -> Iterator[list[Rule]]:
    """Lists of the family's rules under which `capacity` is the most that could ever start."""
    members = set(family)
    others = [task for task in everyone if task not in members]
    bounds = {rule: rule.bound(family, others) for rule in rules_of(family[0])}
    together = [rule for rule, bound in bounds.items() if bound == Bound.BOUND]
    yield together
    yield from ([*together, rule] for rule, bound in bounds.items() if bound == Bound.BOUND_ALONE)


def _likeness(task: Task) -> Hashable:
    return selector_in(task), task.tolerate, rules_of(task), task.namespace, task.priority


def _too_many(
    cluster: Cluster, stand_in: Task, count: int, rules: list[Rule], among: Flags
) -> bool:
    try:
        copies = cluster.capacity(under(stand_in, rules), among=among)
    except (ResourceError, OverflowError):  # there is no end to them
        return False
    return bool(np.minimum(copies, count).sum() < count)


def is_short(
    cluster: Cluster, counts: Mapping[Task, int], suspects: list[Task], among: Flags
) -> bool:
    """`suspects` are the tasks that were left over in some attempt."""
    if exceeds_the_room(cluster, demand_of(cluster, counts), among):
        return True
    everyone, families = list(counts), defaultdict(list)
    for task in everyone:
        families[_likeness(task)].append(task)
    for task in suspects:
        if any(
            _too_many(cluster, task, counts[task], rules, among)
            for rules in _relaxations([task], everyone)
        ):
            return True
    for family in {id(f): f for f in (families[_likeness(task)] for task in suspects)}.values():
        # The stand-in has one member's labels, so running tasks must keep all away alike.
        if (
            len(family) > 1
            and family[0].rules
            and _are_plain_amounts(family)
            and _look_alike(cluster, family)
        ):
            least: Quantities = reduce(and_, (task.request.quantities() for task in family))
            stand_in = _asking(family[0], Request(least))
            count = sum(counts[task] for task in family)
            if any(
                _too_many(cluster, stand_in, count, r, among)
                for r in _relaxations(family, everyone)
            ):
                return True
    return False


def _are_plain_amounts(family: list[Task]) -> bool:
    return all(
        task.request == Request(task.request.quantities()) and not task.shares for task in family
    )


def _asking(task: Task, request: Request) -> Task:
    """With another request, and without its volumes."""
    return changed(task, request, facts_of(task)._replace(volumes=()))


def _look_alike(cluster: Cluster, family: list[Task]) -> bool:
    """Whether the rules of running tasks leave each of them the same agents."""
    admitted = (cluster.fits(under(_asking(task, Request()), ())) for task in family)
    return len({flags.tobytes() for flags in admitted}) == 1


class _OutOfSteps(Exception):
    pass


class Search:
    """Every agent for every task, and every order where the rules make that matter."""

    def __init__(self, cluster: Cluster, counts: Mapping[Task, int], among: Flags) -> None:
        self.cluster, self.left, self.among = cluster, Counter(counts), among
        self.steps = SEARCH_WORK // (len(cluster) + 200)
        self.seen: set[frozenset[tuple[tuple[Task, str], int]]] = set()
        self.starts: list[tuple[Task, str]] = []
        ordering = [
            (rule, task) for task in counts for rule in rules_of(task) if not rule.ignores_order
        ]
        self.loosening = {task for rule, task in ordering if rule.reason.may_lift}
        self.ordered = {
            other
            for other in counts
            if any(other is task or rule.counts(other) for rule, task in ordering)
        }

    def run(self) -> bool | None:
        """Whether all can start, with the way left in `starts`; None if it had to give up."""
        try:
            return self._goes_on() if self.left.total() <= MAX_SEARCHED_TASKS else None
        except _OutOfSteps:
            return None

    def _goes_on(self) -> bool:
        if not (waiting := [task for task, count in self.left.items() if count]):
            return True
        if (state := frozenset(Counter(self.starts).items())) in self.seen:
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
        if task not in self.loosening:
            return True
        tests = tests_of(self.cluster, task)
        lasting = [test.passing for test in tests if not test.reason.may_lift]
        return not reduce(and_, lasting, self.among).any()

    def _works(self, task: Task, agent: str) -> bool:
        self.left[task] -= 1
        self.starts.append((task, agent))
        with self.cluster.trial():
            self.cluster.start(task, on=agent)
            if self._goes_on():
                return True
        self.starts.pop()
        self.left[task] += 1
        return False
