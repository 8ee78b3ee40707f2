"""`resalg replay`: run a trace of jobs through a queue, under one or more schedulers."""

import argparse
import itertools
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from resalg._api.cluster import Cluster, Policy
from resalg._api.pack import Pack
from resalg._api.replay import BACKFILLS, ORDERS, replay_with_reports
from resalg._api.replay_result import as_recorded
from resalg._api.task import task_of
from resalg._api.trace import Trace, changed_trace, column_of, processors_of, tasks_of, with_submit
from resalg._cli import flags
from resalg._cli.inputs import Inputs, report_doubts, source_of, table_options, warn
from resalg._cli.replay_report import Report, Row
from resalg._cli.terminal import complain, progress
from resalg._errors import ResourceError
from resalg._helpers.wording import counted, duration
from resalg._readers.sources import faults_at
from resalg._slurm.replays import as_submitted, in_their_partitions
from resalg._slurm.site import Model, Site
from resalg._slurm.studies import AS_IT_IS, RUNS, mean_waits_of, study_of
from resalg._snapshots.read import trace_with_notes

PURPOSE = "replay a trace of jobs, and compare schedulers"
EXAMPLES = [
    "resalg replay --trace kth.swf.gz --backfill none --backfill easy",
    "resalg replay nodes.csv --trace sacct.txt --order fair --backfill easy --by account",
    "resalg replay slurm.conf assoc.txt qos.txt --trace jobs.txt --add g01=1 --add g01=2",
]
_GROUPS = ("account", "user", "partition")
_CHOICES = {"order": ORDERS, "backfill": ("none", *BACKFILLS), "policy": flags.POLICIES}


def _load(text: str) -> float:
    if not 1e-6 <= (load := float(text)) <= 1e6:
        raise argparse.ArgumentTypeError(f"expected a number from 1e-6 to 1e6, found {text!r}")
    return load


def _added(text: str) -> dict[str, int]:
    pairs = flags.mapping_of([flags.pair(each.strip()) for each in text.split(",")], "--add")
    return {name: flags.count(count) for name, count in pairs.items()}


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
    parser.add_argument(
        "--add",
        action="append",
        default=[],
        type=_added,
        metavar="NODE=N,...",
        help="with slurm.conf: a what-if with N more nodes like NODE; repeat it to compare",
    )
    parser.add_argument("--by", choices=_GROUPS, help="also report each one of those")
    flags.add_columns(parser, "--trace-column", "the trace")
    flags.add_plot(parser)


def _trace(args: argparse.Namespace, inputs: Inputs | None) -> Trace:
    options = table_options(args.trace_column, "--trace-column")
    own_names = inputs.names if inputs else ()
    with progress("Reading"):
        trace, messages = trace_with_notes(source_of(args.tasks), options, own_names)
    warn(messages)
    if args.by and column_of(trace, args.by) is None:
        raise ResourceError(f"--by {args.by}: the trace has no such column")
    return trace


def _cluster_and_trace(args: argparse.Namespace, inputs: Inputs | None) -> tuple[Cluster, Trace]:
    trace = _trace(args, inputs)
    if inputs is None:
        if not (processors := processors_of(trace)):
            raise ResourceError(
                "the trace doesn't say how large its cluster was: give a FILE of agents"
            )
        return Cluster({"all": f"cpus:{processors}"}), trace
    tasks = tasks_of(trace)
    inputs.check_names({name for task in tasks.values for name in task_of(task).request._names()})
    trace = changed_trace(trace, tasks=tasks.mapped(inputs.task_as_meant))
    if inputs.slurm and any(node.partitions for node in inputs.slurm.nodes):
        trace = in_their_partitions(trace)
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


def _by_the_flags(args: argparse.Namespace, inputs: Inputs | None) -> Report:
    cluster, as_read = _cluster_and_trace(args, inputs)
    trace = _at_load(as_read, args.load)
    chosen = [dict.fromkeys(getattr(args, name) or each[:1]) for name, each in _CHOICES.items()]
    schedulers, rows = list(itertools.product(*chosen)), []
    with progress("Replaying", len(schedulers) * len(trace)) as advance:
        for order, backfill, policy in schedulers:
            way: Any = None if backfill == "none" else backfill
            result = replay_with_reports(
                cluster, trace, order, way, _policy(policy, trace), advance
            )
            label = order + f" + {backfill}" * bool(way) + f", {policy}" * (len(chosen[2]) > 1)
            rows.append(
                Row(label, dict(zip(_CHOICES, (order, backfill, policy), strict=True)), result)
            )
    size = counted(len(cluster), "agent") if inputs else f"{processors_of(trace):,} processors"
    return Report(cluster, size, rows, as_recorded(as_read, rows[0].replay), as_read.started)


def _by_slurm(args: argparse.Namespace, inputs: Inputs, model: Model) -> Report:
    if args.policy:
        raise ResourceError("Slurm chooses its own nodes: --policy needs --order or --backfill")
    if inputs.among is not None:
        model = Model(model.files, {}, [*itertools.compress(inputs.cluster.ids, ~inputs.among)])
    sites, trace = {AS_IT_IS: Site(model)}, as_submitted(model, _trace(args, inputs))
    for added in args.add:
        with faults_at("--add"):
            label = ", ".join(f"{count:,} more {name}" for name, count in added.items())
            sites[label] = sites[AS_IT_IS].with_nodes(added)
    runs = RUNS if args.add else 1
    with progress("Replaying", runs * len(sites) * len(trace)) as advance:
        at_load = partial(_at_load, load=args.load)
        study = study_of(sites, trace, runs, report=advance, load=at_load)
    inputs.doubts[:] = study.unmodelled
    own = dict.fromkeys(_CHOICES, "slurm")
    rows = [
        Row(label, own | {"site": label}, result, study.ranges[label] if args.add else None)
        for label, result in study.replays.items()
    ]
    cluster = sites[AS_IT_IS].cluster()
    size = f"{counted(len(cluster), 'node')}, under Slurm's scheduler"
    report = Report(cluster, size, rows, study.recorded, trace.started, "site")
    report.more = {"trusted": study.is_trusted, "unmodelled": study.unmodelled}
    if args.load != 1 and study.recorded:
        report.notes.append("recorded is at the real load, as is the check against it")
    if runs > 1:
        report.notes.append(f"a range is of {runs} runs, with the arrivals moved by a few seconds")
    if study.is_trusted is False and (waits := mean_waits_of(study)):
        ours, real = map(duration, waits)
        report.warning = f"Don't trust the what-ifs: eligible jobs wait {ours}, and really {real}"
    return report


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True) if args.files else None
    model = inputs.slurm if inputs and not (args.order or args.backfill) else None
    if inputs and model and model.files.conf:
        report = _by_slurm(args, inputs, model)
    elif args.add:
        raise ResourceError("--add needs a slurm.conf, and no --order or --backfill")
    else:
        report = _by_the_flags(args, inputs)
    report.write(args)
    if report.warning and args.format in ("csv", "json"):
        complain("unknown", report.warning)
    is_stuck = any(np.isnan(row.replay.start).any() for row in report.rows)
    return report_doubts(args.format, inputs.doubts if inputs else ()) or int(
        is_stuck or bool(report.warning)
    )
