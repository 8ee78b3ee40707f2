"""`resalg replay`: run a trace of jobs through a queue, under one or more schedulers."""

import argparse
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from resalg._api.cluster import Cluster, Policy
from resalg._api.pack import Pack
from resalg._api.replay import BACKFILLS, ORDERS, replay_with_reports
from resalg._api.replay_result import Replay, Summary
from resalg._api.task import task_of
from resalg._api.trace import Trace, distinct_tasks, names_in, processors_of, rewritten
from resalg._cli import flags
from resalg._cli.figures import ReplayChoice, Replays, by_importance
from resalg._cli.inputs import Inputs, group_label, report_doubts, source_of, table_options, warn
from resalg._cli.pages import page_for
from resalg._cli.terminal import charts, progress, write_csv, write_json
from resalg._errors import ResourceError
from resalg._helpers.wording import a_few, counted, duration
from resalg._snapshots.read import trace_with_notes

PURPOSE = "replay a trace of jobs, and compare schedulers"
EXAMPLES = [
    "resalg replay --trace kth.swf.gz --backfill none --backfill easy",
    "resalg replay nodes.csv --trace sacct.txt --order fair --backfill easy --by account",
]
_MAX_RESOURCES, _MAX_ACCOUNTS = 3, 20  # in the report
_WAITS = {"mean wait": "mean_wait", "p95 wait": "p95_wait"}
_CHOICES = {"order": ORDERS, "backfill": ("none", *BACKFILLS), "policy": flags.POLICIES}


def _load(text: str) -> float:
    if not 1e-6 <= (load := float(text)) <= 1e6:
        raise argparse.ArgumentTypeError(f"expected a number from 1e-6 to 1e6, found {text!r}")
    return load


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser, needs_files=False)
    parser.add_argument(
        "--trace", dest="tasks", required=True, metavar="TRACE", help="SWF, sacct -P or a table"
    )
    for name, choices in _CHOICES.items():
        purpose = f"{choices[0]} by default; repeat it to compare"
        parser.add_argument(f"--{name}", action="append", choices=choices, help=purpose)
    parser.add_argument(
        "--load", type=_load, default=1.0, metavar="X", help="let jobs arrive X times as fast"
    )
    parser.add_argument("--by", choices=["account"], help="also report each account")
    flags.add_columns(parser, "--trace-column", "the trace")
    flags.add_plot(parser)


def _read(args: argparse.Namespace, inputs: Inputs | None) -> tuple[Cluster, Trace]:
    options = table_options(args.trace_column, "--trace-column")
    own_names = inputs.names if inputs else ()
    with progress("Reading"):
        trace, messages = trace_with_notes(source_of(args.tasks), options, own_names)
    warn(messages)
    tasks = distinct_tasks(trace)
    if inputs is None:
        if not (processors := processors_of(trace)):
            raise ResourceError(
                "the trace doesn't say how large its cluster was: give a FILE of agents"
            )
        return Cluster({"all": f"cpus:{processors}"}), rewritten(trace, tasks, args.load)
    inputs.check_names({name for task in tasks for name in task_of(task).request._names()})
    trace = rewritten(trace, list(map(inputs.task_as_meant, tasks)), args.load)
    if inputs.among is None:
        return inputs.cluster, trace
    return inputs.cluster.without(itertools.compress(inputs.cluster.ids, ~inputs.among)), trace


def _policy(name: str, trace: Trace) -> Policy:
    if name == "pack":  # the trace is the expected mix
        return Pack(Counter(trace.tasks)) if len(trace) else "first_fit"
    return name.replace("-", "_")


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True) if args.files else None
    cluster, trace = _read(args, inputs)
    chosen = [dict.fromkeys(getattr(args, name) or each[:1]) for name, each in _CHOICES.items()]
    schedulers = [ReplayChoice(*each) for each in itertools.product(*chosen)]
    results: Replays = {}
    with progress("Replaying", len(schedulers) * len(trace)) as advance:
        for each in schedulers:
            backfill: Any = None if each.backfill == "none" else each.backfill
            policy = _policy(each.policy, trace)
            results[each] = replay_with_reports(
                cluster, trace, each.order, backfill, policy, advance
            )
    used = results[schedulers[0]].summary()["utilisation"]
    names = [name for name in by_importance(cluster) if used[name]][:_MAX_RESOURCES]
    if args.plot:
        charts().replays(args.plot, cluster, results, names)
    if args.format == "csv":
        headings = ("job", "account", *ReplayChoice._fields, "submit", "start", "end")
        write_csv(headings, _starts(results))
    elif args.format == "json":
        replays = [_as_json(each, result, args.by) for each, result in results.items()]
        write_json({"agents": len(cluster), "load": args.load, "replays": replays})
    else:
        _show(args, cluster, trace, results, names)
    is_stuck = any(np.isnan(result.start).any() for result in results.values())
    return report_doubts(args.format, inputs.doubts if inputs else ()) or int(is_stuck)


def _starts(results: Replays) -> Iterator[tuple[object, ...]]:
    for each, result in results.items():
        columns = result.to_columns()
        listed = [columns[key] for key in ("job", "account", "submit", "start", "end")]
        for job, account, *times in zip(*listed, strict=True):
            # `write_csv` would round a float to thousandths.
            exact = (None if math.isnan(t) else Decimal(f"{t:.15g}") for t in times)
            yield job, account, *each, *exact


def _without_nan(summary: Summary) -> Summary:
    return {key: None if value != value else value for key, value in summary.items()}


def _as_json(scheduler: ReplayChoice, result: Replay, by: str | None) -> dict[str, Any]:
    document = scheduler._asdict() | _without_nan(result.summary())
    if by:
        groups = result.summary("account").items()
        document["accounts"] = [{"account": path} | _without_nan(each) for path, each in groups]
    return document


def _cells(summary: Summary, names: list[str]) -> list[str]:
    if summary["jobs"] == summary["never_started"]:
        return ["-"] * (len(_WAITS) + 1 + len(names))
    waits = [duration(summary[key]) for key in _WAITS.values()]
    used = [f"{summary['utilisation'][name]:.1%}" for name in names]
    return [*waits, f"{summary['bounded_slowdown']:,.2f}", *used]


def _show(
    args: argparse.Namespace, cluster: Cluster, trace: Trace, results: Replays, names: list[str]
) -> None:
    page = page_for(args.format)
    size = counted(len(cluster), "agent") if args.files else f"{processors_of(trace):,} processors"
    load = f", arriving {args.load:g} times as fast" * (args.load != 1)
    page.heading(f"{counted(len(trace), 'job')} on {size}{load}")
    figures = [*_WAITS, "slowdown", *names]
    rows = [[each.label(results), *_cells(r.summary(), names)] for each, r in results.items()]
    page.table(["scheduler", *figures], rows)
    page.line("slowdown is bounded at 10 s; a resource's figure is its use over time")
    never = np.flatnonzero(np.any([np.isnan(result.start) for result in results.values()], axis=0))
    if len(never):
        jobs = names_in(trace)
        page.heading(f"{counted(len(never), 'job')} could never start, even alone")
        page.line(a_few([jobs[job] for job in never], 10))
    for each, result in results.items() if args.by else ():
        groups = sorted(result.summary("account").items(), key=lambda pair: -pair[1]["jobs"])
        most = f", the {_MAX_ACCOUNTS} with the most jobs" * (len(groups) > _MAX_ACCOUNTS)
        page.heading(f"Accounts under {each.label(results)}{most}")
        rows = [
            [group_label(path), f"{summary['jobs']:,}", *_cells(summary, names)]
            for path, summary in groups[:_MAX_ACCOUNTS]
        ]
        page.table(["account", "jobs", *figures], rows)
