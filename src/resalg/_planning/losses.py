"""Take agents away, and place their tasks again."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.internals import (
    Flags,
    Running,
    anonymous_use,
    facts_of,
    holds_giving_way,
    place_group,
    priority_of,
    task_of,
    thousandths,
)
from resalg._api.plans import Scenario, Verdict
from resalg._api.rules import Spread
from resalg._api.task import Task
from resalg._core import Quantities, Request
from resalg._helpers.taints import CORDON
from resalg._planning.platform import Cautions, Platform
from resalg._planning.proofs import demand_of, exceeds_the_room, is_short
from resalg._planning.reasons import footnotes_on, why_not
from resalg._planning.search import Search

Manner = Literal["failed", "drained", "removed"]
UNTRACED = "what is in use on a lost agent can't all be traced to tasks, so it wasn't placed again"


def _comes_back(task: Task | Request) -> bool:
    if not isinstance(task, Task):
        return True
    return not (facts_of(task).stays or facts_of(task).is_terminating or facts_of(task).is_hold)


def _heeds_taints(task: Task | Request) -> bool:
    return any(
        isinstance(rule, Spread) and rule.skip_tainted for rule in getattr(task, "rules", ())
    )


class Attempt(NamedTuple):
    """One way of placing some tasks again."""

    moved: list[tuple[Running, str]]
    left: list[Running]


class Losses:
    """What every scenario on one cluster shares. It pickles, to go to a worker."""

    def __init__(self, cluster: Cluster, platform: Platform) -> None:
        self.cluster, self.noun = cluster, platform.agent_noun
        self.cautions: Cautions = platform.cautions(cluster)
        self.taints = {"failed": platform.failure_taints, "drained": [CORDON]}
        self.positions = {agent: position for position, agent in enumerate(cluster.ids)}

    def on_a_copy(self) -> Losses:
        twin = copy.copy(self)
        twin.cluster = self.cluster.copy()
        return twin

    def untraced(self, lost: Sequence[str]) -> Quantities:
        return Quantities.sum(
            [anonymous_use(self.cluster, agent).non_revocable() for agent in lost]
        )

    @contextmanager
    def without(self, lost: Sequence[str], manner: Manner) -> Iterator[tuple[list[Running], Flags]]:
        """A trial in which the agents' tasks have left. Gives those that come back, by priority,
        and the agents that remain."""
        cluster, among = self.cluster, np.ones(len(self.positions), bool)
        among[[self.positions[agent] for agent in lost]] = False
        with cluster.trial():
            leaving = [item for agent in lost for item in cluster.running(agent)]
            for item in leaving:
                cluster.stop(item)
            movers = [item for item in leaving if _comes_back(item.task)]
            movers.sort(key=lambda item: -priority_of(item))
            if manner == "removed":
                for agent in lost:
                    cluster.remove(agent)
                among = among[among]
            elif any(map(_heeds_taints, {item.task for item in movers})):  # else `among` says all
                for agent in lost:
                    cluster.update(agent, taints=[*cluster[agent].taints, *self.taints[manner]])
            yield movers, among

    def place(self, movers: list[Running], among: Flags, atomic: bool = False) -> Attempt:
        """Spread out, as a scheduler would. With `atomic`, in any way that holds them all."""
        tasks = [item.task for item in movers]
        starts = place_group(self.cluster, tasks, among=among, policy="spread", atomic=atomic)
        started = {index for index, _ in starts}
        return Attempt(
            [(movers[index], agent) for index, agent in starts],
            [item for index, item in enumerate(movers) if index not in started],
        )

    def fits(self, lost: Sequence[str], manner: Manner) -> bool:
        """Whether the verdict would be `fits`, without finding out which other it would be."""
        if self.untraced(lost):
            return False
        with self.without(lost, manner) as (movers, among):
            counts = Counter(task_of(item.task) for item in movers)
            demand = demand_of(self.cluster, counts)
            if exceeds_the_room(self.cluster, demand, among) and not holds_giving_way(
                self.cluster, counts
            ):
                return False
            return not self.place(movers, among).left

    def scenario(self, lost: Sequence[str], manner: Manner) -> Scenario:
        untraced = self.untraced(lost)
        with self.without(lost, manner) as (movers, among):
            with self.cluster.trial():
                attempt = self.place(movers, among)
                reasons = {
                    task: why_not(self.cluster, task_of(task), self.noun, lost=~among)
                    for task in dict.fromkeys(item.task for item in attempt.left)
                }
            verdict: Verdict = "fits"
            if attempt.left:
                verdict, attempt = self._looked_into(movers, among, attempt)
            if untraced and verdict != "short":
                counts = Counter(task_of(item.task) for item in movers)
                demand = demand_of(self.cluster, counts) + Counter(thousandths(untraced))
                with self._at_its_roomiest(counts):
                    verdict = (
                        "short" if exceeds_the_room(self.cluster, demand, among) else "unknown"
                    )
        tasks = [task for task in dict.fromkeys(i.task for i in movers) if isinstance(task, Task)]
        notes = [UNTRACED] * bool(untraced) + footnotes_on(tasks)
        return Scenario(
            tuple(lost),
            verdict,
            tuple(attempt.moved),
            tuple((item, reasons[item.task]) for item in attempt.left),
            self.cautions.about(movers, attempt.left),
            tuple(notes),
        )

    @contextmanager
    def _at_its_roomiest(self, tasks: Iterable[Task]) -> Iterator[bool]:
        """A trial without the holds that the tasks could end. Gives whether there were any."""
        with self.cluster.trial():
            holds = holds_giving_way(self.cluster, tasks)
            for hold in holds:
                self.cluster.stop(hold)
            yield bool(holds)

    def _looked_into(
        self, movers: list[Running], among: Flags, first: Attempt
    ) -> tuple[Verdict, Attempt]:
        as_tasks = {task: task_of(task) for task in {item.task for item in movers}}
        counts = Counter(as_tasks[item.task] for item in movers)
        suspects = [as_tasks[task] for task in dict.fromkeys(item.task for item in first.left)]
        with self._at_its_roomiest(counts):
            if is_short(self.cluster, counts, suspects, among):
                return "short", first
        with self.cluster.trial():
            if not (attempt := self.place(movers, among, atomic=True)).left:
                return "tight", attempt
        search = Search(self.cluster, counts, among)
        if (found := search.run()) is False:
            with self._at_its_roomiest(counts) as has_more_room:
                if has_more_room and Search(self.cluster, counts, among).run() is not False:
                    found = None
        if not found:
            return "unknown" if found is None else "short", first
        waiting = defaultdict(list)
        for item in reversed(movers):
            waiting[as_tasks[item.task]].append(item)
        return "tight", Attempt([(waiting[task].pop(), agent) for task, agent in search.starts], [])
