"""Proofs that some tasks can't all start, and a search that tries every way on small cases.

The cluster is as it is once the tasks have left, and `among` marks the agents that remain.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.internals import Flags, completed, selector_in
from resalg._api.rules import MAX_COUNT, Apart, AtMost, HostPort, Near, Rule, RuleByDomain, Spread
from resalg._api.task import Task
from resalg._core import Quantities, Request
from resalg._errors import ResourceError

MAX_SEARCHED_TASKS = 40
SEARCH_WORK = 4_000_000  # steps of the search, times the cluster's size and then some


def exceeds_the_room(cluster: Cluster, demand: Mapping[str, float], among: Flags) -> bool:
    """Pooled. The margin is for the rounding of the sums."""
    return any(
        amount > cluster.column(name)[among].sum() * (1 + 1e-9) + 1e-6
        for name, amount in demand.items()
    )


def demand_of(cluster: Cluster, counts: Mapping[Task, int]) -> Counter[str]:
    demand: Counter[str] = Counter()
    for task, count in counts.items():
        request = completed(cluster, task)
        for name, amount in request.quantities().items():
            demand[name] += 0 if name in request._revocable_names() else amount * count  # type: ignore[assignment]
    return demand


def _counts(rule: RuleByDomain, holder: Task, other: Task) -> bool:
    return rule._sought(holder.labels, holder.namespace).has(other._peer)


def _relaxations(family: list[Task], everyone: list[Task]) -> Iterator[list[Rule]]:
    """Lists of the family's rules under which `capacity` is the most that could ever start.

    Other tasks only take room, unless a Spread or a Near counts them. Rules by agent go together,
    but first fit needn't be best under several by domain, so each list has one of those.
    """
    first, members = family[0], set(family)
    by_agent: list[Rule] = [rule for rule in first.rules if isinstance(rule, HostPort)]
    by_domain: list[Rule] = []
    for rule in first.rules:
        if not isinstance(rule, RuleByDomain):
            continue
        if len({_counts(rule, first, task) for task in family}) > 1:
            continue
        if isinstance(rule, (Apart, AtMost)):
            (by_agent if rule.key is None else by_domain).append(rule)
        elif not any(_counts(rule, first, task) for task in everyone if task not in members):
            by_domain.append(rule)
    nears = [rule for rule in first.rules if isinstance(rule, Near)]
    if all(rule in by_domain and not _counts(rule, first, first) for rule in nears):
        by_agent += nears
    # A spread's agents must have the keys of all the task's spreads, so the others stay, slack.
    slack = [replace(rule, max_skew=MAX_COUNT) for rule in first.rules if isinstance(rule, Spread)]
    yield by_agent
    for rule in by_domain:
        if isinstance(rule, Spread):
            yield [*by_agent, rule, *(other for other in slack if other.key != rule.key)]
        elif not isinstance(rule, Near):
            yield [*by_agent, rule]


def _likeness(task: Task) -> Hashable:
    own_labels = any(getattr(rule, "of", "") is None for rule in task.rules)
    labels = task.labels if own_labels else None
    return selector_in(task), task.tolerate, task.rules, task.namespace, task.priority, labels


def _too_many(
    cluster: Cluster, stand_in: Task, count: int, rules: list[Rule], among: Flags
) -> bool:
    try:
        copies = cluster.capacity(stand_in._replace(rules=rules), among=among)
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
            stand_in = family[0]._replace(Request(least), family[0]._facts._replace(volumes=()))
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


def _look_alike(cluster: Cluster, family: list[Task]) -> bool:
    """Whether the same running tasks keep each of them away."""

    def barred(task: Task) -> list[bytes]:
        verdicts = cluster._engine.verdicts(task)
        return sorted(flags.tobytes() for reason, _, flags in verdicts if reason == "anti-affinity")

    return all(barred(task) == barred(family[0]) for task in family[1:])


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
            (rule, task)
            for task in counts
            for rule in task.rules
            if isinstance(rule, (Spread, Near, AtMost))
        ]
        self.loosening = {task for rule, task in ordering if not isinstance(rule, AtMost)}
        self.ordered = {
            other
            for other in counts
            if any(other is task or _counts(rule, task, other) for rule, task in ordering)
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
        verdicts = self.cluster._engine.verdicts(task)
        lasting = [flags for reason, _, flags in verdicts if reason not in ("spread", "affinity")]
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
