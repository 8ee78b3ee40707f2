"""The report of `resalg drain`, for people."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterable, Sized

from resalg._api.internals import Running, name_of, task_of
from resalg._api.plans import Scenario
from resalg._cli.figures import Scenarios, is_a_yes, lacking_room, worst_first
from resalg._cli.inputs import Inputs
from resalg._cli.pages import Page
from resalg._helpers.wording import a_few, counted
from resalg._planning.losses.calls import event_of
from resalg._simulation.loss import Event

_VERBS = {"drained": "Draining", "failed": "Losing", "deleted": "Deleting"}
_MAX_ROWS, _MAX_DETAILED, _MAX_OWNERS, _MAX_REMOVED = 20, 3, 10, 40


def event_in(args: argparse.Namespace) -> Event:
    return event_of(args.deleted, args.drained or (args.agents is not None and not args.deleted))


def show(page: Page, inputs: Inputs, scenarios: Scenarios) -> None:
    args, ranked = inputs.args, worst_first(scenarios)
    if args.each is None:
        _show_one(page, inputs, *ranked[0])
        return
    failing = [pair for pair in ranked if not is_a_yes(pair[1])]
    good = f"{len(ranked) - len(failing):,} of {len(ranked):,} fit"
    page.heading(f"{_VERBS[event_in(args)]} each {args.each}: {good}")
    rows = [
        [
            *(label, item.verdict, f"{len(item.lost):,}", f"{len(item.moved):,}"),
            *map(_size, (lacking_room(item), item.pinned, item.blocked, item.cautions)),
        ]
        for label, item in ranked[:_MAX_ROWS]
    ]
    counts = [f"{inputs.noun}s", "moved", "lack room", "pinned", "blocked", "cautions"]
    page.table([args.each, "verdict", *counts], rows, texts=2)
    if len(ranked) > _MAX_ROWS:
        page.line(f"and {len(ranked) - _MAX_ROWS:,} more, no worse, which --format csv lists")
    for label, scenario in failing[:_MAX_DETAILED]:
        _show_one(page, inputs, f"{args.each} {label}", scenario)
    _show_cautions(
        page, [item for _, item in ranked], [item for _, item in failing[:_MAX_DETAILED]]
    )


def _size(items: Sized) -> str:
    return f"{len(items):,}" if len(items) else ""


def _show_cautions(page: Page, scenarios: list[Scenario], detailed: list[Scenario]) -> None:
    """Of the scenarios that the report has only a row for."""
    shown, found = set(map(id, detailed)), dict[str, dict[str, None]]()
    for scenario in scenarios:
        for cause, names in () if id(scenario) in shown else scenario.cautions.items():
            found.setdefault(cause, {}).update(dict.fromkeys(names))
    if found:
        page.heading("Cautions about the others" if detailed else "Cautions")
    for cause, listed in found.items():
        page.line(f"{cause}: {a_few(list(listed))}")


def _outcome(scenario: Scenario, task: str) -> str:
    """The verdict, and what happens."""
    lacking, pinned = len(lacking_room(scenario)), len(scenario.pinned)
    if scenario.verdict == "fits":
        blocked = f"a budget blocks {counted(len(scenario.blocked), task)}"
        buts = [blocked] * bool(scenario.blocked) + [f"{pinned:,} pinned stay down"] * bool(pinned)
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
    if scenario.stranded:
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
        owners = a_few(list(dict.fromkeys(map(_owner, scenario.preempted))))
        page.line(f"preempted, {counted(len(scenario.preempted), task)}: {owners}")
    for cause, listed in scenario.cautions.items():
        page.line(f"caution, {cause}: {a_few(listed)}")


def _owner(running: Running) -> str:
    task = task_of(running.task)
    return "/".join(filter(None, (task.namespace, task.owner))) if task.owner else name_of(running)


def _show_owners(page: Page, stranded: Iterable[tuple[Running, str]], task: str) -> None:
    owners = Counter((_owner(item), reason) for item, reason in stranded)
    for (owner, reason), count in owners.most_common(_MAX_OWNERS):
        page.detail(f"{owner}, {counted(count, task)}: {reason}")
    if len(owners) > _MAX_OWNERS:
        page.detail(f"and {len(owners) - _MAX_OWNERS:,} more owners, which --format json lists")
