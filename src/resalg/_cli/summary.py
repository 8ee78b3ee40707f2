"""`resalg summary`: what is total, used and free, and who asks for it."""

import argparse
from collections import defaultdict

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.task import Task, facts_of, label_of
from resalg._cli import flags
from resalg._cli.figures import amounts, by_importance
from resalg._cli.inputs import Inputs, group_label, report_doubts
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import complain, write_csv, write_json
from resalg._core import Quantities
from resalg._helpers.taints import untolerated
from resalg._helpers.wording import a_few, counted, readable
from resalg._ledger import Running
from resalg._readers.loader import reason_for_taints
from resalg._scheduler import exclude

PURPOSE = "show what is total, used and free"
EXAMPLES = [
    "resalg summary slaves.json --by rack",
    "kubectl get nodes,pods -A -o json | resalg summary - --all --tasks-by namespace",
]
_BOOKS = ("total", "used", "free")
_MAX_COLUMNS = 3  # resources shown in a table of groups

# Each group's value, tasks, tasks with no requests, and use.
Askers = list[tuple[str | None, int, int, Quantities]]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    flags.add_by(parser)
    parser.add_argument("--all", action="store_true", help="count tainted and cordoned agents too")
    parser.add_argument(
        "--tasks-by", choices=["namespace", "owner"], help="show what each group of tasks asks for"
    )


def show_amounts(page: Page, cluster: Cluster, is_kubernetes: bool) -> None:
    books = {name: numbers for name, *numbers in amounts(cluster)}
    rows = [
        [name, *(readable(name, n) for n in books[name]), f"{books[name][1] / books[name][0]:.0%}"]
        for name in by_importance(cluster)
    ]
    if rows:
        used, share = ("requested", "share") if is_kubernetes else ("used", "in use")
        page.table(["resource", "total", used, "free", share], rows)


def _show_groups(page: Page, inputs: Inputs, groups: dict[str | None, Cluster]) -> None:
    names, rows = by_importance(inputs.cluster)[:_MAX_COLUMNS], []
    for value, group in groups.items():
        total, used = group.total(), group.used()
        cells = {n: f"{used.get(n, 0) / total[n]:.0%} of {readable(n, total[n])}" for n in total}
        label = f"{inputs.args.by} {group_label(value)}: {counted(len(group), inputs.noun)}"
        rows.append([label, *(cells.get(name, "") for name in names)])
    page.heading(f"{'Requested' if inputs.platform.is_native else 'In use'}, by {inputs.args.by}")
    page.table(["", *names], rows)


def _as_json(cluster: Cluster) -> dict[str, object]:
    rows = list(amounts(cluster))
    books = {book: {row[0]: row[at] for row in rows} for at, book in enumerate(_BOOKS, 1)}
    books["used"] |= {name: cluster.used().get(name, 0.0) for name in cluster.total()}
    return {"agents": len(cluster), "excluded": dict(cluster.excluded), **books}


def _askers(cluster: Cluster, by: str) -> Askers:
    """The most cpus first."""
    groups: dict[str | None, list[Running]] = defaultdict(list)
    for running in cluster.running():
        task = running.task
        if isinstance(task, Task) and not facts_of(task).is_hold:
            owner = task.owner and label_of(task)
            groups[owner if by == "owner" else task.namespace].append(running)
    rows = []
    for value, tasks in groups.items():
        idle = sum(set(item.taken.names()) <= {"pods"} for item in tasks)
        rows.append((value, len(tasks), idle, Quantities.sum([item.taken for item in tasks])))
    return sorted(rows, key=lambda row: (-row[3].get("cpus", 0), row[0] or ""))


def _counted_agents(inputs: Inputs) -> Cluster:
    """Of a whole snapshot: those selected, and unless `--all` only those that take a task."""
    cluster, ids = inputs.cluster, np.array(inputs.cluster.ids, object)
    gone = [] if inputs.among is None else ids[~inputs.among].tolist()
    part = cluster.without(gone)
    if inputs.args.all:
        return part
    for agent in map(part.__getitem__, part):
        if refusing := untolerated(inputs.tolerate, agent.taints):
            part.remove(agent.id)
            exclude(part, agent.id, reason_for_taints(refusing), agent.attributes)
    return part


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=args.all or bool(args.tasks_by))
    if args.all or args.tasks_by:
        inputs.cluster = _counted_agents(inputs)
    cluster, groups = inputs.cluster, inputs.groups(args.by)
    askers = _askers(cluster, args.tasks_by) if args.tasks_by else []
    if args.tasks_by and not askers and cluster.used():
        complain("warning", "what is in use can't be traced to tasks in this kind of file")
    uncounted = inputs.platform.uncounted_devices()
    if uncounted and args.format == "csv":
        complain("warning", f"not counted: {a_few(uncounted)}")
    if args.format == "json":
        more = {"uncounted": uncounted, "unmodelled": inputs.doubts}
        parts = [{"value": value, **_as_json(group)} for value, group in groups.items()]
        report = _as_json(cluster) | ({"by": args.by, "groups": parts} if args.by else {})
        if args.tasks_by:
            report["tasks_by"], keys = args.tasks_by, ("value", "tasks", "without_requests", "used")
            report["task_groups"] = [
                dict(zip(keys, (*row[:3], dict(row[3])), strict=True)) for row in askers
            ]
        write_json(report | {key: each for key, each in more.items() if each})
    elif args.format == "csv" and args.tasks_by:
        lines = ((*row[:3], *pair) for row in askers for pair in row[3].items())
        write_csv(["group", "tasks", "without_requests", "resource", "used"], lines)
    elif args.format == "csv" and args.by:
        rows = ((v, len(group), *row) for v, group in groups.items() for row in amounts(group))
        write_csv(["group", "agents", "resource", *_BOOKS], rows)
    elif args.format == "csv":
        write_csv(["agents", "resource", *_BOOKS], ((len(cluster), *r) for r in amounts(cluster)))
    else:
        page = page_for(args.format)
        page.heading(counted(len(cluster), inputs.noun))
        show_amounts(page, cluster, inputs.platform.is_native)
        if uncounted:
            page.line(f"not counted: {a_few(uncounted, 10)}")
        if groups:
            _show_groups(page, inputs, groups)
        if askers:
            _show_askers(page, inputs, askers)
        inputs.show_excluded(page)
    return report_doubts(args.format, inputs.doubts)


def _show_askers(page: Page, inputs: Inputs, askers: Askers) -> None:
    names = [name for name in by_importance(inputs.cluster)[:_MAX_COLUMNS] if name != "pods"]
    tasks, rows = f"{inputs.platform.task_noun}s", []
    for value, count, idle, used in askers:
        cells = [readable(name, used[name]) if name in used else "" for name in names]
        rows.append([group_label(value), f"{count:,}", *cells, f"{idle:,}" if idle else ""])
    page.heading(f"Requested by each {inputs.args.tasks_by}")
    page.table([inputs.args.tasks_by, tasks, *names, "without requests"], rows)
