"""`resalg pending`: why pods are waiting."""

import argparse

from resalg._api.plans import Backlog
from resalg._cli import flags
from resalg._cli.inputs import Inputs, report_doubts
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import write_csv, write_json
from resalg._helpers.wording import counted, grouped
from resalg._planning.what_ifs import backlogs_of

PURPOSE = "say why pods are waiting"
EXAMPLES = ["resalg pending cluster.json"]
_HEADINGS = ["owner", "namespace", "pods", "placed", "reason", "unmodelled", "obstacles", "message"]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    flags.add_switches(parser, "--strict")


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    backlogs = backlogs_of(inputs.cluster, inputs.platform, inputs.among, inputs.tolerate)
    rows = [{key: getattr(backlog, key) for key in _HEADINGS} for backlog in backlogs]
    pods, placed = (sum(row[key] for row in rows) for key in ("pods", "placed"))
    own = ((note, _label(item)) for item in backlogs for note in item.unmodelled)
    doubts = [*inputs.doubts, *grouped(pair for pair in own if pair[0] not in inputs.doubts)]
    if args.format == "json":
        write_json({"pending": pods, "placed": placed, "owners": rows, "unmodelled": doubts})
    elif args.format == "csv":
        write_csv(_HEADINGS, (list(row.values()) for row in rows))
    else:
        page = page_for(args.format)
        fitting = f", of which {placed:,} {'might' if doubts and placed else 'would'} fit now"
        page.heading(f"{counted(pods, 'pod')} pending" + fitting * bool(pods))
        for backlog in backlogs:
            _show(page, backlog)
    return report_doubts(args.format, doubts) or int(placed < pods)


def _label(backlog: Backlog) -> str:
    return f"{backlog.namespace}/{backlog.owner}"


def _show(page: Page, backlog: Backlog) -> None:
    reason = f": {backlog.reason}" if backlog.reason else ""
    verb = "might fit" if backlog.unmodelled and backlog.placed else "fit"
    page.line(f"{_label(backlog)}: {backlog.placed:,} of {backlog.pods:,} {verb}{reason}")
    for obstacle in backlog.obstacles:
        if obstacle != backlog.reason:
            page.detail(obstacle)
    if backlog.message:
        page.detail(f"the scheduler said: {backlog.message}")
