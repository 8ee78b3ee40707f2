"""Adds machines to a plan until it holds in every run: as the tasks arrive, and after a failure."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import NamedTuple

from resalg._api.internals import attribute_values, label_of, task_of
from resalg._api.task import Task
from resalg._planning import runs
from resalg._planning.losses.loss import Loss, Losses, Terms
from resalg._planning.losses.pinning import Spares
from resalg._planning.losses.survival import failures_by, states_to_fail_in
from resalg._planning.platform import Platform
from resalg._planning.sizing.clock import Clock, OutOfTime
from resalg._planning.sizing.fleet import Fleet
from resalg._readers.tables.machines import MachineType
from resalg._simulation.evacuation import successor_of

Label = str | None  # the value that fails, or None for the tasks' arrival
# Many fleets are tried on the same runs, so a small one gets more, lest it pass by luck.
_MORE_RUNS, _MORE_WORK = 192, 30_000
_OPTIONS = 4  # the types that are tried for what a run strands
_LEAST_SHARE = 0.01  # of a large fleet, that is bought at a time


class Goal(NamedTuple):
    platform: Platform
    survive: str | None
    spares: Spares
    order: Sequence[Task]  # the largest first


class _Trouble(NamedTuple):
    label: Label
    stranded: Counter[Task]
    wanted: list[MachineType]  # would hold them
    hopeless: Iterable[Task]  # no type would


@dataclass
class _Effort:
    """What has been bought for one label."""

    spent: int = 0
    most_wanted: int = 0
    boldness: float = 1.0
    last_stranded: float = math.inf
    stubborn: set[Task] = field(default_factory=set)


class Assured:
    """A plan with what is added to it. If the time ran out, `is_checked` is False."""

    def __init__(self, plan: Fleet, goal: Goal) -> None:
        self.plan, self.goal, self.is_checked = plan, goal, False
        placed = Counter(plan.tasks) - plan.waiting
        # A scheduler won't keep to the plan, so its tasks start anew in each run.
        arrives = goal.platform.is_native
        self._arriving = [task for task in goal.order for _ in range(placed[task] * arrives)]
        self._start = plan.afresh(Clock()).with_machines(plan.bought.values()) if arrives else plan
        self.fleet, self._extras = self._start.with_machines(()), list[MachineType]()
        self._efforts: dict[Label, _Effort] = defaultdict(_Effort)
        # From which run on a task may be stranded, since buying for it has proved futile.
        self._excused: dict[Label, dict[Task, int]] = defaultdict(dict)
        self._hard_runs: dict[Label, set[int]] = defaultdict(set)
        self.lacking: dict[Label, set[Task]] = {}  # the excused that were stranded
        self.pinned: dict[str, tuple[str, ...]] = {}  # by value, their owners

    def rank(self) -> tuple[bool, int, int, int, float, int]:
        waiting, lacking = self.plan.waiting.total(), sum(map(len, self.lacking.values()))
        _, cost, machines = self.fleet.rank()
        return not self.is_checked, waiting, len(self.lacking), lacking, cost, machines

    def secure(self, clock: Clock) -> Assured:
        try:
            while trouble := self._trouble(self.fleet, clock, is_answered=True):
                self._answer(trouble)
        except OutOfTime:
            return self
        self.is_checked = True
        return self

    def trim(self, clock: Clock) -> None:
        """Give back what the last steps bought too much."""
        for kind, count in sorted(Counter(self._extras).items(), key=lambda pair: -pair[0].price):
            step = -(-count // 4)
            while step:
                extras = list((Counter(self._extras) - Counter({kind: step})).elements())
                if self._trouble(fleet := self._start.with_machines(extras), clock, False):
                    step //= 2
                else:
                    self.fleet, self._extras = fleet, extras
                    step = min(step, extras.count(kind))

    # Finding what goes wrong

    def _losses(self, fleet: Fleet) -> Generator[tuple[Label, Loss], None, None]:
        cluster, (platform, survive, spares, _) = fleet.cluster, self.goal
        if not self._arriving:
            if survive is not None:
                yield from failures_by(survive, cluster, platform, spares, False)
            return
        losses = Losses(cluster, platform, Terms("deleted", has_rivals=False))
        yield None, (arrival := Loss(losses, (), arriving=self._arriving))
        if survive is not None:
            with arrival.begun() as playing:
                for number in states_to_fail_in(len(losses.running) + len(self._arriving)):
                    with playing.played(number):
                        yield from failures_by(survive, cluster, platform, spares, False)

    def _trouble(self, fleet: Fleet, clock: Clock, is_answered: bool) -> _Trouble | None:
        """A few telling runs of every loss come before all the runs of any."""
        for is_full in (False, True):
            lacking, pinned = defaultdict[Label, set[Task]](set), defaultdict[str, set[str]](set)
            with closing(self._losses(fleet)) as losses:
                for label, loss in losses:
                    if label is not None and loss.losses.untraced(loss.lost):
                        lacking[label] = set()
                    numbers, excused = self._runs_of(label, loss, is_full), self._excused[label]
                    with loss.begun() as playing:
                        for number in numbers:
                            clock.check()
                            with playing.played(number) as run:
                                ending = playing.ending_of(run)
                                failed = Counter(task_of(successor_of(m)) for m in ending.failed)
                                due = {
                                    t: n
                                    for t, n in failed.items()
                                    if number < excused.get(t, math.inf)
                                }
                                if due:
                                    self._hard_runs[label].add(number)
                                    return self._looked_into(
                                        label, loss, Counter(due), clock, is_answered
                                    )
                            if failed:
                                lacking[label].update(failed)
                            if label is not None and ending.excused:
                                tasks = {successor_of(mover) for mover in ending.excused}
                                pinned[label].update(label_of(task_of(task)) for task in tasks)
        self.lacking = dict(lacking)
        self.pinned = {value: tuple(sorted(owners)) for value, owners in pinned.items()}
        return None

    def _runs_of(self, label: Label, loss: Loss, is_full: bool) -> Sequence[int]:
        more = min(_MORE_RUNS, _MORE_WORK // (len(loss.losses.running) + loss.size))
        if len(numbers := loss.runs_to_play(more)) == 1 or is_full:
            return numbers
        return sorted({*range(len(runs.MANNERS) // 2), *self._hard_runs[label]})

    def _looked_into(
        self, label: Label, loss: Loss, stranded: Counter[Task], clock: Clock, is_answered: bool
    ) -> _Trouble:
        """At the end of the run, buy for what it stranded."""
        if not is_answered:
            return _Trouble(label, stranded, [], ())
        market, key = self.plan.market, self.goal.survive or ""
        types = [k for k in market.types if label is None or k.attributes.get(key) != label]
        # Among types that are about as good, even out the values: that survives the next loss too.
        have = Counter(attribute_values(loss.cluster, key) if key else ())
        estimates = market.estimates(stranded)
        favourites = sorted(types, key=lambda k: (estimates[k], have[k.attributes.get(key)]))
        sizes = list(dict.fromkeys(kind.total for kind in favourites))[:_OPTIONS]
        order, options = [task for task in self.goal.order if task in stranded], []
        order += [task for task in stranded if task not in self.plan.tasks]
        for size in sizes:
            alike = [kind for kind in favourites if kind.total == size]
            alike.sort(key=lambda kind: have[kind.attributes.get(key)])
            option = Fleet(loss.cluster, market, stranded, clock)
            option.among, option.counts = loss.survivors, self.fleet.counts.copy()
            options.append(option.top_up(order, [*alike, *favourites]))
        if (best := min(options, key=Fleet.rank, default=None)) is None or not best.bought:
            return _Trouble(label, stranded, [], stranded)
        return _Trouble(label, stranded, list(best.bought.values()), +best.waiting)

    # Buying

    def _answer(self, trouble: _Trouble) -> None:
        effort, excused = self._efforts[trouble.label], self._excused[trouble.label]
        excused.update(dict.fromkeys(trouble.hopeless, 0))
        if not trouble.wanted:
            return
        stranded, size = trouble.stranded.total(), len(self.fleet.bought)
        effort.boldness *= 1.0 if stranded < effort.last_stranded * 0.75 else 1.5
        effort.last_stranded = stranded
        effort.most_wanted = max(effort.most_wanted, len(trouble.wanted))
        limit = 4 + 3 * effort.most_wanted + len(self.plan.bought) // 2
        if effort.spent > limit / 2:
            effort.stubborn.update(trouble.stranded)
        if effort.spent >= limit:
            self._give_up(effort.stubborn, excused)
            return
        # Half at a time, so that the next half may go to another zone.
        count = effort.boldness * max(len(trouble.wanted) / 2, _LEAST_SHARE * size)
        for kind in islice(cycle(trouble.wanted), max(min(int(count), limit - effort.spent), 1)):
            if self.fleet.counts[kind] < kind.most:
                self.fleet.buy(kind)
                self._extras.append(kind)
                effort.spent += 1

    def _give_up(self, tasks: set[Task], excused: dict[Task, int]) -> None:
        """Others take whatever room is added for these. Start again, and ask less for them."""
        excused.update({task: 0 if task in excused else 1 for task in tasks})
        self.fleet, self._extras = self._start.with_machines(()), []
        self._efforts.clear()
