"""What `resalg replay` writes."""

import argparse
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.replay_result import Replay, Summary
from resalg._api.trace import Floats
from resalg._cli.figures import RECORDED, by_importance
from resalg._cli.inputs import group_label
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import charts, write_csv, write_json
from resalg._helpers.wording import a_few, counted, duration

_MAX_RESOURCES, _MAX_GROUPS, _MAX_REASONS = 3, 20, 10
_WAITS = {"mean wait": "mean_wait", "once eligible": "mean_eligible_wait", "p95 wait": "p95_wait"}
_RANGED = ("mean_wait", "p95_wait")


class Row(NamedTuple):
    label: str
    choices: dict[str, str]  # that made it, as CSV and JSON have them
    replay: Replay
    ranges: dict[str, tuple[float, float]] | None = None  # of its figures over several runs


@dataclass
class Report:
    cluster: Cluster
    size: str  # of the cluster, in words
    rows: list[Row]
    recorded: Replay | None
    started: Floats  # when each job really did
    what_differs: str = "scheduler"
    warning: str | None = None  # that takes the headline's place
    notes: list[str] = field(default_factory=list)
    more: dict[str, Any] = field(default_factory=dict)  # for JSON

    def replays(self) -> dict[str, Replay]:
        real = {RECORDED: self.recorded} if self.recorded else {}
        return {row.label: row.replay for row in self.rows} | real

    def write(self, args: argparse.Namespace) -> None:
        used = self.rows[0].replay.summary()["utilisation"]
        names = [name for name in by_importance(self.cluster) if used.get(name)][:_MAX_RESOURCES]
        if args.plot:
            charts().replays(args.plot, self.replays(), names)
        if args.format == "csv":
            order, backfill, policy, *others = self.rows[0].choices
            headings = ["job", "account", order, backfill, policy, "submit", "start", "end"]
            write_csv([*headings, *[RECORDED] * bool(self.recorded), *others], self._starts())
        elif args.format == "json":
            write_json(self._document(args))
        else:
            self._show(page_for(args.format), args, names)

    def _starts(self) -> Iterator[tuple[object, ...]]:
        for row in self.rows:
            columns, choices = row.replay.to_columns(), list(row.choices.values())
            listed = [columns[key] for key in ("job", "account", "submit", "start", "end")]
            for job, account, *times in zip(
                *listed, *[self.started] * bool(self.recorded), strict=True
            ):
                # `write_csv` would round a float to thousandths.
                exact = (None if math.isnan(t) else Decimal(f"{t:.15g}") for t in times)
                yield job, account, *choices[:3], *exact, *choices[3:]

    def _document(self, args: argparse.Namespace) -> dict[str, Any]:
        replays = []
        for row in self.rows:
            replays.append(row.choices | _as_json(row.replay, args.by))
            if row.ranges:
                known = {key: pair for key, pair in row.ranges.items() if not math.isnan(sum(pair))}
                replays[-1]["ranges"] = known
        real = {RECORDED: _as_json(self.recorded, args.by)} if self.recorded else {}
        return {
            "agents": len(self.cluster),
            "load": args.load,
            "replays": replays,
            **real,
            **self.more,
        }

    def _show(self, page: Page, args: argparse.Namespace, names: list[str]) -> None:
        results, columns = self.replays(), self.rows[0].replay.to_columns()
        load = f", arriving {args.load:g} times as fast" * (args.load != 1)
        subject = f"{counted(len(columns['job']), 'job')} on {self.size}{load}"
        page.heading(self.warning or subject)
        if self.warning:
            page.line(subject)
        waits = dict(_WAITS)
        if not (columns["eligible"] > columns["submit"]).any():
            del waits["once eligible"]
        figures = [*waits, "slowdown", *names]
        summaries = {label: result.summary() for label, result in results.items()}
        rows = [[label, *_cells(each, waits.values(), names)] for label, each in summaries.items()]
        if any(row.ranges for row in self.rows):
            page.table(*self._with_ranges([self.what_differs, *figures], rows))
        else:
            page.table([self.what_differs, *figures], rows)
            page.line("slowdown is bounded at 10 s; a resource's figure is its use over time")
        if self.recorded and (known := summaries[RECORDED]["jobs"]) < len(columns["job"]):
            page.line(f"recorded is of the {counted(known, 'job')} whose real start is known")
        for note in self.notes:
            page.line(note)
        _show_unstarted(page, list(results.values()))
        for label, result in results.items() if args.by else ():
            groups = sorted(result.summary(args.by).items(), key=lambda pair: -pair[1]["jobs"])
            most = f", the {_MAX_GROUPS} with the most jobs" * (len(groups) > _MAX_GROUPS)
            how = f"under {label}" if self.what_differs == "scheduler" else f"at the site: {label}"
            page.heading(f"{args.by.title()}s {'as recorded' if label == RECORDED else how}{most}")
            rows = [
                [group_label(value), f"{each['jobs']:,}", *_cells(each, waits.values(), names)]
                for value, each in groups[:_MAX_GROUPS]
            ]
            page.table([args.by, "jobs", *figures], rows)

    def _with_ranges(
        self, headings: list[str], rows: list[list[str]]
    ) -> tuple[list[str], list[list[str]]]:
        """Only the two waits, each with its range beside it."""
        mean, p95 = (headings.index(name) for name, key in _WAITS.items() if key in _RANGED)
        spans = [
            [_span(*row.ranges[key]) if row.ranges else "" for key in _RANGED] for row in self.rows
        ]
        cells = [
            [row[0], row[mean], first, row[p95], second]
            for row, (first, second) in zip(rows, [*spans, ["", ""]], strict=False)
        ]
        return [headings[0], headings[mean], "range", headings[p95], "range"], cells


def _span(least: float, most: float) -> str:
    if math.isnan(least + most):
        return "-"
    (low, unit), high = duration(least).split(), duration(most)
    if f"{low} {unit}" == high:
        return high
    return f"{low} to {high}" if high.endswith(f" {unit}") else f"{low} {unit} to {high}"


def _show_unstarted(page: Page, results: list[Replay]) -> None:
    if unstarted := _unstarted(results):
        jobs = len(set().union(*(result.never_started() for result in results)))
        page.heading(f"{counted(jobs, 'job')} could never start, even alone")
        for why, ids in sorted(unstarted.items(), key=lambda pair: -len(pair[1]))[:_MAX_REASONS]:
            page.line(f"{a_few(ids, 10)}: {why}")
        if (more := len(unstarted) - _MAX_REASONS) > 0:
            page.line(f"and {more:,} more reasons, which --format json lists")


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
