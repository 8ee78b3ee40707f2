"""The Standard Workload Format of the Parallel Workloads Archive, also as spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterator

from resalg._core import Request
from resalg._errors import ParseError, shown
from resalg._readers.tables.columns import Cell
from resalg._readers.traces.jobs import JobColumns
from resalg._readers.traces.times import number_in

_FIELDS = 18
_USED = {  # by position; -1 in one means that it isn't known
    1: "submit time",
    3: "run time",
    4: "allocated processors",
    7: "requested processors",
    8: "requested time",
    11: "user",
}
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
    if separator == "\t":
        return line.replace('"', "").split(), separator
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
            if (number := number_in(cells[at], separator)) is None:
                raise ParseError(f"expected a number, found {shown(cells[at])}")
        numbers.append(number)
    return numbers


def read_swf(text: str) -> JobColumns:
    jobs, sizes = JobColumns(), dict[str, int]()
    for row, line in _lines(text):
        if not line[0].isdigit() and _is_a_comment(line):
            sizes |= {what.lower(): int(size) for what, size in _SIZE.findall(line)}
            continue
        cells, separator = _cells(line)
        if len(cells) != _FIELDS or len(line) > 1000:
            raise ParseError(f"row {row}: a job in SWF is {_FIELDS} numbers, not {shown(line)}")
        submit, runtime, allocated, requested, estimate, user = _numbers(row, cells, separator)
        count = requested if requested > 0 else allocated
        if submit < 0:
            raise ParseError(f"row {row}: the job has no submit time")
        if count % 1 or max(submit, runtime, count, estimate, user) > 1e18:
            raise ParseError(f"row {row}: the job has a number that is too large or not whole")
        if runtime <= 0:
            jobs.without_a_runtime += 1
        elif count <= 0:
            jobs.without_processors += 1
        else:
            jobs.moments.add_seconds(submit)
            account = "" if user < 0 else f"{user:.0f}"
            estimate = estimate if estimate > 0 else math.nan
            jobs.add(row, cells[0], _PROCESSOR, int(count), runtime, estimate, account)
    jobs.processors = sizes.get("procs") or sizes.get("nodes")
    return jobs
