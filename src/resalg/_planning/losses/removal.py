"""A set of agents that can go together, however the drain then goes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from resalg._api.cluster import engine_of
from resalg._api.plans import Scenario
from resalg._api.questions import steady_amounts
from resalg._api.reasons import short_key
from resalg._api.task import Task, label_of, name_of
from resalg._errors import ParseError, located, shown
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.wording import a_few
from resalg._planning.losses.loss import (
    Loss,
    LossContext,
    LossTrial,
    RunResult,
    failures_by,
    states_to_fail_in,
)
from resalg._planning.losses.pinning import SpareMachines, places_of
from resalg._planning.losses.scenarios import badness_of, scenario_of
from resalg._readers.tables.numbers import price_in
from resalg._scheduler import eligible_agents
from resalg._simulation.displaced import DisplacedTask, successor_of

_ROUNDING = 1e-6  # of the sums of doubles

# Work is counted in tasks placed. The search for more agents stops at the larger of these.
LEAST_WORK, WORK_A_TASK = 400_000, 20
_FEW = 60_000  # candidates times tasks, up to which each candidate is tried in its turn
# Many sets are tried on the same runs, so one may pass them by luck. The last gets fresh ones too.
_FRESH_RUNS, _FRESH_WORK = 256, 100_000
_LEAST_SHARE = 0.004  # of a set, that is given back at a time
UNTRACED = "what is in use on some agents can't be traced to tasks, so those were kept"
CUT_SHORT = "the search stopped at its limit of work, so it may be able to go too"
IN_DOUBT = "the snapshot is in doubt"


class PooledRoom:
    def __init__(self, context: LossContext) -> None:
        cluster, self._positions = context.cluster, context.positions
        tasks = {item.task for item in context.running}
        amounts = {task: steady_amounts(cluster, task) for task in tasks}
        names = sorted(set().union(*amounts.values()))
        rows = {task: [row.get(name, 0) / 1000 for name in names] for task, row in amounts.items()}
        shape = len(cluster), len(names)
        # What the pool loses with each agent: its free room, and what its tasks take elsewhere.
        self._costs = np.array([cluster.column(name) for name in names]).T.reshape(shape)
        self._room, self._tasks = self._costs.sum(axis=0), Counter[str]()
        for item in context.running:
            if context.controllers.eviction(item, [item.agent]).successor is not None:
                self._costs[self._positions[item.agent]] += rows[item.task]
                self._tasks[item.agent] += 1

    def tasks_on(self, agents: Collection[str]) -> int:
        """Those that would move."""
        return sum(map(self._tasks.__getitem__, agents))

    def those_that_fit(
        self, gone: Sequence[str], candidates: Sequence[str], is_together: bool
    ) -> list[str]:
        """Beside those that are `gone`: each by itself, or else all together, taken in order."""
        room = self._room - self._costs[[self._positions[agent] for agent in gone]].sum(axis=0)
        room, found = room + _ROUNDING * (1 + self._room), []
        for agent in candidates:
            if ((cost := self._costs[self._positions[agent]]) <= room).all():
                found.append(agent)
                room -= cost * is_together
        return found


def _dearest_first(context: LossContext, candidates: list[str]) -> list[str]:
    total = context.cluster.total()

    def worth(agent_id: str) -> tuple[float, float]:
        agent = context.cluster[agent_id]
        text = agent.attributes.get("price", "0")
        try:
            price = price_in(text, None)
        except ParseError as error:
            raise located(error, f"agent {shown(agent_id)}") from None
        if not 0 <= price < math.inf:
            raise ParseError(f"agent {shown(agent_id)}: the price {shown(text)} is no amount")
        scalars = agent.total.scalars().quantities().items()
        return price, sum(n / total[k] for k, n in scalars if k in total and k != "pods")

    # Among equals, the emptiest goes first.
    candidates = sorted(candidates, key=lambda agent: len(context.cluster.running(agent)))
    return sorted(candidates, key=worth, reverse=True)


def _reason_to_keep(context: LossContext, agent: str) -> str | None:
    """Whatever room the others have."""
    tasks, controllers = context.cluster.running(agent), context.controllers
    if context.untraced([agent]):
        return "what is in use on it can't be traced to tasks"
    evictions = dict(zip(tasks, controllers.evictions(tasks, [agent]), strict=True))
    if not context.options.allows_harm:
        moving = [item for item, eviction in evictions.items() if eviction.may_be_harmed]
        for item, harm in controllers.harmed([agent], moving).items():
            return f"{name_of(item)} would be harmed: {harm}"
        if data := controllers.data_on(agent):
            return f"{data} would be lost with it"
    for item, eviction in evictions.items():
        if eviction.hangs:
            return f"it is unreachable, so the eviction of {name_of(item)} would hang"
        if eviction.is_refused_at_first:
            return f"a budget blocks {name_of(item)}"
        if eviction.pin:
            return f"{name_of(item)} wouldn't be made again: {eviction.pin.reason}"
        if eviction.doubts:
            return f"{name_of(item)} needs what isn't modelled: {eviction.doubts[0]}"
    return controllers.reason_to_keep(agent, tasks)


class _Obstacle(NamedTuple):
    """What went wrong with a set, and which of its agents would help."""

    reason: str
    stranded: int
    helpers: Counter[str]
    needed: Sequence[str] = ()  # no other would do


class _Passed(NamedTuple):
    """The last set that went well, and what it has been put through."""

    agents: frozenset[str]
    results: dict[int, RunResult]
    survives: bool


class _Removal:
    def __init__(self, context: LossContext, order: list[str], survive: str | None) -> None:
        self.context, self.order, self.survive = context, order, survive
        self.gone: list[str] = []  # in the order in which they were added
        self.size = len(context.running) + len(context.cluster)
        self.work_left = max(LEAST_WORK, WORK_A_TASK * self.size)
        self.room = PooledRoom(context)
        self.reasons: dict[str, str] = {}  # why each of those that were tried stays
        self.untried: set[str] = set()  # there is room for them, but no work was left
        self._passed = _Passed(frozenset(), {}, False)
        self._attributes = {agent: context.cluster[agent].attributes for agent in order if survive}
        self._hard_runs: set[int] = set()  # those that have failed a set are tried first

    def run(self) -> None:
        if len(self.order) * self.size <= _FEW:
            self._add_what_can_go(self.order)
        else:
            self.gone = self.room.those_that_fit([], self.order, is_together=True)
        self.settle(has_fresh_runs=False)
        while self._add_singly():  # one's going may free another
            pass
        self.settle(has_fresh_runs=True)

    def _add_what_can_go(self, agents: list[str]) -> None:
        """All together if they can, and else each half in turn."""
        if self.work_left < 0 or not agents:
            return
        has_room = self.room.those_that_fit(self.gone, agents, is_together=True) == agents
        if has_room and not self._obstacle(self.gone + agents, must_survive=False):
            self.gone += agents
        elif len(agents) > 1:
            self._add_what_can_go(agents[: len(agents) // 2])
            self._add_what_can_go(agents[len(agents) // 2 :])

    def _add_singly(self) -> bool:
        gone = set(self.gone)
        others = [agent for agent in self.order if agent not in gone]
        self.reasons.clear()
        possible = self.room.those_that_fit(self.gone, others, is_together=False)
        for at, agent in enumerate(possible):
            if self.work_left < len(self._passed.results) * self.room.tasks_on(self.gone):
                self.untried = set(possible[at:])
                return False
            if not self.room.those_that_fit(self.gone, [agent], is_together=False):
                continue
            if obstacle := self._obstacle([*self.gone, agent]):
                self.reasons[agent] = obstacle.reason
            else:
                self.gone.append(agent)
        return len(self.gone) > len(gone)

    def settle(self, has_fresh_runs: bool) -> None:
        """Give agents back until the rest go well: more at a time, the longer that takes."""
        step_multiplier, before = 1.0, math.inf
        while self.gone and (obstacle := self._obstacle(self.gone, has_fresh_runs=has_fresh_runs)):
            step_multiplier *= 1.0 if obstacle.stranded < before / 2 else 1.6
            before = obstacle.stranded
            share = max(obstacle.stranded / max(self.room.tasks_on(self.gone), 1), _LEAST_SHARE)
            best = sorted(self.gone, key=obstacle.helpers.__getitem__)[::-1]  # and then the latest
            count = math.ceil(step_multiplier * share * len(self.gone))
            back = set(obstacle.needed or best[:count])
            self.gone = [agent for agent in self.gone if agent not in back]
            self.reasons |= dict.fromkeys(back, obstacle.reason)

    def _obstacle(
        self, agents: list[str], must_survive: bool = True, has_fresh_runs: bool = False
    ) -> _Obstacle | None:
        loss, passed = Loss(self.context, agents), self._passed
        if passed.agents != set(agents):
            passed = _Passed(frozenset(agents), {}, False)
        self.work_left -= loss.size
        fresh = min(_FRESH_RUNS, _FRESH_WORK // loss.size) * has_fresh_runs
        numbers = sorted(loss.runs_to_play(fresh), key=lambda n: n not in self._hard_runs)
        with loss.begun() as trial:
            for number in (number for number in numbers if number not in passed.results):
                self.work_left -= loss.size
                if obstacle := self._obstacle_in(trial, result := trial.result(number)):
                    self._hard_runs.add(number)
                    return obstacle
                passed.results[number] = result
            is_due = must_survive and not passed.survives
            wanted = self._wanted_after_a_failure(trial) if is_due else None
        if wanted is not None:
            return self._obstacle_with(agents, *wanted)
        self._passed = passed._replace(survives=must_survive)
        return None

    def _obstacle_in(self, trial: LossTrial, result: RunResult) -> _Obstacle | None:
        def homes(evictees: Sequence[DisplacedTask]) -> Counter[str]:
            agents = (evictee.running.agent for evictee in evictees if evictee.running is not None)
            return Counter(agent for agent in agents if agent in trial.loss.lost)

        if not (failed := result.failed or result.blocked):
            return self._obstacle_besides_room(trial.loss, result)
        tied = [evictee for evictee in result.failed if trial.pins.tie_of(successor_of(evictee))]
        # A zone that tasks are tied to needs some of its agents back, and not each one's own.
        one_each = {places_of(each.task, trial.pins.place_keys): each for each in tied}
        name = label_of(failed[0].task)
        reason = f"{name} could be stranded" if result.failed else f"a budget could block {name}"
        return _Obstacle(reason, len(failed), homes(failed), list(homes(list(one_each.values()))))

    def _obstacle_besides_room(self, loss: Loss, result: RunResult) -> _Obstacle | None:
        """What only the set as a whole, or a run, shows: a victim that is harmed, say."""
        if doubts := loss.doubts_in([result]):
            return _Obstacle(f"it would depend on what isn't modelled: {doubts[0]}", 1, Counter())
        # Runs differ in harm only by whom they preempt.
        if self.context.options.allows_harm or (result.number and not result.preempted):
            return None
        harmed = loss.harmed_in([result])
        for item, harm in harmed.items():
            homes = Counter(each.agent for each in harmed)
            return _Obstacle(f"{name_of(item)} could be harmed: {harm}", len(harmed), homes)
        return None

    def _wanted_after_a_failure(self, trial: LossTrial) -> tuple[str, Counter[Task]] | None:
        """The first value whose failure doesn't fit after the drain, and what it strands."""
        if self.survive is None:
            return None
        loss, cluster = trial.loss, self.context.cluster
        spares = SpareMachines.of({agent: self._attributes[agent] for agent in loss.lost})
        for number in states_to_fail_in(len(self.context.running)):
            with trial.played(number):
                for agent in loss.lost:
                    if agent in cluster:
                        cluster.remove(agent)
                for value, failure in self.failures(spares):
                    result = failure.first_bad()
                    self.work_left -= failure.size * (1 + failure.runs_played)
                    if result is not None:
                        return value, Counter(m.task for m in result.failed)
        return None

    def failures(self, spares: SpareMachines) -> Iterator[tuple[str, Loss]]:
        context = self.context
        return failures_by(self.survive or "", context.cluster, context.platform, spares, True)

    def _obstacle_with(self, agents: list[str], value: str, wanted: Counter[Task]) -> _Obstacle:
        cluster, positions = self.context.cluster, self.context.positions
        values = engine_of(cluster).attribute(self.survive or "")
        use: Any = sum(eligible_agents(cluster, task) * n for task, n in wanted.most_common(20))
        helpers = {a: int(use[positions[a]]) for a in agents if values[positions[a]] != value}
        reason = f"losing {short_key(self.survive, '')} {value} then wouldn't fit"
        return _Obstacle(reason, wanted.total(), Counter(helpers))

    def reason_for(self, agent: str) -> str:
        """Why it stays, once the search has ended."""
        lack = f"the others that stay lack the room for its {self.context.platform.task_noun}s"
        return CUT_SHORT if agent in self.untried else self.reasons.get(agent, lack)

    def scenario(self) -> Scenario:
        loss = Loss(self.context, self.gone)
        results = self._passed.results if self._passed.agents == set(self.gone) else {}
        is_whole = all(number in results for number in range(loss.run_count))
        known = [results[number] for number in range(loss.run_count)] if is_whole else None
        return scenario_of(loss, known)


def removable(context: LossContext, candidates: list[str], survive: str | None) -> Scenario:
    if doubts := (*context.platform.doubts, *context.controllers.doubts(())):
        kept = ReadOnly(dict.fromkeys(candidates, IN_DOUBT))
        return Scenario((), "unknown", (), (), ReadOnly({}), doubts, kept=kept)
    reasons = {agent: _reason_to_keep(context, agent) for agent in candidates}
    free = [agent for agent, reason in reasons.items() if reason is None]
    removal = _Removal(context, _dearest_first(context, free), survive)
    failures = () if survive is None else removal.failures(SpareMachines.of({}))
    now = {value: scenario_of(loss) for value, loss in failures}
    if failing := {value: each for value, each in now.items() if each.verdict != "fits"}:
        reason = f"losing {short_key(survive, '')} {a_few(list(failing))} doesn't fit even now"
        removal.reasons = dict.fromkeys(free, reason)
    else:
        removal.run()
    while not (scenario := removal.scenario()).ok and removal.gone:
        removal.reasons[removal.gone.pop()] = "the drain could go wrong with it"
        removal.settle(has_fresh_runs=True)
    if any(context.untraced([agent]) for agent in candidates if reasons[agent]):
        scenario = replace(scenario, verdict="unknown", unmodelled=(UNTRACED,))
    if failing:
        worst = min(failing.values(), key=badness_of)
        doubts = (*scenario.unmodelled, *worst.unmodelled)
        scenario = replace(scenario, verdict=worst.verdict, unmodelled=doubts)
    gone = set(removal.gone)
    why = {a: reasons[a] or removal.reason_for(a) for a in candidates if a not in gone}
    return replace(scenario, kept=ReadOnly(why))
