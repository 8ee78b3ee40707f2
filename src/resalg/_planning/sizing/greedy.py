"""Plans by first-fit decreasing, the most promising first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from resalg._api.task import Task, rules_of
from resalg._planning.sizing.fleet import Clock, Fleet
from resalg._readers.tables.machines import MachineType

_MAX_EVEN_PLANS = 8  # each takes a whole packing, and the likeliest sizes come first


class Greedy:
    def __init__(self, empty: Fleet, wants_even: bool) -> None:
        """`wants_even` adds plans with as many in each zone, say, of one size."""
        self.empty, self.market, self.tasks = empty, empty.market, empty.tasks
        self.on_what_is_there = empty.afresh(Clock()).top_up(self.decreasing(None), ())
        estimates = self.market.estimates(+self.on_what_is_there.waiting)
        self.promising = sorted(estimates, key=estimates.__getitem__)
        self._alike: dict[object, list[MachineType]] = defaultdict(list)  # by size
        for kind in self.promising if wants_even else ():
            self._alike[kind.total].append(kind)

    def decreasing(self, kind: MachineType | None, by_sum: bool = False) -> list[Task]:
        total = self.empty.base.total() if kind is None else kind.total.quantities()

        def size(task: Task) -> float:
            amounts = task.request.quantities().items()
            parts = [n / total[name] for name, n in amounts if name in total]
            return sum(parts) if by_sum else max(parts, default=0)

        return sorted(self.tasks, key=size, reverse=True)

    def _preferring(self, *favourites: MachineType) -> list[MachineType]:
        return [*favourites, *(kind for kind in self.promising if kind not in favourites)]

    def checked(self, fleet: Fleet, clock: Clock) -> Fleet:
        """What it leaves over is topped up with the type that it has most of."""
        favourite = max(fleet.counts, key=fleet.counts.__getitem__, default=None)
        types = self._preferring(favourite) if favourite else self.promising
        return fleet.checked(self.decreasing(favourite), types, clock)

    def first(self) -> Fleet:
        """It is finished, however long that takes."""
        plan = self.on_what_is_there
        if plan.waiting.total() and self.promising:
            kind = self.promising[0]
            plan = self._plan(self._alike.get(kind.total, [kind]), self.decreasing(kind), Clock())
        return self.checked(plan, Clock())

    def _plan(self, kinds: Sequence[MachineType], order: Sequence[Task], clock: Clock) -> Fleet:
        """As many of each of some types. It turns to other types only where it must."""
        return self.empty.afresh(clock).top_up(order, self._preferring(*kinds), len(kinds))

    def others(self, clock: Clock) -> Iterator[Fleet]:
        """They have yet to be checked."""
        if not self.on_what_is_there.waiting.total():
            return
        evens = [kinds for kinds in self._alike.values() if len(kinds) > 1][:_MAX_EVEN_PLANS]
        best, together = self.on_what_is_there, set[Task]()
        for kind in self.promising:
            orders = dict.fromkeys(tuple(self.decreasing(kind, by_sum)) for by_sum in (False, True))
            plan = min((self._plan([kind], order, clock) for order in orders), key=Fleet.rank)
            yield plan
            best = min(best, plan, key=Fleet.rank)
            if together := self._with_their_peers(best) or together:
                yield self._on_new_machines_first(together, kind, clock)
            if evens:
                kinds = evens.pop(0)
                yield self._plan(kinds, self.decreasing(kinds[0]), clock)

    def _with_their_peers(self, fleet: Fleet) -> set[Task]:
        """The tasks left waiting for a peer, which may have taken the last room where it is."""
        found: set[Task] = set()
        for task in +fleet.waiting:
            for rule in rules_of(task):
                if rule.reason.wants_a_peer:
                    found.update([task], filter(rule.counts, self.tasks))
        return found

    def _on_new_machines_first(self, tasks: set[Task], kind: MachineType, clock: Clock) -> Fleet:
        fleet, order = self.empty.afresh(clock), self.decreasing(kind)
        types = self._preferring(kind)
        fleet.among = np.zeros(len(fleet.base), bool)
        fleet.top_up([task for task in order if task in tasks], types)
        fleet.among = None
        return fleet.top_up(order, types)
