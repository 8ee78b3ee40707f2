"""The verdict on a loss over many runs, and what happens in the worst."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from resalg._api.plans import Scenario, Verdict
from resalg._api.reasons import Why, why_not, why_not_with_any_room
from resalg._api.task import Task, has_liftable_rule, rules_of, task_of
from resalg._core import Request
from resalg._helpers.read_only import ReadOnly
from resalg._ledger import Running
from resalg._planning import runs
from resalg._planning.losses.loss import Loss, LossContext, LossTrial, RunResult, handles_of
from resalg._planning.losses.proving import Packing, Prover
from resalg._scheduler import place_group
from resalg._simulation.displaced import DisplacedTask, Pin, successor_of
from resalg._simulation.evacuation import Evacuation

UNTRACED = "what is in use on a lost agent can't all be traced to tasks, so it wasn't placed again"
_HARMED_PEER = "a task must be near one that is harmed, and that may never start again"
_WORST_FIRST = ("short", "unknown", "tight", "fits")


@dataclass
class _RunReport:
    """Of one run."""

    result: RunResult
    moved: Packing
    reasons: dict[DisplacedTask, Why]  # of the stranded
    remedies: dict[DisplacedTask, str]  # of those of them that are pinned
    preempted: list[DisplacedTask]
    held_back: int = 0  # of the stranded, those that only wait for another of them

    @property
    def stranded_count(self) -> int:
        return len(self.reasons) - self.held_back


def scenario_of(loss: Loss, known: Sequence[RunResult] | None = None) -> Scenario:
    """`known` are the results of all its runs, if they have been played."""
    context, bound_holds = loss.context, loss.bound_holds()
    untraced = context.untraced(loss.lost)
    with loss.begun() as trial:
        report, results, verdict = _judged(trial, bound_holds, known)
        if untraced and verdict != "short":
            is_short = Prover(trial, [report.result]).exceeds_the_room(untraced)
            verdict = "short" if is_short else "unknown"
    seen = [report.result, *results]
    harmed = loss.harmed_in(seen)
    doubts = (*context.platform.doubts, *[UNTRACED] * bool(untraced), *loss.doubts_in(seen))
    doubts += (_HARMED_PEER,) * _needs_one_of(harmed, loss.tasks)
    if context.platform.doubts or (doubts and verdict != "short"):
        verdict = "unknown"
    refused = (evictee for result in seen for evictee in result.blocked)
    blocked = handles_of(dict.fromkeys([*loss.hanging, *refused]))
    moving = [each for each in handles_of(loss.evictees + report.preempted) if each not in harmed]
    cautions = context.controllers.cautions(list(loss.lost), moving, blocked)
    moved = (pair for pair in report.moved if not harmed or pair[0].running not in harmed)
    return Scenario(
        loss.named,
        verdict,
        _by_handle(moved),
        _by_handle((evictee, why.text) for evictee, why in report.reasons.items()),
        ReadOnly({cause: tuple(names) for cause, names in cautions.items() if names}),
        doubts,
        len(results),
        sum(not result.failed for result in results),
        tuple(handles_of(report.preempted)),
        tuple(blocked),
        _by_handle(report.remedies.items()),
        tuple(harmed.items()),
        down=_down(context, handles_of(report.reasons)),
        allows_harm=context.options.allows_harm,
        causes=ReadOnly(dict(report.reasons.values())),
    )


def _needs_one_of(harmed: Iterable[Running], tasks: Sequence[Task]) -> bool:
    if not (peers := {task_of(item.task) for item in harmed}):
        return False
    rules = (rule for task in tasks if task not in peers for rule in rules_of(task))
    return any(rule.counts(peer) for rule in rules if rule.reason.wants_a_peer for peer in peers)


def _down(context: LossContext, stranded: Sequence[Running]) -> tuple[tuple[str, int, int], ...]:
    """The services that are left with under half, those with none first."""
    gone = context.controllers.serving(stranded) if stranded else {}
    rows = [(name, context.services[name] - n, context.services[name]) for name, n in gone.items()]
    down = [(name, left, count) for name, left, count in rows if 2 * left < count]
    return tuple(sorted(down, key=lambda row: (row[1], -row[2], row[0])))


def _by_handle(pairs: Iterable[tuple[DisplacedTask, str]]) -> tuple[tuple[Any, str], ...]:
    return tuple([(evictee.running, text) for evictee, text in pairs])


def _judged(
    trial: LossTrial, bound_holds: bool, known: Sequence[RunResult] | None
) -> tuple[_RunReport, Sequence[RunResult], Verdict]:
    """The run to show, those that count, and the verdict: by the bound, the runs, or a proof."""
    loss, report = trial.loss, _report_of(trial, 0)
    first = report.result
    # The bound leaves it to one run to show that the tasks' peers start.
    if bound_holds and sum(map(trial.pins.is_tied, report.reasons)) >= report.stranded_count:
        return (report, [first], "short") if first.failed else (report, [], "fits")
    is_large = len(loss.evictees) > runs.PROVED_FIRST
    if is_large and first.failed and Prover(trial, [first]).is_plainly_short():
        return report, [first], "short"
    results = known or [first, *map(trial.result, range(1, loss.run_count))]
    worst, best = (pick(results, key=lambda result: result.badness) for pick in (max, min))
    # Where the user's own program does the placing, what it needs is the packing.
    wants_a_packing = not loss.context.platform.is_native
    shown = best if wants_a_packing and not best.failed else worst
    if shown.number:
        report = _report_of(trial, shown.number)
    if not best.failed:
        if worst.failed and wants_a_packing and not any(each.excused for each in results):
            report = _with_packing(report, Prover(trial, results).greedy_packing() or report.moved)
        is_sure = not worst.failed and report.stranded_count == len(report.result.excused)
        return report, results, "fits" if is_sure else "tight"
    prover = Prover(trial, results)
    if prover.is_plainly_short() or (packing := prover.packing()) is False:
        return report, results, "short"
    if not isinstance(packing, list):
        return report, results, "unknown"
    return _with_packing(report, packing) if wants_a_packing else report, results, "tight"


def _with_packing(report: _RunReport, packing: Packing) -> _RunReport:
    packed = {evictee for evictee, _ in packing}
    left = {evictee: why for evictee, why in report.remedies.items() if evictee not in packed}
    reasons = {evictee: report.reasons[evictee] for evictee in left}
    return replace(report, moved=packing, reasons=reasons, remedies=left)


def _report_of(trial: LossTrial, number: int) -> _RunReport:
    with trial.played(number) as run:
        moved = [(evictee, running.agent) for evictee, running in run.started.items()]
        report = _RunReport(trial.result_of(run), moved, {}, {}, run.preempted)
        _explain(trial, run.stranded, report)
    _hold_back(trial, report)
    if _may_rely_on_leavers(trial, run, report):
        _reorder_the_starts(trial, report)
    return report


def _explain(trial: LossTrial, stranded: Sequence[DisplacedTask], report: _RunReport) -> None:
    cluster, noun = trial.loss.cluster, trial.loss.context.platform.agent_noun
    pins, lost = trial.pins.among_the_stranded(stranded), ~trial.pins.survivors
    sentences: dict[Task | Request, Why] = {}
    for evictee in stranded:
        task, pin = successor_of(evictee), pins.get(evictee)
        if pin is not None:
            report.remedies[evictee] = pin.remedy
        if task not in sentences and pin is None:
            sentences[task] = why_not(cluster, task_of(task), noun, lost=lost)
        elif task not in sentences and pin is not None and not pin.reason:
            sentences[task] = why_not_with_any_room(cluster, task_of(task), noun, lost)
        report.reasons[evictee] = _why(pin) if pin and pin.reason else sentences[task]


def _why(pin: Pin) -> Why:
    return Why(pin.reason, pin.cause or pin.reason)


def _hold_back(trial: LossTrial, report: _RunReport) -> None:
    """This can't change a verdict, since the task that they wait for is stranded either way."""
    if not report.reasons:
        return
    stranded = {evictee.running: evictee for evictee in report.reasons}
    started = handles_of(evictee for evictee, _ in report.moved)
    held = trial.loss.context.controllers.held_back(started, handles_of(report.reasons))
    for evictee, _ in report.moved:
        if evictee.running in held:
            first, pin = held[evictee.running]
            report.reasons[evictee] = _why(pin)
            if stranded[first] in report.remedies:
                report.remedies[evictee] = pin.remedy
    report.moved = [pair for pair in report.moved if pair[0].running not in held]
    report.held_back = len(held)


def _may_rely_on_leavers(trial: LossTrial, run: Evacuation, report: _RunReport) -> bool:
    """Whether a task may have been let in on account of one that has left since."""
    loss = trial.loss
    went_in_waves = loss.is_gradual and (run.number or loss.has_budgets)
    if not (run.preempted or report.held_back or went_in_waves):
        return False
    tasks = {successor_of(evictee) for evictee in run.started}
    return any(has_liftable_rule(task_of(task)) for task in tasks)


def _reorder_the_starts(trial: LossTrial, report: _RunReport) -> None:
    """Make the starts ones that are accepted in order, once every task has left."""
    cluster, among = trial.loss.cluster, trial.pins.survivors
    with trial.all_left():
        for victim in handles_of(report.preempted):
            cluster.stop(victim)
        evictees = [evictee for evictee, _ in report.moved]
        agents = [agent for _, agent in report.moved]
        starts = dict(place_group(cluster, map(successor_of, evictees), on=agents))
        report.moved = [(evictees[index], agent) for index, agent in starts.items()]
        evictees = [evictee for index, evictee in enumerate(evictees) if index not in starts]
        tasks = map(successor_of, evictees)
        starts = dict(place_group(cluster, tasks, among=among, policy="spread"))
        report.moved += [(evictees[index], agent) for index, agent in starts.items()]
        _explain(trial, [m for index, m in enumerate(evictees) if index not in starts], report)


def worst_of(alternatives: Sequence[Mapping[str, Scenario]]) -> dict[str, Scenario]:
    """For each label, the worst of its scenarios, with the runs of them all."""
    found = {}
    for label in alternatives[0]:
        scenarios = [each[label] for each in alternatives]
        found[label] = replace(
            min(scenarios, key=badness_of),
            runs=sum(item.runs for item in scenarios),
            good_runs=sum(item.good_runs for item in scenarios),
        )
    return found


def badness_of(scenario: Scenario) -> tuple[int, ...]:
    """The worst is the least."""
    stranded, pinned = len(scenario.stranded), len(scenario.pinned)
    rank, others = _WORST_FIRST.index(scenario.verdict), (scenario.blocked, scenario.harmed)
    return rank, scenario.ok, pinned - stranded, -pinned, *(-len(each) for each in others)
