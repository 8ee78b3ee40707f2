"""One run of a drain or a failure: tasks leave in waves, and the scheduler starts their successors.

A wave is placed in one call, so that a zone of 50,000 tasks can be played many times.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from resalg._api.cluster import Cluster, Flags
from resalg._api.questions import leeway_of, tests_of
from resalg._api.task import Task, facts_of, task_of
from resalg._core import Request
from resalg._ledger import Running
from resalg._scheduler import end_all, start_each
from resalg._simulation.loss import Budget, Fate, Mover
from resalg._simulation.scheduler import Manner, Scheduler

MANY_AGENTS = 100  # past this, a task preempts only where its rules between agents pass already
MANY_MOVERS = 250  # past this, the copies of a task that has failed wait for the next round
_WAVES = (1, 2, 4, 32, 32)
_ORDERS = ("any", "any", "any", "by task", "by task", "by agent", "by agent", "smallest first")


@dataclass(frozen=True)
class Script:
    """What every run of one event shares."""

    cluster: Cluster
    among: Flags  # the agents that remain
    movers: Sequence[Mover]  # by priority
    rivals: Collection[Mover]  # they wait already, and may go on waiting
    have_left: bool  # the movers, before the run begins
    most_waves: int  # that can make a difference
    start_by_priority: bool
    lowest_priority: float  # that could be preempted
    has_budget: Callable[[Task], bool]
    fate_of_victim: Callable[[Running], Fate]
    _sizes: dict[Any, float] = field(default_factory=dict)

    def size_of(self, mover: Mover) -> float:
        if not self._sizes:
            total = self.cluster.total()
            tasks = {each.fate.successor for each in (*self.movers, *self.rivals)}
            for task in tasks:
                amounts = None if task is None else task_of(task).request.quantities()
                self._sizes[task] = amounts.dominant_share(total) if amounts else 0.0
        return self._sizes[mover.fate.successor]


def priority_in(mover: Mover) -> int:
    return task.priority if isinstance(task := mover.fate.successor, Task) else 0


def successor_of(mover: Mover) -> Task | Request:
    """For a mover that has one."""
    return mover.fate.successor  # type: ignore[return-value]


def take_away(cluster: Cluster, movers: Sequence[Mover], linger: bool = False) -> None:
    leaving = [mover for mover in movers if mover.running is not None and mover.fate.leaves]
    handles: list[Any] = [mover.running for mover in leaving]
    remains = [m.fate.remains or (m.fate.may_linger if linger else None) for m in leaving]
    end_all(cluster, handles, remains)


class Evacuation(Scheduler):
    """Run 0 goes by priority, and evicts as many at once as it may."""

    def __init__(self, script: Script, number: int, manner: Manner) -> None:
        super().__init__(script.cluster, script.among, script.has_budget, number, manner)
        self.script, self.number = script, number
        self.started: dict[Mover, Running] = {}  # in order
        self.stranded: list[Mover] = []
        self.preempted: list[Mover] = []
        self.blocked: list[Mover] = []  # refused by a budget to the end, and then forced
        self._queue: list[Mover] = []  # the next is last
        self._waiting: list[Mover] = []
        self._parked: dict[Budget, list[Mover]] = defaultdict(list)
        self._spent: dict[Budget, int] = defaultdict(int)
        self._refused = set[Task | Request]() if len(script.movers) > MANY_MOVERS else None
        self._by_id: dict[int, Mover] | None = None  # `started`, from the first preemption on

    def play(self) -> None:
        queue = self._queue = self._in_order()[::-1]
        waves = min(self.chance.choice(_WAVES), self.script.most_waves) if self.number else 1
        size = -(-len(queue) // waves)
        while queue or self._waiting or any(self._parked.values()):
            while queue:
                wave = queue[: -size - 1 : -1]
                del queue[-size:]
                going = [mover for mover in wave if not mover.fate.budgets or self._may_go(mover)]
                self._bind(self._evicted(going))
            waiting, self._waiting = self._waiting, []
            if self._refused:
                self._refused.clear()
            if not self._bind(waiting) and not self._unpark():
                break
        self._settle_with_rivals()

    def _in_order(self) -> list[Mover]:
        movers, chance = [*self.script.movers, *self.script.rivals], self.chance
        if not self.number:
            return movers
        draw = chance.random
        movers.sort(key=lambda _: draw())  # quicker than `shuffle`
        order, turns = chance.choice(_ORDERS), defaultdict[object, float](draw)
        if order == "by task":
            movers.sort(key=lambda mover: turns[mover.fate.successor])
        elif order == "by agent":
            movers.sort(key=lambda mover: turns[mover.running and mover.running.agent])
        elif order == "smallest first":
            movers.sort(key=self.script.size_of)
        if self.script.start_by_priority:
            priorities = sorted(set(map(priority_in, movers)))
            movers.sort(key=lambda mover: self._turn_of(mover, priorities), reverse=True)
        return movers

    def _turn_of(self, mover: Mover, priorities: Sequence[int]) -> int:
        """A waiting task may be backing off when room comes. Only preemption makes up for that."""
        task, own = mover.fate.successor, priority_in(mover)
        if not isinstance(task, Task) or facts_of(task).preempts:
            return own
        return self.chance.choice([priority for priority in priorities if priority <= own])

    # Evictions

    def _may_go(self, mover: Mover) -> bool:
        """Charge its budgets, or else park it."""
        fate = mover.fate
        for budget in fate.budgets:
            if budget.spare - self._spent[budget] < fate.needs:
                self._parked[budget].append(mover)
                return False
        self._spend(fate, 1)
        return True

    def _spend(self, fate: Fate, amount: int) -> None:
        for budget in fate.budgets if fate.is_healthy else ():
            self._spent[budget] += amount
            if amount < 0 and self._parked[budget]:
                self._queue.append(self._parked[budget].pop())

    def _unpark(self) -> bool:
        """Once nothing else moves. If no budget gives way, force them all, to see if they fit."""
        parked = [mover for movers in self._parked.values() for mover in movers]
        self._parked.clear()
        if not (going := [mover for mover in parked if self._may_go(mover)]):
            self._parked.clear()
            self.blocked += parked
            going = parked
        self._bind(self._evicted(going))
        return bool(going)

    def _evicted(self, movers: list[Mover]) -> list[Mover]:
        """Gives those whose successors now wait."""
        if not self.script.have_left:
            take_away(self.cluster, movers, linger=self.number % 2 == 1)
        return self._replaced(movers)

    def _replaced(self, movers: list[Mover]) -> list[Mover]:
        waiting = [m for m in movers if m.fate.pin is None and m.fate.successor is not None]
        if len(waiting) < len(movers):
            self.stranded += [mover for mover in movers if mover.fate.pin]
        return waiting

    # The scheduler

    def _bind(self, movers: list[Mover]) -> bool:
        """Returns whether any started. The others wait."""
        if not movers:
            return False
        tasks: list[Any] = [mover.fate.successor for mover in movers]
        handles = start_each(self.cluster, tasks, self.policy, self.among, self._refused)
        failed, started = [], self.started
        for mover, running in zip(movers, handles, strict=True):
            if running is None:
                failed.append(mover)
            elif mover.fate.budgets or self._by_id is not None:
                self._note_start(mover, running)
            else:
                started[mover] = running
        hopeless = set[Task]()
        unhelped = [mover for mover in failed if not self._preempts(mover, hopeless)]
        self._waiting += unhelped
        return len(unhelped) < len(movers)

    def _note_start(self, mover: Mover, running: Running) -> None:
        self.started[mover] = running
        if self._by_id is not None:
            self._by_id[running.id] = mover
        if mover.fate.pays_back:
            self._spend(mover.fate, -1)

    def _preempts(self, mover: Mover, hopeless: set[Task]) -> bool:
        if not mover.fate.preempts or priority_in(mover) <= self.script.lowest_priority:
            return False
        if (task := task_of(successor_of(mover))) in hopeless:
            return False
        running = self.bind(task, None) if self._refused else None  # it may not have been tried
        if running is None and (among := self._worth_trying(task)).any():
            running = self.preempt(task, among)
        if running is None:
            hopeless.add(task)
        else:
            self._note_start(mover, running)
        return running is not None

    def _worth_trying(self, task: Task) -> Flags:
        """Else the search would stop every lower task on each agent that such a rule refuses."""
        among = self.script.among
        if len(among) > MANY_AGENTS and task.rules:
            wide = {count.key for count in leeway_of(self.cluster, task)[1]} - {None}
            for test in tests_of(self.cluster, task):
                if test.reason.may_lift or test.key in wide:
                    among = among & test.passing
        return among

    def note_preempted(self, victim: Running) -> None:
        if self._by_id is None:
            self._by_id = {running.id: mover for mover, running in self.started.items()}
        mover = self._by_id.get(victim.id) or Mover(victim, self.script.fate_of_victim(victim))
        if self.started.pop(mover, None) is None and mover.fate.successor is not None:
            self.preempted.append(mover)
        self._spend(mover.fate, 1)
        self._waiting += self._replaced([mover])

    def _settle_with_rivals(self) -> None:
        """A rival that took the place of an equal task leaves as many running as there were."""
        rivals, stand_ins = self.script.rivals, defaultdict(list)
        for rival in rivals:
            if running := self.started.pop(rival, None):
                stand_ins[rival.fate.successor].append(running)
        for mover in self._waiting:
            if mover not in rivals and stand_ins[mover.fate.successor]:
                self.started[mover] = stand_ins[mover.fate.successor].pop()
            elif mover not in rivals:
                self.stranded.append(mover)
