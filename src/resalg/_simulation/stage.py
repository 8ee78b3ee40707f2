"""One run of a change: a cluster in a trial, and a scheduler that binds and preempts on it."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import NamedTuple

from resalg._api.cluster import Cluster, Flags
from resalg._api.task import Task, facts_of, label_of, task_of
from resalg._ledger import Running
from resalg._simulation.displaced import Controllers
from resalg._simulation.scheduler import SchedulerStyle, SimulatedScheduler

MANY_WAITING = 1000  # past this, like tasks are bound a part at a time and not one by one


class Actor:
    """It compares what is wanted with what is there, and takes one step."""

    is_retired = False  # it takes no more steps

    # The agenda's notes on it:
    pace = 0.0
    is_awake = is_resting = False
    changes_seen = 0

    def step(self) -> bool:
        """Returns whether it changed anything."""
        raise NotImplementedError

    def is_done(self) -> bool:
        """Whether it will have nothing to do until it is woken."""
        raise NotImplementedError


class EventQueue:
    """Each actor has a pace of its own, up to a hundred times another's.

    With equal paces, the orders in which one actor finishes before another starts would be too rare
    to be seen.
    """

    def __init__(self, chance: Random) -> None:
        self._chance, self._now, self._changes = chance, 0.0, 0
        self._turns: list[tuple[float, int, Actor]] = []
        self._numbers = count()
        self._resting: list[Actor] = []  # they have work, but couldn't take their last step

    def wake(self, actor: Actor) -> None:
        if not actor.is_awake:
            actor.is_awake = True
            actor.pace = actor.pace or 10 ** self._chance.uniform(-1, 1)
            turn = self._now + self._chance.expovariate(actor.pace)
            heappush(self._turns, (turn, next(self._numbers), actor))

    def settle(self) -> None:
        """Afterwards, every actor with work has tried it since the last change."""
        while True:
            while self._turns:
                self._now, _, actor = heappop(self._turns)
                self._take_turn(actor)
            for actor in self._resting:
                if actor.changes_seen < self._changes:
                    self.wake(actor)
            if not self._turns:
                return

    def note_change(self) -> None:
        """One resting actor tries again. Waking them all would cost actors times steps."""
        self._changes += 1
        if resting := self._resting:
            at = self._chance.randrange(len(resting))
            resting[at], resting[-1] = resting[-1], resting[at]
            actor = resting.pop()
            actor.is_resting = False
            self.wake(actor)

    def _take_turn(self, actor: Actor) -> None:
        actor.is_awake, actor.changes_seen = False, self._changes
        if actor.is_retired or actor.is_done():
            return
        if actor.step():
            self.wake(actor)
            self.note_change()
            return
        if not actor.is_resting:
            actor.is_resting = True
            self._resting.append(actor)


class RolloutSetup(NamedTuple):
    """What every run of one change shares."""

    cluster: Cluster
    among: Flags | None  # the agents that new tasks may go to
    lowest_priority: int  # of any task that runs or may start
    has_budget: Callable[[Task], bool]
    controllers: Controllers  # of the tasks that are preempted


class Displaced(NamedTuple):
    """A task that gave way, and is the worse for it."""

    victim: Running
    reason: str | None  # None if its successor merely waits
    successor: Task


class RolloutRun(SimulatedScheduler):
    def __init__(self, setup: RolloutSetup, seed: int, style: SchedulerStyle) -> None:
        super().__init__(setup.cluster, setup.among, setup.has_budget, seed, style)
        self.lowest_priority, self.controllers = setup.lowest_priority, setup.controllers
        self.doubts: set[str] = set()  # that only this run has raised
        self.events = EventQueue(self.chance)
        self.owners: dict[int, Replicas] = {}  # by the id of each task that an actor looks after
        self.preempted: list[Running] = []  # the other tasks that had to give way
        self._returning: dict[int, Replicas] = {}  # by the id that each of those had

    def bind_many(self, task: Task, count: int) -> list[Running]:
        placement = self.cluster.place([task] * count, policy=self.policy, among=self.among)
        return [running for running in placement.running if running is not None]

    def note_preempted(self, victim: Running) -> None:
        if (owner := self.owners.pop(victim.id, None)) is not None:
            owner.running.remove(victim)
            owner.evicted(victim)
            return
        if facts_of(task := task_of(victim.task)).is_terminating:
            return
        self.preempted.append(victim)
        eviction = self.controllers.eviction(victim, ())
        self._returning[victim.id] = again = Replicas(self, task_of(eviction.successor or task))
        again.preempts = eviction.preempts
        again.add(eviction.pin is None)
        if not _may_wait(task):
            self.doubts.update(f"{doubt}: {label_of(task)}" for doubt in eviction.doubts)

    def displaced(self) -> list[Displaced]:
        """Of those that were preempted, once nothing moves."""
        victims = [item for item in self.preempted if item.id in self._returning]
        victims = [item for item in victims if not _may_wait(task_of(item.task))]
        harmed, found = self.controllers.harmed((), victims) if victims else {}, []
        for victim in victims:
            pin, again = self.controllers.eviction(victim, ()).pin, self._returning[victim.id]
            if victim in harmed or not again.running:
                found.append(Displaced(victim, harmed.get(victim, pin and pin.reason), again.task))
        return found

    def take_over(self, running: Running) -> Running | None:
        """A task that has had no actor, as it runs now; None if it was preempted and waits."""
        if (returning := self._returning.pop(running.id, None)) is None:
            return running
        returning.is_retired = True
        for again in returning.running:
            del self.owners[again.id]
        return next(iter(returning.running), None)


def _may_wait(task: Task) -> bool:
    """A placeholder has a negative priority, and a hold is for a task that waited already."""
    return task.priority < 0 or facts_of(task).is_hold


class Replicas(Actor):
    """Copies of one task: those that run, and a count of those that wait for the scheduler.

    Alone, this is the simplest controller. A copy that is evicted waits again.
    """

    def __init__(
        self, stage: RolloutRun, task: Task, on: str | None = None, preempts: bool = True
    ) -> None:
        self.stage, self.task, self.on, self.preempts = stage, task, on, preempts
        self.waiting = 0
        self.running: list[Running] = []

    @property
    def size(self) -> int:
        return self.waiting + len(self.running)

    def add(self, count: int) -> None:
        self.waiting += count
        self.stage.events.wake(self)

    def adopt(self, running: Running) -> None:
        self.running.append(running)
        self.stage.owners[running.id] = self

    def disown(self, task_id: int | None = None) -> Running:
        """Give up that running copy, or any. It runs on until the caller stops it."""
        running = self.running
        if task_id is None:
            at = self.stage.chance.randrange(len(running))
        else:
            at = next(at for at, item in enumerate(running) if item.id == task_id)
        running[at], running[-1] = running[-1], running[at]
        del self.stage.owners[running[-1].id]
        return running.pop()

    def is_done(self) -> bool:
        return not self.waiting

    def step(self) -> bool:
        stage, started = self.stage, []
        if self.waiting > MANY_WAITING and self.running:
            started = stage.bind_many(self.task, min(self.waiting, 100 * MANY_WAITING) // 20)
        if not started:
            running = stage.bind(self.task, self.on)
            if running is None and self.preempts and self.task.priority > stage.lowest_priority:
                among = stage.among if self.on is None else stage.only(self.on)
                running = stage.preempt(self.task, among)
            if running is None:
                return False
            started = [running]
        self.waiting -= len(started)
        for running in started:
            self.adopt(running)
        self.started(started)
        return True

    def started(self, starts: list[Running]) -> None:
        """Called when these have just been bound."""

    def evicted(self, victim: Running) -> None:
        """Called when a copy has been preempted."""
        self.add(1)
