"""`resalg drain`: whether some agents' tasks fit on the others."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from resalg._api.cluster import engine_of
from resalg._api.plans import Scenario
from resalg._api.questions import agents_by
from resalg._api.task import name_of
from resalg._cli import flags
from resalg._cli.figures import Scenarios, lacking_room, owner_of, show_owners, worst_first
from resalg._cli.inputs import Inputs, report_doubts
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import charts, progress, write_csv, write_json
from resalg._errors import ResourceError, shown
from resalg._helpers.requirements import Requirement
from resalg._helpers.wording import a_few, counted, merged
from resalg._ledger import Running
from resalg._planning.losses.calls import event_of, lose, lose_each, removable
from resalg._simulation.displaced import Event

PURPOSE = "check that the tasks of lost or drained agents fit elsewhere"
EXAMPLES = [
    "resalg drain cluster.json --each zone",
    "resalg drain cluster.json --agents node-1,node-2",
    "resalg drain slaves.json --lose 'rack in (a,b)'",
    "resalg drain cluster.json --each hostname --drained",
    "resalg drain cluster.json --removable --select pool=web --survive zone",
]
_CSV_HEADINGS = [
    *("scenario", "verdict", "lost", "moved", "stranded", "stranded_tasks", "cautions"),
    *("unmodelled", "pinned", "blocked", "preempted", "runs", "good_runs"),
    *("harmed", "down", "kept"),
]

_VERBS = {"drained": "Draining", "failed": "Losing", "deleted": "Deleting"}
_MAX_ROWS, _MAX_DETAILED, _MAX_REASONS, _MAX_REMOVED = 20, 3, 10, 40


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser, narrows=False)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--agents", metavar="A,B", help="drain these agents")
    what.add_argument("--lose", metavar="SELECTOR", help="these agents fail")
    what.add_argument("--each", metavar="ATTRIBUTE", help="the agents of each value fail in turn")
    what.add_argument("--removable", action="store_true", help="find agents that can go together")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--deleted", action="store_true", help="they are gone, as in a cloud")
    how.add_argument("--drained", action="store_true", help="they are drained, and don't fail")
    flags.add_switches(parser, "--allow-pinned", "--allow-harm")
    parser.add_argument(
        "--select", dest="pool", metavar="SELECTOR", help="with --removable: only these may go"
    )
    parser.add_argument(
        "--survive", metavar="ATTRIBUTE", help="with --removable: keep room to lose each value"
    )
    flags.add_switches(parser, "--peak", "--strict")
    flags.add_plot(parser)


def _named_agents(inputs: Inputs) -> list[str]:
    """Mesos's agents may be named by host name too."""
    cluster, ids = inputs.cluster, []
    by_hostname = agents_by(cluster, inputs.attribute("hostname", must_exist=False))
    for name in map(str.strip, inputs.args.agents.split(",")):
        if name not in cluster and name not in by_hostname:
            raise ResourceError(f"--agents: there is no {inputs.noun} {shown(name)}")
        ids += [name] if name in cluster else by_hostname[name]
    return list(dict.fromkeys(ids))


def _with_progress(values: Collection[str]) -> Iterator[str]:
    with progress("Losing", len(values)) as advance:
        for value in values:
            yield value
            advance(1)


def _check_flags(args: argparse.Namespace) -> None:
    for flag, value in (("--select", args.pool), ("--survive", args.survive)):
        if value is not None and not args.removable:
            raise ResourceError(f"{flag} needs --removable")
    for name in ("deleted", "drained", "allow_pinned"):
        if getattr(args, name) and args.removable:
            raise ResourceError(f"--{name.replace('_', '-')} is not for --removable")


def _selector(inputs: Inputs, text: str, flag: str) -> Any:
    selector = inputs.selector(text, flag)
    if not engine_of(inputs.cluster).select(selector).any():
        raise ResourceError(f"{flag}: no {inputs.noun} matches {shown(text)}")
    return selector


def scenarios_for(inputs: Inputs) -> Scenarios:
    args, snapshot = inputs.args, inputs.snapshot
    options = {"allow_harm": args.allow_harm, "peak": args.peak}
    if args.removable:
        where = None if args.pool is None else _selector(inputs, args.pool, "--select")
        survive = None if args.survive is None else inputs.attribute(args.survive)
        with progress("Removing"):
            return {"removable": removable(snapshot, where=where, survive=survive, **options)}
    event = event_in(args)
    options |= {"allow_pinned": args.allow_pinned, "deleted": event == "deleted"}
    options |= {"drained": event == "drained"}
    if args.agents is not None:
        agents = _named_agents(inputs)
        by_id: Any = ((Requirement(None, "in", frozenset(agents)),),)
        return {args.agents: replace(lose(snapshot, by_id, **options), lost=tuple(agents))}
    if args.lose is not None:
        return {args.lose: lose(snapshot, _selector(inputs, args.lose, "--lose"), **options)}
    attribute = inputs.attribute(args.each)
    if not (scenarios := lose_each(snapshot, attribute, progress=_with_progress, **options)):
        raise ResourceError(f"--each: no {inputs.noun} has the attribute {shown(args.each)}")
    return scenarios


def _as_json(label: str, scenario: Scenario) -> dict[str, object]:
    def described(item: Running, reason: str) -> dict[str, object]:
        return {"task": name_of(item), "owner": getattr(item.task, "owner", None), "reason": reason}

    fixes = {item.id: remedy for item, remedy in scenario.pinned}
    return {
        "scenario": label,
        "lost": scenario.lost,
        "verdict": scenario.verdict,
        "ok": scenario.ok,
        "down": [dict(zip(("service", "left", "had"), row, strict=True)) for row in scenario.down],
        "runs": scenario.runs,
        "good_runs": scenario.good_runs,
        "moved": [
            {"task": name_of(item), "from": item.agent, "to": to} for item, to in scenario.moved
        ],
        "stranded": [
            described(item, why) | {"pinned": item.id in fixes, "freed_by": fixes.get(item.id)}
            for item, why in scenario.stranded
        ],
        "harmed": [described(item, why) for item, why in scenario.harmed],
        "kept": dict(scenario.kept),
        "preempted": [name_of(item) for item in scenario.preempted],
        "blocked": [name_of(item) for item in scenario.blocked],
        "cautions": dict(scenario.cautions),
        "unmodelled": scenario.unmodelled,
    }


def _as_a_row(label: str, scenario: Scenario) -> list[object]:
    stranded = [name_of(item) for item, _ in scenario.stranded]
    counts = scenario.pinned, scenario.blocked, scenario.preempted
    return [
        *(label, scenario.verdict, scenario.lost, len(scenario.moved), len(stranded), stranded),
        *(list(scenario.cautions), scenario.unmodelled, *map(len, counts)),
        *(scenario.runs, scenario.good_runs, len(scenario.harmed)),
        *([name for name, _, _ in scenario.down], dict(scenario.kept)),
    ]


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    inputs = Inputs(args, keeps_tasks=True)
    scenarios = scenarios_for(inputs)
    if args.plot:
        charts().drain(args.plot, inputs, scenarios)
    if args.format == "json":
        write_json({"scenarios": [_as_json(*pair) for pair in scenarios.items()]})
    elif args.format == "csv":
        write_csv(_CSV_HEADINGS, (_as_a_row(*pair) for pair in scenarios.items()))
    else:
        show(page_for(args.format), inputs, scenarios)
    doubts = merged(note for item in scenarios.values() for note in item.unmodelled)
    report_doubts(args.format, doubts)
    is_cautioned = args.strict and any(item.cautions for item in scenarios.values())
    return int(is_cautioned or not all(item.ok for item in scenarios.values()))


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
    rows = []
    for label, item in ranked[:_MAX_ROWS]:
        troubles = lacking_room(item), item.pinned, item.blocked, item.harmed
        sizes = [f"{len(tasks):,}" if tasks else "" for tasks in troubles]
        rows.append([label, item.verdict, f"{len(item.lost):,}", f"{len(item.moved):,}", *sizes])
    counts = [f"{inputs.noun}s", "moved", "lack room", "pinned", "blocked", "harmed"]
    page.table([args.each, "verdict", *counts], rows, texts=2)
    if len(ranked) > _MAX_ROWS:
        page.line(f"and {len(ranked) - _MAX_ROWS:,} more, no worse, which --format csv lists")
    for label, scenario in failing[:_MAX_DETAILED]:
        _show_one(page, inputs, f"{args.each} {label}", scenario)
    _show_harm_and_cautions(page, inputs, [item for _, item in ranked])


def _left_down(scenario: Scenario, task: str) -> str:
    dark = [name for name, left, _ in scenario.down if not left]
    dim = [f"{name} ({left:,} of {had:,})" for name, left, had in scenario.down if left]
    parts = [f"no {task} of {a_few(dark)}"] if dark else []
    parts += [f"under half of {a_few(dim)}"] if dim else []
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
        task = inputs.platform.task_noun
        hint = " (--allow-harm accepts that)" * (not inputs.args.allow_harm)
        page.line(f"harmed, {counted(len(harmed), task)}{hint}:")
        show_owners(page, harmed.values(), task)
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
    args, task = inputs.args, inputs.platform.task_noun
    lost = counted(len(scenario.lost), inputs.noun)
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
        show_owners(page, lacking, task)
    if scenario.pinned:
        hint = " (--allow-pinned accepts that)" * (not args.allow_pinned)
        pinned = counted(len(scenario.pinned), task)
        page.line(f"pinned, {pinned} that no machine would help{hint}:")
        reasons = {item.id: reason for item, reason in scenario.stranded}
        pins = [(item, f"{reasons[item.id]}. Freed by {how}") for item, how in scenario.pinned]
        show_owners(page, pins, task)
    if scenario.preempted:
        owners = a_few(list(dict.fromkeys(map(owner_of, scenario.preempted))))
        page.line(f"preempted, {counted(len(scenario.preempted), task)}: {owners}")
