"""`resalg place`: put a table of tasks on the agents."""

import argparse
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any

from resalg._api.cluster import Policy
from resalg._api.pack import Pack
from resalg._api.task import Task, task_of
from resalg._cli import flags
from resalg._cli.inputs import Inputs, report_doubts, task_table, warn
from resalg._cli.pages import page_for
from resalg._cli.summary import show_amounts
from resalg._cli.terminal import csv_cell, progress, write_cells, write_json_with_list
from resalg._core import Request
from resalg._helpers.wording import amounts_in, counted
from resalg._readers.tables.tasks import TaskTable

PURPOSE = "put a table of tasks on the agents"
EXAMPLES = [
    "resalg place machines.csv --tasks backlog.csv --policy best-fit",
    "resalg place nodes.csv --column cpus=cpu_milli/1000 --tasks pods.csv",
]
_BATCH = 2000  # tasks between two moves of the progress bar
_MAX_SHOWN = 5
_MAX_UNPLACED_SHAPES = 10_000  # that are counted for the report

Line = tuple[str, int, Request | Task]  # name, count and shape


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    parser.add_argument("--tasks", required=True, metavar="FILE", help="a table of tasks")
    parser.add_argument("--policy", choices=flags.POLICIES, default="first-fit")
    flags.add_columns(parser, "--task-column", "the table of tasks")


def lines_in(table: TaskTable, inputs: Inputs) -> Iterator[Line]:
    """With their selectors and tolerations as the user means them, and the warnings at the end."""
    as_meant, provided = lru_cache(1 << 15)(inputs.task_as_meant), 0
    for name, count, shape in table.rows(inputs.names):
        if provided != len(table.wanted_names):
            provided = len(table.wanted_names)
            inputs.provide(table.wanted_names)
        yield name, count, as_meant(shape) if table.has_rules else shape
    warn(table.messages())
    inputs.check_names(table.wanted_names)


def _by_priority(lines: Iterable[Line]) -> Iterator[Line]:
    """The highest first. They wait in flat lists, which are smaller than a tuple for each."""
    levels: defaultdict[int, list[Any]] = defaultdict(list)
    for line in lines:
        levels[getattr(line[2], "priority", 0)] += line
    for priority in sorted(levels, reverse=True):
        parts = iter(levels.pop(priority))
        yield from zip(parts, parts, parts, strict=True)


class _Assignments:
    """Where each task went, in a few bytes a task. A row's last unplaced tasks are only counted."""

    def __init__(self, inputs: Inputs, policy: Policy) -> None:
        self.inputs, self.policy = inputs, policy
        self.names: list[str] = []
        self.tried, self.positions = array("i"), array("i")  # by row, and by task
        self.untried: dict[int, int] = {}  # by row
        self.unplaced: Counter[Request | Task] = Counter()
        self.examples: dict[Request | Task, str] = {}
        self.batch: list[Request | Task] = []
        self.batch_names: list[str] = []

    def add_all(self, lines: Iterable[Line]) -> None:
        with progress("Placing") as advance:
            for name, count, shape in lines:
                if count == 1:
                    self.batch.append(shape)
                    self.batch_names.append(name)
                elif count <= _BATCH:
                    self.batch += [shape] * count
                    self.batch_names += [name] * count
                else:
                    count = self._add_many(name, count, shape)
                self.names.append(name)
                self.tried.append(count)
                if len(self.batch) >= _BATCH:
                    advance(self._place_batch())
            self._place_batch()

    def _add_many(self, name: str, count: int, shape: Request | Task) -> int:
        """Once a copy fits nowhere, no later one does."""
        self._place_batch()
        tried = 0
        while tried < count and (not tried or self.positions[-1] >= 0):
            self.batch = [shape] * min(count - tried, _BATCH)
            self.batch_names = [name] * len(self.batch)
            tried += self._place_batch()
        if tried < count:
            self.untried[len(self.names)] = count - tried
            self.unplaced[shape] += count - tried
        return tried

    def _place_batch(self) -> int:
        cluster, among = self.inputs.cluster, self.inputs.among
        placement = cluster.place(self.batch, policy=self.policy, among=among)
        self.positions.frombytes(placement.positions.astype("i").tobytes())
        missed = (~placement.placed).nonzero()[0].tolist()
        if len(self.unplaced) < _MAX_UNPLACED_SHAPES:
            self.unplaced.update([self.batch[at] for at in missed])
            firsts = {self.batch[at]: self.batch_names[at] for at in reversed(missed)}
            self.examples = firsts | self.examples
        size, self.batch, self.batch_names = len(self.batch), [], []
        return size

    def __len__(self) -> int:
        return len(self.positions) + sum(self.untried.values())

    def placed(self) -> int:
        return len(self.positions) - self.positions.count(-1)

    def pairs(self, form: Callable[[str], object]) -> Iterator[tuple[object, object]]:
        """Each task's name and agent, in some form."""
        agents = map((*map(form, self.inputs.cluster.ids), None).__getitem__, self.positions)
        if self.tried.count(1) == len(self.tried):
            return zip(map(form, self.names), agents, strict=True)
        return chain.from_iterable(
            zip(repeat(form(name)), chain(islice(agents, n), repeat(None, self.untried.get(at, 0))))
            for at, (name, n) in enumerate(zip(self.names, self.tried, strict=True))
        )


def run(args: argparse.Namespace) -> int:
    table = task_table(args)
    inputs = Inputs(args, keeps_tasks=table.has_rules)
    lines: Iterable[Line] = lines_in(table, inputs)
    if table.has_rules:
        lines = _by_priority(lines)
    policy = args.policy.replace("-", "_")
    if policy == "pack":  # the table is the expected mix
        lines, mix = list(lines), Counter[Request | Task]()
        for _, count, shape in lines:
            mix[shape] += count
        policy = Pack(+mix) if +mix else "first_fit"
    assignments = _Assignments(inputs, policy)
    assignments.add_all(lines)
    placed, cluster = assignments.placed(), inputs.cluster
    if args.format == "json":
        report: dict[str, object] = {"placed": placed, "unplaced": len(assignments) - placed}
        report |= {"used": dict(cluster.used()), "excluded": dict(cluster.excluded)}
        report |= {"unmodelled": inputs.doubts} if inputs.doubts else {}
        items = ({"task": task, "agent": agent} for task, agent in assignments.pairs(str))
        write_json_with_list(report, "assignments", items)
    elif args.format == "csv":
        write_cells(chain([("task", "agent")], assignments.pairs(csv_cell)))
    else:
        _show(inputs, assignments)
    return report_doubts(args.format, inputs.doubts) or int(placed < len(assignments))


def _show(inputs: Inputs, assignments: _Assignments) -> None:
    page, placed, shapes = page_for(inputs.args.format), assignments.placed(), assignments.unplaced
    hosts, tasks = len(set(assignments.positions) - {-1}), len(assignments)
    page.heading(f"{placed:,} of {counted(tasks, 'task')} placed, {tasks - placed:,} unplaced")
    page.line(f"by {inputs.args.policy}, on {hosts:,} of {counted(inputs.size(), inputs.noun)}")
    page.line(f"--format csv lists each task's {inputs.noun}")
    if shapes:
        among = " among the first" * (shapes.total() < tasks - placed)
        page.heading("Unplaced" + f", the commonest shapes{among}" * (len(shapes) > _MAX_SHOWN))
        rows = []
        for shape, count in shapes.most_common(_MAX_SHOWN):
            wants = amounts_in(task_of(shape).request.quantities())
            rows.append([assignments.examples.get(shape, ""), wants, f"{count:,}"])
        page.table(["such as", "wants", "tasks"], rows, texts=2)
    page.heading("The cluster afterwards")
    show_amounts(page, inputs.cluster, inputs.platform.is_native)
    inputs.show_excluded(page)
