"""Whether the state that a change must reach can be reached at all."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from resalg._api.task import Task, facts_of, priority_of
from resalg._ledger import Running
from resalg._planning.proofs import is_short, without_those_going
from resalg._planning.search import Search
from resalg._scheduler import holds_giving_way
from resalg._simulation.change import Change, Goal
from resalg._simulation.stage import Setting


def can_be_reached(change: Change, setting: Setting) -> bool | None:
    """False is a proof that no run ends well, and True a packing. None settles nothing."""
    found = [_can_reach(goal, change.rivals, setting) for goal in change.goals()]
    return False if False in found else all(found) or None


def _could_go(running: Running, highest_victim: float) -> bool:
    is_going = isinstance(running.task, Task) and facts_of(running.task).is_terminating
    return is_going or priority_of(running) <= highest_victim


def _can_reach(goal: Goal, rivals: Collection[Task], setting: Setting) -> bool | None:
    """The proof has every task gone that could go, and so errs only towards room."""
    cluster = setting.cluster
    among = np.ones(len(cluster), bool) if setting.among is None else setting.among
    gone = {running.id for running in goal.leaving}
    lower = [
        running
        for running in cluster.running()
        if running.id not in gone and _could_go(running, goal.highest_victim)
    ]
    if goal.is_refused(lower):
        return False
    holds = holds_giving_way(cluster, [*goal.starting, *rivals])
    passing = {*goal.passing, *rivals}
    passing |= {task for task in goal.starting if task.priority <= goal.highest_victim}
    with cluster.trial():
        going = *goal.leaving, *lower, *holds
        starting, is_relaxed = without_those_going(cluster, goal.starting, going, passing)
        if is_short(cluster, starting, list(starting), among):
            return False
        found = Search(cluster, starting, among).run()
    if found and (is_relaxed or not goal.is_exact):
        return None
    return found
