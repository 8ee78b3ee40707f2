"""A table of tasks that also has their times."""

from __future__ import annotations

import math
from collections.abc import Collection

from resalg._errors import ParseError, shown
from resalg._readers.tables.columns import Cell
from resalg._readers.tables.tasks import TaskTable
from resalg._readers.traces.jobs import JobColumns
from resalg._readers.traces.times import duration_in

HEADINGS = ("submit", "runtime", "start", "end", "estimate", "account")


def read_table(tasks: TaskTable, own_names: Collection[str]) -> JobColumns:
    columns, sheet = tasks.table.per_row, tasks.table.sheet
    if "submit" not in columns or not {"runtime", "end"} & columns.keys():
        listing = ", ".join(map(shown, sheet.header[:30]))
        raise ParseError(
            f"a trace needs a submit column, and runtime or end; the columns are {listing}. Map "
            "them, as in --trace-column submit=created, or in Python columns={'submit': 'created'}"
        )
    places = {key: tasks.table.headings.index(column.heading) for key, column in columns.items()}
    scales = {key: float(column.scale or 1) for key, column in columns.items()}
    begins = "start" if "start" in columns else "submit"
    moments = ("submit",) if "runtime" in columns else ("submit", begins, "end")
    needed, jobs = moments[1:] or ("runtime",), JobColumns(sheet.separator)

    def duration(row: int, cells: list[str], key: str) -> float:
        if key not in places or not (cell := cells[places[key]]):
            return math.nan
        with Cell(row, columns[key].heading):
            return duration_in(cell, sheet.separator) * scales[key]

    for row, name, count, task, cells in tasks.entries(own_names):
        if not all(cells[places[key]] for key in needed if key != "submit"):
            jobs.without_a_runtime += 1
        elif not count:
            jobs.without_processors += 1
        else:
            for key in moments:
                with Cell(row, columns[key].heading):
                    jobs.moments.add(row, cells[places[key]], scales[key])
            runtime, estimate = (duration(row, cells, key) for key in ("runtime", "estimate"))
            account = cells[places["account"]] if "account" in places else ""
            jobs.add(row, name, task, count, runtime, estimate, account)
    if columns["submit"].scale is None and jobs.moments.may_be_days:
        heading = columns["submit"].heading
        raise ParseError(
            f"column {shown(heading)} may hold a spreadsheet's day numbers: save it as dates, or "
            f"map submit to {shown(heading + '*86400')}, or to {shown(heading + '*1')} for seconds"
        )
    return jobs
