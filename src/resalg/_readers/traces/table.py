"""A table of tasks that also has their times."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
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
_NO_NAME = MISSING - {"NA", "Na", "na"}  # which may be a region, or somebody's initials
_ALONE = MISSING | {
    spelt(word) for word in ("false", "no") for spelt in (str, str.upper, str.title)
}


def _unless_among(marks: Collection[str], cell: str) -> str:
    return "" if cell in marks else cell


def _truth(cell: str) -> bool:
    if cell in MISSING:
        return False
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
    limits = jobs.durations("estimate", ("unlimited", "inf", "infinite"))
    jobs.numbers["estimate"] = np.where(limits > 0, limits, np.nan)
    submit = jobs.number("submit")
    if (submit[submit < 0] == -1).all():  # else the trace counts from a later moment
        jobs.refuse(submit == -1, ParseError, "the job has no submit time")
    jobs.numbers["apart"] = jobs.parsed("apart", _truth).each(bool, bool)
    if "apart" not in columns and table.count_heading in table.divisors:  # it counts the nodes
        jobs.numbers["apart"] = jobs.number("count") > 1
    for name in jobs.texts.keys() & {"account", "together", *_LABELS}:
        marks = _ALONE if name == "together" else _NO_NAME
        jobs.texts[name] = jobs.text(name).mapped(partial(_unless_among, marks))
    return jobs.trace(tasks.notes, _LABELS)
