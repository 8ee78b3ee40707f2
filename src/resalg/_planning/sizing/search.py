"""The cheapest mix of machines: greedy plans, then a solver's, each checked by placing it."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.internals import (
    attribute_values,
    rules_of,
    steady_amounts,
    task_of,
    under,
)
from resalg._api.plans import Purchase
from resalg._api.task import Task
from resalg._errors import ResourceError
from resalg._helpers.read_only import ReadOnly
from resalg._planning.losses.loss import Ending, Loss
from resalg._planning.losses.pinning import Spares
from resalg._planning.losses.survival import failures_by
from resalg._planning.platform import Platform
from resalg._planning.reasons import footnotes_on, why_not
from resalg._planning.sizing import packing
from resalg._planning.sizing.fleet import MAX_MACHINES, Fleet, too_many_machines
from resalg._planning.sizing.machines import Outfit
from resalg._readers.tables.machines import MachineType
from resalg._simulation.evacuation import successor_of

MAX_SORTS = 60  # of existing agents in the solver; past that, they are filled first
MAX_SHAPES = 2000
_SURVIVAL_ROUNDS = 200


class _Bins:
    """A fleet's waiting tasks, its agents and the types on offer, as a packing problem."""

    def __init__(
        self, fleet: Fleet, demand: Mapping[Task, int], types: Sequence[MachineType]
    ) -> None:
        cluster, self.types = fleet.cluster.copy(), types
        self.existing = cluster.ids
        fleet.outfit.add_samples(cluster, types)
        wants = {task: steady_amounts(cluster, task) for task in demand}
        names = sorted({name for amounts in wants.values() for name in amounts})
        self.room = (
            np.array([cluster.column(name) * 1000 for name in names])
            .round()
            .T.reshape(len(cluster), -1)
        )
        shapes: dict[Hashable, list[Task]] = defaultdict(list)
        alone = {}
        for task, count in demand.items():
            copies = _copies_alone(cluster, task, fleet.outfit.host_keys)
            key = task if task.rules else (*wants[task].items(), copies.tobytes())
            shapes[key] += [task] * count
            alone[key] = copies
        self.tasks = list(shapes.values())  # by shape
        self.sizes = np.array(
            [[wants[tasks[0]].get(n, 0) for n in names] for tasks in self.tasks], float
        )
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
            room, alone = (
                np.vstack([a[new], a[everyone].sum(axis=0)]) for a in (self.room, self.alone)
            )
        else:
            room, alone = (
                a[new + [positions[0] for positions in sorts]] for a in (self.room, self.alone)
            )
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
                starts += (
                    [(task, agent) for _, task in zip(range(count), queue, strict=False)]
                    if count
                    else []
                )
        fleet.start_all(starts)
        return fleet


def _copies_alone(cluster: Cluster, task: Task, host_keys: Sequence[str]) -> packing.Numbers:
    """Under its rules by agent. Those between agents are left out, so a bound stays a bound."""
    own = (None, *host_keys)
    relaxed = under(task, [r for r in rules_of(task) if r.key in own and not r.reason.may_lift])
    try:
        return cluster.capacity(relaxed).astype(float)
    except ResourceError:  # it asks for nothing
        return np.where(cluster.fits(relaxed), np.inf, 0)


def check_is_in_reach(fleet: Fleet, types: Sequence[MachineType]) -> None:
    """Refuse a demand for too many machines before buying them one by one."""
    if fleet.waiting.total() <= MAX_MACHINES or not types:
        return
    cluster, size = fleet.cluster, len(fleet.cluster)
    fleet.outfit.add_samples(cluster, types)
    is_plentiful = np.array([kind.most > MAX_MACHINES for kind in types])
    demand: Counter[str] = Counter()
    needs = []  # each amount, with the room for it on each agent
    for task, count in fleet.waiting.items():
        copies = _copies_alone(cluster, task, fleet.outfit.host_keys)
        if copies[size:][is_plentiful].any():  # else the rest of it is only left unplaced
            needs.append((count, copies))
            demand.update({name: n * count for name, n in steady_amounts(cluster, task).items()})
    needs += [(amount, cluster.column(name) * 1000) for name, amount in demand.items()]
    if any(need > room[:size].sum() + room[size:].max() * MAX_MACHINES for need, room in needs):
        raise too_many_machines()


class Sizing:
    def __init__(
        self,
        base: Cluster,
        daemons: Sequence[Task],
        tasks: Mapping[Task, int],
        types: Sequence[MachineType],
        platform: Platform,
    ) -> None:
        self.base, self.tasks, self.platform = base, tasks, platform
        self.outfit = Outfit(daemons, platform.host_keys, platform.likely_attributes(base, daemons))
        on_offer = [kind for kind in sorted(types, key=lambda kind: kind.price) if kind.most]
        self.ruled_out = {kind.name: why for kind in on_offer if (why := self._fault_of(kind))}
        self.types = [kind for kind in on_offer if kind.name not in self.ruled_out]
        self.lower_bound = 0.0

    def _fault_of(self, kind: MachineType) -> str | None:
        with self.base.trial():
            return self.outfit.add(self.base, kind, "\0")

    def _fleet(self) -> Fleet:
        return Fleet(self.base, self.outfit, self.tasks)

    def _decreasing(self, kind: MachineType | None, by_sum: bool = False) -> list[Task]:
        total = self.base.total() if kind is None else kind.total.quantities()

        def size(task: Task) -> float:
            parts = [
                n / total[name] for name, n in task.request.quantities().items() if name in total
            ]
            return sum(parts) if by_sum else max(parts, default=0)

        return sorted(self.tasks, key=size, reverse=True)

    def _preferring(self, kind: MachineType) -> list[MachineType]:
        return [kind, *(other for other in self.types if other is not kind)]

    def greedy_plans(self) -> list[Fleet]:
        """First-fit decreasing on each type, which turns to other types only where it must."""
        plans = [self._fleet().top_up(self._decreasing(None), ())]
        if not plans[0].waiting.total():
            return plans
        for kind in self.types:
            orders = {tuple(self._decreasing(kind, by_sum)) for by_sum in (False, True)}
            fleets = (self._fleet().top_up(order, self._preferring(kind)) for order in orders)
            plans.append(min(fleets, key=Fleet.rank))
        if together := self._with_their_peers(min(plans, key=Fleet.rank)):
            plans += [self._on_new_machines_first(together, kind) for kind in self.types]
        return plans

    def _with_their_peers(self, fleet: Fleet) -> set[Task]:
        """The tasks left waiting for a peer, which may have taken the last room where it is."""
        found: set[Task] = set()
        for task in +fleet.waiting:
            for rule in rules_of(task):
                if rule.reason.may_lift and not rule.reason.evens_out:
                    found.update([task], filter(rule.counts, self.tasks))
        return found

    def _on_new_machines_first(self, tasks: set[Task], kind: MachineType) -> Fleet:
        fleet, order, types = self._fleet(), self._decreasing(kind), self._preferring(kind)
        fleet.among = np.zeros(len(self.base), bool)
        fleet.top_up([task for task in order if task in tasks], types)
        fleet.among = None
        return fleet.top_up(order, types)

    def even_plans(self) -> list[Fleet]:
        """For each size that comes in several types, such as one a zone: as many of each."""
        by_size = defaultdict(list)
        for kind in self.types:
            by_size[kind.total].append(kind)
        plans = []
        for alike in (kinds for kinds in by_size.values() if len(kinds) > 1):
            types = [*alike, *(kind for kind in self.types if kind not in alike)]
            order = self._decreasing(alike[0])
            plans.append(self._fleet().top_up(order, types, len(alike)).checked(order, types))
        return sorted(plans, key=Fleet.rank)

    def _checked(self, fleet: Fleet) -> Fleet:
        """What a solver's plan leaves over is topped up with the type that it has most of."""
        favourite = max(fleet.counts, key=fleet.counts.__getitem__, default=None)
        return fleet.checked(
            self._decreasing(favourite), self._preferring(favourite) if favourite else self.types
        )

    def solved(self, best: Fleet, deadline: float) -> Fleet:
        """The better of `best` and the solver's plan. Sets the lower bound too."""
        bins = _Bins(self._fleet(), self.tasks, self.types)
        holdable = Counter(
            chain.from_iterable(
                t for t, n in zip(bins.tasks, bins.alone.any(axis=0), strict=True) if n
            )
        )
        if len(bins.tasks) <= MAX_SHAPES and holdable:
            best = min(best, self._solver_plan(holdable, best, deadline), key=Fleet.rank)
        placed = Counter(self.tasks) - best.waiting
        if placed != holdable:
            self.lower_bound = 0.0
        if best.cost() > self.lower_bound:
            bins = (
                bins if placed == Counter(self.tasks) else _Bins(self._fleet(), placed, self.types)
            )
            problem = bins.problem(pooling=len(bins.sorts) > MAX_SORTS)
            bound = packing.lower_bound(problem, max(deadline, time.monotonic() + 2))
            self.lower_bound = max(self.lower_bound, bound)
        return best

    def _solver_plan(self, demand: Mapping[Task, int], best: Fleet, deadline: float) -> Fleet:
        fleet = self._fleet()
        bins = _Bins(fleet, demand, self.types)
        is_whole_problem = len(bins.sorts) <= MAX_SORTS
        if not is_whole_problem:
            fleet.top_up(self._decreasing(None), ())
            if not (left := Counter(demand) & fleet.waiting):
                return fleet
            bins = _Bins(fleet, left, self.types)
            bins.sorts = []
        holds_all = best.waiting.total() == sum(self.tasks.values()) - sum(demand.values())
        known_cost, problem, plans = best.cost() if holds_all else np.inf, bins.problem(), []
        if direct := packing.solve_directly(problem, known_cost, (time.monotonic() + deadline) / 2):
            plans.append(direct[0])
            self.lower_bound = direct[1] if is_whole_problem else 0.0
        if not (
            direct
            and direct[0]
            and sum(problem.prices[s] for s, _ in direct[0]) <= direct[1] * 1.001
        ):
            plans.append(packing.solve_by_patterns(problem, deadline))
        fleets = []
        for plan in plans:
            twin = self._fleet()
            twin.start_all(fleet.starts)
            fleets.append(self._checked(bins.carry_out(plan, twin)))
        return min(fleets, key=Fleet.rank)

    def survive(self, fleet: Fleet, attribute: str) -> list[str]:
        """Buy until the loss of each value fits. Returns the values for which nothing helps."""
        spares = Spares.of({kind.name: kind.attributes for kind in self.types})
        for _ in range(_SURVIVAL_ROUNDS):
            failing, needed = [], list[MachineType]()
            for value, loss in failures_by(attribute, fleet.cluster, self.platform, spares, False):
                if loss.losses.untraced(loss.lost):
                    failing.append(value)
                elif ending := loss.first_bad():
                    failing.append(value)
                    needed = needed or self._needed_after(fleet, loss, ending, attribute, value)
            if not needed:
                break
            for kind in needed:
                fleet.buy(kind)
        return failing

    def _needed_after(
        self, fleet: Fleet, loss: Loss, ending: Ending, attribute: str, value: str
    ) -> list[MachineType]:
        elsewhere = [kind for kind in self.types if kind.attributes.get(attribute) != value]
        # Among equally good types, even out the values, which is what survives the next loss too.
        have = Counter(attribute_values(fleet.cluster, attribute))
        elsewhere.sort(key=lambda kind: have[kind.attributes.get(attribute)])
        with loss.begun() as playing, playing.played(ending.number):
            left = Counter(task_of(successor_of(mover)) for mover in ending.failed)
            options = []
            for kind in elsewhere:
                option = Fleet(fleet.cluster, self.outfit, left)
                option.among, option.counts = loss.survivors, fleet.counts.copy()
                options.append(option.top_up(list(left), [kind, *elsewhere]))
        if (best := min(options, key=Fleet.rank, default=None)) is None:
            return []
        return list(best.bought.values())[: max(len(best.bought) // 2, 1)]

    def purchase(self, survive: str | None, time_limit: float) -> Purchase:
        check_is_in_reach(self._fleet(), self.types)
        plans = sorted(self.greedy_plans(), key=Fleet.rank)
        best = self._checked(plans[0])
        if plans[0].bought or plans[0].waiting.total():
            best = self.solved(best, time.monotonic() + time_limit)
        singles = [self._checked(plan) for plan in plans if len(plan.counts) == 1][:1]
        singles = [
            p for p in (*singles, best) if len(p.counts) == 1 and p.rank()[0] == best.rank()[0]
        ]
        has_rules = any(task.rules for task in self.tasks)
        evens = self.even_plans()[:3] if survive is not None or has_rules else []
        best = min([best, *singles, *evens], key=Fleet.rank)
        failing: list[str] = []
        if survive is not None:
            outcomes = {
                id(plan): (self.survive(plan, survive), plan)
                for plan in {id(p): p for p in (best, *singles, *evens)}.values()
            }
            failing, best = min(outcomes.values(), key=lambda pair: (len(pair[0]), pair[1].rank()))
            singles = [
                plan
                for lost, plan in outcomes.values()
                if len(plan.counts) == 1 and lost == failing
            ]
        single = min(singles, key=Fleet.rank, default=None)
        return Purchase(
            ReadOnly({kind.name: count for kind, count in best.counts.most_common()}),
            best.cost(),
            min(round(self.lower_bound, 6), best.cost()),
            None
            if single is None
            else (next(iter(single.counts)).name, len(single.bought), single.cost()),
            tuple((task, count, self._why(best, task)) for task, count in (+best.waiting).items()),
            tuple(failing),
            tuple(footnotes_on(self.tasks)),
            ReadOnly(self.ruled_out),
        )

    def _why(self, fleet: Fleet, task: Task) -> str:
        """On one more machine of each type."""
        cluster, size = fleet.cluster, len(fleet.cluster)
        if self.ruled_out and not self.types:
            name, why = next(iter(self.ruled_out.items()))
            return f"every type is ruled out, such as {name}: {why}"
        with cluster.trial():
            self.outfit.add_samples(cluster, self.types)
            new = np.arange(len(cluster)) >= size
            if cluster.fits(task, among=new).any():
                return "the types that could hold it have reached their max"
            return why_not(cluster, task, "type", new)
