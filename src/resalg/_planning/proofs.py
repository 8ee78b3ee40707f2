"""Proofs that some tasks can't all start.

The cluster is as it is once the tasks have left, and `among` marks the agents that remain. Each
proof assumes that a start only ever uses room up, so first stop the holds that the tasks could end.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Set
from functools import reduce
from operator import and_

import numpy as np

from resalg._api.cluster import Cluster, Flags
from resalg._api.questions import steady_amounts, tests_of
from resalg._api.rules import bound
from resalg._api.task import (
    Task,
    changed,
    facts_of,
    has_liftable_rule,
    is_plain,
    rules_of,
    selector_in,
    task_of,
    under,
)
from resalg._core import Quantities, Request
from resalg._errors import ResourceError
from resalg._ledger import Running
from resalg._scheduler import Bound, BoundRule, is_monotone, order_among

MAX_SEARCHED_TASKS = 40  # with more, the search hardly ever ends within its work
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


def without_liftable_rules(task: Task) -> Task:
    """Without those whose refusal can end when another task starts."""
    pairs = ((rule, bound([rule], task.labels, task.namespace)[0]) for rule in task.rules)
    return changed(task, rules=[rule for rule, made in pairs if not made.reason.may_lift])


def relaxed_for(counts: Mapping[Task, int], passing: Collection[Task]) -> Counter[Task]:
    """Less the rules that may have let a task in because of one that has since come or gone."""
    relaxed = Counter[Task]()
    for task, count in counts.items():
        liftable = [rule for rule in rules_of(task) if rule.reason.may_lift]
        is_moot = any(rule.counts(other) for rule in liftable for other in passing)
        relaxed[without_liftable_rules(task) if is_moot else task] += count
    return relaxed


def _relaxations(family: list[Task], everyone: list[Task]) -> Iterator[list[BoundRule]]:
    """Lists of the family's rules under which `capacity` is the most that could ever start."""
    members = set(family)
    others = [task for task in everyone if task not in members]
    bounds = {rule: rule.bound(family, others) for rule in rules_of(family[0])}
    together = [rule for rule, bound in bounds.items() if bound == Bound.BOUND]
    yield together
    yield from ([*together, rule] for rule, bound in bounds.items() if bound == Bound.BOUND_ALONE)


def _likeness(task: Task) -> Hashable:
    return selector_in(task), task.tolerate, rules_of(task), task.namespace


def _too_many(
    cluster: Cluster, stand_in: Task, count: int, rules: list[BoundRule], among: Flags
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
    everyone = list(counts)
    for family, stand_in in _stand_ins(cluster, everyone, suspects):
        count = sum(counts[task] for task in family)
        for rules in _relaxations(family, everyone):
            if _too_many(cluster, stand_in, count, rules, among):
                return True
    return False


def _stand_ins(
    cluster: Cluster, everyone: list[Task], suspects: list[Task]
) -> Iterator[tuple[list[Task], Task]]:
    """Families of tasks, each with a task that fits wherever any of its members does.

    First comes each suspect alone, and then each with the tasks that have the same rules.
    """
    yield from (([task], task) for task in suspects if is_monotone(task.request))
    families = defaultdict(list)
    for task in everyone:
        families[_likeness(task)].append(task)
    for likeness in dict.fromkeys(map(_likeness, suspects)):
        family = families[likeness]
        if len(family) == 1 or not family[0].rules or not all(map(is_plain, family)):
            continue
        if _look_alike(cluster, family):  # since the stand-in has just one member's labels
            least: Quantities = reduce(and_, (task.request.quantities() for task in family))
            yield family, _asking(family[0], Request(least))


def _asking(task: Task, request: Request) -> Task:
    """With another request, and without its volumes."""
    return changed(task, request, facts_of(task)._replace(volumes=()))


def _look_alike(cluster: Cluster, family: list[Task]) -> bool:
    """Whether the rules of running tasks leave each of them the same agents."""
    admitted = (cluster.fits(under(_asking(task, Request()), ())) for task in family)
    return len({flags.tobytes() for flags in admitted}) == 1


def without_those_going(
    cluster: Cluster, counts: Mapping[Task, int], going: Iterable[Running], passing: Set[Task]
) -> tuple[dict[Task, int], bool]:
    """Within a trial, stop the tasks that could go, so that a proof errs only towards room.

    Gives the tasks that must start, as relaxed, and whether any of this made a difference.
    """
    gone = {running.id: running for running in going}
    cluster.stop(gone.values())
    # A rule may have let a task in because of one of these, which has since come or gone.
    starting = relaxed_for(counts, {*passing, *map(task_of, {r.task for r in gone.values()})})
    return starting, bool(gone) or starting != counts


class _OutOfSteps(Exception):
    pass


class ExhaustiveSearch:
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
        options = {t: np.flatnonzero(self.cluster.fits(t, among=self.among)) for t in waiting}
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
        lasting = [t.passing for t in tests_of(self.cluster, task) if not t.reason.may_lift]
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
