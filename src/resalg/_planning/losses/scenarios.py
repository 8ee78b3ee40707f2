"""The verdict on a loss over many runs, and what happens in the worst."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from resalg._api.plans import Scenario, Verdict
from resalg._api.task import Task, has_liftable_rule, rules_of, task_of
from resalg._helpers.read_only import ReadOnly
from resalg._ledger import Running
from resalg._planning import runs
from resalg._planning.losses.loss import Ending, Loss, Losses, Playing, handles_of
from resalg._planning.losses.proving import Packing, Prover
from resalg._planning.reasons import Why, why_not, why_not_with_any_room
from resalg._scheduler import place_group
from resalg._simulation.evacuation import Evacuation, successor_of
from resalg._simulation.loss import Mover, Pin

UNTRACED = "what is in use on a lost agent can't all be traced to tasks, so it wasn't placed again"
_HARMED_PEER = "a task must be near one that is harmed, and that may never start again"
_WORST_FIRST = ("short", "unknown", "tight", "fits")


@dataclass
class _Story:
    """Of one run."""

    ending: Ending
    moved: Packing
    reasons: dict[Mover, Why]  # of the stranded
    remedies: dict[Mover, str]  # of those of them that are pinned
    preempted: list[Mover]
    held_back: int = 0  # of the stranded, those that only wait for another of them


def scenario_of(loss: Loss, known: Sequence[Ending] | None = None) -> Scenario:
    """`known` are the endings of all its runs, if they have been played."""
    losses, is_assured = loss.losses, loss.is_assured()
    untraced = losses.untraced(loss.lost)
    with loss.begun() as playing:
        story, endings, verdict = _judged(playing, is_assured, known)
        if untraced and verdict != "short":
            is_short = Prover(playing, [story.ending]).exceeds_the_room(untraced)
            verdict = "short" if is_short else "unknown"
    seen = [story.ending, *endings]
    harmed = loss.harmed_in(seen)
    doubts = (*losses.platform.doubts, *[UNTRACED] * bool(untraced), *loss.doubts_in(seen))
    doubts += (_HARMED_PEER,) * _needs_one_of(harmed, loss.tasks)
    if losses.platform.doubts or (doubts and verdict != "short"):
        verdict = "unknown"
    refused = (mover for ending in seen for mover in ending.blocked)
    blocked = handles_of(dict.fromkeys([*loss.hanging, *refused]))
    moving = [item for item in handles_of([*loss.movers, *story.preempted]) if item not in harmed]
    cautions = losses.controllers.cautions(list(loss.lost), moving, blocked)
    moved = (
        [pair for pair in story.moved if pair[0].running not in harmed] if harmed else story.moved
    )
    return Scenario(
        loss.named,
        verdict,
        _by_handle(moved),
        _by_handle((mover, why.text) for mover, why in story.reasons.items()),
        ReadOnly({cause: tuple(names) for cause, names in cautions.items() if names}),
        doubts,
        len(endings),
        sum(not ending.failed for ending in endings),
        tuple(handles_of(story.preempted)),
        tuple(blocked),
        _by_handle(story.remedies.items()),
        tuple(harmed.items()),
        down=_down(losses, handles_of(story.reasons)),
        allows_harm=losses.terms.allows_harm,
        causes=ReadOnly(dict(story.reasons.values())),
    )


def _needs_one_of(harmed: Iterable[Running], tasks: Sequence[Task]) -> bool:
    peers = {task_of(item.task) for item in harmed}
    rules = (
        (rule for task in tasks if task not in peers for rule in rules_of(task)) if peers else ()
    )
    return any(rule.counts(peer) for rule in rules if rule.reason.wants_a_peer for peer in peers)


def _down(losses: Losses, stranded: Sequence[Running]) -> tuple[tuple[str, int, int], ...]:
    """The services that are left with under half, those with none first."""
    gone = losses.controllers.serving(stranded) if stranded else {}
    rows = [(name, losses.services[name] - n, losses.services[name]) for name, n in gone.items()]
    return tuple(
        sorted(
            (row for row in rows if 2 * row[1] < row[2]), key=lambda row: (row[1], -row[2], row[0])
        )
    )


def _by_handle(pairs: Iterable[tuple[Mover, str]]) -> tuple[tuple[Any, str], ...]:
    return tuple([(mover.running, text) for mover, text in pairs])


def _judged(
    playing: Playing, is_assured: bool, known: Sequence[Ending] | None
) -> tuple[_Story, Sequence[Ending], Verdict]:
    loss, story = playing.loss, _story_of(playing, 0)
    first = story.ending
    if is_assured and _is_as_assured(playing, story):
        return (story, [first], "short") if first.failed else (story, [], "fits")
    is_large = len(loss.movers) > runs.PROVED_FIRST
    if is_large and first.failed and Prover(playing, [first]).is_plainly_short():
        return story, [first], "short"
    endings = known or [first, *map(playing.ending, range(1, loss.run_count))]
    worst, best = (pick(endings, key=lambda ending: ending.badness) for pick in (max, min))
    # Where the user's own program does the placing, what it needs is the packing.
    shown = worst if best.failed or loss.losses.platform.is_native else best
    if shown.number:
        story = _story_of(playing, shown.number)
    if not best.failed:
        if (
            worst.failed
            and not loss.losses.platform.is_native
            and not any(e.excused for e in endings)
        ):
            story = _with_packing(story, Prover(playing, endings).greedy_packing() or story.moved)
        stranded = len(story.reasons) - story.held_back
        is_sure = not worst.failed and stranded == len(story.ending.excused)
        return story, endings, "fits" if is_sure else "tight"
    prover = Prover(playing, endings)
    if prover.is_plainly_short() or (packing := prover.packing()) is False:
        return story, endings, "short"
    if not isinstance(packing, list):
        return story, endings, "unknown"
    if not loss.losses.platform.is_native:
        story = _with_packing(story, packing)
    return story, endings, "tight"


def _with_packing(story: _Story, packing: Packing) -> _Story:
    packed = {mover for mover, _ in packing}
    left = {mover: why for mover, why in story.remedies.items() if mover not in packed}
    return replace(story, moved=packing, reasons={m: story.reasons[m] for m in left}, remedies=left)


def _is_as_assured(playing: Playing, story: _Story) -> bool:
    """The bound leaves it to one run to show that the tasks' peers start."""
    pinned = sum(bool(m.fate.pin or playing.pins.tie_of(successor_of(m))) for m in story.reasons)
    return pinned >= len(story.reasons) - story.held_back


def _story_of(playing: Playing, number: int) -> _Story:
    with playing.played(number) as run:
        moved = [(mover, running.agent) for mover, running in run.started.items()]
        story = _Story(playing.ending_of(run), moved, {}, {}, run.preempted)
        _explain(playing, run.stranded, story)
    _hold_back(playing, story)
    if _may_rely_on_leavers(playing, run, story):
        _make_a_witness(playing, story)
    return story


def _explain(playing: Playing, stranded: Sequence[Mover], story: _Story) -> None:
    cluster, noun = playing.loss.cluster, playing.loss.losses.platform.agent_noun
    pins, lost, sentences = playing.pins.among_the_stranded(stranded), ~playing.pins.survivors, {}
    for mover in stranded:
        task, pin = successor_of(mover), pins.get(mover)
        if pin is not None:
            story.remedies[mover] = pin.remedy
        if task not in sentences and pin is None:
            sentences[task] = why_not(cluster, task_of(task), noun, lost=lost)
        elif task not in sentences and pin is not None and not pin.reason:
            sentences[task] = why_not_with_any_room(cluster, task_of(task), noun, lost)
        story.reasons[mover] = _why(pin) if pin and pin.reason else sentences[task]


def _why(pin: Pin) -> Why:
    return Why(pin.reason, pin.cause or pin.reason)


def _hold_back(playing: Playing, story: _Story) -> None:
    """This can't change a verdict, since the task that they wait for is stranded either way."""
    if not story.reasons:
        return
    stranded = {mover.running: mover for mover in story.reasons}
    started = handles_of(mover for mover, _ in story.moved)
    held = playing.loss.losses.controllers.held_back(started, handles_of(story.reasons))
    for mover, _ in story.moved:
        if mover.running in held:
            first, pin = held[mover.running]
            story.reasons[mover] = _why(pin)
            if stranded[first] in story.remedies:
                story.remedies[mover] = pin.remedy
    story.moved = [pair for pair in story.moved if pair[0].running not in held]
    story.held_back = len(held)


def _may_rely_on_leavers(playing: Playing, run: Evacuation, story: _Story) -> bool:
    """Whether a task may have been let in on account of one that has left since."""
    loss = playing.loss
    went_in_waves = loss.is_gradual and (run.number or loss.has_budgets)
    if not (run.preempted or story.held_back or went_in_waves):
        return False
    tasks = {successor_of(mover) for mover in run.started}
    return any(has_liftable_rule(task_of(task)) for task in tasks)


def _make_a_witness(playing: Playing, story: _Story) -> None:
    """Make the starts ones that are accepted in order, once every task has left."""
    cluster, among = playing.loss.cluster, playing.pins.survivors
    with playing.all_left():
        for victim in handles_of(story.preempted):
            cluster.stop(victim)
        movers = [mover for mover, _ in story.moved]
        agents = [agent for _, agent in story.moved]
        starts = dict(place_group(cluster, map(successor_of, movers), on=agents))
        story.moved = [(movers[index], agent) for index, agent in starts.items()]
        movers = [mover for index, mover in enumerate(movers) if index not in starts]
        starts = dict(place_group(cluster, map(successor_of, movers), among=among, policy="spread"))
        story.moved += [(movers[index], agent) for index, agent in starts.items()]
        _explain(playing, [m for index, m in enumerate(movers) if index not in starts], story)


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
