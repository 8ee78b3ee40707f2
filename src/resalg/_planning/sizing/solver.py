"""Plans and lower bounds by the solver. It knows only amounts, so each plan is placed too."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from resalg._api.cluster import engine_of
from resalg._api.questions import feasible_ignoring_counts, steady_amounts
from resalg._api.task import Task, task_of
from resalg._planning.losses.pinning import places_of
from resalg._planning.platform import Platform
from resalg._planning.sizing import packing
from resalg._planning.sizing.fleet import Clock, Fleet
from resalg._planning.sizing.greedy import Greedy
from resalg._planning.sizing.market import copies_alone
from resalg._readers.tables.machines import MachineType

MAX_SORTS = 60  # of existing agents; past that, they are filled first
MAX_SHAPES = 2000  # each is a row of a model that must be solved in seconds
MAX_TYPES = 40  # past this, it gets the best for each task and then the most promising
MAX_BOUND_VARIABLES = 8000  # shapes times sorts of bin

_MAX_VALUES = 12  # to survive; those with the most agents are counted


class _Bins:
    """A fleet's waiting tasks, its agents and the types on offer, as a packing problem."""

    def __init__(
        self, fleet: Fleet, demand: Mapping[Task, int], types: Sequence[MachineType]
    ) -> None:
        cluster, self.types = fleet.cluster.copy(), types
        self.existing = cluster.ids
        fleet.market.machine_setup.add_samples(cluster, types)
        wants = {task: steady_amounts(cluster, task) for task in demand}
        names = sorted({name for amounts in wants.values() for name in amounts})
        columns = np.array([cluster.column(name) * 1000 for name in names])
        self.room = columns.round().T.reshape(len(cluster), -1)
        shapes: dict[Hashable, list[Task]] = defaultdict(list)
        alone = {}
        for task, count in demand.items():
            copies = copies_alone(cluster, task, fleet.market.machine_setup.host_keys)
            key = task if task.rules else (*wants[task].items(), copies.tobytes())
            shapes[key] += [task] * count
            alone[key] = copies
        self.tasks = list(shapes.values())  # by shape
        sizes = [[wants[tasks[0]].get(name, 0) for name in names] for tasks in self.tasks]
        self.sizes = np.array(sizes, float)
        self.demand = np.array([len(tasks) for tasks in self.tasks], float)
        self.alone = np.minimum(np.array(list(alone.values())).T, self.demand)
        alike = defaultdict(list)
        for at in np.flatnonzero(self.alone[: len(self.existing)].any(axis=1)).tolist():
            alike[self.room[at].tobytes(), self.alone[at].tobytes()].append(at)
        self.sorts = list(alike.values())  # the positions of like existing agents

    def problem(self, pooling: bool = False) -> packing.Problem:
        """The types come first. `pooling` makes one bin of all the existing agents."""
        new, sorts = list(range(len(self.existing), len(self.room))), self.sorts
        if pooling:
            everyone = list(chain.from_iterable(sorts))
            room = np.vstack([self.room[new], self.room[everyone].sum(axis=0)])
            alone = np.vstack([self.alone[new], self.alone[everyone].sum(axis=0)])
        else:
            rows = new + [positions[0] for positions in sorts]
            room, alone = self.room[rows], self.alone[rows]
        counts = [1] if pooling else [len(positions) for positions in sorts]
        prices = np.array([*(kind.price for kind in self.types), *[0] * len(counts)], float)
        most = np.array([*(kind.most for kind in self.types), *counts], float)
        return packing.Problem(self.sizes, self.demand, room, alone, prices, most)

    def carry_out(self, plan: packing.Plan, fleet: Fleet) -> Fleet:
        queues, starts = [iter(tasks) for tasks in self.tasks], []
        agents = [iter(positions) for positions in self.sorts]
        for sort, pattern in plan:
            if sort < len(self.types):
                agent = fleet.buy(self.types[sort])
            else:
                agent = self.existing[next(agents[sort - len(self.types)])]
            for queue, count in zip(queues, pattern, strict=True):
                starts += [(task, agent) for task in islice(queue, count)]
        fleet.start_all(starts)
        return fleet


class Solver:
    def __init__(self, greedy: Greedy) -> None:
        self.greedy, self.market, self.tasks = greedy, greedy.market, greedy.tasks
        self.types = self._shortlist()
        self._bound, self._bound_is_for = 0.0, Counter[Task]()

    def _shortlist(self) -> list[MachineType]:
        if len(types := self.market.types) <= MAX_TYPES:
            return types
        if not self.tasks:
            return []
        costs = self.market.costs_apart(self.tasks)
        costs = costs[np.isfinite(costs).any(axis=1)]
        spent = np.bincount(costs.argmin(axis=1), costs.min(axis=1), len(types))
        chosen = np.argsort(-spent)[: MAX_TYPES // 2].tolist()
        chosen += [types.index(kind) for kind in self.greedy.promising[: MAX_TYPES // 4]]
        for row in costs:  # every task that some type holds keeps one
            if not np.isfinite(row[chosen]).any():
                chosen.append(int(row.argmin()))
        return [types[at] for at in sorted(set(chosen))]

    def plans(self, best: Fleet, solving: Clock, clock: Clock) -> list[Fleet]:
        """They have yet to be checked. `best` is the best so far."""
        fleet = self.greedy.empty.afresh(clock)
        can_be_held = ((task, n, self.market.copies_of(task)) for task, n in self.tasks.items())
        demand = Counter({task: n for task, n, (old, new) in can_be_held if old or new.any()})
        if not demand or len((bins := _Bins(fleet, demand, self.types)).tasks) > MAX_SHAPES:
            return []
        is_whole_problem = len(bins.sorts) <= MAX_SORTS and self.types == self.market.types
        if len(bins.sorts) > MAX_SORTS:
            fleet.start_all(self.greedy.on_what_is_there.starts)
            if not (left := demand & fleet.waiting):
                return []
            bins = _Bins(fleet, left, self.types)
            bins.sorts = []
        holds_all = best.waiting.total() == sum(self.tasks.values()) - demand.total()
        known_cost, problem, plans = best.cost() if holds_all else np.inf, bins.problem(), []
        is_optimal = False
        if direct := packing.solve_directly(problem, known_cost, solving.part(0.5).deadline):
            plan, bound = direct
            plans.append(plan)
            is_optimal = bool(plan) and sum(problem.prices[s] for s, _ in plan) <= bound * 1.001
            if is_whole_problem:
                self._bound, self._bound_is_for = bound, demand
        if not is_optimal:
            plans.append(packing.solve_by_patterns(problem, solving.deadline))
        return [bins.carry_out(plan, fleet.with_machines(())) for plan in plans if plan]

    def lower_bound(self, best: Fleet, clock: Clock) -> float:
        """With whole machines, for the tasks that a plan holds; or 0 if that takes too long."""
        placed, types = Counter(self.tasks) - best.waiting, self.market.types
        bound = self._bound if placed == self._bound_is_for else 0.0
        if best.cost() <= bound or clock.left() <= 0 or self.types != types or not placed:
            return bound
        bins = _Bins(self.greedy.empty, placed, types)
        problem = bins.problem(pooling=len(bins.sorts) > MAX_SORTS)
        if np.count_nonzero(problem.alone) > MAX_BOUND_VARIABLES:
            return bound
        return max(bound, packing.lower_bound(problem, clock.deadline))


class PooledBound:
    def __init__(self, plan: Fleet, platform: Platform, survive: str | None) -> None:
        """`plan` shows which of its tasks must start again after any failure."""
        self.market, self.survive = plan.market, survive
        self._values = engine_of(plan.base).attribute(survive) if survive else []
        self._never_pinned: set[Task] = set()  # of the tasks that are bought for
        self._evictees = defaultdict[str | None, Counter[Task]](Counter)  # the others, by value
        if survive is not None:
            self._find_evictees(plan, platform, survive)

    def _find_evictees(self, plan: Fleet, platform: Platform, survive: str) -> None:
        cluster, keys = plan.cluster, {None, survive, *platform.place_keys}

        def is_free(task: Task) -> bool:
            counts = feasible_ignoring_counts(cluster, task)[1]
            is_held = any(c.key is not None or c.reason.wants_a_peer for c in counts)
            return not is_held and not places_of(task, keys)

        eviction_of, running = platform.controllers(cluster, "failed").eviction, cluster.running()
        free = {task for task in {item.task for item in running} if is_free(task_of(task))}
        old = {item.id for item in plan.base.running()}
        values = dict(zip(plan.base.ids, self._values, strict=True))
        for item in running:
            eviction = eviction_of(item, [item.agent]) if item.task in free else None
            if eviction and eviction.successor and not eviction.pin:
                if item.id in old:
                    self._evictees[values[item.agent]][task_of(item.task)] += 1
                else:
                    self._never_pinned.add(task_of(item.task))

    def of(self, plan: Fleet, not_survived: Collection[str]) -> float:
        """For the tasks that a plan holds, and the failures that it survives."""
        placed, market = Counter(plan.tasks) - plan.waiting, self.market
        needs = [*market.needs_of(placed), *self._needs_to_survive(placed, not_survived)]
        most = np.array([kind.most for kind in market.types], float)
        return packing.pooled_bound(market.prices, most, needs)

    def _needs_to_survive(
        self, placed: Counter[Task], not_survived: Collection[str]
    ) -> Iterator[packing.Need]:
        """The room outside a value must hold its tasks, and all those that are bought for."""
        if self.survive is None:
            return
        offered = [kind.attributes.get(self.survive) for kind in self.market.types]
        new = Counter({task: n for task, n in placed.items() if task in self._never_pinned})
        for value, _ in Counter([*self._values, *offered]).most_common(_MAX_VALUES):
            if value is None or value in not_survived:
                continue
            stays = np.array(self._values, object) != value
            is_elsewhere = np.array(offered, object) != value
            for name, amount in self.market.demand_of(new + self._evictees[value]).items():
                there, by_type = self.market.room_of(name)
                yield packing.Need(amount - there[stays].sum(), by_type * is_elsewhere)
