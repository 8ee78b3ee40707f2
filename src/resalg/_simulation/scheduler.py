"""The scheduler of one run. It chooses agents and victims in a manner of its own."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

import numpy as np

from resalg._api.cluster import Cluster, Policy
from resalg._api.internals import Flags, Running, by_chance, has_liftable_rule, priority_of
from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import InsufficientResources

Victims = tuple[str, tuple[Running, ...]]  # with their agent


class Manner(NamedTuple):
    policy: Policy
    care: float  # how often it goes by the policy; otherwise it takes any agent that accepts


class Scheduler:
    def __init__(self, cluster: Cluster, among: Flags | None, seed: int, manner: Manner) -> None:
        self.cluster, self.among = cluster, among  # the agents that new tasks may go to
        self.policy, self.chance = by_chance(seed, *manner), Random(seed)

    def everywhere(self) -> Flags:
        return np.ones(len(self.cluster), bool)

    def only(self, agent: str) -> Flags:
        flags: Flags = np.zeros(len(self.cluster), bool)
        flags[self.cluster.ids.index(agent)] = True
        return flags

    def bind(self, task: Task | Request, on: str | None) -> Running | None:
        if on is None:
            return self.cluster.start(task, policy=self.policy, among=self.among)
        try:
            return self.cluster.start(task, on=on)
        except InsufficientResources:
            return None

    def victims(self, task: Task, among: Flags | None) -> Victims | None:
        """Often another agent is as good as the one that the cluster names, so one is tried too."""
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


def _highest(victims: tuple[Running, ...]) -> int:
    return max(map(priority_of, victims))
