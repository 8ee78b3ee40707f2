"""A table of tasks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from resalg._api.task import Task, changed
from resalg._core import Quantities, Request, Resource, Resources
from resalg._errors import LimitExceeded, ParseError, shown
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.sources import Source, faults_at, load, name_of
from resalg._readers.tables.agents import listed_in
from resalg._readers.tables.columns import Cell, OpenTable

MAX_TASKS = 100_000_000
_TASK_HEADINGS = ("where", "tolerate", "priority", "shares")


def text_of_a_table(source: Source) -> str:
    content = load(source)
    content.check_is_no_mistake()
    if content.is_json() or content.is_yaml():
        raise ParseError("tasks are read from a table, not from JSON or YAML")
    return content.as_text()


def open_task_table(source: Source, options: Options, with_rules: bool) -> TaskTable:
    name = name_of(source)
    with faults_at(name):
        return TaskTable(text_of_a_table(source), name, options, Notes(), with_rules=with_rules)


class TaskTable:
    """Its header is read at once, and its rows as they are asked for. A trace has `per_row` too."""

    def __init__(
        self,
        text: str,
        name: str,
        options: Options,
        notes: Notes,
        per_row: Collection[str] = (),
        with_rules: bool = True,
    ) -> None:
        self.name, self.notes, self._spellings = name, notes, options.spellings
        self.wanted_names: set[str] = set()  # by the rows so far
        if not with_rules and (mapped := [key for key in _TASK_HEADINGS if key in options.columns]):
            raise ParseError(f"a Request has no {mapped[0]}: read the table with as_tasks=True")
        extras = ("role", *_TASK_HEADINGS) if with_rules else ("role",)
        self.table = OpenTable(text, options, extras, notes, per_row, maps_them=True)
        self._shares_replace = bool(per_row) or "shares" in options.columns
        self.has_rules = any(heading in _TASK_HEADINGS for heading in self.table.extras)
        self.table.refuse_an_unread_count()
        unread = set(self.table.unread()).intersection(self.table.sheet.header)
        if ignored := [heading for heading in self.table.others if heading in unread]:
            self.notes.add(f"these columns are ignored: {', '.join(map(shown, ignored))}")
        if self._names_may_be_wants():
            note = "a column is used only to name the tasks (confirm that with id=HEADING)"
            self.notes.add(note, shown(self.table.id_heading))

    def _names_may_be_wants(self) -> bool:
        """Without a column of names the first spare one is taken, and that may be `num_gpus`."""
        table, heading = self.table, self.table.id_heading
        if table.is_id_sure or heading is None or heading not in table.sheet.header:
            return False
        if heading.endswith("id") or heading in table.ignored:
            return False
        at = table.sheet.header.index(heading)
        try:
            _, cells = next(table.sheet.rows(), (0, []))
        except ParseError:  # reading the rows will report it
            return False
        is_name = at < len(cells) and cells[at][:1].isalpha()
        return heading in _TASK_HEADINGS or bool(cells and not is_name)

    def rows(self, own_names: Collection[str] = ()) -> Iterator[tuple[str, int, Request | Task]]:
        """Each row's name, count and shape. `own_names` are the cluster's resources."""
        total = 0
        with faults_at(self.name):
            for number, name, count, shape, _ in self.entries(own_names):
                if (total := total + count) > MAX_TASKS:
                    raise LimitExceeded(
                        f"row {number}: the counts may add up to {MAX_TASKS:,} tasks"
                    )
                yield name, count, shape

    def entries(
        self, own_names: Collection[str]
    ) -> Iterator[tuple[int, str, int, Request | Task, list[str]]]:
        """As `OpenTable.entries` gives them."""
        self.table.refuse_unread_resources(of_agents=False, own_names=own_names)
        for column in self.table.columns:
            if column.word:
                column.name = self._spellings.our_name(column.word, own_names)
                if column.word in ("cpu", "memory") and column.word in own_names:
                    column.word = ""

        def read(
            number: int, values: list[Resource], extras: dict[str, str]
        ) -> tuple[Request | Task, Quantities]:
            with Cell(number):
                wants: list[Any] = [
                    {i.name: i.value} for i in values if not isinstance(i.value, float)
                ]
                if listed := extras.get("resources"):
                    wants.append(self._spellings.our_spec(listed, own_names))
                amounts = Resources(values).scalars().quantities()
                request = Request(amounts, *wants, role=extras.get("role") or "*")
            self.wanted_names.update(request._names())
            if not self.has_rules:
                return request, request.quantities()
            return _task(number, request, extras, self._shares_replace), request.quantities()

        return self.table.entries(read)

    def messages(self) -> list[str]:
        return self.notes.messages(self.name)


def _task(number: int, request: Request, cells: dict[str, str], shares_replace: bool) -> Task:
    task = Task(request)
    for heading in _TASK_HEADINGS:
        if cell := cells.get(heading):
            with Cell(number, heading):
                option = _option(heading, cell)
                if heading == "shares" and shares_replace:
                    task = _with_shares_instead(task, option)
                else:
                    task = changed(task, **{heading: option})
    return task


def _with_shares_instead(task: Task, shares: dict[str, float]) -> Task:
    """Traces list a count of devices, and beside it how much of one is used: 1 for whole ones."""
    parts = {name: share for name, share in shares.items() if share not in (0, 1)}
    return changed(task, task.request._without(frozenset(parts)), shares=parts) if parts else task


def _option(heading: str, cell: str) -> Any:
    if heading == "priority":
        if not (match := re.fullmatch(r"([+-]?\d{1,18})([.,]0{1,2})?", cell, re.ASCII)):
            raise ParseError(f"expected a whole number, found {shown(cell)}")
        return int(match[1])
    if heading == "shares":  # a bare number is of a GPU
        text = re.sub(r"(?<=\d),(?=\d)", ".", cell).replace("=", ":")
        text = text if ":" in text else f"gpus:{text}"
        # Quantities checks the text, but would round 0.0625 to thousandths.
        decimals = re.findall(r"([^\s:;]+)\s*:\s*(0?\.\d+)\s*(?:;|$)", text, re.ASCII)
        return dict(Quantities(text)) | {name: float(part) for name, part in decimals}
    return listed_in(cell) if heading == "tolerate" else cell
