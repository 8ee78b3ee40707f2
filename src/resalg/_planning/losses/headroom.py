"""Bounds which show that some tasks all start, in any order and whichever agents are chosen.

An agent is open to a task if it would take it, counts aside. A task starts as long as one agent is
still open in a domain that its counts admit. So it is enough that the other starts can't close them
all. There are two ways to see that: each start closes one agent at most; and closing an agent uses
up the room that it has beyond the task's request.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._api.cluster import Cluster
from resalg._api.internals import (
    Count,
    Flags,
    attribute_values,
    completed,
    is_plain,
    leeway_of,
    summed_names,
    task_of,
    under,
)
from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import ResourceError

Numbers = NDArray[np.float64]
Tasks = Mapping[Task | Request, int]
_MARGIN = 1 + 1e-6  # for the rounding of the sums


class _Leeway(NamedTuple):
    open: Flags
    closed: int  # at most so many of those are closed by counts that go agent by agent
    wide: Count | None  # its one count over larger domains


class Headroom:
    """Ask it only while the cluster is as it was when this was made."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._margins: dict[tuple[Task | Request, int], float] = {}
        self._closers: dict[Task | Request, bool] = {}
        self._domains: dict[str | None, NDArray[np.intp]] = {}

    def most_copies(self, task: Task, count: int) -> int:
        """Of so many, how many there is room for, rules aside."""
        try:
            return min(int(np.minimum(self.cluster.capacity(under(task, ())), count).sum()), count)
        except (ResourceError, OverflowError):  # there is no end to them
            return count

    def suffices(self, starts: Tasks, rivals: Tasks, survivors: Flags) -> bool:
        """For `starts`, while `rivals` may start too.

        A task that wants a peer is assured only of room: one run must show that its peers start.
        """
        if any(map(self._closes_domains, rivals)):
            return False
        extra, lost = sum(rivals.values()), len(survivors) - int(np.count_nonzero(survivors))
        needed = lost + sum(starts.values()) + extra
        are_few = needed <= len(survivors)
        doubtful = [t for t in starts if not (are_few and self._margin(t, extra) >= needed)]
        everyone = Counter(starts) + Counter(rivals)
        return not doubtful or self._room_lasts(doubtful, everyone, extra, survivors)

    def _closes_domains(self, rival: Task | Request) -> bool:
        """Its rule may bind the others too, and none of their counts shows that yet."""
        if (found := self._closers.get(rival)) is None:
            counts = leeway_of(self.cluster, rival)[1]
            found = any(count.key is not None and not count.reason.may_lift for count in counts)
            self._closers[rival] = found
        return found

    def _leeway(self, task: Task | Request) -> _Leeway | None:
        flags, counts = leeway_of(self.cluster, task)
        wide = [count for count in counts if count.key is not None]
        narrow = [count for count in counts if count.key is None]
        if len(wide) > 1 or any(count.reason.wants_a_peer for count in narrow):
            return None
        return _Leeway(flags, sum(count.counted for count in narrow), wide[0] if wide else None)

    def _margin(self, task: Task | Request, rivals: int) -> float:
        """How many agents must be closed or lost before the task could be left without one."""
        if (margin := self._margins.get((task, rivals))) is None:
            margin = 0.0
            if leeway := self._leeway(task):
                margin = self._assured(leeway, leeway.open.astype(float), rivals) - leeway.closed
            self._margins[task, rivals] = margin
        return margin

    def _assured(self, leeway: _Leeway, worth: Numbers, rivals: int) -> float:
        """The sum of the agents' worth, in the poorest domain that the task could be kept to."""
        if (count := leeway.wide) is None:
            return float(worth.sum())
        domains = self._domains_by(count.key)
        sums = np.bincount(domains, worth, 1)  # the first is for the agents without the key
        if count.always_admits_one_of is not None:
            return float(min(sums[np.unique(domains[count.always_admits_one_of])], default=0))
        if count.reason.evens_out:
            return 0.0
        if count.reason.may_lift:
            return float(sums[1:].min()) if domains.all() and len(domains) else 0.0
        # Each task that a ceiling counts may close the domain that it leaves and the one it joins.
        richest = np.sort(sums[1:])[::-1][2 * count.counted + rivals :]
        return float(richest[0]) if len(richest) else 0.0

    def _domains_by(self, key: str | None) -> NDArray[np.intp]:
        if key not in self._domains:
            numbers: dict[str | None, int] = {None: 0}
            values = attribute_values(self.cluster, key or "")
            found = [numbers.setdefault(value, len(numbers)) for value in values]
            self._domains[key] = np.array(found, np.intp)
        return self._domains[key]

    def _room_lasts(
        self, doubtful: list[Task | Request], everyone: Tasks, rivals: int, survivors: Flags
    ) -> bool:
        """Each name is weighed by one over what an average agent has free of it."""
        if not survivors.any() or (amounts := self._plain_amounts(everyone)) is None:
            return False
        free = {name: self.cluster.column(name) for name in set().union(*amounts.values())}
        weights = {name: 1 / max(column[survivors].mean(), 1e-3) for name, column in free.items()}
        used_up = _MARGIN * sum(
            count * amount * weights[name]
            for task, count in everyone.items()
            for name, amount in amounts[task].items()
        )
        for task in doubtful:
            if not amounts[task] or (leeway := self._leeway(task)) is None:
                return False
            spare = [
                (free[name] - amount) * weights[name] for name, amount in amounts[task].items()
            ]
            worth = np.where(leeway.open & survivors, np.minimum.reduce(spare), 0)
            closed = (leeway.closed + rivals) * worth.max()
            if self._assured(leeway, worth, rivals) - closed < used_up:
                return False
        return True

    def _plain_amounts(self, tasks: Tasks) -> dict[Task | Request, dict[str, float]] | None:
        """None unless each task can draw on all that is free, and takes just what it names."""
        cluster = self.cluster
        if not all(is_plain(task_of(task)) for task in tasks):
            return None
        amounts = {task: dict(completed(cluster, task).quantities()) for task in tasks}
        available, sum_name, parts = cluster.available(), *summed_names(cluster)
        for name in set().union(*amounts.values()):
            if not math.isclose(available.get(name, 0), cluster.column(name).sum(), abs_tol=1e-6):
                return None
        takes_parts = (
            sum_name in each and each.keys().isdisjoint(parts) for each in amounts.values()
        )
        return None if any(takes_parts) else amounts
