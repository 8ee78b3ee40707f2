"""The jobs of a trace, from the cells that a reader finds to the Trace."""

from __future__ import annotations

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.coded import Coded, all_of
from resalg._api.trace import MAX_COUNT, MAX_SECONDS, Floats, Trace, check_size, with_source
from resalg._errors import INPUT_FAULTS, LimitExceeded, ParseError, shown
from resalg._helpers.wording import counted
from resalg._ledger import checked_path
from resalg._readers.notes import Notes
from resalg._readers.tables.amounts import AmountColumn
from resalg._readers.tables.columns import Cell
from resalg._readers.tables.numbers import MISSING
from resalg._readers.traces.times import (
    Moments,
    are_day_numbers,
    are_parts_of_days,
    duration_in,
    with_the_hour_back,
)

Flags = NDArray[np.bool_]
MOMENTS = ("submit", "eligible", "start", "end")
CHUNK = 256  # rows that are read at once; their cells stay in the processor's cache
NO_RUNTIME, NO_PROCESSORS = "left out {} with no run time", "left out {} with no processors"
_NO_DURATION = MISSING | {""}


class _Coder:
    def __init__(self) -> None:
        self._codes = defaultdict[Hashable, int](count().__next__)
        self._chunks = [np.zeros(0, np.int32)]

    def add(self, cells: Iterable[Hashable]) -> None:
        self._chunks.append(np.fromiter(map(self._codes.__getitem__, cells), np.int32))

    def coded(self) -> Coded:
        return Coded(list(self._codes), np.concatenate(self._chunks))


class Cells:
    """Collects a file's rows in chunks. `columns` says how to read those that are times."""

    def __init__(self, columns: Mapping[str, AmountColumn], separator: str) -> None:
        self._columns, self._moments = columns, Moments(separator)
        self._rows, self._ids, self._bare = array("q"), list[str](), [np.zeros(0)]
        self._coders = defaultdict[str, _Coder](_Coder)

    def add(self, rows: Sequence[int], ids: Sequence[str], cells: Mapping[str, Any]) -> None:
        """Each of `cells` has a value for each row: text for a moment, and else any key."""
        check_size(len(self._rows) + len(rows))
        self._rows.extend(rows)
        self._ids += ids
        for name, column in cells.items():
            if name in MOMENTS:
                self._moments.add(self._columns[name], rows, column, may_lack=name != "submit")
            else:
                self._coders[name].add(self._unless_bare(column) if name == "runtime" else column)

    def _unless_bare(self, cells: Sequence[str]) -> Sequence[str]:
        """Most run times differ, so whole numbers are quicker to read than to look up. They are
        kept aside, to be added to what their cells of 0 are read as."""
        digits = "".join(cells)
        are_bare = digits.isascii() and digits.isdigit() and all(cells)
        self._bare.append(np.array(cells, float) if are_bare else np.zeros(len(cells)))
        return ["0"] * len(cells) if are_bare else cells

    def jobs(self) -> Jobs:
        """`add` has been called, if only with no rows."""
        texts = {name: coder.coded() for name, coder in self._coders.items()}
        jobs = Jobs(np.array(self._rows), self._ids, self._moments.seconds(), texts)
        jobs.columns, jobs.moments = self._columns, self._moments
        unitless = [
            n for n in jobs.numbers if not (self._columns[n].scale or self._columns[n].unit)
        ]
        if unitless and not self._moments.are_dates:
            found = np.concatenate([jobs.numbers[name] for name in unitless])
            are_days = _any_in_days(self._columns) or are_day_numbers(found)
            _refuse_days(self._columns[unitless[0]], are_days, "dates")
        if "runtime" in texts:
            jobs.numbers["bare runtime"] = np.concatenate(self._bare)
        return jobs


def _any_in_days(columns: Mapping[str, AmountColumn]) -> bool:
    return any(columns[name].scale == 86_400 for name in columns.keys() & MOMENTS)


def _refuse_days(column: AmountColumn, may_be_days: bool, right_form: str) -> None:
    if may_be_days:
        raise ParseError(
            f"column {shown(column.heading)} may hold a spreadsheet's day numbers: save it as "
            f"{right_form}, or map {column.name} to {shown(column.heading + '*86400')}, or to "
            f"{shown(column.heading + '*1')} for seconds"
        )


@dataclass
class Jobs:
    """Columns with an entry for each job. A number that isn't known is NaN.

    `trace` takes from `numbers` the moments, runtime, estimate, count and apart; and from `texts`
    the task, account, together and labels.
    """

    rows: NDArray[np.int64]  # in the file
    ids: list[str]
    numbers: dict[str, NDArray[Any]]
    texts: dict[str, Coded]
    columns: Mapping[str, AmountColumn] = field(default_factory=dict)
    moments: Moments = field(default_factory=lambda: Moments(","))
    processors: int | None = None  # that the file says there were
    left_out: Counter[str] = field(default_factory=Counter)  # by what the warning says

    def number(self, name: str) -> Floats:
        return self.numbers[name] if name in self.numbers else np.full(len(self.rows), np.nan)

    def text(self, name: str) -> Coded:
        return self.texts[name] if name in self.texts else all_of("", len(self.rows))

    def leave_out(self, is_gone: Flags, why: str | None) -> None:
        """Without a `why` they were never jobs."""
        if not is_gone.any():
            return
        if why is not None:
            self.left_out[why] += int(is_gone.sum())
        kept = np.flatnonzero(~is_gone)
        self.rows, self.ids = self.rows[kept], [self.ids[at] for at in kept.tolist()]
        self.numbers = {name: column[kept] for name, column in self.numbers.items()}
        self.texts = {name: column.taken(kept) for name, column in self.texts.items()}

    def parsed(self, name: str, read: Callable[[Any], Any]) -> Coded:
        """Each distinct value is read once, and an error gets the first row that has it."""
        cells, found = self.text(name), []
        try:
            for value in cells.values:
                found.append(read(value))
        except INPUT_FAULTS:
            heading = self.columns[name].heading if name in self.columns else None
            with Cell(int(self.rows[cells.first_row_of(value)]), heading):
                raise
        return Coded(found, cells.codes)

    def durations(self, name: str, no_limit: Iterable[str] = (), are_whole: bool = False) -> Floats:
        """`no_limit` has more words, in lower case, for one that isn't known. If they `are_whole`
        seconds, as a program writes them, then 30:00 has no hours."""
        column = self.columns.get(name) or AmountColumn(name, name)
        unit, separator = float(column.scale or column.unit or 1), self.moments.separator
        unknown_unit = None if column.scale or column.unit else re.search(r"[(\[]", column.heading)

        def read(cell: str) -> float:
            if (cell := cell.strip()) in _NO_DURATION or cell.lower() in no_limit:
                return math.nan
            if unknown_unit and ":" not in cell:
                raise ParseError("its unit isn't known: map it with a factor, such as *60 or *1")
            return duration_in(cell, separator, unit, are_whole)

        values, codes = self.parsed(name, read)
        seconds = np.array(values, float)
        if not (column.scale or column.unit):
            are_bare = not any(":" in cell for cell in self.text(name).values)
            if are_bare and (seconds % 1 > 0).any():
                are_days = are_whole or _any_in_days(self.columns) or are_parts_of_days(seconds)
                _refuse_days(column, are_days, "HH:MM:SS")
        total: Floats = seconds[codes] + unit * self.numbers.get(f"bare {name}", 0)
        return total

    def mend_the_clock(self, notes: Notes) -> None:
        """Call it before any two moments are subtracted."""
        earlier = self.number("submit")
        for name in MOMENTS[1:] if self.moments.are_local else ():
            if (moments := self.numbers.get(name)) is not None:
                self.numbers[name] = with_the_hour_back(earlier, moments)
                for row in self.rows[self.numbers[name] > moments][:4]:
                    notes.add("a time was taken to be after the clocks went back", f"row {row}")
                earlier = earlier if name == "eligible" else np.fmax(earlier, self.numbers[name])

    def trace(self, notes: Notes, labels: Iterable[str]) -> Trace:
        submit, runtime, count = map(self.number, ("submit", "runtime", "count"))
        origin = submit.min() if self.moments.are_dates and len(submit) else 0
        estimate = np.where(np.isnan(limit := self.number("estimate")), runtime, limit)
        started = np.where(self.number("start") >= submit, self.number("start"), np.nan)
        # A log can have a job eligible before it was submitted, or after it started.
        eligible = np.fmin(np.fmax(self.number("eligible"), submit), started)
        latest = np.fmax.reduce([abs(submit - origin), eligible - origin, started - origin])
        too_long = f"a time may be at most {MAX_SECONDS:g} seconds"
        self.refuse(runtime < 0, ParseError, "the job ends before it begins")
        self.refuse(
            np.fmax.reduce([latest, runtime, estimate]) > MAX_SECONDS, LimitExceeded, too_long
        )
        self.refuse(count > MAX_COUNT, LimitExceeded, f"a job may have {MAX_COUNT:,} copies")
        self._note(notes, int((runtime > estimate).sum()))
        accounts = self.parsed("account", lambda text: checked_path("_".join(text.split())) or None)
        columns: dict[str, Any] = {
            "tasks": self.texts["task"].mapped(lambda task: task),
            "account": accounts,
            "together": self.texts.get("together"),
            "labels": {
                name: self.texts[name].mapped(lambda text: text.strip() or None)
                for name in labels
                if name in self.texts
            },
        }
        trace = Trace(
            submit=submit - origin,
            runtime=runtime,
            estimate=estimate,
            count=count,
            apart=self.numbers.get("apart", False),
            eligible=eligible - origin,
            started=started - origin,
            ids=self.ids,
            **columns,
        )
        return with_source(trace, self.processors, origin)

    def refuse(self, is_wrong: Flags, error: type[Exception], cause: str) -> None:
        if is_wrong.any():
            raise error(f"row {self.rows[is_wrong.argmax()]}: {cause}")

    def _note(self, notes: Notes, killed: int) -> None:
        counts = dict.fromkeys((NO_RUNTIME, NO_PROCESSORS), 0) | self.left_out
        counts["{} will be killed at the estimate"] = killed
        if parts := [text.format(counted(jobs, "job")) for text, jobs in counts.items() if jobs]:
            notes.add("; ".join(parts))
