"""One run of a drain or a failure: tasks leave in waves, and the scheduler starts their successors.

A wave is placed in one call, so that a zone of 50,000 tasks can be played many times.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from resalg._api.cluster import Cluster, Flags
from resalg._api.questions import feasible_ignoring_counts, tests_of
from resalg._api.task import Task, facts_of, task_of
from resalg._core import Request
from resalg._ledger import Running
from resalg._scheduler import end_all, start_each
from resalg._simulation.displaced import Budget, DisplacedTask, EvictionRule, successor_of
from resalg._simulation.scheduler import SchedulerStyle, SimulatedScheduler

MOST_AGENTS_TO_SEARCH = 100  # past this, a task preempts only where its wider rules pass already
MANY_EVICTEES = 250  # past this, the copies of a task that has failed wait for the next round
# A run draws one of each. Many waves and any order are likeliest, so they are listed more often.
_WAVES = (1, 2, 4, 32, 32)
_ORDERS = ("any", "any", "any", "by task", "by task", "by agent", "by agent", "smallest first")


@dataclass(frozen=True)
class LossSetup:
    """What every run of one event shares."""

    cluster: Cluster
    among: Flags  # the agents that remain
    evictees: Sequence[DisplacedTask]  # by priority
    rivals: Collection[DisplacedTask]  # they wait already, and may go on waiting
    have_left: bool  # the evictees, before the run begins
    most_waves: int  # that can make a difference
    start_by_priority: bool
    lowest_priority: float  # that could be preempted
    has_budget: Callable[[Task], bool]
    rule_for_victim: Callable[[Running], EvictionRule]
    _sizes: dict[Any, float] = field(default_factory=dict)

    def size_of(self, evictee: DisplacedTask) -> float:
        if not self._sizes:
            total = self.cluster.total()
            tasks = {each.eviction.successor for each in (*self.evictees, *self.rivals)}
            for task in tasks:
                amounts = None if task is None else task_of(task).request.quantities()
                self._sizes[task] = amounts.dominant_share(total) if amounts else 0.0
        return self._sizes[evictee.eviction.successor]


def take_away(cluster: Cluster, evictees: Sequence[DisplacedTask], linger: bool = False) -> None:
    leaving = [each for each in evictees if each.running is not None and each.eviction.leaves]
    handles: list[Any] = [evictee.running for evictee in leaving]
    rules = (evictee.eviction for evictee in leaving)
    copies = [rule.stuck_copy or (rule.terminating_copy if linger else None) for rule in rules]
    end_all(cluster, handles, copies)


class Evacuation(SimulatedScheduler):
    """Run 0 goes by priority, and evicts as many at once as it may."""

    def __init__(self, setup: LossSetup, number: int, style: SchedulerStyle) -> None:
        super().__init__(setup.cluster, setup.among, setup.has_budget, number, style)
        self.setup, self.number = setup, number
        self.started: dict[DisplacedTask, Running] = {}  # in order
        self.stranded: list[DisplacedTask] = []
        self.preempted: list[DisplacedTask] = []
        self.blocked: list[DisplacedTask] = []  # refused by a budget to the end, and then forced
        self._queue: list[DisplacedTask] = []  # the next is last
        self._waiting: list[DisplacedTask] = []
        self._parked: dict[Budget, list[DisplacedTask]] = defaultdict(list)
        self._spent: dict[Budget, int] = defaultdict(int)
        self._refused = set[Task | Request]() if len(setup.evictees) > MANY_EVICTEES else None
        self._by_id: dict[int, DisplacedTask] | None = None  # `started`, once one is preempted

    def play(self) -> None:
        queue = self._queue = self._in_order()[::-1]
        waves = min(self.chance.choice(_WAVES), self.setup.most_waves) if self.number else 1
        size = -(-len(queue) // waves)
        while queue or self._waiting or any(self._parked.values()):
            while queue:
                wave = queue[: -size - 1 : -1]
                del queue[-size:]
                going = [each for each in wave if not each.eviction.budgets or self._may_go(each)]
                self._bind(self._evicted(going))
            waiting, self._waiting = self._waiting, []
            if self._refused:
                self._refused.clear()
            if not self._bind(waiting) and not self._unpark():
                break
        self._settle_with_rivals()

    def _in_order(self) -> list[DisplacedTask]:
        evictees, chance = [*self.setup.evictees, *self.setup.rivals], self.chance
        if not self.number:
            return evictees
        draw = chance.random
        evictees.sort(key=lambda _: draw())  # quicker than `shuffle`
        order, turns = chance.choice(_ORDERS), defaultdict[object, float](draw)
        if order == "by task":
            evictees.sort(key=lambda evictee: turns[evictee.eviction.successor])
        elif order == "by agent":
            evictees.sort(key=lambda evictee: turns[evictee.running and evictee.running.agent])
        elif order == "smallest first":
            evictees.sort(key=self.setup.size_of)
        if self.setup.start_by_priority:
            priorities = sorted({evictee.priority for evictee in evictees})
            evictees.sort(key=lambda evictee: self._turn_of(evictee, priorities), reverse=True)
        return evictees

    def _turn_of(self, evictee: DisplacedTask, priorities: Sequence[int]) -> int:
        """A task that can't preempt may be backing off when room comes, and so start late."""
        task, own = evictee.eviction.successor, evictee.priority
        if not isinstance(task, Task) or facts_of(task).preempts:
            return own
        return self.chance.choice([priority for priority in priorities if priority <= own])

    # Evictions

    def _may_go(self, evictee: DisplacedTask) -> bool:
        """Charge its budgets, or else park it."""
        eviction = evictee.eviction
        for budget in eviction.budgets:
            if budget.spare - self._spent[budget] < eviction.needs:
                self._parked[budget].append(evictee)
                return False
        self._spend(eviction, 1)
        return True

    def _spend(self, eviction: EvictionRule, amount: int) -> None:
        for budget in eviction.budgets if eviction.is_healthy else ():
            self._spent[budget] += amount
            if amount < 0 and self._parked[budget]:
                self._queue.append(self._parked[budget].pop())

    def _unpark(self) -> bool:
        """Once nothing else moves. If no budget gives way, force them all, to see if they fit."""
        parked = [evictee for evictees in self._parked.values() for evictee in evictees]
        self._parked.clear()
        if not (going := [evictee for evictee in parked if self._may_go(evictee)]):
            self._parked.clear()
            self.blocked += parked
            going = parked
        self._bind(self._evicted(going))
        return bool(going)

    def _evicted(self, evictees: list[DisplacedTask]) -> list[DisplacedTask]:
        """Gives those whose successors now wait."""
        if not self.setup.have_left:
            take_away(self.cluster, evictees, linger=self.number % 2 == 1)
        return self._replaced(evictees)

    def _replaced(self, evictees: list[DisplacedTask]) -> list[DisplacedTask]:
        replaced = (each for each in evictees if each.eviction.successor is not None)
        waiting = [each for each in replaced if each.eviction.pin is None]
        if len(waiting) < len(evictees):
            self.stranded += [evictee for evictee in evictees if evictee.eviction.pin]
        return waiting

    # The scheduler

    def _bind(self, evictees: list[DisplacedTask]) -> bool:
        """Returns whether any started. The others wait."""
        if not evictees:
            return False
        tasks = list(map(successor_of, evictees))
        handles = start_each(self.cluster, tasks, self.policy, self.among, self._refused)
        failed, started = [], self.started
        for evictee, running in zip(evictees, handles, strict=True):
            if running is None:
                failed.append(evictee)
            elif evictee.eviction.budgets or self._by_id is not None:
                self._note_start(evictee, running)
            else:
                started[evictee] = running
        hopeless = set[Task]()
        unhelped = [evictee for evictee in failed if not self._preempts(evictee, hopeless)]
        self._waiting += unhelped
        return len(unhelped) < len(evictees)

    def _note_start(self, evictee: DisplacedTask, running: Running) -> None:
        self.started[evictee] = running
        if self._by_id is not None:
            self._by_id[running.id] = evictee
        if evictee.eviction.pays_back:
            self._spend(evictee.eviction, -1)

    def _preempts(self, evictee: DisplacedTask, hopeless: set[Task]) -> bool:
        if not evictee.eviction.preempts or evictee.priority <= self.setup.lowest_priority:
            return False
        if (task := evictee.task) in hopeless:
            return False
        running = self.bind(task, None) if self._refused else None  # it may not have been tried
        if running is None and (among := self._worth_trying(task)).any():
            running = self.preempt(task, among)
        if running is None:
            hopeless.add(task)
        else:
            self._note_start(evictee, running)
        return running is not None

    def _worth_trying(self, task: Task) -> Flags:
        """The agents to preempt on. On a large cluster, only those that its wider rules admit.

        Otherwise the search would stop every lower task on each of the others, mostly in vain.
        """
        among = self.setup.among
        if len(among) > MOST_AGENTS_TO_SEARCH and task.rules:
            wide = {count.key for count in feasible_ignoring_counts(self.cluster, task)[1]} - {None}
            for test in tests_of(self.cluster, task):
                if test.reason.may_lift or test.key in wide:
                    among = among & test.passing
        return among

    def note_preempted(self, victim: Running) -> None:
        if self._by_id is None:
            self._by_id = {running.id: evictee for evictee, running in self.started.items()}
        if (evictee := self._by_id.get(victim.id)) is None:
            evictee = DisplacedTask(victim, self.setup.rule_for_victim(victim))
        if self.started.pop(evictee, None) is None and evictee.eviction.successor is not None:
            self.preempted.append(evictee)
        self._spend(evictee.eviction, 1)
        self._waiting += self._replaced([evictee])

    def _settle_with_rivals(self) -> None:
        """A rival that took the place of an equal task leaves as many running as there were."""
        rivals, stand_ins = self.setup.rivals, defaultdict(list)
        for rival in rivals:
            if running := self.started.pop(rival, None):
                stand_ins[rival.eviction.successor].append(running)
        for evictee in self._waiting:
            if evictee not in rivals and stand_ins[evictee.eviction.successor]:
                self.started[evictee] = stand_ins[evictee.eviction.successor].pop()
            elif evictee not in rivals:
                self.stranded.append(evictee)
