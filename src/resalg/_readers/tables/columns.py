"""What the columns of a table of agents or tasks mean, and its rows less the totals."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import TypeVar

from resalg._core import Quantities, Resource
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.tables.amounts import (
    AmountColumn,
    UnitCheck,
    mapped_columns,
    standard_column,
    with_a_unit,
)
from resalg._readers.tables.lookalikes import COUNT, TAINTS, looks_like, unread_resource
from resalg._readers.tables.numbers import MISSING, plain_number
from resalg._readers.tables.rows import open_sheet
from resalg._readers.tables.total_rows import Totals

Shape = TypeVar("Shape")
# From a row's number, resources and extras, its shape and the amounts in that.
ReadShape = Callable[[int, list[Resource], dict[str, str]], tuple[Shape, Quantities]]

_ID_HEADINGS = ("id", "name", "hostname", "agent", "node")
_COUNT_HEADINGS = ("count", "replicas")
_COUNT = re.compile(r"(\d{1,30})(?:[.,]0{0,2})?", re.ASCII)
_NUMBER = re.compile(r"[$€£ ]*\.?\d")
_WITH_A_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)+/[\w.-]+")
_NO_RESOURCES = ("count", "price", "max")
_CELLS_SAMPLED = 1000  # to tell whether a column holds numbers
_MAX_SHAPES = 1 << 15  # remembered at once


@dataclass
class Cell:
    """Gives the errors raised inside it their row and column."""

    row: int
    heading: str | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, INPUT_FAULTS):
            column = "" if self.heading is None else f", column {shown(self.heading)}"
            raise located(error, f"row {self.row}{column}") from None


def _listing(header: list[str]) -> str:
    return "the columns are " + ", ".join(map(shown, header[:30]))


def chosen_column(ways: list[AmountColumn], header: list[str]) -> AmountColumn:
    """The first way to read a mapping whose columns are all there."""
    for column in ways:
        if column.heading in header and (not column.per or column.per in header):
            return column
    found = [column for column in ways if column.heading in header]
    lacking = found[0].per if found else next(c for c in reversed(ways) if not c.per).heading
    raise ParseError(f"there is no column {shown(lacking)}: {_listing(header)}")


class OpenTable:
    """`extras` are the headings, besides the resources, that make up a row's shape, and `per_row`
    those that the caller reads itself. With `maps_them`, the user may map either to another."""

    def __init__(
        self,
        text: str,
        options: Options,
        extras: Collection[str],
        notes: Notes,
        per_row: Collection[str] = (),
        maps_them: bool = False,
        has_counts: bool = True,
    ) -> None:
        self.notes, self._options = notes, options
        self.unsized = 0  # a trace's rows so far whose cpus or count are marked as not known
        readings = {
            name: mapped_columns(name, spec, options.spellings)
            for name, spec in options.columns.items()
        }
        ignored = readings.pop("ignore")[0].heading if "ignore" in readings else ""
        special = {name: readings.pop(name)[:1] for name in ("id", "count") if name in readings}
        self._missing = MISSING if per_row else frozenset[str]()
        mappable = (*extras, *per_row) if maps_them else ()
        mapped = {
            name: [column for column in readings.pop(name) if not column.per]
            for name in mappable
            if name in readings
        }
        wanted = {column.heading for ways in readings.values() for column in ways}
        self.sheet = open_sheet(text, wanted.__contains__ if wanted else self._is_standard)
        header = self.sheet.header
        self.headings = [heading or f"column {n}" for n, heading in enumerate(header, 1)]
        self.ignored = self._listed(ignored)
        header = [heading for heading in header if heading not in self.ignored]
        self._is_mapped = bool(readings)
        self.has_text = not readings and "resources" in header
        self.columns = [*map(self._chosen, readings.values())] or self._standard_columns(header)
        self.extras = self._named((*extras, *["resources"] * self.has_text), mapped)
        self.per_row = self._named(per_row, mapped)
        chosen = {name: self._chosen(ways).heading for name, ways in special.items()}
        meant = {c.heading for c in (*self.columns, *self.extras.values(), *self.per_row.values())}
        counts = [h for h in _COUNT_HEADINGS if has_counts and h in header and h not in meant]
        if len(counts) > 1 and "count" not in chosen:
            raise ParseError("'count' and 'replicas' both say how many: choose with count=HEADING")
        if "count" in chosen and not has_counts:
            raise ParseError("a row of this table has no count: map `max` to limit a type")
        self.count_heading = chosen.get("count", counts[0] if counts else None)
        self.divisors = list(dict.fromkeys(column.per for column in self.columns if column.per))
        self.meant = meant | {self.count_heading, *self.divisors}
        self.id_heading = chosen.get("id") or self._id_heading()
        self.is_id_sure = "id" in chosen or self.id_heading in _ID_HEADINGS
        self.others = [h for h in self.headings if h not in self.meant and h != self.id_heading]

    def _listed(self, text: str) -> set[str]:
        """Headings with commas between them, though one may itself hold a comma."""
        headings = [text] if text in self.headings else [part.strip() for part in text.split(",")]
        for heading in filter(None, headings):
            if heading not in self.headings:
                raise ParseError(f"there is no column {shown(heading)}: {self._listing()}")
        return {*filter(None, headings)}

    def unread(self) -> list[str]:
        """The headings that no word of the user's accounts for."""
        guessed = [self.id_heading] if self.id_heading and not self.is_id_sure else []
        return [heading for heading in (*guessed, *self.others) if heading not in self.ignored]

    def refuse_if_numeric(self, heading: str, name: str) -> None:
        """For an unread column that looks like `name`, which is a resource or a mapping's key."""
        at = self.headings.index(heading)
        cells = (row[at] for _, row in self.sheet.rows() if at < len(row) and row[at])
        if not any(_NUMBER.match(cell) for cell in islice(cells, _CELLS_SAMPLED)):
            return
        mapping = {name: heading}
        if name not in _NO_RESOURCES:  # once one resource is mapped, the others must be too
            read = {column.name: column.heading for column in self.columns}
            mapping = {**read, **self._options.columns, **mapping}
        ignoring = {"ignore": ",".join([*sorted(self.ignored), heading])}
        raise ParseError(
            f"the column {shown(heading)} looks like {name}, but isn't read as that: read it with "
            f"{self._options.spelt(mapping)}, or leave it out with {self._options.spelt(ignoring)}"
        )

    def refuse_unread_resources(
        self, of_agents: bool, own_names: Collection[str] = (), taints: str = "taints"
    ) -> None:
        """`own_names` are the cluster's. An agent's `example.com/fpga` is read if it is wanted."""
        read = {column.name for column in self.columns}
        read |= {"gpus"} if read.intersection(self._options.spellings.gpu_makers) else set()
        read |= {"cpus", "mem"} if self.has_text else set()
        by_heading = {name.lower(): name for name in own_names}
        for heading in self.unread():
            if of_agents and looks_like(TAINTS, heading) and heading != taints:
                ignoring = self._options.spelt({"ignore": heading})
                advice = f"rename it to 'taints', or pass {ignoring}"
                raise ParseError(f"the column {shown(heading)} isn't read: {advice}")
            standard, has_domain = self._standard(heading), _WITH_A_DOMAIN.fullmatch(heading)
            name = standard.name if standard else by_heading.get(heading)
            if name is None and has_domain:
                name = None if of_agents else heading
            elif name is None or name in read:
                name = unread_resource(heading, read, of_agents)
            if name is not None:
                self.refuse_if_numeric(heading, name)

    def refuse_an_unread_count(self) -> None:
        for heading in self.unread() if self.count_heading is None else ():
            if looks_like(COUNT, heading):
                self.refuse_if_numeric(heading, "count")

    def _named(
        self, names: Collection[str], mapped: dict[str, list[AmountColumn]]
    ) -> dict[str, AmountColumn]:
        header = [heading for heading in self.sheet.header if heading not in self.ignored]
        plain = {name: AmountColumn(name, name) for name in names if name in header}
        found = {
            name: self._chosen(mapped[name])
            if name in mapped
            else plain.get(name) or with_a_unit(name, header)
            for name in names
        }
        return {name: column for name, column in found.items() if column}

    def _standard(self, heading: str) -> AmountColumn | None:
        return standard_column(heading, self._options.spellings)

    def _is_standard(self, heading: str) -> bool:
        return heading == "resources" or self._standard(heading) is not None

    def _id_heading(self) -> str | None:
        header = self.sheet.header
        others = [heading for heading in header if heading and heading not in self.meant]
        if named := [heading for heading in _ID_HEADINGS if heading in others]:
            return named[0]
        # A first column with no heading may be a data frame's index: of names, or of row numbers.
        _, first_row = next(self.sheet.rows(), (0, [""]))
        if not header[0] and first_row[0] and not first_row[0].isdigit():
            return self.headings[0]
        return others[0] if others else None

    def _listing(self) -> str:
        return _listing(self.sheet.header)

    def _chosen(self, ways: list[AmountColumn]) -> AmountColumn:
        return chosen_column(ways, self.sheet.header)

    def _standard_columns(self, header: list[str]) -> list[AmountColumn]:
        columns: dict[str, AmountColumn] = {}
        for column in filter(None, map(self._standard, header)):
            if (first := columns.setdefault(column.name, column)) is not column:
                raise ParseError(f"{first.heading!r} and {column.heading!r} both mean {first.name}")
        if "cpus" not in columns and not self.has_text:
            raise ParseError(
                f"there is no cpus or resources column: {self._listing()}. Map them, as in "
                "--column cpus=cpu_milli/1000 (--task-column for tasks, --machine-column for "
                "machine types, --trace-column for a trace), or in Python "
                "columns={'cpus': 'cpu_milli/1000'}"
            )
        if "mem" not in columns and not self.has_text:
            self.notes.add(
                f"the table has no mem column, so memory is not counted; {self._listing()}"
            )
        return list(columns.values())

    def entries(
        self, read: ReadShape[Shape], first_ordinal: int = 1
    ) -> Iterator[tuple[int, str, int, Shape, list[str]]]:
        """Each row but the totals: its number, id, count, shape and cells. Rows with the same
        resources and extras share one shape."""
        index = self.headings.index
        shaping = [index(column.heading) for column in (*self.columns, *self.extras.values())]
        shaping += map(index, self.divisors)
        needed = [*shaping, *(index(column.heading) for column in self.per_row.values())]
        key_of, width = itemgetter(*shaping), len(self.headings)
        id_at = -1 if self.id_heading is None else index(self.id_heading)
        count_at = -1 if self.count_heading is None else index(self.count_heading)
        totals = Totals(id_at, blank_id_is_a_label=self.is_id_sure or id_at == 0)
        # The first column of a data frame's CSV is its index, which has no heading either.
        unnamed = [at for at, heading in enumerate(self.sheet.header) if at and not heading]
        unnamed = [at for at in unnamed if self.headings[at] not in self.ignored]
        units = UnitCheck(self.columns, self._is_mapped)
        shapes: dict[object, tuple[Shape, Quantities, list[str]]] = {}
        for ordinal, (number, cells) in enumerate(self.sheet.rows(), first_ordinal):
            if len(cells) < width:
                cells = self._padded(number, cells, max(*needed, id_at, count_at))
            has_marks = self._missing and not self._missing.isdisjoint(cells)
            if has_marks and not self._clear_marks(cells, shaping[: len(self.columns)], count_at):
                self.unsized += 1
                continue
            if (known := shapes.get(key := key_of(cells))) is None:
                if len(shapes) > _MAX_SHAPES:
                    shapes.clear()
                own = [cells[at] for at in shaping]
                known = shapes[key] = self._shape(number, own, read, units)
            shape, amounts, blanks = known
            count = 1 if count_at < 0 else self._count(number, cells[count_at])
            if totals.are_stated_by(number, cells, amounts, count):
                self.notes.add("a row of totals was skipped", f"row {number}")
                continue
            own_id = "" if id_at < 0 else cells[id_at]
            if not own_id and self.is_id_sure:
                raise ParseError(
                    f"row {number}: there is no id in the column {shown(self.id_heading)}"
                )
            if blanks:
                self._note_blanks(number, blanks)
            if unnamed:
                self._refuse_numbers(number, unnamed, cells)
            yield number, own_id or str(ordinal), count, shape, cells
        units.finish()

    def _clear_marks(self, cells: list[str], amounts: list[int], count_at: int) -> bool:
        """Blanks the amounts that aren't known. False if that leaves the row with no size."""
        marked = [at for at in amounts if cells[at] in self._missing]
        sizes = [self.headings.index(c.heading) for c in self.columns if c.name == "cpus"]
        sizes += [count_at] * (count_at >= 0) + [*map(self.headings.index, self.divisors)]
        if any(cells[at] in self._missing for at in sizes) or len(marked) == len(amounts) > 0:
            return False
        for at in marked:
            cells[at] = ""
        return True

    def _note_blanks(self, number: int, names: list[str]) -> None:
        for name in names:
            self.notes.add(f"a blank {name} cell was read as none", f"row {number}")

    def _refuse_numbers(self, number: int, unnamed: list[int], cells: list[str]) -> None:
        for at in unnamed:
            if _NUMBER.match(cells[at]):
                ignoring = self._options.spelt({"ignore": self.headings[at]})
                raise ParseError(
                    f"row {number}: {self.headings[at]} has a number but no heading: give it one, "
                    f"or leave it out with {ignoring}"
                )

    def _padded(self, number: int, cells: list[str], last_needed: int) -> list[str]:
        if len(cells) <= last_needed:
            needed = (h for h in self.headings[len(cells) :] if h not in self.others)
            raise ParseError(
                f"row {number} ends before the column {shown(next(needed))}; is the file truncated?"
            )
        return cells + [""] * (len(self.headings) - len(cells))

    def _shape(
        self, number: int, cells: list[str], read: ReadShape[Shape], units: UnitCheck
    ) -> tuple[Shape, Quantities, list[str]]:
        """With the names whose blank cell deserves a warning."""
        values, blanks = [], []
        for column, cell in zip(self.columns, cells, strict=False):
            if cell in column.known:
                values.append(column.known[cell])
            elif cell:
                with Cell(number, column.heading):
                    values.append(column.read(cell, self.sheet.separator, self._options.spellings))
            elif column.name in ("cpus", "mem"):
                blanks.append(column.name)
        if self.divisors:
            values = self._divided(number, values, cells[-len(self.divisors) :])
        units.look_at(number, cells, values)
        extras = dict(zip(self.extras, cells[len(self.columns) :], strict=False))
        for name, column in self.extras.items():
            if column.scale and extras[name]:
                with Cell(number, column.heading):
                    extras[name] = column.scaled(extras[name], self.sheet.separator)
        if not values and not extras.get("resources"):
            raise ParseError(f"row {number} has no resources: delete it if it is a note")
        return *read(number, values, extras), blanks

    def _divided(self, number: int, values: list[Resource], cells: list[str]) -> list[Resource]:
        by, columns = (
            dict(zip(self.divisors, cells, strict=True)),
            {c.name: c for c in self.columns},
        )
        parts = []
        for whole in values:
            column = columns[whole.name]
            with Cell(number, column.heading):
                per = by.get(column.per)
                parts.append(
                    whole if per is None else column.divided(whole, per, self.sheet.separator)
                )
        return parts

    def _count(self, number: int, cell: str) -> int:
        if len(cell) < 30 and cell.isdecimal():
            return int(cell)
        with Cell(number, self.count_heading):
            match = _COUNT.fullmatch(plain_number(cell or "1", self.sheet.separator, is_large=True))
            if not match:
                raise ParseError(f"expected a whole number, found {shown(cell)}")
        return int(match[1])
