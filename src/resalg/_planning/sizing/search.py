"""The cheapest mix of machines that is found in the time.

One plan is finished first, checks included. The rest of the time goes on better ones.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from resalg._api.plans import Purchase
from resalg._api.questions import agents_by
from resalg._api.reasons import doubts_about, why_not
from resalg._api.task import Task
from resalg._helpers.read_only import ReadOnly
from resalg._planning.losses.pinning import SpareMachines
from resalg._planning.platform import Platform
from resalg._planning.sizing.assurance import CheckedPlan, Goal
from resalg._planning.sizing.fleet import Clock, Fleet, OutOfTime, check_is_in_reach
from resalg._planning.sizing.greedy import Greedy
from resalg._planning.sizing.market import Market
from resalg._planning.sizing.solver import PooledBound, Solver

_LEAST_SECONDS = 1.2  # that the first plan and its checks get, whatever the limit
_MAX_CANDIDATES = 12  # checking one takes as long as the first plan did
_UNCHECKED = "the time ran out before this plan was played in every order: raise the time limit"
_AT_RISK = "the plan has room for it, but in some orders a scheduler leaves it none"


class Sizing:
    def __init__(
        self, market: Market, tasks: Mapping[Task, int], platform: Platform, survive: str | None
    ) -> None:
        self._made = time.monotonic()
        check_is_in_reach(market, tasks)
        self.market, self.tasks, self.survive = market, tasks, survive
        wants_even = survive is not None or any(task.rules for task in tasks)
        self.greedy = Greedy(Fleet(market.base, market, tasks, Clock()), wants_even)
        self.solver = Solver(self.greedy)
        spares = SpareMachines.of({kind.name: kind.attributes for kind in market.types})
        self.goal = Goal(platform, survive, spares, self.greedy.decreasing(None))
        self.found: list[CheckedPlan] = []
        self._causes: dict[str, str] = {}

    def purchase(self, clock: Clock, allows_pinned: bool) -> Purchase:
        first = self.greedy.first()
        pooled = PooledBound(first, self.goal.platform, self.survive)
        generous = Clock(max(clock.deadline, self._made + _LEAST_SECONDS))
        self.found.append(CheckedPlan(first, self.goal).check_and_extend(generous))
        with suppress(OutOfTime):
            self._improve(first, clock, time.monotonic() - self._made)
        best = min(self.found, key=CheckedPlan.rank)
        with suppress(OutOfTime):
            best.trim(clock)
        lacking = self._not_survived(best)
        bound = max(pooled.of(best.plan, lacking), self.solver.lower_bound(best.plan, clock))
        return self._described(best, bound, allows_pinned)

    def _improve(self, first: Fleet, clock: Clock, a_plan_takes: float) -> None:
        if clock.left() < a_plan_takes or not (first.bought or first.waiting.total()):
            return
        # Where plans are played, the cheapest packing need not end as the cheapest purchase.
        is_played = self.goal.platform.is_native or self.survive is not None
        kept = max(1.5 * a_plan_takes, clock.left() * (0.45 if is_played else 0.15))
        plans = [first]
        with suppress(OutOfTime):
            for plan in self.greedy.others(clock.part(0.4, kept)):
                plans.append(plan)
        if clock.left() > kept:
            best = self.greedy.checked(min(plans, key=Fleet.rank), clock)
            solved = self.solver.plans(best, clock.part(1, kept), clock)
            plans += [self.greedy.checked(plan, clock) for plan in solved]
        self._check_the_best(sorted(plans, key=Fleet.rank), clock.part(0.85))

    def _check_the_best(self, plans: list[Fleet], clock: Clock) -> None:
        """Also the best with one type, and then whichever could still be better."""
        single = [plan for plan in plans if len(plan.counts) == 1][:1]
        seen = [self.found[0].plan]
        for rough in dict.fromkeys([plans[0], *single, *plans]):
            best = min(self.found, key=CheckedPlan.rank)
            is_wanted = rough in single or best.lacking or rough.rank() < _rank_of(best)
            if is_wanted and len(self.found) < _MAX_CANDIDATES:
                plan = self.greedy.checked(rough, clock)
                if not any(plan.counts == old.counts and plan.rank() >= old.rank() for old in seen):
                    seen.append(plan)
                    self.found.append(CheckedPlan(plan, self.goal).check_and_extend(clock))

    def _not_survived(self, best: CheckedPlan) -> list[str]:
        if best.is_checked or self.survive is None:
            return sorted(value for value in best.lacking if value is not None)
        return list(agents_by(best.fleet.cluster, self.survive))

    def _described(self, best: CheckedPlan, bound: float, allows_pinned: bool) -> Purchase:
        fleet, is_checked, lacking = best.fleet, best.is_checked, self._not_survived(best)
        at_risk = dict.fromkeys(best.lacking.get(None, ()), _AT_RISK)
        if not is_checked:
            at_risk = dict.fromkeys(self.tasks if self.goal.platform.is_native else (), _UNCHECKED)
        as_good = (each.fleet for each in self.found if each.rank()[:4] == best.rank()[:4])
        single = min((f for f in as_good if len(f.counts) == 1), key=Fleet.rank, default=None)
        packings = (each.plan for each in self.found)
        return Purchase(
            ReadOnly({kind.name: count for kind, count in fleet.counts.most_common()}),
            fleet.cost(),
            min(round(bound, 6), fleet.cost()),
            None if single is None else _as_one_type(single),
            tuple(self._unplaced(best.plan)),
            tuple(sorted({*lacking, *(() if allows_pinned else best.pinned)})),
            (*[_UNCHECKED] * (not is_checked), *doubts_about(self.tasks), *best.doubts),
            ReadOnly(self.market.ruled_out),
            ReadOnly(best.pinned),
            tuple((task, at_risk[task]) for task in self.tasks if task in at_risk),
            min(min(packings, key=Fleet.rank).cost(), fleet.cost()),
            tuple(lacking),
            causes=ReadOnly(self._causes),
        )

    def _unplaced(self, plan: Fleet) -> Iterator[tuple[Task, int, str]]:
        """With why, on one more machine of each type."""
        if not (waiting := +plan.waiting):
            return
        cluster, market = plan.cluster.copy(), self.market
        market.machine_setup.add_samples(cluster, market.types)
        new = np.arange(len(cluster)) >= len(plan.cluster)
        for task, count in waiting.items():
            if market.ruled_out and not market.types:
                name, why = next(iter(market.ruled_out.items()))
                yield task, count, f"every type is ruled out, such as {name}: {why}"
            elif cluster.fits(task, among=new).any():
                yield task, count, "the types that could hold it have reached their max"
            else:
                text, cause = why_not(cluster, task, "type", new)
                self._causes[text] = cause
                yield task, count, text


def _as_one_type(fleet: Fleet) -> tuple[str, int, float]:
    return next(iter(fleet.counts)).name, len(fleet.bought), fleet.cost()


def _rank_of(checked: CheckedPlan) -> tuple[int, float, int]:
    """As a Fleet's."""
    return checked.plan.waiting.total(), checked.fleet.cost(), len(checked.fleet.bought)
