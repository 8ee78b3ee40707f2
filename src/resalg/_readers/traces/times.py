"""Moments and durations, as programs and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from itertools import product

import numpy as np

from resalg._api.trace import Floats
from resalg._errors import ParseError, shown
from resalg._readers.tables.amounts import AmountColumn
from resalg._readers.tables.columns import Cell
from resalg._readers.tables.numbers import MISSING, plain_number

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
_HOUR, _DAY = 3600, 86_400
_AUTUMN_MONTHS = (3, 4, 9, 10, 11)  # south and north of the equator
_NUMBERS, _LOCAL = "a number", "a date"  # two of the sorts of moment
# The least and the greatest of each byte, with a space or a T in the middle and a zero at the end.
_ISO_LEAST = np.frombuffer(b"1000-00-00 00:00:00\0", np.uint8)
_ISO_SPREAD = np.frombuffer(b"2999-19-39T29:59:59\0", np.uint8) - _ISO_LEAST


def number_in(cell: str, separator: str) -> float | None:
    if len(cell) < 30 and cell.isascii() and cell.isdigit():
        return float(cell)
    sign, text = (-1, cell[1:]) if cell.startswith("-") else (1, cell)
    text = plain_number(text, separator, is_large=True)
    return sign * float(text) if _NUMBER.fullmatch(text) and text[0] != "-" else None


def duration_in(cell: str, separator: str, unit: float, may_lack_hours: bool) -> float:
    """In seconds, of which a bare number has `unit` each."""
    if (number := number_in(cell, separator)) is not None:
        if number < 0:
            raise ParseError(f"a duration can't be negative, as {shown(cell)} is")
        return number * unit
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


def _iso_seconds(cells: Sequence[str]) -> Floats:
    """Of the cells that are like 2024-03-31T09:30:00, all at once; and NaN for the others."""
    seconds = np.full(len(cells), np.nan)
    with suppress(ValueError):  # one isn't ASCII, or is no real date
        packed = np.array(cells, f"S{len(_ISO_LEAST)}")
        marks = packed.view(np.uint8).reshape(len(cells), len(_ISO_LEAST))
        is_iso = (marks - _ISO_LEAST <= _ISO_SPREAD).all(axis=1)
        seconds[is_iso] = packed[is_iso].astype("datetime64[s]").astype(np.int64)
    return seconds


def are_day_numbers(moments: Floats) -> bool:
    """A spreadsheet that has lost a date's format shows days since 1900, with a fraction."""
    known, (first, last) = moments[~np.isnan(moments)], _DAY_NUMBERS
    return bool(((first <= known) & (known < last)).all() and (known != known.round(2)).any())


def are_parts_of_days(durations: Floats) -> bool:
    """Likewise, 0.041667 for an hour: many decimals, and each is whole seconds if it is days."""
    known = durations[~np.isnan(durations)]
    is_fine, seconds = known != known.round(3), known * _DAY
    is_whole = abs(seconds - seconds.round()) < 0.05
    return bool(
        is_fine.any() and is_whole.all() and known.max() < 30 and (known != known.round(4)).any()
    )


def with_the_hour_back(earlier: Floats, later: Floats) -> Floats:
    """For local times. Where `later` seems to come first on a night when clocks may have gone back,
    it was in the repeated hour."""
    rows = np.flatnonzero((later < earlier) & (earlier <= later + _HOUR))
    month = earlier[rows].astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
    is_night = (earlier[rows] + _HOUR) % _DAY < 5 * _HOUR  # from 23:00 to 04:00
    mended = later.copy()
    mended[rows[is_night & np.isin(month, _AUTUMN_MONTHS)]] += _HOUR
    return mended


class Moments:
    """All the moments of one file. Only the whole of it can show whether 03/04 is in March."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        # By column, each chunk's readings in each order, or one for all; NaN where it can't be so.
        self._readings: dict[str, list[Floats]] = {}
        self._first: tuple[str, str] | None = None  # the sort of the first, and its cell
        self._ambiguous: tuple[int, str] | None = None

    @property
    def sort(self) -> str:
        return _NUMBERS if self._first is None else self._first[0]

    @property
    def are_dates(self) -> bool:
        return self.sort != _NUMBERS

    @property
    def are_local(self) -> bool:
        return self.sort == _LOCAL

    def add(
        self, column: AmountColumn, rows: Sequence[int], cells: Sequence[str], may_lack: bool
    ) -> None:
        """Some more of a column. If it `may_lack`, one that isn't known is NaN."""
        readings = _iso_seconds(cells)[:, np.newaxis]
        others = np.flatnonzero(is_other := np.isnan(readings[:, 0])).tolist()
        scale, found = float(column.scale or column.unit or 1), []
        if len(others) < len(cells):
            with Cell(rows[at := int(is_other.argmin())], column.heading):
                self._check_sort(_LOCAL, cells[at])
        for at in others:
            cell = cells[at].strip()
            if may_lack and (not cell or cell in MISSING):
                found.append((math.nan,) * len(_ORDERS))
                continue
            try:
                found.append(self._read(rows[at], cell, scale))
            except ParseError:
                with Cell(rows[at], column.heading):
                    raise
        if self._ambiguous is not None:
            readings = readings.repeat(len(_ORDERS), axis=1)
        readings[others] = np.reshape(found, (-1, len(_ORDERS)))[:, : readings.shape[1]]
        self._readings.setdefault(column.name, []).append(readings)

    def _read(self, row: int, cell: str, scale: float) -> tuple[float, ...]:
        if match := None if cell.isdigit() else _MOMENT.fullmatch(cell):
            self._check_sort("a date with a zone" if match["zone"] else _LOCAL, cell)
            days, clock = _midnights(match["day"], match["mark"]), _time_of_day(match)
            if clock is None or all(map(math.isnan, days)):
                raise ParseError(f"there is no such date as {shown(cell)}")
            if self._ambiguous is None and not days[0] == days[1] == days[2]:
                self._ambiguous = row, cell
            return tuple(day + clock for day in days)
        if (number := number_in(cell, self.separator)) is None:
            raise ParseError(
                f"expected seconds or a date like 2024-03-31 09:30:00, found {shown(cell)}"
            )
        self._check_sort(_NUMBERS, cell)
        return (number * scale,) * len(_ORDERS)

    def _check_sort(self, sort: str, cell: str) -> None:
        first_sort, first = self._first = self._first or (sort, cell)
        if sort != first_sort:
            raise ParseError(f"{shown(cell)} is {sort}, but {shown(first)} above is {first_sort}")

    def seconds(self) -> dict[str, Floats]:
        """By the column's name."""
        orders = 1 if self._ambiguous is None else len(_ORDERS)
        columns = {
            name: np.concatenate([np.broadcast_to(each, (len(each), orders)) for each in chunks])
            for name, chunks in self._readings.items()
        }
        order = 0 if orders == 1 else self._order(np.concatenate(list(columns.values())))
        return {name: readings[:, order] for name, readings in columns.items()}

    def _order(self, moments: Floats) -> int:
        *usual, year_first = readings = moments[~np.isnan(moments).all(axis=1)].T
        possible = [order for order, each in enumerate(usual) if not np.isnan(each).any()]
        # 30/01/24 and 31/01/24 could be a year apart too, but no log has only one day of each year.
        if not np.isnan(year_first).any():
            possible += [len(usual)] * all(np.ptp(year_first) < np.ptp(usual[o]) for o in possible)
        if not possible or any((readings[o] != readings[possible[0]]).any() for o in possible):
            row, cell = self._ambiguous or (0, "")
            raise ParseError(
                f"row {row}: the dates don't show whether {shown(cell)} has the year, the day or "
                "the month first: write them like 2024-03-31"
            )
        return possible[0]
