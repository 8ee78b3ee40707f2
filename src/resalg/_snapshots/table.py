"""What the columns of a table of agents or tasks mean."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from resalg._core import Ranges, Request, Resource, Resources
from resalg._errors import (
    INPUT_FAULTS,
    InvalidResource,
    LimitExceeded,
    ParseError,
    ResourceError,
    located,
    shown,
    wrong_type,
)
from resalg._notation import amount_text
from resalg._snapshots.numbers import plain_number
from resalg._snapshots.roster import NOTHING, Notes, Roster
from resalg._snapshots.sheet import open_sheet

MAX_TASKS = 100_000_000

_ID_HEADINGS = ("id", "name", "hostname", "agent", "node")
_RESOURCE_HEADINGS = {
    **{name: name for name in ("cpus", "mem", "disk", "gpus", "ports", "pods")},
    "cpu": "cpus",
    "memory": "mem",
    "gpu": "gpus",
}
_SCALED = re.compile(r"(.*)([/*])\s*(\d{1,20}(?:\.\d{1,20})?)", re.ASCII)
_COUNT = re.compile(r"(\d{1,30})(?:[.,]0{0,2})?", re.ASCII)
_SURELY_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|.* total", re.IGNORECASE)
_PERHAPS_TOTAL = re.compile(r"|(totals?|totale|sum|summe|somme|gesamt|all)\b.*", re.IGNORECASE)


@dataclass
class _Column:
    """One column that holds the values of one resource."""

    name: str
    heading: str
    scale: Fraction | None = None
    known: dict[str, Resource] = field(default_factory=dict)

    def read(self, cell: str, separator: str) -> Resource:
        if cell not in self.known:
            if self.name == "ports" and cell[0].isdigit() and ("," in cell or "-" in cell):
                raise ParseError(f"write ports in brackets, as in [80, 90-99], not {shown(cell)}")
            is_large = self.name in ("mem", "disk") or (self.scale or 1) < 1
            text = plain_number(cell, separator, is_large)
            self.known[cell] = Resource(self.name, self._scaled(text))
        return self.known[cell]

    def _scaled(self, text: str) -> str:
        if self.scale is None:
            return text
        amount = Resource(self.heading + " (scaled)", text)._exact
        if not isinstance(amount, int):
            raise ParseError(f"expected a number, found {shown(text)}")
        scaled = int(amount * self.scale + Fraction(1, 2))
        if amount and not scaled:
            raise InvalidResource(f"{shown(text)} rounds to zero: the smallest amount is 0.001")
        return amount_text(scaled)


def _mapped(name: str, spec: str) -> list[_Column]:
    """The ways to read COLUMN, COLUMN/N or COLUMN*N, since a heading may itself hold a slash."""
    if not isinstance(spec, str) or not isinstance(name, str):
        raise wrong_type(
            "columns", "a mapping of str to str", name if isinstance(spec, str) else spec
        )
    spec = spec.strip().lower()
    readings = [_Column(name, spec)]
    if match := _SCALED.fullmatch(spec):
        if not (factor := Fraction(match[3])):
            raise ResourceError(f"the column mapping {shown(spec)} scales by zero")
        readings.append(_Column(name, match[1].strip(), factor if match[2] == "*" else 1 / factor))
    return readings


@dataclass
class _Line:
    number: int
    id: str
    values: list[Resource]
    cells: dict[str, str]  # the other columns, by heading


class _Totals:
    """Adds up the rows, to recognise one that states a total or a subtotal."""

    def __init__(self) -> None:
        self.in_all = self.in_group = NOTHING
        self.rows = 0

    def are_stated_by(self, label: str, amounts: Resources) -> bool:
        """If not, the row is added to the totals."""
        is_sure = _SURELY_TOTAL.fullmatch(label)
        if is_sure or (self.rows > 1 and _PERHAPS_TOTAL.fullmatch(label)):
            for total in (self.in_all, self.in_group):
                if amounts and amounts == Resources(map(total.named, amounts.names())):
                    self.in_group = NOTHING
                    return True
        if is_sure:
            raise ParseError("the row looks like a total, but isn't the sum of the rows above")
        self.in_all, self.in_group = self.in_all + amounts, self.in_group + amounts
        self.rows += 1
        return False


class _Table:
    def __init__(
        self, text: str, mapping: Mapping[str, str], extras: tuple[str, ...], notes: Notes
    ) -> None:
        self.notes = notes
        readings = [_mapped(name, spec) for name, spec in mapping.items()]
        wanted = [column.heading for ways in readings for column in ways]
        self.sheet = open_sheet(text, wanted or [*_RESOURCE_HEADINGS, "resources"])
        header = self.sheet.header
        self.has_text = not mapping and "resources" in header
        self.columns = [self._chosen(ways) for ways in readings] or self._standard_columns()
        self.amount_headings = {column.heading for column in self.columns}
        self.required = self.amount_headings | {*extras, *["resources"] * self.has_text}
        others = [heading for heading in header if heading and heading not in self.required]
        self.id_heading = next(iter([h for h in _ID_HEADINGS if h in others] or others), None)

    def _listing(self) -> str:
        return "the columns are " + ", ".join(map(shown, self.sheet.header[:30]))

    def _chosen(self, ways: list[_Column]) -> _Column:
        for column in ways:
            if column.heading in self.sheet.header:
                return column
        raise ParseError(f"there is no column {shown(ways[-1].heading)}: {self._listing()}")

    def _standard_columns(self) -> list[_Column]:
        columns: dict[str, _Column] = {}
        for heading in self.sheet.header:
            if (name := _RESOURCE_HEADINGS.get(heading)) in columns:
                raise ParseError(f"{columns[name].heading!r} and {heading!r} both mean {name}")
            if name:
                columns[name] = _Column(name, heading)
        if "cpus" not in columns and not self.has_text:
            raise ParseError(
                f"there is no cpus or resources column: {self._listing()}. Map them, as in "
                "--column cpus=cpu_milli/1000 (--task-column for tasks), or in Python "
                "columns={'cpus': 'cpu_milli/1000'}"
            )
        if "mem" not in columns and not self.has_text:
            self.notes.add(
                f"the table has no mem column, so memory is not counted; {self._listing()}"
            )
        return list(columns.values())

    def lines(self, first_ordinal: int = 1) -> Iterator[_Line]:
        totals = _Totals()
        for ordinal, (number, row) in enumerate(self.sheet.rows(), first_ordinal):
            line = self._line(number, row)
            with _Cell(line, None):
                if self.id_heading and totals.are_stated_by(
                    line.id, Resources(line.values).scalars()
                ):
                    self.notes.add("a row of totals was skipped", f"row {number}")
                    continue
                if not line.id and self.id_heading in _ID_HEADINGS:
                    raise ParseError(f"there is no id in the column {shown(self.id_heading)}")
            line.id = line.id or str(ordinal)
            for column in self.columns:
                if column.name in ("cpus", "mem") and not line.cells[column.heading]:
                    self.notes.add(f"a blank {column.name} cell was read as none", f"row {number}")
            yield line

    def _line(self, number: int, row: list[str]) -> _Line:
        cells = self._by_heading(number, row)
        line = _Line(number, cells[self.id_heading] if self.id_heading else "", [], cells)
        for column in self.columns:
            if cell := cells[column.heading]:
                with _Cell(line, column.heading):
                    line.values.append(column.read(cell, self.sheet.separator))
        if not line.values and not (self.has_text and cells["resources"]):
            raise ParseError(f"row {number} has no resources: delete it if it is a note")
        return line

    def _by_heading(self, number: int, row: list[str]) -> dict[str, str]:
        header = self.sheet.header
        for heading in header[len(row) :]:
            if heading in self.required or heading == self.id_heading:
                raise ParseError(
                    f"row {number} ends before the column {shown(heading)}; is the file truncated?"
                )
        return {
            heading or f"column {index}": cell
            for index, (heading, cell) in enumerate(zip(header, row, strict=False), 1)
        }


@dataclass
class _Cell:
    """Gives the errors raised inside it their row and column."""

    line: _Line
    heading: str | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, INPUT_FAULTS):
            column = "" if self.heading is None else f", column {shown(self.heading)}"
            raise located(error, f"row {self.line.number}{column}") from None


def read_agents(text: str, mapping: Mapping[str, str], roster: Roster) -> None:
    table = _Table(text, mapping, ("used",), roster.notes)
    for line in table.lines(len(roster.ledger) + 1):
        with _Cell(line, "resources"):
            listed = Resources(line.cells["resources"]) if table.has_text else NOTHING
        with _Cell(line, "used"):
            use = Resources(line.cells.get("used", ""))
        attributes = {
            heading: cell
            for heading, cell in line.cells.items()
            if cell and heading not in table.required and heading != table.id_heading
        }
        with _Cell(line, None):
            roster.add(line.id, listed + Resources(line.values), attributes, use)


def read_requests(text: str, mapping: Mapping[str, str], notes: Notes) -> list[Request]:
    table = _Table(text, mapping, ("role", "count"), notes)
    counted = []
    total = 0
    for line in table.lines():
        with _Cell(line, "count"):
            count = _count(line.cells.get("count") or "1")
            if (total := total + count) > MAX_TASKS:
                raise LimitExceeded(f"the counts may add up to {MAX_TASKS:,} tasks")
        wants = {item.name: _want(item) for item in line.values}
        listed = line.cells["resources"] if table.has_text else ""
        with _Cell(line, None):
            request = Request(wants, listed, role=line.cells.get("role") or "*", name=line.id)
        counted.append((request, count))
    requests = []
    for request, count in counted:
        requests += [request] * count
    return requests


def _want(item: Resource) -> str | Ranges | frozenset[str]:
    return amount_text(item._exact) if isinstance(item._exact, int) else item._exact


def _count(cell: str) -> int:
    if not (match := _COUNT.fullmatch(cell)):
        raise ParseError(f"expected a whole number, found {shown(cell)}")
    return int(match[1])
