"""`resalg fit`: whether a whole release fits."""

from __future__ import annotations

import argparse

from resalg._cli import flags
from resalg._cli.inputs import Inputs, show_unmodelled
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import write_csv, write_json
from resalg._helpers.wording import counted
from resalg._planning.rollout import Outcome, roll_out

PURPOSE = "check that all the workloads of a release fit together"
EXAMPLES = [
    "helm template shop ./chart | resalg fit cluster.json -f -",
    "resalg fit cluster.json -f manifests/ --replicas web=40",
]
_SURGE = "a rolling update's surge: running pods are replaced first, so add it with --replicas"


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    flags.add_manifests(parser, required=True)
    flags.add_replicas(parser)


def sentence(outcome: Outcome) -> str:
    reason = f": {outcome.reason}" if outcome.reason else ""
    return f"{outcome.placed:,} of {outcome.workload.replicas:,} fit{reason}"


def _unmodelled(outcome: Outcome) -> tuple[str, ...]:
    surges = outcome.replaced and (outcome.workload.task.owner or "").startswith("Deployment/")
    return outcome.workload.unmodelled + ((_SURGE,) if surges else ())


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    outcomes = roll_out(inputs.cluster, inputs.workloads(), inputs.noun, inputs.among, True)
    short = [outcome for outcome in outcomes if outcome.reason]
    rows = [
        {
            "name": outcome.workload.name,
            "namespace": outcome.workload.task.namespace,
            "wanted": outcome.workload.replicas,
            "placed": outcome.placed,
            "replaces": outcome.replaced,
            "reason": outcome.reason,
            "unmodelled": _unmodelled(outcome),
        }
        for outcome in outcomes
    ]
    if args.format == "json":
        write_json({"fits": not short, "workloads": rows, "agents": inputs.size()})
    elif args.format == "csv":
        write_csv(list(rows[0]), (list(row.values()) for row in rows))
    else:
        page = page_for(args.format)
        show(page, outcomes)
        show_unmodelled(page, (note for outcome in outcomes for note in _unmodelled(outcome)))
    return 1 if short else 0


def show(page: Page, outcomes: list[Outcome]) -> None:
    wanted = sum(outcome.workload.replicas for outcome in outcomes)
    placed = sum(outcome.placed for outcome in outcomes)
    verdict = "The release fits" if placed == wanted else "The release doesn't fit"
    page.heading(f"{verdict}: {placed:,} of {counted(wanted, 'pod')}")
    for outcome in sorted(outcomes, key=lambda outcome: not outcome.reason):
        replacing = f" (replacing {outcome.replaced:,})" if outcome.replaced else ""
        page.line(f"{outcome.workload.name}{replacing}: {sentence(outcome)}")
