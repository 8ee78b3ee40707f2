"""Fleet: a copy of a cluster, on which machines are bought and tasks placed under every rule."""

from __future__ import annotations

import copy
import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from resalg._api.cluster import Cluster, Flags
from resalg._api.task import Task
from resalg._errors import InsufficientResources, LimitExceeded
from resalg._planning.runs import may_start_more_than
from resalg._planning.sizing.market import Market
from resalg._readers.tables.machines import MachineType
from resalg._scheduler import place_group

MAX_MACHINES, MAX_TASKS = 100_000, 20_000_000  # what fits in a few gigabytes


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Clock:
    deadline: float = math.inf  # by time.monotonic

    @classmethod
    def after(cls, seconds: float) -> Clock:
        return cls(time.monotonic() + seconds)

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def part(self, share: float, kept: float = 0.0) -> Clock:
        """A share of what is left, once so many seconds are kept back."""
        return Clock.after(share * (self.left() - kept))

    def check(self) -> None:
        if self.left() < 0:
            raise OutOfTime


def too_many_machines() -> LimitExceeded:
    return LimitExceeded(f"a plan may buy {MAX_MACHINES:,} machines")


def check_is_in_reach(market: Market, tasks: Mapping[Task, int]) -> None:
    """Refuse too large a demand before buying or placing for it one by one."""
    if sum(tasks.values()) <= MAX_MACHINES or not market.types:
        return
    is_plentiful = np.array([kind.most > MAX_MACHINES for kind in market.types])
    # The rest of any other task is only left unplaced.
    endless = {t: n for t, n in tasks.items() if market.copies_of(t)[1][is_plentiful].any()}
    if any(need > room.max() * MAX_MACHINES for need, room in market.needs_of(endless)):
        raise too_many_machines()
    if sum(endless.values()) > MAX_TASKS or may_start_more_than(MAX_TASKS, market.base, tasks):
        raise LimitExceeded(f"a plan may place {MAX_TASKS:,} tasks")


class Fleet:
    """Whatever takes long raises OutOfTime when its clock runs out."""

    def __init__(
        self, base: Cluster, market: Market, tasks: Mapping[Task, int], clock: Clock
    ) -> None:
        self.base, self.market, self.tasks, self.clock = base, market, tasks, clock
        self.cluster, self.waiting = base.copy(), Counter(tasks)
        self.bought: dict[str, MachineType] = {}  # by agent id
        self.counts: Counter[MachineType] = Counter()
        self.starts: list[tuple[Task, str]] = []
        self.among: Flags | None = None  # of the agents that were there when it was set

    def afresh(self, clock: Clock) -> Fleet:
        """With nothing bought or started."""
        return Fleet(self.base, self.market, self.tasks, clock)

    def with_machines(self, kinds: Iterable[MachineType]) -> Fleet:
        """A copy with more of them."""
        twin = copy.copy(self)
        twin.cluster, twin.waiting, twin.starts = self.cluster.copy(), +self.waiting, [*self.starts]
        twin.bought, twin.counts = self.bought.copy(), self.counts.copy()
        for kind in kinds:
            twin.buy(kind)
        return twin

    def cost(self) -> float:
        return round(sum(kind.price * count for kind, count in self.counts.items()), 9)

    def rank(self) -> tuple[int, float, int]:
        return self.waiting.total(), self.cost(), len(self.bought)

    def _next_id(self, kind: MachineType) -> str:
        agent_id = f"new-{kind.name}-{self.counts[kind] + 1}"
        while agent_id in self.cluster:
            agent_id += "+"
        return agent_id

    def buy(self, kind: MachineType) -> str:
        if len(self.bought) == MAX_MACHINES:
            raise too_many_machines()
        self.market.machine_setup.add(self.cluster, kind, agent_id := self._next_id(kind))
        self.bought[agent_id] = kind
        self.counts[kind] += 1
        return agent_id

    def _among(self) -> Flags | None:
        if self.among is None:
            return None
        return np.pad(self.among, (0, len(self.cluster) - len(self.among)), constant_values=True)

    def _note(self, tasks: Sequence[Task], starts: list[tuple[int, str]]) -> None:
        for index, agent in starts:
            self.waiting[tasks[index]] -= 1
            self.starts.append((tasks[index], agent))

    def start_all(self, starts: Sequence[tuple[Task, str]]) -> None:
        """Each on its agent, if it can. The tasks must be waiting."""
        tasks, agents = [task for task, _ in starts], [agent for _, agent in starts]
        self._note(tasks, place_group(self.cluster, tasks, on=agents, among=self._among()))

    def _start_copies(self, task: Task) -> None:
        """By first fit, as many as wait and fit."""
        counts = [self.waiting[task]]
        self._note([task], place_group(self.cluster, [task], counts=counts, among=self._among()))

    def _would_help(self, kind: MachineType, task: Task) -> bool:
        if self.counts[kind] >= kind.most or kind not in self.market.holders_of(task):
            return False
        self.clock.check()
        with self.cluster.trial():
            fault = self.market.machine_setup.add(self.cluster, kind, agent := self._next_id(kind))
            with suppress(InsufficientResources):
                return not fault and self.cluster.start(task, on=agent) is not None
        return False

    def top_up(
        self, order: Sequence[Task], types: Sequence[MachineType], in_turn: int = 0
    ) -> Fleet:
        """First fit. Where that fails, buy the first of `types` that the task could start on.

        The first `in_turn` types are bought evenly.
        """
        size = -1  # a machine that is bought for one task may let an earlier one in
        while size != len(self.starts) and self.waiting.total():
            size = len(self.starts)
            for task in order:
                self.clock.check()
                self._start_copies(task)
                while self.waiting[task]:
                    if in_turn > 1:
                        turns = sorted(types[:in_turn], key=self.counts.__getitem__)
                        types = [*turns, *types[in_turn:]]
                    kind = next((kind for kind in types if self._would_help(kind, task)), None)
                    if kind is None:
                        break
                    self.start_all([(task, self.buy(kind))])
                    self._start_copies(task)
        return self

    def checked(self, order: Sequence[Task], types: Sequence[MachineType], clock: Clock) -> Fleet:
        """The plan placed afresh, with all its machines there from the start and none idle.

        A machine that was bought late is a domain that earlier spreads didn't see.
        """
        plan = self
        for tries_left in reversed(range(5)):
            twin, busy = self.afresh(clock), {agent for _, agent in plan.starts}
            renamed = {old: twin.buy(kind) for old, kind in plan.bought.items() if old in busy}
            twin.start_all([(task, renamed.get(agent, agent)) for task, agent in plan.starts])
            size = len(twin.bought)
            plan = twin.top_up(order, types if tries_left else ())
            if len(plan.bought) == size:
                break
        return plan
