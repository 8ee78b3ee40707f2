"""Moments and durations, as programs and spreadsheets write them."""

import math
import re
from array import array
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from resalg._errors import ParseError, shown
from resalg._readers.tables.numbers import plain_number

_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,2})?", re.ASCII)
_DURATION = re.compile(
    r"(?:(?P<days>\d{1,9})(?:-| days?,? ))?(?:(?P<hours>\d{1,9}):)?"
    r"(?P<minutes>[0-5]?\d):(?P<seconds>[0-5]\d(?:[.,]\d{1,9})?)",
    re.ASCII,
)
_MOMENT = re.compile(
    r"(?P<day>\w{1,9}(?P<mark>[-/. ])\w{1,9},?(?P=mark)\d{1,4})"
    r"(?:(?:T|,?\s+)(?P<hours>\d\d?):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d{1,9})?))?"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|[+-]\d\d:?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
# For strptime, once the marks between the parts are spaces. These can be read only one way:
_CLEAR = ["%Y %m %d", *map(" ".join, product(("%d %b", "%d %B", "%b %d", "%B %d"), ("%Y", "%y")))]
# With the day first, the month first, or the year first:
_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))
_DAY_NUMBERS = (32_874, 73_051)  # what a spreadsheet calls 1990 and 2100


def number_in(cell: str, separator: str) -> float | None:
    if len(cell) < 30 and cell.isascii() and cell.isdigit():
        return float(cell)
    sign, text = (-1, cell[1:]) if cell.startswith("-") else (1, cell)
    text = plain_number(text, separator, is_large=True)
    return sign * float(text) if _NUMBER.fullmatch(text) and text[0] != "-" else None


def duration_in(cell: str, separator: str, may_lack_hours: bool = False) -> float:
    """In seconds."""
    if (number := number_in(cell, separator)) is not None:
        if number < 0:
            raise ParseError(f"a duration can't be negative, as {shown(cell)} is")
        return number
    if not (match := _DURATION.fullmatch(cell)):
        raise ParseError(f"expected seconds or [DAYS-]HH:MM:SS, found {shown(cell)}")
    if match["hours"] is None and not may_lack_hours:
        raise ParseError(f"{shown(cell)} may be hours or minutes: write HH:MM:SS")
    days, hours, minutes = (int(match[part] or 0) for part in ("days", "hours", "minutes"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + float(match["seconds"].replace(",", "."))


def _midnight(day: str, formats: Iterable[str]) -> float:
    """By the first format that fits; or NaN."""
    for each in formats:
        with suppress(ValueError):
            return datetime.strptime(day, each).replace(tzinfo=timezone.utc).timestamp()
    return math.nan


@lru_cache(4096)
def _midnights(day: str, mark: str) -> tuple[float, ...]:
    """In each of the orders. Nobody puts the month first with points."""
    day_first, month_first, year_first = _ORDERS
    orders = day_first, day_first if mark == "." else month_first, year_first
    day = day.replace(mark, " ").replace(",", "")
    return tuple(_midnight(day, (*_CLEAR, *formats)) for formats in orders)


def _time_of_day(match: re.Match[str]) -> float | None:
    """In UTC, if it has a zone."""
    hours, minutes = int(match["hours"] or 0), int(match["minutes"] or 0)
    seconds = float((match["seconds"] or "0").replace(",", "."))
    half, zone = match["half"], match["zone"] or ""
    if hours > (12 if half else 23) or minutes > 59 or seconds >= 61:
        return None
    if half:
        hours = hours % 12 + 12 * (half.upper() == "PM")
    if zone[:1] in ("+", "-"):
        hours, minutes = hours - int(zone[:3]), minutes - int(zone[0] + zone[-2:])
    return (hours * 60 + minutes) * 60 + seconds


class Moments:
    """All the moments of one file. Only the whole of it can show whether 03/04 is in March."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self._readings = array("d")  # of each moment, in each order; NaN where it can't be so
        self._first: tuple[str, str] | None = None  # the sort of the first, and its cell
        self._ambiguous: tuple[int, str] | None = None

    @property
    def are_dates(self) -> bool:
        return self._first is not None and self._first[0] != "a number"

    @property
    def may_be_days(self) -> bool:
        """A spreadsheet that has lost a date's format shows days since 1900, with a fraction."""
        found, (first, last) = np.array(self._readings), _DAY_NUMBERS
        is_in_range = not self.are_dates and ((first <= found) & (found < last)).all()
        return bool(is_in_range and (found != found.round(3)).any())

    def add_seconds(self, seconds: float) -> None:
        self._readings.extend([seconds] * len(_ORDERS))

    def add(self, row: int, cell: str, scale: float = 1) -> None:
        if match := None if cell.isdigit() else _MOMENT.fullmatch(cell):
            self._check_sort("a date with a zone" if match["zone"] else "a date", cell)
            self._add_date(row, match)
        elif (number := number_in(cell, self.separator)) is not None:
            self._check_sort("a number", cell)
            self.add_seconds(number * scale)
        else:
            raise ParseError(
                f"expected seconds or a date like 2024-03-31 09:30:00, found {shown(cell)}"
            )

    def _check_sort(self, sort: str, cell: str) -> None:
        first_sort, first = self._first = self._first or (sort, cell)
        if sort != first_sort:
            raise ParseError(f"{shown(cell)} is {sort}, but {shown(first)} above is {first_sort}")

    def _add_date(self, row: int, match: re.Match[str]) -> None:
        days, clock = _midnights(match["day"], match["mark"]), _time_of_day(match)
        if clock is None or all(map(math.isnan, days)):
            raise ParseError(f"there is no such date as {shown(match[0])}")
        self._readings.extend([day + clock for day in days])
        if self._ambiguous is None and not days[0] == days[1] == days[2]:
            self._ambiguous = row, match[0]

    def seconds(self) -> NDArray[np.float64]:
        readings: list[NDArray[np.float64]] = [*np.reshape(self._readings, (-1, len(_ORDERS))).T]
        *usual, year_first = readings
        if self._ambiguous is None:
            return year_first
        possible = [each for each in usual if not np.isnan(each).any()]
        # 30/01/24 and 31/01/24 could be a year apart too, but no log has only one day of each year.
        if not np.isnan(year_first).any() and all(np.ptp(year_first) < np.ptp(e) for e in possible):
            possible.append(year_first)
        if not possible or any((each != possible[0]).any() for each in possible):
            row, cell = self._ambiguous
            raise ParseError(
                f"row {row}: the dates don't show whether {shown(cell)} has the year, the day or "
                "the month first: write them like 2024-03-31"
            )
        return possible[0]
