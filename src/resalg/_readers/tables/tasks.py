"""A table of tasks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from resalg._api.internals import changed, exact_value, wanted_names
from resalg._api.task import Task
from resalg._core import Quantities, Request, Resource
from resalg._errors import INPUT_FAULTS, LimitExceeded, ParseError, located, shown
from resalg._helpers.notation import amount_text
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.sources import Source, load, name_of
from resalg._readers.tables.agents import listed_in
from resalg._readers.tables.columns import Cell, Table

MAX_TASKS = 100_000_000
_TASK_HEADINGS = ("where", "tolerate", "priority", "shares")


class TaskTable:
    """Its header is read at once, and its rows as they are asked for."""

    def __init__(self, source: Source, options: Options, with_rules: bool) -> None:
        self.name, self.notes = name_of(source), Notes()
        self._spellings = options.spellings
        self.wanted_names: set[str] = set()  # by the rows so far
        try:
            content = load(source)
            content.check_is_no_mistake()
            if content.is_json() or content.is_yaml():
                raise ParseError("tasks are read from a CSV or TSV table, not from JSON or YAML")
            extras = ("role", *_TASK_HEADINGS) if with_rules else ("role",)
            self._table = Table(content.as_text(), options, extras, self.notes)
        except INPUT_FAULTS as error:
            raise located(error, self.name) from None
        self.has_rules = any(heading in _TASK_HEADINGS for heading in self._table.extras)
        header = self._table.sheet.header
        if ignored := [heading for heading in self._table.others if heading in header]:
            self.notes.add(f"these columns are ignored: {', '.join(map(shown, ignored))}")
        if self._names_may_be_wants():
            self.notes.add(
                "a column is used only to name the tasks (confirm that with id=HEADING)",
                shown(self._table.id_heading),
            )

    def _names_may_be_wants(self) -> bool:
        """Without a column of names the first spare one is taken, and that may be `num_gpus`."""
        table, heading = self._table, self._table.id_heading
        if table.is_id_sure or heading is None or heading not in table.sheet.header:
            return False
        if heading.endswith("id"):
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
        for column in self._table.columns:
            if column.word:
                column.name = self._spellings.our_name(column.word, own_names)
                column.word = (
                    ""
                    if column.word in ("cpu", "memory") and column.word in own_names
                    else column.word
                )

        def read(
            number: int, values: list[Resource], extras: dict[str, str]
        ) -> tuple[Request | Task, Quantities]:
            with Cell(number):
                wants = [{item.name: _want(item)} for item in values]
                listed = self._spellings.our_spec(extras.get("resources", ""), own_names)
                request = Request(*wants, listed, role=extras.get("role") or "*")
            self.wanted_names.update(wanted_names(request))
            return _task(
                number, request, extras
            ) if self.has_rules else request, request.quantities()

        total = 0
        try:
            for number, name, count, shape, _ in self._table.entries(read):
                if (total := total + count) > MAX_TASKS:
                    raise LimitExceeded(
                        f"row {number}: the counts may add up to {MAX_TASKS:,} tasks"
                    )
                yield name, count, shape
        except INPUT_FAULTS as error:
            raise located(error, self.name) from None

    def messages(self) -> list[str]:
        return self.notes.messages(self.name)


def _want(item: Resource) -> Any:
    value = exact_value(item)
    return amount_text(value) if isinstance(value, int) else value


def _task(number: int, request: Request, cells: dict[str, str]) -> Task:
    task = Task(request)
    for heading in _TASK_HEADINGS:
        if cell := cells.get(heading):
            with Cell(number, heading):
                task = changed(task, **{heading: _option(heading, cell)})
    return task


def _option(heading: str, cell: str) -> Any:
    if heading == "priority":
        if not (match := re.fullmatch(r"([+-]?\d{1,18})([.,]0{1,2})?", cell, re.ASCII)):
            raise ParseError(f"expected a whole number, found {shown(cell)}")
        return int(match[1])
    if heading == "shares":  # a bare number is of a GPU
        text = re.sub(r"(?<=\d),(?=\d)", ".", cell).replace("=", ":")
        return Quantities(text if ":" in text else f"gpus:{text}")
    return listed_in(cell) if heading == "tolerate" else cell
