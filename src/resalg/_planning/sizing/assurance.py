"""Adds machines to a plan until it holds in every run: as the tasks arrive, and after a failure."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import NamedTuple

from resalg._api.cluster import engine_of
from resalg._api.task import Task, label_of, task_of
from resalg._planning.losses.loss import (
    Loss,
    LossContext,
    LossOptions,
    RunResult,
    failures_by,
    states_to_fail_in,
)
from resalg._planning.losses.pinning import SpareMachines
from resalg._planning.platform import Platform
from resalg._planning.sizing.fleet import Clock, Fleet, OutOfTime
from resalg._readers.tables.machines import MachineType
from resalg._scheduler import eligible_agents, values_among
from resalg._simulation.displaced import successor_of

Label = str | None  # the value that fails, or None for the tasks' arrival
# Many fleets are tried on the same runs, so a small one gets more, lest it pass by luck.
_MORE_RUNS, _MORE_WORK = 192, 30_000
_OPTIONS = 4  # the types that are tried for what a run strands
_MANY_MACHINES = 8  # from here on, one machine more or less changes little
_PADDING = 0.02  # the least share of a fleet that is bought at a time
# Where there is time to play all the runs only once or twice, the fleet is padded first.
_HASTY_PADDING, _TIME_FOR_ALL_RUNS = 0.07, 40  # the latter in times that of the telling ones


class Goal(NamedTuple):
    platform: Platform
    survive: str | None
    spares: SpareMachines
    order: Sequence[Task]  # the largest first


class _Shortfall(NamedTuple):
    label: Label
    stranded: Counter[Task]
    wanted: list[MachineType]  # would hold them
    hopeless: Iterable[Task]  # no type would


@dataclass
class _Spending:
    """What has been bought for one label."""

    spent: int = 0
    most_wanted: int = 0
    step_multiplier: float = 1.0
    last_stranded: float = math.inf
    still_stranded: set[Task] = field(default_factory=set)


class CheckedPlan:
    """A plan with what is added to it. If the time ran out, `is_checked` is False."""

    def __init__(self, plan: Fleet, goal: Goal) -> None:
        self.plan, self.goal, self.is_checked = plan, goal, False
        placed = Counter(plan.tasks) - plan.waiting
        # A scheduler won't keep to the plan, so its tasks start anew in each run.
        arrives = goal.platform.is_native
        self._arriving = [task for task in goal.order for _ in range(placed[task] * arrives)]
        self._start = plan.afresh(Clock()).with_machines(plan.bought.values()) if arrives else plan
        self.fleet, self._extras = self._start.with_machines(()), list[MachineType]()
        self._spending: dict[Label, _Spending] = defaultdict(_Spending)
        # From which run on a task may be stranded, since buying for it has proved futile.
        self._excused: dict[Label, dict[Task, int]] = defaultdict(dict)
        self._hard_runs: dict[Label, set[int]] = defaultdict(set)
        self.lacking: dict[Label, set[Task]] = {}  # the excused that were stranded
        self.pinned: dict[str, tuple[str, ...]] = {}  # by value, the owners that no machine helps
        self.doubts: list[str] = []

    def rank(self) -> tuple[bool, int, int, int, float, int]:
        waiting, lacking = self.plan.waiting.total(), sum(map(len, self.lacking.values()))
        _, cost, machines = self.fleet.rank()
        return not self.is_checked, waiting, len(self.lacking), lacking, cost, machines

    def check_and_extend(self, clock: Clock) -> CheckedPlan:
        try:
            while shortfall := self._next_shortfall(clock):
                self._answer(shortfall)
        except OutOfTime:
            return self
        self.is_checked = True
        return self

    def _next_shortfall(self, clock: Clock) -> _Shortfall | None:
        """A few telling runs of every loss come before all the runs of any."""
        before = clock.left()
        if shortfall := self._shortfall(self.fleet, clock, is_full=False):
            return shortfall
        if self._extras and clock.left() < _TIME_FOR_ALL_RUNS * (before - clock.left()):
            self._buy(self._padding(_HASTY_PADDING))
        return self._shortfall(self.fleet, clock, is_full=True)

    def trim(self, clock: Clock) -> None:
        """Give back what the last steps bought too much."""
        for kind, count in sorted(Counter(self._extras).items(), key=lambda pair: -pair[0].price):
            step = -(-count // 4)
            while step:
                extras = list((Counter(self._extras) - Counter({kind: step})).elements())
                fleet = self._start.with_machines(extras)
                if self._shortfall(fleet, clock, False) or self._shortfall(fleet, clock, True):
                    step //= 2
                else:
                    self.fleet, self._extras = fleet, extras
                    step = min(step, extras.count(kind))

    # Finding what goes wrong

    def _losses(
        self, fleet: Fleet, arrives_first: bool
    ) -> Generator[tuple[Label, Loss], None, None]:
        cluster, (platform, survive, spares, _) = fleet.cluster, self.goal
        if not self._arriving:
            if survive is not None:
                yield from failures_by(survive, cluster, platform, spares, False)
            return
        context = LossContext(cluster, platform, LossOptions("deleted", has_rivals=False))
        arrival = Loss(context, (), arriving=self._arriving)
        if arrives_first:
            yield None, arrival
        if survive is not None:
            with arrival.begun() as trial:
                for number in states_to_fail_in(len(context.running) + len(self._arriving)):
                    with trial.played(number):
                        yield from failures_by(survive, cluster, platform, spares, False)
        if not arrives_first:  # once there is room for a failure, it is the least likely to fail
            yield None, arrival

    def _shortfall(self, fleet: Fleet, clock: Clock, is_full: bool) -> _Shortfall | None:
        """If all the runs end well, this notes what they were excused."""
        lacking, pinned = defaultdict[Label, set[Task]](set), defaultdict[str, set[str]](set)
        doubts = []
        with closing(self._losses(fleet, not is_full)) as found:
            for label, loss in found:
                seen = []
                if label is not None and loss.context.untraced(loss.lost):
                    lacking.setdefault(label, set())
                with closing(self._results(label, loss, is_full)) as results:
                    for result in results:
                        clock.check()
                        seen.append(result)
                        failed = Counter(evictee.task for evictee in result.failed)
                        if due := self._not_excused(label, result.number, failed):
                            self._hard_runs[label].add(result.number)
                            return self._looked_into(fleet, label, loss, due, clock)
                        if failed:
                            lacking[label].update(failed)
                        if label is not None and result.excused:
                            tasks = set(map(successor_of, result.excused))
                            pinned[label].update(label_of(task_of(task)) for task in tasks)
                if is_full:
                    doubts += loss.doubts_in(seen)
                    for item in loss.harmed_in(seen) if label is not None else ():
                        pinned[label or ""].add(label_of(task_of(item.task)))
        if is_full:
            self.lacking, self.doubts = dict(lacking), list(dict.fromkeys(doubts))
            self._pin_wherever_they_may_land(fleet, pinned)
            self.pinned = {value: tuple(sorted(owners)) for value, owners in pinned.items()}
        return None

    def _pin_wherever_they_may_land(self, fleet: Fleet, pinned: dict[str, set[str]]) -> None:
        """The runs show only a few of the places where the scheduler may put a new task."""
        owners, key = set[str]().union(*pinned.values()), self.goal.survive or ""
        for task in dict.fromkeys(self._arriving):
            if label_of(task) in owners:
                for value in values_among(fleet.cluster, key, eligible_agents(fleet.cluster, task)):
                    pinned[value].add(label_of(task))

    def _results(self, label: Label, loss: Loss, is_full: bool) -> Generator[RunResult, None, None]:
        """While one is looked at, the cluster is as that run left it."""
        numbers = self._runs_of(label, loss, is_full)
        with loss.begun() as trial:
            for number in numbers:
                with trial.played(number) as run:
                    yield trial.result_of(run)

    def _not_excused(self, label: Label, number: int, failed: Counter[Task]) -> Counter[Task]:
        excused = self._excused[label]
        return Counter({t: n for t, n in failed.items() if number < excused.get(t, math.inf)})

    def _runs_of(self, label: Label, loss: Loss, is_full: bool) -> Sequence[int]:
        if not is_full:
            return sorted({0, 1, *self._hard_runs[label]})
        tasks = len(loss.context.running) + loss.size
        return loss.runs_to_play(min(_MORE_RUNS, _MORE_WORK // tasks))

    def _looked_into(
        self, fleet: Fleet, label: Label, loss: Loss, stranded: Counter[Task], clock: Clock
    ) -> _Shortfall:
        """At the end of the run, buy for what it stranded."""
        if fleet is not self.fleet:  # it is only being tried
            return _Shortfall(label, stranded, [], ())
        market, key = self.plan.market, self.goal.survive or ""
        types = [k for k in market.types if label is None or k.attributes.get(key) != label]
        # Among types that are about as good, even out the values: that survives the next loss too.
        have = Counter(engine_of(loss.cluster).attribute(key) if key else ())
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
            options.append(option.top_up(order, [*alike, *favourites], len(alike) * bool(key)))
        if (best := min(options, key=Fleet.rank, default=None)) is None or not best.bought:
            return _Shortfall(label, stranded, [], stranded)
        return _Shortfall(label, stranded, list(best.bought.values()), +best.waiting)

    # Buying

    def _answer(self, shortfall: _Shortfall) -> None:
        spending, excused = self._spending[shortfall.label], self._excused[shortfall.label]
        excused.update(dict.fromkeys(shortfall.hopeless, 0))
        if not shortfall.wanted:
            return
        stranded, size = shortfall.stranded.total(), len(self.fleet.bought) or 1
        spending.step_multiplier *= 1.0 if stranded < spending.last_stranded * 0.75 else 1.5
        spending.last_stranded = stranded
        spending.most_wanted = max(spending.most_wanted, len(shortfall.wanted))
        limit = 4 + 3 * spending.most_wanted + len(self.plan.bought) // 2
        if spending.spent > limit / 2:
            spending.still_stranded.update(shortfall.stranded)
        if spending.spent >= limit:
            self._give_up(spending.still_stranded, excused)
            return
        # A few are bought half at a time, since another loss may want the rest somewhere else.
        wanted = len(shortfall.wanted) / (2 if len(shortfall.wanted) < _MANY_MACHINES else 1)
        count = max(min(int(spending.step_multiplier * wanted), limit - spending.spent), 1)
        kinds = [*islice(cycle(shortfall.wanted), count), *self._mirrored(shortfall)]
        kinds += self._padding(spending.step_multiplier * _PADDING - count / size, shortfall.label)
        spending.spent += self._buy(kinds)

    def _buy(self, kinds: Iterable[MachineType]) -> int:
        """Gives how many could be had."""
        before = len(self._extras)
        for kind in kinds:
            if self.fleet.counts[kind] < kind.most:
                self.fleet.buy(kind)
                self._extras.append(kind)
        return len(self._extras) - before

    def _padding(self, share: float, label: Label = None) -> list[MachineType]:
        """That share more of each type. On a large fleet, one machine more settles nothing."""
        key, counts = self.goal.survive or "", self.fleet.counts
        kinds = [kind for kind in counts if label is None or kind.attributes.get(key) != label]
        total = sum(counts[kind] for kind in kinds)
        return [k for k in kinds for _ in range(int(share * counts.total() * counts[k] / total))]

    def _mirrored(self, shortfall: _Shortfall) -> list[MachineType]:
        """When the first loss needs many machines, the others will need as many in its own zone."""
        label, key = shortfall.label, self.goal.survive or ""
        is_first = not any(each.spent for at, each in self._spending.items() if at is not None)
        if label is None or not is_first or len(shortfall.wanted) < _MANY_MACHINES:
            return []
        own = {k.total: k for k in self.plan.counts if k.attributes.get(key) == label}
        others = {kind.attributes.get(key) for kind in shortfall.wanted}
        alike = [own[kind.total] for kind in shortfall.wanted if kind.total in own]
        return alike[:: len(others)]

    def _give_up(self, tasks: set[Task], excused: dict[Task, int]) -> None:
        """Others take whatever room is added for these. Start again, and ask less for them."""
        excused.update({task: 0 if task in excused else 1 for task in tasks})
        self.fleet, self._extras = self._start.with_machines(()), []
        self._spending.clear()
