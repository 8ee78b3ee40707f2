"""The loss of some agents, set up so that it can be played many times."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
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
from resalg._planning.losses.pinning import Pins, Spares
from resalg._planning.platform import Platform
from resalg._scheduler import anonymous_use
from resalg._simulation.evacuation import Evacuation, Script, priority_in, successor_of, take_away
from resalg._simulation.loss import Event, Fate, Mover

MANY_AGENTS = 500  # past this, a loss gets the least number of runs
_WORK_A_RUN = 8  # in tasks placed, beyond its own

_FEW_TASKS = 1000


class Terms(NamedTuple):
    """How losses are played and judged."""

    event: Event
    allows_pinned: bool = False
    keys: Collection[str] = ()  # the attributes by which the lost agents were chosen
    has_rivals: bool = True  # whether the tasks that wait already compete for the room
    allows_harm: bool = False
    losses: int = 1  # how many are to be judged; many share the work of the exhaustive search


class Ending(NamedTuple):
    """Of one run."""

    number: int  # its seed, which is all that it takes to play it again
    failed: Sequence[Mover] = ()  # the stranded that count against it
    excused: Sequence[Mover] = ()  # the pinned, where those are allowed
    preempted: Sequence[Mover] = ()
    blocked: Sequence[Mover] = ()
    doubts: Sequence[str] = ()  # about where the tasks started

    @property
    def badness(self) -> tuple[int, int, int]:
        return len(self.failed), len(self.excused), len(self.preempted)


def _spreads_in(tasks: Iterable[Task | Request]) -> list[Spread]:
    rules = (rule for task in tasks if isinstance(task, Task) for rule in task.rules)
    return [rule for rule in rules if isinstance(rule, Spread)]


def handles_of(movers: Iterable[Mover]) -> list[Running]:
    return [mover.running for mover in movers if mover.running is not None]


def _keeps_to_known_rules(mover: Mover) -> bool:
    """Whether its successor has no other rules or labels than the task that it replaces."""
    if mover.running is not None and mover.running.task is mover.fate.successor:
        return True
    new = task_of(successor_of(mover))
    if mover.running is None:
        return not new.rules
    old = task_of(mover.running.task)
    return (rules_of(new), new.labels) == (rules_of(old), old.labels)


class Losses:
    """What all the losses on one cluster share. Between them, the cluster must not change."""

    def __init__(self, cluster: Cluster, platform: Platform, terms: Terms) -> None:
        self.cluster, self.platform, self.terms = cluster, platform, terms
        self.controllers = platform.controllers(cluster, terms.event)
        self.has_budget = platform.budget_test()
        self.positions = {agent: position for position, agent in enumerate(cluster.ids)}
        self.running = cluster.running()
        tasks = {task_of(task) for task in {item.task for item in self.running}}
        ending = {task for task in tasks if facts_of(task).is_terminating}
        self.terminating = [item for item in self.running if item.task in ending] if ending else []
        self.lowest_priority = min((task.priority for task in tasks), default=math.inf)
        self.spreads = list(dict.fromkeys(_spreads_in(tasks)))
        self.headroom = Headroom(cluster)
        self.rivals = dict.fromkeys(self._rivals() if terms.has_rivals else ())

    def _rivals(self) -> Iterator[Mover]:
        """Those that a loss could let in, and no more copies of one than there is room for."""
        for fate, count in Counter(self.controllers.rivals()).items():
            rival = Mover(None, fate)
            task = task_of(successor_of(rival))
            if not (task.rules and self.may_preempt(rival)):
                count = self.headroom.most_copies(task, count)
            yield from (Mover(None, fate) for _ in range(count))

    def may_preempt(self, mover: Mover) -> bool:
        return mover.fate.preempts and priority_in(mover) > self.lowest_priority

    @cached_property
    def services(self) -> Counter[str]:
        return self.controllers.serving(self.running)

    def untraced(self, agents: Iterable[str]) -> Quantities:
        """What is in use on them and belongs to no task, so that it can't be moved."""
        return Quantities.sum([anonymous_use(self.cluster, a).non_revocable() for a in agents])


class Loss:
    def __init__(
        self,
        losses: Losses,
        lost: Iterable[str],
        spares: Spares | None = None,
        arriving: Iterable[Task] = (),
    ) -> None:
        self.losses, self.cluster, self.spares = losses, losses.cluster, spares
        self.named = tuple(lost)
        # In one order, so that a set has one verdict however it is listed.
        self.lost = dict.fromkeys(sorted(self.named, key=losses.positions.__getitem__))
        self.survivors: Flags = np.ones(len(losses.positions), bool)
        self.survivors[[losses.positions[agent] for agent in self.lost]] = False
        tasks = [item for agent in self.lost for item in self.cluster.running(agent)]
        leaving = list(map(Mover, tasks, losses.controllers.fates(tasks, self.lost)))
        self._ending = [mover for mover in leaving if mover.fate.successor is None]
        self.movers = [mover for mover in leaving if mover.fate.successor is not None]
        self.movers += [Mover(None, Fate(task)) for task in arriving]
        self.hanging = [mover for mover in leaving if mover.fate.hangs]
        self.movers.sort(key=priority_in, reverse=True)
        fates = {mover.fate: mover for mover in (*self.movers, *losses.rivals)}
        self.tasks = list(dict.fromkeys(task_of(successor_of(mover)) for mover in fates.values()))
        self.has_budgets = any(fate.budgets for fate in fates)
        # The bound knows the rules of the tasks that run, and takes every budget to be paid back.
        own = {mover.fate: mover for mover in self.movers} if losses.rivals else fates
        self._has_a_bound = all(map(_keeps_to_known_rules, own.values())) and all(
            fate.pays_back for fate in fates if fate.budgets
        )
        self._doubtful = [mover for fate, mover in own.items() if fate.doubts]
        self.may_preempt = any(map(losses.may_preempt, fates.values()))
        minding = {task for task in self.tasks if task.rules and self._minds_who_has_left(task)}
        # Only a budget or such a rule can tell whether the tasks leave in waves or all at once.
        self._most_waves = 1
        if (minding or self.has_budgets) and self.lost and not losses.controllers.leave_together:
            self._most_waves += sum(
                bool(mover.fate.budgets) or mover.fate.successor in minding
                for mover in (*self.movers, *losses.rivals)
            )
        self.is_gradual = self._most_waves > 1
        is_small = len(self.movers) <= runs.MANY_TASKS and len(self.survivors) <= MANY_AGENTS
        self.run_count = runs.RUNS if is_small else runs.LEAST_RUNS
        self.size = len(self.movers) + len(self.lost) + _WORK_A_RUN  # the work that a run takes
        self.runs_played = 0

    def harmed_in(self, endings: Iterable[Ending]) -> dict[Running, str]:
        """In any of some runs."""
        victims = {mover.running: mover for ending in endings for mover in ending.preempted}
        moving = [mover for mover in (*self.movers, *victims.values()) if mover.fate.may_be_harmed]
        return self.losses.controllers.harmed(self.lost, handles_of(moving)) if moving else {}

    def doubts_in(self, endings: Collection[Ending]) -> list[str]:
        """In any of some runs, besides those about the snapshot."""
        movers = [*self._doubtful, *(mover for each in endings for mover in each.preempted)]
        notes = ((n, label_of(task_of(successor_of(m)))) for m in movers for n in m.fate.doubts)
        general = self.losses.controllers.doubts(self.lost) if self.movers and self.lost else []
        raised = dict.fromkeys(doubt for ending in endings for doubt in ending.doubts)
        return [*general, *(grouped(notes) if movers else ()), *raised]

    def _minds_who_has_left(self, task: Task) -> bool:
        own = (None, *self.losses.platform.host_keys)
        return any(rule.reason.may_lift or rule.key not in own for rule in rules_of(task))

    @contextmanager
    def begun(self) -> Iterator[Playing]:
        """A trial in which the agents are lost. In a gradual loss, their tasks are still there."""
        losses = self.losses
        with self.cluster.trial():
            take_away(self.cluster, self._ending + ([] if self.is_gradual else self.movers))
            among = self._mark_the_agents()
            script = Script(
                self.cluster,
                among,
                self.movers,
                losses.rivals,
                not self.is_gradual,
                self._most_waves,
                losses.controllers.start_by_priority or not self.lost,  # arrivals come together
                losses.lowest_priority,
                losses.has_budget,
                lambda victim: losses.controllers.fate(victim, self.lost),
            )
            yield Playing(self, script, self._pins(among))

    def _pins(self, survivors: Flags) -> Pins:
        platform, remedy = self.losses.platform, self.losses.controllers.spread_remedy
        keys = {None, *platform.place_keys, *self.losses.terms.keys}
        return Pins(self.cluster, survivors, keys, platform.host_keys, remedy, self.spares)

    def _mark_the_agents(self) -> Flags:
        """Only a spread can tell a lost agent from one that is merely not tried."""
        event, cluster = self.losses.terms.event, self.cluster
        spreads = _spreads_in(self.tasks) + self.losses.spreads * self.may_preempt
        if spreads and event == "deleted":
            for agent in self.lost:
                cluster.remove(agent)
            return self.survivors[self.survivors]
        if any(spread.skip_tainted for spread in spreads):
            taints = [CORDON] if event == "drained" else self.losses.platform.failure_taints
            for agent in self.lost:
                cluster.update(agent, taints=[*cluster[agent].taints, *taints])
        return self.survivors

    def is_assured(self) -> bool:
        """Whether a bound shows that in any run, every task starts that isn't pinned in them all.

        Then no task is preempted, and a budget blocks just those that it refuses at first.
        """
        losses, pins = self.losses, self._pins(self.survivors)
        if not self._has_a_bound or any(map(losses.may_preempt, losses.rivals)):
            return False
        free = [m for m in self.movers if not (m.fate.pin or pins.tie_of(successor_of(m)))]
        if self.has_budgets and len(free) < len(self.movers):
            return False
        starts, rivals = (Counter(map(successor_of, each)) for each in (free, losses.rivals))
        return losses.headroom.suffices(starts, rivals, self.survivors)

    def runs_to_play(self, more: int = 0) -> range:
        """Where the bound holds, one run ends as they all do."""
        return range(1 if self.is_assured() else self.run_count + more)

    def first_bad(self) -> Ending | None:
        numbers = self.runs_to_play()
        with self.begun() as playing:
            return next((each for each in map(playing.ending, numbers) if each.failed), None)


class Playing(NamedTuple):
    """A loss that has begun."""

    loss: Loss
    script: Script
    pins: Pins

    @contextmanager
    def played(self, number: int) -> Iterator[Evacuation]:
        """A trial in which one run has come to its end."""
        with self.script.cluster.trial():
            run = Evacuation(self.script, number, runs.manner_of(number))
            run.play()
            self.loss.runs_played += 1
            yield run

    @contextmanager
    def all_left(self) -> Iterator[None]:
        """A trial in which the tasks have left, and none has started again."""
        with self.script.cluster.trial():
            if not self.script.have_left:
                take_away(self.script.cluster, self.script.movers)
            yield

    def ending_of(self, run: Evacuation) -> Ending:
        """Call this in the run's trial."""
        allowed = run.stranded and self.loss.losses.terms.allows_pinned
        pinned = self.pins.among_the_stranded(run.stranded) if allowed else {}
        failed = [mover for mover in run.stranded if mover not in pinned]
        doubts = self.loss.losses.platform.doubts_about_starts(run.cluster, run.started.values())
        return Ending(run.number, failed, list(pinned), run.preempted, run.blocked, list(doubts))

    def ending(self, number: int) -> Ending:
        with self.played(number) as run:
            return self.ending_of(run)


def states_to_fail_in(tasks: int) -> range:
    """The runs of the change that comes first, at whose ends the failures are tried."""
    return range(len(runs.MANNERS) if tasks <= _FEW_TASKS else 1)


def failures_by(
    attribute: str, cluster: Cluster, platform: Platform, spares: Spares, has_rivals: bool
) -> Iterator[tuple[str, Loss]]:
    """A task may be pinned in these, but only if none of the `spares` would free it."""
    losses = Losses(cluster, platform, Terms("failed", True, [attribute], has_rivals))
    for value, lost in agents_by(cluster, attribute).items():
        yield value, Loss(losses, lost, spares.outside(attribute, value))
