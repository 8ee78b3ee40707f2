"""A table of tasks that also has their times."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np

from resalg._api.trace import Trace
from resalg._errors import ParseError, shown
from resalg._readers.tables.amounts import TIME_NAMES
from resalg._readers.tables.numbers import MISSING
from resalg._readers.tables.tasks import TaskTable
from resalg._readers.traces.jobs import CHUNK, NO_PROCESSORS, NO_RUNTIME, Cells, Jobs

_LABELS = ("user", "partition")
HEADINGS = (*TIME_NAMES, "account", *_LABELS, "apart", "together")
_TRUTHS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)


def _truth(cell: str) -> bool:
    if cell.lower() not in _TRUTHS:
        raise ParseError(f"expected true or false, found {shown(cell)}")
    return _TRUTHS[cell.lower()]


def _jobs(tasks: TaskTable, own_names: Collection[str]) -> Jobs:
    columns = tasks.table.per_row
    places = {key: tasks.table.headings.index(column.heading) for key, column in columns.items()}
    found, entries = Cells(columns, tasks.table.sheet.separator), tasks.entries(own_names)
    while True:
        chunk = list(islice(entries, CHUNK))
        rows, names, counts, shapes, lines = zip(*chunk, strict=True) if chunk else [()] * 5
        cells: dict[str, Any] = {key: [line[at] for line in lines] for key, at in places.items()}
        found.add(rows, names, cells | {"count": counts, "task": shapes})
        if len(chunk) < CHUNK:
            return found.jobs()


def read_table(tasks: TaskTable, own_names: Collection[str]) -> Trace:
    table, columns = tasks.table, tasks.table.per_row
    if "submit" not in columns or not {"runtime", "end"} & columns.keys():
        listing = ", ".join(map(shown, table.sheet.header[:30]))
        raise ParseError(
            f"a trace needs a submit column, and runtime or end; the columns are {listing}. Map "
            "them, as in --trace-column submit=created, or in Python columns={'submit': 'created'}"
        )
    if "runtime" in columns:
        columns.pop("end", None)
    jobs = _jobs(tasks, own_names)
    jobs.mend_the_clock(tasks.notes)
    if "runtime" in columns:
        jobs.numbers["runtime"] = jobs.durations("runtime")
    else:
        began = jobs.number("start" if "start" in columns else "submit")
        jobs.numbers["runtime"] = jobs.number("end") - began
    jobs.numbers["count"] = jobs.text("count").each(float, float)
    jobs.leave_out(np.isnan(jobs.number("runtime")), NO_RUNTIME)
    jobs.leave_out(jobs.number("count") == 0, NO_PROCESSORS)
    jobs.left_out[NO_PROCESSORS] += table.unsized
    jobs.numbers["estimate"] = jobs.durations("estimate")
    jobs.numbers["apart"] = jobs.parsed("apart", _truth).each(bool, bool)
    if "apart" not in columns and table.count_heading in table.divisors:  # it counts the nodes
        jobs.numbers["apart"] = jobs.number("count") > 1
    if "together" in columns:
        jobs.texts["together"] = jobs.text("together").mapped(lambda c: None if c in MISSING else c)
    return jobs.trace(tasks.notes, _LABELS)
