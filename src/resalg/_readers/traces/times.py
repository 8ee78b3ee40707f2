"""Moments and durations, as programs and spreadsheets write them."""

from __future__ import annotations

import re
from array import array
from datetime import datetime, timezone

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
_DATE = re.compile(
    r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?:(?:T|,?\s+)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d{1,9})?))?"
    r"\s*([AP]M)?\s*(Z|UTC|[+-]\d\d:?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = re.compile(
    rf"(?:(\d\d?)[ -])?({'|'.join(_MONTHS)})[a-z]{{0,6}}[ -](?(1)|(\d\d?),? )(\d{{4}}|\d\d)\b",
    re.ASCII | re.IGNORECASE,
)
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


def _with_numbered_month(cell: str) -> str:
    """`30 Jan 2024` and `Jan 30, 2024` become `30.1.2024`."""
    if not (match := _NAMED_MONTH.match(cell)):
        return cell
    month = _MONTHS.index(match[2].lower()) + 1
    return f"{match[1] or match[3]}.{month}.{match[4]}{cell[match.end() :]}"


def _midnight(year: int, month: int, day: int) -> float | None:
    try:
        return datetime(year, month, day, tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def _time_of_day(match: re.Match[str]) -> float | None:
    """In UTC, if it has a zone."""
    hours, minutes = int(match[5] or 0), int(match[6] or 0)
    seconds, half, zone = float((match[7] or "0").replace(",", ".")), match[8], match[9] or ""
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
        self._day_first, self._month_first = array("d"), array("d")  # NaN where it can't be so
        self._first: tuple[str, str] | None = None  # the sort of the first, and its cell
        self._ambiguous: tuple[int, str] | None = None

    @property
    def are_dates(self) -> bool:
        return self._first is not None and self._first[0] != "a number"

    @property
    def may_be_days(self) -> bool:
        """A spreadsheet that has lost a date's format shows days since 1900, with a fraction."""
        found, (first, last) = np.array(self._day_first), _DAY_NUMBERS
        is_in_range = not self.are_dates and ((first <= found) & (found < last)).all()
        return bool(is_in_range and (found != found.round(3)).any())

    def add_seconds(self, seconds: float) -> None:
        self._day_first.append(seconds)
        self._month_first.append(seconds)

    def add(self, row: int, cell: str, scale: float = 1) -> None:
        if match := None if cell.isdigit() else _DATE.fullmatch(_with_numbered_month(cell)):
            self._check_sort("a date with a zone" if match[9] else "a date", cell)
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
        first, middle, last, clock = (
            int(match[1]),
            int(match[3]),
            int(match[4]),
            _time_of_day(match),
        )
        year = last + (0 if len(match[4]) > 2 else 2000 if last < 70 else 1900)
        if len(match[1]) == 4:
            days = [_midnight(first, middle, last)] * 2
        elif match[2] == ".":  # nobody puts the month first with points
            days = [_midnight(year, middle, first)] * 2
        else:
            days = [_midnight(year, middle, first), _midnight(year, first, middle)]
        if clock is None or days == [None, None]:
            raise ParseError(f"there is no such date as {shown(match[0])}")
        for readings, day in zip((self._day_first, self._month_first), days, strict=True):
            readings.append(np.nan if day is None else day + clock)
        if days[0] != days[1]:
            self._ambiguous = self._ambiguous or (row, match[0])

    def seconds(self) -> NDArray[np.float64]:
        readings = (np.array(each) for each in (self._day_first, self._month_first))
        possible = [each for each in readings if not np.isnan(each).any()]
        if self._ambiguous is not None and len(possible) != 1:
            row, cell = self._ambiguous
            raise ParseError(
                f"row {row}: the dates don't show whether {shown(cell)} has the day or the month "
                "first: write them like 2024-03-31"
            )
        return possible[0]
