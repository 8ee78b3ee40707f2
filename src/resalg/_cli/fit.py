"""`resalg fit`: whether a whole release fits."""

import argparse

from resalg._api.plans import Outcome, Rollout
from resalg._api.task import name_of
from resalg._cli import flags
from resalg._cli.figures import show_owners
from resalg._cli.inputs import Inputs
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import progress, write_csv, write_json
from resalg._helpers.wording import a_few, counted
from resalg._planning.rollout import rollout_of

PURPOSE = "check that a release rolls out"
EXAMPLES = [
    "helm template shop ./chart | resalg fit cluster.json -f - -n shop",
    "resalg fit cluster.json -f manifests/ --replicas web=40",
    "resalg fit cluster.json -f release.yaml --peak --format markdown",
]
_HEADINGS = ["name", "namespace", "wanted", "placed", "replaces", "reason", "unmodelled"]
_HEADINGS += ["stalled_runs", "remedy"]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    flags.add_manifests(parser, required=True)
    flags.add_replicas(parser)
    flags.add_switches(parser, "--peak", "--strict")


def _cells(outcome: Outcome) -> list[object]:
    workload = outcome.workload
    return [
        *(workload.name, workload.task.namespace, workload.replicas, outcome.placed),
        *(outcome.replaces, outcome.reason, outcome.unmodelled),
        *(outcome.stalled_runs, outcome.remedy),
    ]


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    release = inputs.release(needs_workloads=False)
    with progress("Rolling out"):
        rollout = rollout_of(inputs.cluster, release, inputs.platform, inputs.among)
    rows = [_cells(outcome) for outcome in rollout.workloads]
    if args.format == "json":
        report = {
            "fits": rollout.fits,
            "verdict": rollout.verdict,
            "headline": _headline(rollout),
            "runs": rollout.runs,
            "good_runs": rollout.good_runs,
            "workloads": [dict(zip(_HEADINGS, row, strict=True)) for row in rows],
            "preempted": [name_of(running) for running in rollout.preempted],
            "stranded": [{"task": name_of(item), "reason": why} for item, why in rollout.stranded],
            "doubts": rollout.doubts,
            "unmodelled": rollout.unmodelled,
            "unseen": rollout.unseen,
            "agents": inputs.size(),
        }
        write_json(report)
    elif args.format == "csv":
        rows = rows or [[None] * len(_HEADINGS)]
        lines = ([*row, rollout.verdict, rollout.doubts] for row in rows)
        write_csv([*_HEADINGS, "verdict", "doubts"], lines)
    else:
        _show(page_for(args.format), rollout)
    return int(not rollout.fits)


def _in_runs(count: int, runs: int) -> str:
    return f"in all {runs} runs" if count == runs else f"in {count} of {runs} runs"


def _stall(outcome: Outcome) -> str:
    if outcome.placed == outcome.workload.replicas:
        return f"{outcome.workload.name} crawls"
    return f"{outcome.workload.name} stalls at {outcome.placed:,} of {outcome.workload.replicas:,}"


def _headline(rollout: Rollout) -> str:
    wanted = sum(outcome.workload.replicas for outcome in rollout.workloads)
    pods = f"{sum(outcome.placed for outcome in rollout.workloads):,} of {counted(wanted, 'pod')}"
    if rollout.doubts:
        return "Whether the release fits is unknown: part of it isn't modelled"
    if rollout.verdict in ("fits", "short"):
        return "The release " + ("fits" if rollout.fits else "doesn't fit") + f": {pods}"
    if (first := next((item for item in rollout.workloads if item.reason), None)) is None:
        harmed = counted(len(rollout.stranded), "other pod")
        return f"The release is tight: it takes down {harmed} in the worst of {rollout.runs} runs"
    state = "is tight" if rollout.verdict == "tight" else "doesn't roll out"
    return f"The release {state}: {_stall(first)} {_in_runs(first.stalled_runs, rollout.runs)}"


def _sentence(outcome: Outcome, rollout: Rollout) -> str:
    replacing = f" (replacing {outcome.replaces:,})" if outcome.replaces else ""
    workload = outcome.workload
    text = f"{workload.name}{replacing}: {outcome.placed:,} of {workload.replicas:,} fit"
    if outcome.reason:
        text += f": {outcome.reason}"
    elif outcome.stalled_runs and rollout.verdict != "short":
        text += f", but it stalls {_in_runs(outcome.stalled_runs, rollout.runs)}"
    return text + f". {outcome.remedy} would let it through." * bool(outcome.remedy)


def _show(page: Page, rollout: Rollout) -> None:
    page.heading(_headline(rollout))
    page.first_lines(rollout.doubts)
    for outcome in sorted(rollout.workloads, key=lambda outcome: not outcome.reason):
        page.line(_sentence(outcome, rollout))
    if rollout.preempted:
        names = [name_of(running) for running in rollout.preempted]
        page.line(f"preempted: {counted(len(names), 'pod')} ({a_few(names, 10)})")
    show_owners(page, rollout.stranded, "pod")
    if rollout.verdict != "short" and rollout.workloads:
        page.line(f"{rollout.good_runs} of {rollout.runs} runs ended well")
    if rollout.unseen and rollout.verdict != "short":
        page.line(f"not in the snapshot, so not checked: {', '.join(rollout.unseen)}")
