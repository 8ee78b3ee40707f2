"""Whether a release rolls out: the verdict over many runs, and what happens in the worst."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np

from resalg._api.cluster import Cluster, Flags
from resalg._api.plans import Outcome, Rollout, Verdict
from resalg._api.reasons import why_not
from resalg._api.task import Task, facts_of, priority_of
from resalg._errors import LimitExceeded
from resalg._helpers.wording import a_few
from resalg._ledger import Running
from resalg._planning import runs
from resalg._planning.platform import Platform
from resalg._planning.proofs import ExhaustiveSearch, is_short, without_those_going
from resalg._planning.runs import Run
from resalg._scheduler import holds_giving_way
from resalg._simulation.change import Change, RequiredState, RolloutStatus
from resalg._simulation.displaced import Controllers
from resalg._simulation.stage import RolloutSetup


def setup_for(
    cluster: Cluster, change: Change, platform: Platform, among: Flags | None
) -> RolloutSetup:
    tasks = [*change.rivals, *(member.workload.task for member in change.members)]
    lowest = min({*map(priority_of, cluster.running()), *(t.priority for t in tasks)}, default=0)
    may_preempt = any(task.priority > lowest for task in tasks)
    controllers = platform.controllers(cluster, "deleted") if may_preempt else Controllers(cluster)
    return RolloutSetup(cluster, among, lowest, platform.budget_test(), controllers)


def rollout_of(
    cluster: Cluster, change: Change, platform: Platform, among: Flags | None
) -> Rollout:
    """If other threads use the cluster, call this in a trial, so that none changes it."""
    setup = setup_for(cluster, change, platform, among)
    size = sum(member.workload.replicas for member in change.members)
    is_short = size > runs.PROVED_FIRST and can_be_reached(change, setup) is False
    if size > runs.MAX_TASKS and not is_short:
        raise LimitExceeded(f"a release may have {runs.MAX_TASKS:,} pods")
    runs.check_peak(cluster, change.growth)
    count = 1 if is_short else runs.run_count(change)
    played = [runs.played(change, setup, number) for number in range(count)]
    stalls = Counter(index for run in played for index in run.missing)
    good = sum(run.is_good for run in played)
    verdict: Verdict = "short" if is_short else _verdict(change, setup, played)
    remedies = {} if verdict in ("fits", "short") else _remedies(change, setup, sorted(stalls))
    worst = max(played, key=lambda run: run.badness)
    reasons, preempted, stranded = _looked_into(change, setup, worst, platform)
    raised = sorted({doubt for run in played for doubt in run.doubts})
    doubts = (*platform.doubts, *change.doubts, *raised)
    outcomes = tuple(
        Outcome(
            member.workload,
            member.workload.replicas - worst.missing.get(index, 0),
            member.replaces,
            reasons.get(index),
            stalls[index],
            remedies.get(index),
            tuple(member.unmodelled),
        )
        for index, member in enumerate(change.members)
    )
    return Rollout(
        "unknown" if doubts else verdict,
        count,
        good,
        outcomes,
        preempted,
        doubts,
        doubts,
        tuple(change.unseen),
        stranded,
    )


def _verdict(change: Change, setup: RolloutSetup, played: Sequence[Run]) -> Verdict:
    if all(run.is_good for run in played):
        return "fits"
    if not all(any(run.missing.values()) for run in played):
        return "tight"
    if (found := can_be_reached(change, setup)) is False:
        return "short"
    return "tight" if found or runs.can_end_well_packed(change, setup) else "unknown"


def _remedies(change: Change, setup: RolloutSetup, stalled: Sequence[int]) -> Mapping[int, str]:
    for words, edited in change.remedies(stalled):
        if runs.always_ends_well(edited, setup):
            return words
    return {}


def _looked_into(
    change: Change, setup: RolloutSetup, run: Run, platform: Platform
) -> tuple[dict[int, str], tuple[Running, ...], tuple[tuple[Running, str], ...]]:
    """Play a run again, for the reason of each member that stalls and for who gives way."""
    reasons: dict[int, str] = {}
    if not (run.missing or run.preempted):
        return reasons, (), ()
    with runs.staged(setup, run.number) as stage:
        for index, status in change.play(stage):
            if status.placed < change.members[index].workload.replicas and index not in reasons:
                reasons[index] = status.refusal or _reason(status, setup, platform)
            elif status.crawl:
                reasons.setdefault(index, status.crawl)
        why_waiting = cache(lambda task: why_not(setup.cluster, task, platform.agent_noun).text)
        stranded = [(victim, why or why_waiting(task)) for victim, why, task in stage.displaced()]
        return reasons, tuple(stage.preempted), tuple(stranded)


def _reason(status: RolloutStatus, setup: RolloutSetup, platform: Platform) -> str:
    cluster, among, place = setup.cluster, setup.among, ""
    if not status.stuck:
        return f"its controller waits for an old {platform.task_noun}"
    task = status.stuck[0].task
    if agents := {stuck.on for stuck in status.stuck if stuck.on is not None}:
        among = np.array([agent in agents for agent in cluster.ids])
        place = f"where it is missing ({a_few(sorted(agents))}), "
    reason = place + why_not(cluster, task, platform.agent_noun, among).text
    with cluster.trial():
        for running in status.old:
            cluster.stop(running)
        if status.old and cluster.fits(task, among=among).any():
            return f"{reason}, while the old {platform.task_noun}s run"
    return "; ".join([reason, *platform.advice(cluster, task)])


def can_be_reached(change: Change, setup: RolloutSetup) -> bool | None:
    """False is a proof that no run ends well, and True a packing. None settles nothing."""
    found = [_can_reach(goal, change.rivals, setup) for goal in change.goals()]
    return False if False in found else all(found) or None


def _could_go(running: Running, highest_victim: float) -> bool:
    is_going = isinstance(running.task, Task) and facts_of(running.task).is_terminating
    return is_going or priority_of(running) <= highest_victim


def _can_reach(goal: RequiredState, rivals: Collection[Task], setup: RolloutSetup) -> bool | None:
    """The proof has every task gone that could go, and so errs only towards room."""
    cluster = setup.cluster
    among = np.ones(len(cluster), bool) if setup.among is None else setup.among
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
        found = ExhaustiveSearch(cluster, starting, among).run()
    if found and (is_relaxed or not goal.is_exact):
        return None
    return found
