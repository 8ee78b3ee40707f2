"""The report of `resalg drain`, for people."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Iterable, Sized

from resalg._api.plans import Scenario
from resalg._cli.figures import Scenarios, by_owner, lacking_room, owner_of, worst_first
from resalg._cli.inputs import Inputs
from resalg._cli.pages import Page
from resalg._helpers.wording import a_few, counted
from resalg._ledger import Running
from resalg._planning.losses.calls import event_of
from resalg._simulation.loss import Event

_VERBS = {"drained": "Draining", "failed": "Losing", "deleted": "Deleting"}
_MAX_ROWS, _MAX_DETAILED, _MAX_REASONS, _MAX_REMOVED = 20, 3, 10, 40


def event_in(args: argparse.Namespace) -> Event:
    return event_of(args.deleted, args.drained or (args.agents is not None and not args.deleted))


def show(page: Page, inputs: Inputs, scenarios: Scenarios) -> None:
    args, ranked = inputs.args, worst_first(scenarios)
    if args.each is None:
        _show_one(page, inputs, *ranked[0])
        _show_harm_and_cautions(page, inputs, [ranked[0][1]])
        _show_kept(page, ranked[0][1])
        return
    failing = [pair for pair in ranked if not pair[1].ok]
    good = f"{len(ranked) - len(failing):,} of {len(ranked):,} fit"
    page.heading(f"{_VERBS[event_in(args)]} each {args.each}: {good}")
    for label, scenario in [pair for pair in ranked if pair[1].down][:_MAX_ROWS]:
        page.line(f"{args.each} {label} {_left_down(scenario, inputs.platform.task_noun)}")
    rows = [
        [
            *(label, item.verdict, f"{len(item.lost):,}", f"{len(item.moved):,}"),
            *map(_size, (lacking_room(item), item.pinned, item.blocked, item.harmed)),
        ]
        for label, item in ranked[:_MAX_ROWS]
    ]
    counts = [f"{inputs.noun}s", "moved", "lack room", "pinned", "blocked", "harmed"]
    page.table([args.each, "verdict", *counts], rows, texts=2)
    if len(ranked) > _MAX_ROWS:
        page.line(f"and {len(ranked) - _MAX_ROWS:,} more, no worse, which --format csv lists")
    for label, scenario in failing[:_MAX_DETAILED]:
        _show_one(page, inputs, f"{args.each} {label}", scenario)
    _show_harm_and_cautions(page, inputs, [item for _, item in ranked])


def _size(items: Sized) -> str:
    return f"{len(items):,}" if len(items) else ""


def _left_down(scenario: Scenario, task: str) -> str:
    dark = [name for name, left, _ in scenario.down if not left]
    dim = [f"{name} ({left:,} of {had:,})" for name, left, had in scenario.down if left]
    parts = [f"no {task} of {a_few(dark)}"] * bool(dark) + [f"under half of {a_few(dim)}"] * bool(
        dim
    )
    return f"leaves {', and '.join(parts)}"


def _show_harm_and_cautions(page: Page, inputs: Inputs, scenarios: list[Scenario]) -> None:
    """Once, for all the scenarios."""
    harmed = {item.id: (item, harm) for each in scenarios for item, harm in each.harmed}
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for scenario in scenarios:
        for cause, names in scenario.cautions.items():
            found[cause].update(dict.fromkeys(names))
    if len(scenarios) > 1 and (harmed or found):
        page.heading("Over all these losses")
    if harmed:
        hint, task = (
            " (--allow-harm accepts that)" * (not inputs.args.allow_harm),
            inputs.platform.task_noun,
        )
        page.line(f"harmed, {counted(len(harmed), task)}{hint}:")
        _show_owners(page, harmed.values(), task)
    for cause, listed in found.items():
        page.line(f"caution, {cause}: {a_few(list(listed))}")


def _show_kept(page: Page, scenario: Scenario) -> None:
    by_reason = defaultdict(list)
    for agent, reason in scenario.kept.items():
        by_reason[reason].append(agent)
    if by_reason:
        page.heading("Why the others stay")
    for reason, agents in list(by_reason.items())[:_MAX_REASONS]:
        page.line(f"{a_few(agents)}: {reason}")
    if len(by_reason) > _MAX_REASONS:
        page.line(f"and {len(by_reason) - _MAX_REASONS:,} more reasons, which --format json lists")


def _outcome(scenario: Scenario, task: str) -> str:
    """The verdict, and what happens."""
    lacking, pinned = len(lacking_room(scenario)), len(scenario.pinned)
    if scenario.verdict == "fits":
        blocked = f"{counted(len(scenario.blocked), task)} can't be evicted"
        buts = [blocked] * bool(scenario.blocked) + [f"{pinned:,} pinned stay down"] * bool(pinned)
        buts += [f"it harms {counted(len(scenario.harmed), task)}"] * bool(scenario.harmed)
        return "fits" + f", but {' and '.join(buts)}" * bool(buts)
    if scenario.verdict == "tight" and scenario.good_runs:
        bad = scenario.runs - scenario.good_runs
        return f"is tight: {task}s are stranded in {bad:,} of {scenario.runs:,} runs"
    if scenario.verdict == "tight":
        return "is tight: only a careful packing fits, which a scheduler may miss"
    if scenario.verdict == "short":
        if pinned and not lacking:
            return f"is short: {counted(pinned, task)} pinned, and none lacks room"
        return "is short: no placement holds them all"
    if scenario.stranded and not scenario.unmodelled:
        return "is unknown: a placement was neither found nor ruled out"
    return "is unknown: it depends on what isn't modelled"


def _show_one(page: Page, inputs: Inputs, label: str, scenario: Scenario) -> None:
    args, task, lost = (
        inputs.args,
        inputs.platform.task_noun,
        counted(len(scenario.lost), inputs.noun),
    )
    if args.removable:
        page.heading(f"{lost} of {len(inputs.cluster):,} can go together")
    else:
        page.heading(f"{_VERBS[event_in(args)]} {label} {_outcome(scenario, task)}")
    if scenario.down and args.each is None:
        page.line(f"it {_left_down(scenario, task)}")
    if scenario.lost:
        names = a_few(scenario.lost, _MAX_REMOVED if args.removable else 3)
        moved = f"{counted(len(scenario.moved), task)} moved, {len(scenario.stranded):,} stranded"
        page.line(f"{lost} ({names}): {moved}")
    if args.removable and len(scenario.lost) > 1 and inputs.platform.is_native:
        page.line("cordon them all before you drain the first")
    if lacking := lacking_room(scenario):
        page.line(f"lacking room, {counted(len(lacking), task)}:")
        _show_owners(page, lacking, task)
    if scenario.pinned:
        hint = " (--allow-pinned accepts that)" * (not args.allow_pinned)
        page.line(
            f"pinned, {counted(len(scenario.pinned), task)} that no machine would help{hint}:"
        )
        reasons = {item.id: reason for item, reason in scenario.stranded}
        pins = [(item, f"{reasons[item.id]}. Freed by {how}") for item, how in scenario.pinned]
        _show_owners(page, pins, task)
    if scenario.preempted:
        owners = a_few(list(dict.fromkeys(map(owner_of, scenario.preempted))))
        page.line(f"preempted, {counted(len(scenario.preempted), task)}: {owners}")


def _show_owners(page: Page, reasons: Iterable[tuple[Running, str]], task: str) -> None:
    for line in by_owner(reasons, task):
        page.detail(line)
