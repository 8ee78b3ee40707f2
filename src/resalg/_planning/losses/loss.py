"""The loss of some agents, set up so that it can be played many times."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from resalg._api.cluster import Cluster, Flags
from resalg._api.questions import agents_by
from resalg._api.rules import Spread
from resalg._api.task import Task, facts_of, label_of, rules_of, task_of
from resalg._core import Quantities, Request
from resalg._helpers.taints import CORDON
from resalg._helpers.wording import grouped
from resalg._ledger import Running
from resalg._planning import runs
from resalg._planning.losses.headroom import Headroom
from resalg._planning.losses.pinning import Pins, SpareMachines
from resalg._planning.platform import Platform
from resalg._scheduler import anonymous_use
from resalg._simulation.displaced import DisplacedTask, Event, EvictionRule, successor_of
from resalg._simulation.evacuation import Evacuation, LossSetup, take_away

MANY_AGENTS = 500  # past this, a loss gets the least number of runs
_WORK_A_RUN = 8  # in tasks placed, beyond its own

_FEW_TASKS = 1000  # with more, each further run costs too much


class LossOptions(NamedTuple):
    """How losses are played and judged."""

    event: Event
    allows_pinned: bool = False
    allows_harm: bool = False
    keys: Collection[str] = ()  # the attributes by which the lost agents were chosen
    loss_count: int = 1  # how many are to be judged; many share the work of the exhaustive search
    has_rivals: bool = True  # whether the tasks that wait already compete for the room


class RunResult(NamedTuple):
    """Of one run."""

    number: int  # its seed, which is all that it takes to play it again
    failed: Sequence[DisplacedTask] = ()  # the stranded that count against it
    excused: Sequence[DisplacedTask] = ()  # the pinned, where those are allowed
    preempted: Sequence[DisplacedTask] = ()
    blocked: Sequence[DisplacedTask] = ()
    doubts: Sequence[str] = ()  # about where the tasks started

    @property
    def badness(self) -> tuple[int, int, int]:
        return len(self.failed), len(self.excused), len(self.preempted)


def _spreads_in(tasks: Iterable[Task | Request]) -> list[Spread]:
    rules = (rule for task in tasks if isinstance(task, Task) for rule in task.rules)
    return [rule for rule in rules if isinstance(rule, Spread)]


def handles_of(evictees: Iterable[DisplacedTask]) -> list[Running]:
    return [evictee.running for evictee in evictees if evictee.running is not None]


def _one_for_each_rule(evictees: list[DisplacedTask]) -> dict[EvictionRule, DisplacedTask]:
    """Many share one object, and its id is far quicker to hash than its fields."""
    return {each.eviction: each for each in {id(e.eviction): e for e in evictees}.values()}


def _keeps_to_known_rules(evictee: DisplacedTask) -> bool:
    """Whether its successor has no other rules or labels than the task that it replaces."""
    if evictee.running is not None and evictee.running.task is evictee.eviction.successor:
        return True
    if evictee.running is None:
        return not evictee.task.rules
    old, new = task_of(evictee.running.task), evictee.task
    return (rules_of(new), new.labels) == (rules_of(old), old.labels)


class LossContext:
    """What all the losses on one cluster share. Between them, the cluster must not change."""

    def __init__(self, cluster: Cluster, platform: Platform, options: LossOptions) -> None:
        self.cluster, self.platform, self.options = cluster, platform, options
        self.controllers = platform.controllers(cluster, options.event)
        self.has_budget = platform.budget_test()
        self.positions = {agent: position for position, agent in enumerate(cluster.ids)}
        self.running = cluster.running()
        tasks = {task_of(task) for task in {item.task for item in self.running}}
        going = {task for task in tasks if facts_of(task).is_terminating}
        self.terminating = [item for item in self.running if item.task in going] if going else []
        self.lowest_priority = min((task.priority for task in tasks), default=math.inf)
        self.spreads = list(dict.fromkeys(_spreads_in(tasks)))
        self.headroom = Headroom(cluster)
        self.rivals = dict.fromkeys(self._rivals() if options.has_rivals else ())

    def _rivals(self) -> Iterator[DisplacedTask]:
        """Those that a loss could let in, and no more copies of one than there is room for."""
        for eviction, count in Counter(self.controllers.rivals()).items():
            rival = DisplacedTask(None, eviction)
            if not (rival.task.rules and self.may_preempt(rival)):
                count = self.headroom.most_copies(rival.task, count)
            yield from (DisplacedTask(None, eviction) for _ in range(count))

    def may_preempt(self, evictee: DisplacedTask) -> bool:
        return evictee.eviction.preempts and evictee.priority > self.lowest_priority

    @cached_property
    def services(self) -> Counter[str]:
        return self.controllers.serving(self.running)

    def untraced(self, agents: Iterable[str]) -> Quantities:
        """What is in use on them and belongs to no task, so that it can't be moved."""
        return Quantities.sum([anonymous_use(self.cluster, a).non_revocable() for a in agents])


class Loss:
    def __init__(
        self,
        context: LossContext,
        lost: Iterable[str],
        spares: SpareMachines | None = None,
        arriving: Iterable[Task] = (),
    ) -> None:
        self.context, self.cluster, self.spares = context, context.cluster, spares
        self.named = tuple(lost)
        # In one order, so that a set has one verdict however it is listed.
        self.lost = dict.fromkeys(sorted(self.named, key=context.positions.__getitem__))
        self.survivors: Flags = np.ones(len(context.positions), bool)
        self.survivors[[context.positions[agent] for agent in self.lost]] = False
        tasks = [item for agent in self.lost for item in self.cluster.running(agent)]
        leaving = list(map(DisplacedTask, tasks, context.controllers.evictions(tasks, self.lost)))
        self._unreplaced = [evictee for evictee in leaving if evictee.eviction.successor is None]
        self.evictees = [evictee for evictee in leaving if evictee.eviction.successor is not None]
        self.evictees += [DisplacedTask(None, EvictionRule(task)) for task in arriving]
        self.hanging = [evictee for evictee in leaving if evictee.eviction.hangs]
        self.evictees.sort(key=attrgetter("priority"), reverse=True)
        evictions = _one_for_each_rule([*self.evictees, *context.rivals])
        self.tasks = list(dict.fromkeys(evictee.task for evictee in evictions.values()))
        self.has_budgets = any(eviction.budgets for eviction in evictions)
        # The bound knows the rules of the tasks that run, and takes every budget to be paid back.
        own = _one_for_each_rule(self.evictees) if context.rivals else evictions
        self._has_a_bound = all(map(_keeps_to_known_rules, own.values())) and all(
            eviction.pays_back for eviction in evictions if eviction.budgets
        )
        self._doubtful = [evictee for eviction, evictee in own.items() if eviction.doubts]
        self.may_preempt = any(map(context.may_preempt, evictions.values()))
        order_dependent = set(filter(self._depends_on_eviction_order, self.tasks))
        # Only a budget or such a rule can tell whether the tasks leave in waves or all at once.
        self._most_waves = 1
        may_stagger = self.lost and not context.controllers.leave_together
        if may_stagger and (order_dependent or self.has_budgets):
            self._most_waves += sum(
                bool(evictee.eviction.budgets) or evictee.eviction.successor in order_dependent
                for evictee in (*self.evictees, *context.rivals)
            )
        self.is_gradual = self._most_waves > 1
        is_small = len(self.evictees) <= runs.MANY_TASKS and len(self.survivors) <= MANY_AGENTS
        self.run_count = runs.RUNS if is_small else runs.LEAST_RUNS
        self.size = len(self.evictees) + len(self.lost) + _WORK_A_RUN  # the work that a run takes
        self.runs_played = 0

    def harmed_in(self, results: Iterable[RunResult]) -> dict[Running, str]:
        """In any of some runs."""
        victims = [*{each.running: each for run in results for each in run.preempted}.values()]
        moving = [each for each in self.evictees + victims if each.eviction.may_be_harmed]
        return self.context.controllers.harmed(self.lost, handles_of(moving)) if moving else {}

    def doubts_in(self, results: Collection[RunResult]) -> list[str]:
        """In any of some runs, besides those about the snapshot."""
        evictees = [*self._doubtful, *(evictee for each in results for evictee in each.preempted)]
        notes = ((note, label_of(each.task)) for each in evictees for note in each.eviction.doubts)
        general = self.context.controllers.doubts(self.lost) if self.evictees and self.lost else []
        raised = dict.fromkeys(doubt for result in results for doubt in result.doubts)
        return [*general, *(grouped(notes) if evictees else ()), *raised]

    def _depends_on_eviction_order(self, task: Task) -> bool:
        own = (None, *self.context.platform.host_keys)
        return any(rule.reason.may_lift or rule.key not in own for rule in rules_of(task))

    @contextmanager
    def begun(self) -> Iterator[LossTrial]:
        """A trial in which the agents are lost. In a gradual loss, their tasks are still there."""
        context = self.context
        with self.cluster.trial():
            take_away(self.cluster, self._unreplaced + ([] if self.is_gradual else self.evictees))
            among = self._mark_the_agents()
            setup = LossSetup(
                self.cluster,
                among,
                self.evictees,
                context.rivals,
                not self.is_gradual,
                self._most_waves,
                context.controllers.start_by_priority or not self.lost,  # arrivals come together
                context.lowest_priority,
                context.has_budget,
                lambda victim: context.controllers.eviction(victim, self.lost),
            )
            yield LossTrial(self, setup, self._pins(among))

    def _pins(self, survivors: Flags) -> Pins:
        platform, remedy = self.context.platform, self.context.controllers.spread_remedy
        keys = {None, *platform.place_keys, *self.context.options.keys}
        return Pins(self.cluster, survivors, keys, platform.host_keys, remedy, self.spares)

    def _mark_the_agents(self) -> Flags:
        """Only a spread can tell a lost agent from one that is merely not tried."""
        event, cluster = self.context.options.event, self.cluster
        spreads = _spreads_in(self.tasks) + self.context.spreads * self.may_preempt
        if spreads and event == "deleted":
            for agent in self.lost:
                cluster.remove(agent)
            return self.survivors[self.survivors]
        if any(spread.skip_tainted for spread in spreads):
            taints = [CORDON] if event == "drained" else self.context.platform.failure_taints
            for agent in self.lost:
                cluster.update(agent, taints=[*cluster[agent].taints, *taints])
        return self.survivors

    def bound_holds(self) -> bool:
        """Whether a bound shows that in any run, every task starts that isn't pinned in them all.

        Then no task is preempted, and a budget blocks just those that it refuses at first.
        """
        context, pins = self.context, self._pins(self.survivors)
        if not self._has_a_bound or any(map(context.may_preempt, context.rivals)):
            return False
        free = list(filterfalse(pins.is_tied, self.evictees))
        if self.has_budgets and len(free) < len(self.evictees):
            return False
        starts, rivals = (Counter(map(successor_of, each)) for each in (free, context.rivals))
        return context.headroom.suffices(starts, rivals, self.survivors)

    def runs_to_play(self, more: int = 0) -> range:
        """Where the bound holds, one run ends as they all do."""
        return range(1 if self.bound_holds() else self.run_count + more)

    def first_bad(self) -> RunResult | None:
        numbers = self.runs_to_play()
        with self.begun() as trial:
            return next((each for each in map(trial.result, numbers) if each.failed), None)


class LossTrial(NamedTuple):
    """A trial in which the agents are lost, and in which runs are played."""

    loss: Loss
    setup: LossSetup
    pins: Pins

    @contextmanager
    def played(self, number: int) -> Iterator[Evacuation]:
        """A trial in which one run has come to its end."""
        with self.setup.cluster.trial():
            run = Evacuation(self.setup, number, runs.style_of(number))
            run.play()
            self.loss.runs_played += 1
            yield run

    @contextmanager
    def all_left(self) -> Iterator[None]:
        """A trial in which the tasks have left, and none has started again."""
        with self.setup.cluster.trial():
            if not self.setup.have_left:
                take_away(self.setup.cluster, self.setup.evictees)
            yield

    def result_of(self, run: Evacuation) -> RunResult:
        """Call this in the run's trial."""
        allowed = run.stranded and self.loss.context.options.allows_pinned
        pinned = self.pins.among_the_stranded(run.stranded) if allowed else {}
        failed = [evictee for evictee in run.stranded if evictee not in pinned]
        doubts = self.loss.context.platform.doubts_about_starts(run.cluster, run.started.values())
        return RunResult(run.number, failed, list(pinned), run.preempted, run.blocked, list(doubts))

    def result(self, number: int) -> RunResult:
        with self.played(number) as run:
            return self.result_of(run)


def states_to_fail_in(tasks: int) -> range:
    """The runs of the change that comes first, at whose ends the failures are tried."""
    return range(len(runs.STYLES) if tasks <= _FEW_TASKS else 1)


def failures_by(
    attribute: str, cluster: Cluster, platform: Platform, spares: SpareMachines, has_rivals: bool
) -> Iterator[tuple[str, Loss]]:
    """A task may be pinned in these, but only if none of the `spares` would free it."""
    options = LossOptions("failed", allows_pinned=True, keys=[attribute], has_rivals=has_rivals)
    context = LossContext(cluster, platform, options)
    for value, lost in agents_by(cluster, attribute).items():
        yield value, Loss(context, lost, spares.outside(attribute, value))
