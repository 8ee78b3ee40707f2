"""The Standard Workload Format of the Parallel Workloads Archive, also as spreadsheets save it."""

import csv
import io
import re
from array import array
from collections.abc import Iterator
from itertools import compress, islice

import numpy as np

from resalg._api.coded import all_of
from resalg._api.trace import Floats, Trace
from resalg._core import Request
from resalg._errors import LimitExceeded, ParseError, shown
from resalg._readers.notes import Notes
from resalg._readers.tables.columns import Cell
from resalg._readers.tables.numbers import MISSING
from resalg._readers.traces.jobs import CHUNK, NO_PROCESSORS, NO_RUNTIME, Cells, Jobs
from resalg._readers.traces.times import number_in

_FIELDS = 18  # some archives add more of their own
_COLUMN_NUMBERS = [str(n) for n in range(_FIELDS)]  # the header that a data frame saves
_LONGEST_LINE = 1 << 16
_USED = {  # by position; -1 in one means that it isn't known
    1: "submit time",
    2: "wait time",
    3: "run time",
    4: "allocated processors",
    7: "requested processors",
    8: "requested time",
    10: "status",
}
_NAMED = {11: "user", 15: "partition"}
_PARTIAL = (2, 3, 4)  # the statuses of one part of a job's execution
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?|NA|NaN|None")
_SPACED = re.compile(rf"([^\s,;]+\s+){{{_FIELDS}}}")
_SIZE = re.compile(r"Max(Procs|Nodes):[\s,;\"]*(\d{1,9})\b", re.ASCII | re.IGNORECASE)
_STARTS_WITH_A_NUMBER = re.compile(r'[\s,"]*\d|;"?\d+"?;')
_PROCESSOR = Request(cpus=1)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # A StringIO would copy the text at four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8")
    for row, line in enumerate(lines, 1):
        if (line := line.replace("\ufeff", "").strip()).strip(',;"\t '):
            yield row, line


def _is_a_comment(line: str) -> bool:
    """A row that a spreadsheet saved with semicolons begins with one if its first cell is empty."""
    return line.lstrip('"').startswith(";") and not _STARTS_WITH_A_NUMBER.match(line)


def _cells(line: str) -> tuple[list[str], str]:
    """With the separator, which says what a comma in a number means."""
    separator = ";" if ";" in line else "," if "," in line and "\t" not in line else "\t"
    if separator == "\t" or _SPACED.match(line):  # more fields may follow, with commas in them
        return line.replace('"', "").split(), "\t"
    try:
        (cells,) = csv.reader([line.strip(",; ")], delimiter=separator, skipinitialspace=True)
    except (csv.Error, ValueError):
        return [], separator
    return cells[0].split() if len(cells) == 1 else [cell.strip() for cell in cells], separator


def is_swf(text: str) -> bool:
    """A table begins with headings or a title."""
    has_comments = False
    for _, line in _lines(text[: 1 << 20]):
        if not _is_a_comment(line):
            cells, _ = _cells(line)
            return len(cells) > 1 and all(re.fullmatch(r"-?[\d.,]+", cell) for cell in cells[:2])
        has_comments = True
    return has_comments


def _numbers(row: int, cells: list[str], separator: str) -> list[float]:
    try:
        if separator == "\t":
            return [int(cells[at]) for at in _USED]
    except ValueError:
        pass
    numbers = []
    for at, field in _USED.items():
        with Cell(row, field):
            number = -1 if cells[at] in MISSING else number_in(cells[at], separator)
            if number is None:
                raise ParseError(f"expected a number, found {shown(cells[at])}")
        numbers.append(number)
    return numbers


def _name(cell: str) -> str:
    """Of a user or a partition: a number, however it was saved, or a word."""
    number = re.fullmatch(r"0*(\d+)([.,]0*)?", cell, re.ASCII)
    return "" if cell in MISSING else number[1] if number else cell


def _numeric_extras(cells: list[str]) -> int:
    """The numbers just after the usual fields."""
    extras = cells[_FIELDS:]
    return next((n for n, cell in enumerate(extras) if not _NUMBER.fullmatch(cell)), len(extras))


def _rows(text: str, sizes: dict[str, int]) -> Iterator[tuple[int, list[str], list[float]]]:
    """Each job's row, cells and numbers. `sizes` gets what the comments say of the machine."""
    extras = None
    for row, line in _lines(text):
        if not line[0].isdigit() and _is_a_comment(line):
            sizes |= {what.lower(): int(size) for what, size in _SIZE.findall(line)}
            continue
        cells, separator = _cells(line) if len(line) <= _LONGEST_LINE else ([], "")
        if len(cells) < _FIELDS or not _NUMBER.fullmatch(cells[_FIELDS - 1]):
            raise ParseError(f"row {row}: a job in SWF is {_FIELDS} numbers, not {shown(line)}")
        if cells[:_FIELDS] == _COLUMN_NUMBERS:
            continue
        if extras is None:
            extras = _numeric_extras(cells)
            if extras and cells[0] == "0" and cells[1] in ("1", "1.0"):
                raise ParseError(
                    f"row {row}: the first field may be a data frame's index: remove it"
                )
        # Else a number with a space in it, or two lines that were joined, would shift the fields.
        if _numeric_extras(cells) != extras or extras >= _FIELDS - 1:
            usual = _FIELDS + (extras if extras < _FIELDS - 1 else 0)
            raise ParseError(f"row {row}: a job in this SWF is {usual} numbers, not {shown(line)}")
        numbers = _numbers(row, cells, separator)
        if max(numbers) > 1e18:
            raise LimitExceeded(f"row {row}: the job has a number that is too large")
        yield row, cells, numbers


def _join_the_parts(jobs: Jobs) -> None:
    """A job that was swapped out has a line for each part, and may have one for the whole too."""
    is_part = np.isin(jobs.number("status"), _PARTIAL)
    if not is_part.any():
        return
    wholes, firsts = set(compress(jobs.ids, ~is_part)), dict[str, int]()
    runtime = jobs.numbers["runtime"]
    for at in np.flatnonzero(is_part).tolist():
        if jobs.ids[at] not in wholes:
            first = firsts.setdefault(jobs.ids[at], at)
            runtime[first] = max(runtime[first], 0) + (max(runtime[at], 0) if at != first else 0)
            is_part[first] = False
    jobs.leave_out(is_part, None)


def read_swf(text: str, notes: Notes) -> Trace:
    sizes, found, numbers = dict[str, int](), Cells({}, ","), array("d")
    lines = _rows(text, sizes)
    while True:
        chunk = list(islice(lines, CHUNK))
        texts = {name: [line[1][at] for line in chunk] for at, name in _NAMED.items()}
        found.add([line[0] for line in chunk], [line[1][0] for line in chunk], texts)
        numbers.extend([number for line in chunk for number in line[2]])
        if len(chunk) < CHUNK:
            break
    jobs = found.jobs()
    submit, wait, runtime, allocated, requested, limit, status = np.reshape(
        numbers, (-1, len(_USED))
    ).T
    count: Floats = np.choose(requested > 0, [allocated, requested])
    jobs.numbers = {
        "submit": submit,
        "start": np.where(wait < 0, np.nan, submit + wait),
        "runtime": runtime.copy(),
        "estimate": np.where(limit > 0, limit, np.nan),
        "count": count,
        "status": status,
    }
    jobs.texts = {name: column.mapped(_name) for name, column in jobs.texts.items()}
    jobs.texts |= {"account": jobs.texts["user"], "task": all_of(_PROCESSOR, len(submit))}
    jobs.processors = sizes.get("procs") or sizes.get("nodes")
    _join_the_parts(jobs)
    jobs.refuse(jobs.number("submit") < 0, ParseError, "the job has no submit time")
    jobs.refuse(jobs.number("count") % 1 != 0, ParseError, "the job's processors are not whole")
    jobs.leave_out(jobs.number("runtime") <= 0, NO_RUNTIME)
    jobs.leave_out(jobs.number("count") <= 0, NO_PROCESSORS)
    return jobs.trace(notes, [name for name in _NAMED.values() if any(jobs.text(name).values)])
