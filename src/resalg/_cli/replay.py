"""`resalg replay`: run a trace of jobs through a queue, under one or more schedulers."""

import argparse
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from resalg._api.cluster import Cluster, Policy
from resalg._api.pack import Pack
from resalg._api.replay import BACKFILLS, ORDERS, replay_with_reports
from resalg._api.replay_result import Replay, Summary, as_recorded
from resalg._api.task import task_of
from resalg._api.trace import (
    Floats,
    Trace,
    changed_trace,
    column_of,
    processors_of,
    tasks_of,
    with_submit,
)
from resalg._cli import flags
from resalg._cli.figures import RECORDED, ReplayChoice, Replays, by_importance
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
_MAX_RESOURCES, _MAX_GROUPS, _MAX_REASONS = 3, 20, 10  # in the report
_WAITS = {"mean wait": "mean_wait", "once eligible": "mean_eligible_wait", "p95 wait": "p95_wait"}
_GROUPS = ("account", "user", "partition")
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
    parser.add_argument("--by", choices=_GROUPS, help="also report each one of those")
    flags.add_columns(parser, "--trace-column", "the trace")
    flags.add_plot(parser)


def _read(args: argparse.Namespace, inputs: Inputs | None) -> tuple[Cluster, Trace]:
    options = table_options(args.trace_column, "--trace-column")
    own_names = inputs.names if inputs else ()
    with progress("Reading"):
        trace, messages = trace_with_notes(source_of(args.tasks), options, own_names)
    warn(messages)
    if args.by and column_of(trace, args.by) is None:
        raise ResourceError(f"--by {args.by}: the trace has no such column")
    if inputs is None:
        if not (processors := processors_of(trace)):
            raise ResourceError(
                "the trace doesn't say how large its cluster was: give a FILE of agents"
            )
        return Cluster({"all": f"cpus:{processors}"}), trace
    tasks = tasks_of(trace)
    inputs.check_names({name for task in tasks.values for name in task_of(task).request._names()})
    trace = changed_trace(trace, tasks=tasks.mapped(inputs.task_as_meant))
    if inputs.among is None:
        return inputs.cluster, trace
    return inputs.cluster.without(itertools.compress(inputs.cluster.ids, ~inputs.among)), trace


def _at_load(trace: Trace, load: float) -> Trace:
    if load == 1 or not len(trace):
        return trace
    return with_submit(trace, trace.submit.min() + (trace.submit - trace.submit.min()) / load)


def _policy(name: str, trace: Trace) -> Policy:
    if name == "pack":  # the trace is the expected mix
        return Pack(Counter(trace.tasks)) if len(trace) else "first_fit"
    return name.replace("-", "_")


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True) if args.files else None
    cluster, as_read = _read(args, inputs)
    trace = _at_load(as_read, args.load)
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
    recorded = as_recorded(as_read, results[schedulers[0]])
    labelled = {each.label(results): result for each, result in results.items()}
    labelled |= {RECORDED: recorded} if recorded else {}
    used = results[schedulers[0]].summary()["utilisation"]
    names = [name for name in by_importance(cluster) if used[name]][:_MAX_RESOURCES]
    if args.plot:
        charts().replays(args.plot, cluster, labelled, names)
    if args.format == "csv":
        headings = ("job", "account", *ReplayChoice._fields, "submit", "start", "end")
        real = [as_read.started] * bool(recorded)
        write_csv([*headings, *[RECORDED] * len(real)], _starts(results, real))
    elif args.format == "json":
        replays = [each._asdict() | _as_json(result, args.by) for each, result in results.items()]
        document = {"agents": len(cluster), "load": args.load, "replays": replays}
        write_json(document | ({RECORDED: _as_json(recorded, args.by)} if recorded else {}))
    else:
        _show(args, cluster, trace, labelled, names)
    is_stuck = any(np.isnan(result.start).any() for result in results.values())
    return report_doubts(args.format, inputs.doubts if inputs else ()) or int(is_stuck)


def _starts(results: Replays, more: list[Floats]) -> Iterator[tuple[object, ...]]:
    for each, result in results.items():
        columns = result.to_columns()
        listed = [columns[key] for key in ("job", "account", "submit", "start", "end")]
        for job, account, *times in zip(*listed, *more, strict=True):
            # `write_csv` would round a float to thousandths.
            exact = (None if math.isnan(t) else Decimal(f"{t:.15g}") for t in times)
            yield job, account, *each, *exact


def _without_nan(summary: Summary) -> Summary:
    return {key: None if value != value else value for key, value in summary.items()}


def _unstarted(results: Iterable[Replay]) -> dict[str, list[str]]:
    """The ids of the jobs, by why they didn't start."""
    jobs: dict[str, dict[int, str]] = {}
    for result in results:
        if reasons := result.never_started():
            ids = result.to_columns()["job"]
            for job, why in reasons.items():
                jobs.setdefault(why, {})[job] = ids[job]
    return {why: list(own.values()) for why, own in jobs.items()}


def _as_json(result: Replay, by: str | None) -> dict[str, Any]:
    document = _without_nan(result.summary())
    if unstarted := _unstarted([result]):
        document["unstarted"] = [{"why": why, "jobs": ids} for why, ids in unstarted.items()]
    if by:
        groups = result.summary(by).items()
        document[f"{by}s"] = [{by: value} | _without_nan(each) for value, each in groups]
    return document


def _cells(summary: Summary, waits: Iterable[str], names: list[str]) -> list[str]:
    cells = [duration(summary[key]) for key in waits] + [f"{summary['bounded_slowdown']:,.2f}"]
    cells += [f"{summary['utilisation'][name]:.1%}" for name in names]
    return ["-"] * len(cells) if summary["jobs"] == summary["never_started"] else cells


def _show(
    args: argparse.Namespace,
    cluster: Cluster,
    trace: Trace,
    results: dict[str, Replay],
    names: list[str],
) -> None:
    page = page_for(args.format)
    size = counted(len(cluster), "agent") if args.files else f"{processors_of(trace):,} processors"
    load = f", arriving {args.load:g} times as fast" * (args.load != 1)
    page.heading(f"{counted(len(trace), 'job')} on {size}{load}")
    waits = dict(_WAITS)
    if not (trace.eligible > trace.submit).any():
        del waits["once eligible"]
    figures = [*waits, "slowdown", *names]
    summaries = {label: result.summary() for label, result in results.items()}
    rows = [[label, *_cells(each, waits.values(), names)] for label, each in summaries.items()]
    page.table(["scheduler", *figures], rows)
    page.line("slowdown is bounded at 10 s; a resource's figure is its use over time")
    if RECORDED in results and (known := summaries[RECORDED]["jobs"]) < len(trace):
        page.line(f"recorded is of the {counted(known, 'job')} whose real start is known")
    if unstarted := _unstarted(results.values()):
        jobs = len(set().union(*(result.never_started() for result in results.values())))
        page.heading(f"{counted(jobs, 'job')} could never start, even alone")
        for why, ids in sorted(unstarted.items(), key=lambda pair: -len(pair[1]))[:_MAX_REASONS]:
            page.line(f"{a_few(ids, 10)}: {why}")
        if len(unstarted) > _MAX_REASONS:
            page.line(
                f"and {len(unstarted) - _MAX_REASONS:,} more reasons, which --format json lists"
            )
    for label, result in results.items() if args.by else ():
        groups = sorted(result.summary(args.by).items(), key=lambda pair: -pair[1]["jobs"])
        most = f", the {_MAX_GROUPS} with the most jobs" * (len(groups) > _MAX_GROUPS)
        how = "as recorded" if label == RECORDED else f"under {label}"
        page.heading(f"{args.by.title()}s {how}{most}")
        rows = [
            [group_label(value), f"{summary['jobs']:,}", *_cells(summary, waits.values(), names)]
            for value, summary in groups[:_MAX_GROUPS]
        ]
        page.table([args.by, "jobs", *figures], rows)
