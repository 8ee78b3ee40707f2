"""One run of a change: a cluster in a trial, and a scheduler that binds and preempts on it."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

import numpy as np

from resalg._api.cluster import Cluster, Policy
from resalg._api.internals import (
    Flags,
    Running,
    facts_of,
    has_liftable_rule,
    priority_of,
    task_of,
)
from resalg._api.task import Task
from resalg._errors import InsufficientResources
from resalg._simulation.agenda import Actor, Agenda

MANY_WAITING = 1000  # past this, like tasks are bound a part at a time and not one by one


class Manner(NamedTuple):
    """How the scheduler chooses in one run."""

    policy: Policy
    care: float  # how often it goes by the policy; otherwise it takes any agent that accepts


class Setting(NamedTuple):
    """What every run of one change shares."""

    cluster: Cluster
    among: Flags | None  # the agents that new tasks may go to
    lowest_priority: int  # of any task that runs or may start


class Stage:
    def __init__(self, setting: Setting, seed: int, manner: Manner) -> None:
        self.cluster, self.among, self.lowest_priority = setting
        self.manner, self.chance = manner, Random(seed)
        self.agenda = Agenda(self.chance)
        self.owners: dict[int, Replicas] = {}  # by the id of each task that an actor looks after
        self.preempted: list[Running] = []  # the other tasks that had to give way
        self._returning: dict[int, Replicas] = {}  # by the id that each of those had

    def only(self, agent: str) -> Flags:
        flags: Flags = np.zeros(len(self.cluster), bool)
        flags[self.cluster.ids.index(agent)] = True
        return flags

    def bind(self, task: Task, on: str | None) -> Running | None:
        cluster = self.cluster
        if on is None:
            if self.chance.random() < self.manner.care:
                return cluster.start(task, policy=self.manner.policy, among=self.among)
            if not len(accepting := cluster.fits(task, among=self.among).nonzero()[0]):
                return None
            on = cluster.ids[accepting[self.chance.randrange(len(accepting))]]
        try:
            return cluster.start(task, on=on)
        except InsufficientResources:
            return None

    def bind_many(self, task: Task, count: int) -> list[Running]:
        policy = self.manner.policy if self.chance.random() < self.manner.care else "first_fit"
        placement = self.cluster.place([task] * count, policy=policy, among=self.among)
        return [running for running in placement.running if running is not None]

    def preempt(self, task: Task, on: str | None) -> Running | None:
        """Start a task that fits nowhere in the place of some of lower priority, if it can."""
        if task.priority <= self.lowest_priority:
            return None
        among = self.among if on is None else self.only(on)
        if (found := self._victims(task, among)) is None:
            return None
        agent, victims = found
        for victim in victims:
            self._evict(victim)
        return self.cluster.start(task, on=agent)

    def _victims(self, task: Task, among: Flags | None) -> tuple[str, tuple[Running, ...]] | None:
        """Often another agent is as good as the one that `victims` names, so one is offered too."""
        if (best := self.cluster.victims(task, among=among)) is None or not best[1]:
            return best
        dice = np.frombuffer(self.chance.randbytes(len(self.cluster)), np.uint8) < 128
        other = self.cluster.victims(task, among=dice if among is None else dice & among)
        if other is not None and _highest(other[1]) == _highest(best[1]):
            best = other
        return best if self._needs_no_lower_peer(task, best[0]) else None

    def _needs_no_lower_peer(self, task: Task, agent: str) -> bool:
        """A real scheduler asks only whether the task fits with every lower priority gone."""
        if not has_liftable_rule(task):
            return True
        with self.cluster.trial():
            for running in self.cluster.running(agent):
                if priority_of(running) < task.priority:
                    self.cluster.stop(running)
            return self.bind(task, agent) is not None

    def _evict(self, victim: Running) -> None:
        self.cluster.stop(victim)
        if (owner := self.owners.pop(victim.id, None)) is not None:
            owner.running.remove(victim)
            owner.evicted()
            return
        if not facts_of(task := task_of(victim.task)).is_terminating:
            self.preempted.append(victim)
            on = victim.agent if facts_of(task).stays else None
            self._returning[victim.id] = Replicas(self, task, on)
            self._returning[victim.id].add(1)

    def take_over(self, running: Running) -> Running | None:
        """A task that has had no actor, as it runs now; None if it was preempted and waits."""
        if (returning := self._returning.pop(running.id, None)) is None:
            return running
        returning.is_retired = True
        for again in returning.running:
            del self.owners[again.id]
        return next(iter(returning.running), None)


def _highest(victims: tuple[Running, ...]) -> int:
    return max(map(priority_of, victims))


class Replicas(Actor):
    """Copies of one task: those that run, and a count of those that wait for the scheduler.

    Alone, this is the simplest controller. A copy that is evicted waits again.
    """

    def __init__(
        self, stage: Stage, task: Task, on: str | None = None, preempts: bool = True
    ) -> None:
        self.stage, self.task, self.on, self.preempts = stage, task, on, preempts
        self.waiting = 0
        self.running: list[Running] = []

    @property
    def size(self) -> int:
        return self.waiting + len(self.running)

    def add(self, count: int) -> None:
        self.waiting += count
        self.stage.agenda.wake(self)

    def adopt(self, running: Running) -> None:
        self.running.append(running)
        self.stage.owners[running.id] = self

    def remove_one(self) -> None:
        """One that waits, or else any."""
        if self.waiting:
            self.waiting -= 1
            return
        running, at = self.running, self.stage.chance.randrange(len(self.running))
        running[at], running[-1] = running[-1], running[at]
        del self.stage.owners[running[-1].id]
        self.stage.cluster.stop(running.pop())

    def is_done(self) -> bool:
        return not self.waiting

    def step(self) -> bool:
        stage, started = self.stage, []
        if self.waiting > MANY_WAITING and self.running:
            started = stage.bind_many(self.task, min(self.waiting, 100 * MANY_WAITING) // 20)
        if not started:
            running = stage.bind(self.task, self.on)
            if running is None and self.preempts:
                running = stage.preempt(self.task, self.on)
            if running is None:
                return False
            started = [running]
        self.waiting -= len(started)
        for running in started:
            self.adopt(running)
        self.started()
        return True

    def started(self) -> None:
        """Called when the last of `running` has just been bound."""

    def evicted(self) -> None:
        """Called when a copy has been preempted."""
        self.add(1)
