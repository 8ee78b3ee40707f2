"""`resalg pending`: why pods are waiting."""

from __future__ import annotations

import argparse

from resalg._api.plans import Backlog
from resalg._cli import flags
from resalg._cli.inputs import Inputs, show_unmodelled
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import write_csv, write_json
from resalg._helpers.wording import counted, footnotes
from resalg._planning.backlog import backlogs_of

PURPOSE = "say why pods are waiting"
EXAMPLES = ["resalg pending cluster.json"]
_HEADINGS = ["owner", "namespace", "pods", "placed", "reason", "unmodelled", "obstacles", "message"]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    flags.add_strict(parser)


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    backlogs = backlogs_of(inputs.cluster, inputs.platform, inputs.among, inputs.tolerate)
    rows = [{key: getattr(backlog, key) for key in _HEADINGS} for backlog in backlogs]
    pods, placed = (sum(row[key] for row in rows) for key in ("pods", "placed"))
    notes = footnotes((note, _label(item)) for item in backlogs for note in item.unmodelled)
    if args.format == "json":
        write_json({"pending": pods, "placed": placed, "owners": rows})
    elif args.format == "csv":
        write_csv(_HEADINGS, (list(row.values()) for row in rows))
    else:
        page = page_for(args.format)
        page.heading(
            f"{counted(pods, 'pod')} pending" + f", of which {placed:,} would fit now" * bool(pods)
        )
        for backlog in backlogs:
            _show(page, backlog)
        show_unmodelled(page, notes)
    return 1 if placed < pods or (args.strict and notes) else 0


def _label(backlog: Backlog) -> str:
    return f"{backlog.namespace}/{backlog.owner}"


def _show(page: Page, backlog: Backlog) -> None:
    reason = f": {backlog.reason}" if backlog.reason else ""
    page.line(f"{_label(backlog)}: {backlog.placed:,} of {backlog.pods:,} fit{reason}")
    for obstacle in backlog.obstacles:
        if obstacle != backlog.reason:
            page.detail(obstacle)
    if backlog.message:
        page.detail(f"the scheduler said: {backlog.message}")
