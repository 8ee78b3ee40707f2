"""`resalg drain`: whether some agents' tasks fit on the others."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from resalg._api.internals import Running, agents_by, name_of, task_of
from resalg._api.plans import Scenario
from resalg._cli import flags
from resalg._cli.figures import Scenarios, worst_first
from resalg._cli.inputs import Inputs, show_unmodelled
from resalg._cli.pages import Page, page_for
from resalg._cli.plotting import plotting
from resalg._cli.terminal import progress, write_csv, write_json
from resalg._errors import ResourceError, shown
from resalg._helpers.wording import a_few, counted
from resalg._planning.what_ifs import at_its_peak, drain, each_loss, lose, removable

PURPOSE = "check that the tasks of lost or drained agents fit elsewhere"
EXAMPLES = [
    "resalg drain cluster.json --each zone",
    "resalg drain cluster.json --agents node-1,node-2",
    "resalg drain slaves.json --lose 'rack in (a,b)'",
    "resalg drain cluster.json --removable",
]
_MEANINGS = {
    "fits": "fits",
    "tight": "is tight: only a careful packing fits, which a scheduler may miss",
    "short": "is short: no placement holds them all",
    "unknown": "is unknown: a placement was neither found nor ruled out",
}
_MAX_ROWS, _MAX_DETAILED, _MAX_OWNERS = 20, 3, 10


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser, narrows=False)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--agents", metavar="A,B", help="drain these agents")
    what.add_argument("--lose", metavar="SELECTOR", help="these agents fail")
    what.add_argument("--each", metavar="ATTRIBUTE", help="the agents of each value fail in turn")
    what.add_argument("--removable", action="store_true", help="find agents that can go together")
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


def scenarios_for(inputs: Inputs) -> Scenarios:
    args, snapshot = inputs.args, inputs.snapshot
    if args.agents is not None:
        return {args.agents: drain(snapshot, _named_agents(inputs))}
    if args.removable:
        with progress("Removing"):
            return {"removable": removable(snapshot)}
    if args.lose is not None:
        where: Any = inputs.selector(args.lose, "--lose")
        if not inputs.cluster.select(where).any():
            raise ResourceError(f"--lose: no {inputs.noun} matches {shown(args.lose)}")
        return {args.lose: lose(snapshot, where)}
    if not (found := each_loss(snapshot, inputs.attribute(args.each), watched=_with_progress)):
        raise ResourceError(f"--each: no {inputs.noun} has the attribute {shown(args.each)}")
    return found


def _at_the_peak(inputs: Inputs) -> Scenarios:
    inputs.snapshot, left = at_its_peak(inputs.snapshot)
    inputs.cluster = inputs.snapshot.cluster
    scenarios = scenarios_for(inputs)
    if not left:
        return scenarios
    note = f"the pods of the peak that found no room, even before the loss: {a_few(left)}"
    return {
        label: replace(
            scenario,
            verdict="short" if scenario.verdict == "short" else "unknown",
            unmodelled=(note, *scenario.unmodelled),
        )
        for label, scenario in scenarios.items()
    }


def _as_json(label: str, scenario: Scenario) -> dict[str, object]:
    return {
        "scenario": label,
        "lost": scenario.lost,
        "verdict": scenario.verdict,
        "moved": [
            {"task": name_of(item), "from": item.agent, "to": to} for item, to in scenario.moved
        ],
        "stranded": [
            {"task": name_of(item), "owner": getattr(item.task, "owner", None), "reason": reason}
            for item, reason in scenario.stranded
        ],
        "cautions": dict(scenario.cautions),
        "unmodelled": scenario.unmodelled,
    }


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    scenarios = _at_the_peak(inputs) if args.peak else scenarios_for(inputs)
    if args.plot:
        with plotting(args.plot) as plot:
            plot.drain(args.plot, inputs, scenarios)
    if args.format == "json":
        write_json({"scenarios": [_as_json(*pair) for pair in scenarios.items()]})
    elif args.format == "csv":
        rows = (
            [
                label,
                s.verdict,
                s.lost,
                len(s.moved),
                len(s.stranded),
                [name_of(i) for i, _ in s.stranded],
                list(s.cautions),
                s.unmodelled,
            ]
            for label, s in scenarios.items()
        )
        headings = ["scenario", "verdict", "lost", "moved", "stranded", "stranded_tasks"]
        write_csv([*headings, "cautions", "unmodelled"], rows)
    else:
        page = page_for(args.format)
        show(page, inputs, scenarios)
        show_unmodelled(page, (note for item in scenarios.values() for note in item.unmodelled))
    if args.strict and any(item.cautions or item.unmodelled for item in scenarios.values()):
        return 1
    return 0 if all(scenario.verdict == "fits" for scenario in scenarios.values()) else 1


def show(page: Page, inputs: Inputs, scenarios: Scenarios) -> None:
    args, ranked = inputs.args, worst_first(scenarios)
    failing = [pair for pair in ranked if pair[1].verdict != "fits"]
    if args.each is None:
        _show_one(page, inputs, *ranked[0])
        return
    page.heading(f"Losing each {args.each}: {len(ranked) - len(failing):,} of {len(ranked):,} fit")
    rows = [
        [
            label,
            s.verdict,
            f"{len(s.lost):,}",
            f"{len(s.moved):,}",
            f"{len(s.stranded):,}" if s.stranded else "",
            ", ".join(s.cautions),
        ]
        for label, s in ranked[:_MAX_ROWS]
    ]
    page.table(
        [args.each, "verdict", f"{inputs.noun}s", "moved", "stranded", "cautions"], rows, texts=2
    )
    if len(ranked) > _MAX_ROWS:
        page.line(f"and {len(ranked) - _MAX_ROWS:,} more, no worse, which --format csv lists")
    for label, scenario in failing[:_MAX_DETAILED]:
        _show_one(page, inputs, f"{args.each} {label}", scenario)


def _owner(running: Running) -> str:
    task = task_of(running.task)
    return "/".join(filter(None, (task.namespace, task.owner))) if task.owner else name_of(running)


def _show_one(page: Page, inputs: Inputs, label: str, scenario: Scenario) -> None:
    args, lost = inputs.args, counted(len(scenario.lost), inputs.noun)
    if args.removable:
        page.heading(f"{lost} of {len(inputs.cluster):,} can go together")
    else:
        page.heading(
            f"{'Draining' if args.agents else 'Losing'} {label} {_MEANINGS[scenario.verdict]}"
        )
    task = inputs.platform.task_noun
    names = f" ({a_few(scenario.lost, 40 if args.removable else 3)})" if scenario.lost else ""
    moved = f"{counted(len(scenario.moved), task)} moved, {len(scenario.stranded):,} stranded"
    page.line(f"{lost}{names}: {moved}")
    owners = Counter((_owner(item), reason) for item, reason in scenario.stranded)
    for (owner, reason), count in owners.most_common(_MAX_OWNERS):
        page.line(f"{owner}, {counted(count, task)}: {reason}")
    if len(owners) > _MAX_OWNERS:
        page.line(f"and {len(owners) - _MAX_OWNERS:,} more owners, which --format json lists")
    for cause, listed in scenario.cautions.items():
        page.line(f"caution, {cause}: {a_few(listed)}")
