"""Bounds which show that some tasks all start, in any order and whichever agents are chosen.

An agent is open to a task if it would take it, counts aside. A task starts as long as one agent is
still open in a domain that its counts admit. So it is enough that the other starts can't close them
all. There are two ways to see that: each start closes one agent at most; and closing an agent uses
up the room that it has beyond the task's request.
"""

import math
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._api.cluster import Cluster, Flags, engine_of
from resalg._api.questions import Count, feasible_ignoring_counts
from resalg._api.task import Task, is_plain, task_of, under
from resalg._core import Request
from resalg._errors import ResourceError

Numbers = NDArray[np.float64]
Tasks = Mapping[Task | Request, int]
_MARGIN = 1 + 1e-6  # for the rounding of the sums


class _Feasible(NamedTuple):
    open: Flags
    closed: int  # at most so many of those are closed by counts that go agent by agent
    wide: Count | None  # its one count over larger domains


class Headroom:
    """Ask it only while the cluster is as it was when this was made."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # Each is asked again for every loss.
        self._margin = cache(self._find_margin)
        self._closes_domains = cache(self._has_wide_ceiling)
        self._amounts_of = cache(self._plain_amounts)
        self._open_column = cache(self._unreserved_column)
        self._domains_by = cache(self._number_domains)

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
        if not doubtful:
            return True
        return self._room_lasts(doubtful, Counter(starts) + Counter(rivals), extra, survivors)

    def _has_wide_ceiling(self, rival: Task | Request) -> bool:
        """Whether its start could shut others out of a whole domain, as `Apart("zone")` does."""
        counts = feasible_ignoring_counts(self.cluster, rival)[1]
        return any(count.key is not None and not count.reason.may_lift for count in counts)

    def _feasible(self, task: Task | Request) -> _Feasible | None:
        flags, counts = feasible_ignoring_counts(self.cluster, task)
        wide = [count for count in counts if count.key is not None]
        narrow = [count for count in counts if count.key is None]
        if len(wide) > 1 or any(count.reason.wants_a_peer for count in narrow):
            return None
        return _Feasible(flags, sum(count.counted for count in narrow), wide[0] if wide else None)

    def _find_margin(self, task: Task | Request, rivals: int) -> float:
        """How many agents must be closed or lost before the task could be left without one."""
        if (feasible := self._feasible(task)) is None:
            return 0.0
        return self._assured(feasible, feasible.open.astype(float), rivals) - feasible.closed

    def _assured(self, feasible: _Feasible, worth: Numbers, rivals: int) -> float:
        """The sum of the agents' worth, in the poorest domain that the task could be kept to."""
        if (count := feasible.wide) is None:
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

    def _number_domains(self, key: str | None) -> NDArray[np.intp]:
        numbers: dict[str | None, int] = {None: 0}
        values = engine_of(self.cluster).attribute(key or "")
        return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)

    def _room_lasts(
        self, doubtful: list[Task | Request], everyone: Tasks, rivals: int, survivors: Flags
    ) -> bool:
        """Each name is weighed by one over what an average agent has free of it."""
        amounts: dict[Any, Any] = {task: self._amounts_of(task) for task in everyone}
        if not survivors.any() or None in amounts.values():
            return False
        free: dict[str, Any] = {n: self._open_column(n) for n in set().union(*amounts.values())}
        weights = {name: 1 / max(column[survivors].mean(), 1e-3) for name, column in free.items()}
        used_up = _MARGIN * sum(
            count * amount * weights[name]
            for task, count in everyone.items()
            for name, amount in amounts[task].items()
        )
        for task in doubtful:
            if not amounts[task] or (feasible := self._feasible(task)) is None:
                return False
            spare = [(free[name] - need) * weights[name] for name, need in amounts[task].items()]
            worth = np.where(feasible.open & survivors, np.minimum.reduce(spare), 0)
            closed = (feasible.closed + rivals) * worth.max()
            if self._assured(feasible, worth, rivals) - closed < used_up:
                return False
        return True

    def _plain_amounts(self, task: Task | Request) -> dict[str, float] | None:
        """None unless it can draw on all that is free, and takes just what it names."""
        engine = engine_of(self.cluster)
        amounts = dict(engine.completed(task).quantities())
        sum_name, parts = engine.summed_names
        takes_parts = sum_name in amounts and amounts.keys().isdisjoint(parts)
        is_all_open = all(self._open_column(name) is not None for name in amounts)
        return amounts if is_plain(task_of(task)) and is_all_open and not takes_parts else None

    def _unreserved_column(self, name: str) -> Numbers | None:
        column, available = self.cluster.column(name), self.cluster.available().get(name, 0)
        return column if math.isclose(available, column.sum(), abs_tol=1e-6) else None
