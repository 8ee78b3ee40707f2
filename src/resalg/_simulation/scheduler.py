"""The scheduler of one run. It chooses agents and victims in a style of its own."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import NamedTuple, cast

import numpy as np

from resalg._api.cluster import Cluster, Flags, Policy
from resalg._api.task import Task, has_liftable_rule, priority_of, task_of
from resalg._core import Request
from resalg._errors import InsufficientResources
from resalg._ledger import Running
from resalg._scheduler import RandomPolicy

Victims = tuple[str, tuple[Running, ...]]  # with their agent
_SPENT_BUDGETS = (0.0, 0.5, 1.0)  # the share of them, in one preemption


class SchedulerStyle(NamedTuple):
    policy: Policy
    policy_probability: float  # otherwise it takes any agent that accepts


def random_policy(seed: int, usual: Policy, probability: float) -> Policy:
    """Goes by `usual` with this probability, and else takes any agent that accepts.

    With a seed above 0, it scores only some hundreds of a large cluster's agents for each choice.
    """
    return cast(Policy, RandomPolicy(seed, usual, probability, seed > 0))


class SimulatedScheduler:
    def __init__(
        self,
        cluster: Cluster,
        among: Flags | None,
        has_budget: Callable[[Task], bool],
        seed: int,
        style: SchedulerStyle,
    ) -> None:
        self.cluster, self.among = cluster, among  # the agents that new tasks may go to
        self.policy, self.chance = random_policy(seed, *style), Random(seed)
        self._has_budget = has_budget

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

    def preempt(self, task: Task, among: Flags | None) -> Running | None:
        """Start a task that fits nowhere in the place of some of lower priority, if it can."""
        if (found := self._victims(task, among)) is None:
            return None
        agent, victims = found
        for victim in victims:
            self.cluster.stop(victim)
            self.note_preempted(victim)
        return self.cluster.start(task, on=agent)

    def note_preempted(self, victim: Running) -> None:
        raise NotImplementedError

    def _victims(self, task: Task, among: Flags | None) -> Victims | None:
        """The cluster names the cheapest. A real scheduler spares first the tasks whose budgets are
        spent, then higher priorities, then older tasks. Budgets and ages change, so both are drawn.
        """
        if (best := self.cluster.victims(task, among=among)) is None or not best[1]:
            return best
        spent = self.chance.choice(_SPENT_BUDGETS)

        def is_spared(running: Running) -> bool:
            return self._has_budget(task_of(running.task)) and self.chance.random() < spent

        other = self.cluster.victims(task, among=self._some_of(among))
        if other and (_highest(other[1]) == _highest(best[1]) or any(map(is_spared, best[1]))):
            best = other
        agent, cheapest = best
        lower = [each for each in self.cluster.running(agent) if priority_of(each) < task.priority]
        if not self._needs_none_of(lower, task, agent):
            return None
        if len(lower) == len(cheapest):
            return best
        lower.sort(key=lambda each: (is_spared(each), priority_of(each), self.chance.random()))
        return agent, self.cluster.make_room(task, lower, among=self.only(agent)) or cheapest

    def _some_of(self, among: Flags | None) -> Flags:
        """Half of those from some agent on, since the earliest agent wins a tie."""
        dice = np.frombuffer(self.chance.randbytes(len(self.cluster)), np.uint8) < 128
        dice[: self.chance.randrange(len(dice))] = False
        return dice if among is None else dice & among

    def _needs_none_of(self, lower: list[Running], task: Task, agent: str) -> bool:
        """A real scheduler asks only whether the task fits with every lower priority gone."""
        if not has_liftable_rule(task):
            return True
        with self.cluster.trial():
            self.cluster.stop(lower)
            return self.bind(task, agent) is not None


def _highest(victims: tuple[Running, ...]) -> int:
    return max(map(priority_of, victims))
