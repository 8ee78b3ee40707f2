"""`resalg drain`: whether some agents' tasks fit on the others."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from resalg._api.cluster import engine_of
from resalg._api.plans import Scenario
from resalg._api.questions import agents_by
from resalg._api.task import name_of
from resalg._cli import flags
from resalg._cli.drain_report import event_in, show
from resalg._cli.figures import Scenarios
from resalg._cli.inputs import Inputs, report_doubts
from resalg._cli.pages import page_for
from resalg._cli.plotting import plotting
from resalg._cli.terminal import progress, write_csv, write_json
from resalg._errors import ResourceError, shown
from resalg._helpers.requirements import Requirement
from resalg._helpers.wording import merged
from resalg._planning.losses.calls import lose, lose_each, removable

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
    flags.add_allow_pinned(parser)
    parser.add_argument(
        "--allow-harm",
        action="store_true",
        help="accept that some tasks lose their data or their run, or aren't replaced",
    )
    parser.add_argument(
        "--select", dest="pool", metavar="SELECTOR", help="with --removable: only these may go"
    )
    parser.add_argument(
        "--survive", metavar="ATTRIBUTE", help="with --removable: keep room to lose each value"
    )
    flags.add_peak(parser)
    flags.add_strict(parser)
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
    for_removal = {"--select": args.pool is not None, "--survive": args.survive is not None}
    for_a_loss = {
        "--deleted": args.deleted,
        "--drained": args.drained,
        "--allow-pinned": args.allow_pinned,
    }
    for flag, is_given in (for_a_loss if args.removable else for_removal).items():
        if is_given:
            raise ResourceError(f"{flag} {'is not for' if args.removable else 'needs'} --removable")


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
    remedies = {item.id: remedy for item, remedy in scenario.pinned}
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
            {
                "task": name_of(item),
                "owner": getattr(item.task, "owner", None),
                "reason": reason,
                "pinned": item.id in remedies,
                "freed_by": remedies.get(item.id),
            }
            for item, reason in scenario.stranded
        ],
        "harmed": [
            {"task": name_of(item), "owner": getattr(item.task, "owner", None), "reason": reason}
            for item, reason in scenario.harmed
        ],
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
        with plotting(args.plot) as plot:
            plot.drain(args.plot, inputs, scenarios)
    if args.format == "json":
        write_json({"scenarios": [_as_json(*pair) for pair in scenarios.items()]})
    elif args.format == "csv":
        write_csv(_CSV_HEADINGS, (_as_a_row(*pair) for pair in scenarios.items()))
    else:
        show(page_for(args.format), inputs, scenarios)
    report_doubts(
        args.format, merged(note for item in scenarios.values() for note in item.unmodelled)
    )
    is_cautioned = args.strict and any(item.cautions for item in scenarios.values())
    return int(is_cautioned or not all(item.ok for item in scenarios.values()))
