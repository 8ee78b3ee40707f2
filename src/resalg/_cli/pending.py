"""`resalg pending`: why pods are waiting."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from typing import Any

from resalg._api.records import Workload
from resalg._cli import flags
from resalg._cli.inputs import Inputs, show_unmodelled
from resalg._cli.pages import page_for
from resalg._cli.terminal import write_csv, write_json
from resalg._helpers.wording import counted
from resalg._planning.rollout import Outcome, roll_out

PURPOSE = "say why pods are waiting"
EXAMPLES = ["resalg pending cluster.json"]
_HEADINGS = ["owner", "namespace", "pods", "placed", "reason", "unmodelled"]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)


def _row(outcomes: list[Outcome]) -> dict[str, Any]:
    first = outcomes[0].workload
    values = (
        first.name,
        first.task.namespace,
        sum(outcome.workload.replicas for outcome in outcomes),
        sum(outcome.placed for outcome in outcomes),
        next((outcome.reason for outcome in outcomes if outcome.reason), None),
        tuple(dict.fromkeys(note for outcome in outcomes for note in outcome.workload.unmodelled)),
    )
    return dict(zip(_HEADINGS, values, strict=True))


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    waiting = [
        Workload(
            task.owner or f"Pod/{(task.name or '').partition('/')[2]}",
            inputs.tolerating(task),
            count,
        )
        for task, count in Counter(inputs.snapshot.pending).items()
    ]
    by_owner = defaultdict(list)
    for outcome in roll_out(inputs.cluster, waiting, inputs.noun, inputs.among, False):
        by_owner[outcome.workload.task.namespace, outcome.workload.name].append(outcome)
    rows = sorted(map(_row, by_owner.values()), key=lambda row: row["placed"] - row["pods"])
    pods, placed = (sum(row[key] for row in rows) for key in ("pods", "placed"))
    if args.format == "json":
        write_json({"pending": pods, "placed": placed, "owners": rows})
    elif args.format == "csv":
        write_csv(_HEADINGS, (list(row.values()) for row in rows))
    else:
        page = page_for(args.format)
        page.heading(
            f"{counted(pods, 'pod')} pending" + f", of which {placed:,} would fit now" * bool(pods)
        )
        for row in rows:
            reason = f": {row['reason']}" if row["reason"] else ""
            counts = f"{row['placed']:,} of {row['pods']:,} fit"
            page.line(f"{row['namespace']}/{row['owner']}: {counts}{reason}")
        show_unmodelled(page, (note for row in rows for note in row["unmodelled"]))
    return 1 if placed < pods else 0
