"""A table of the types of machine that can be bought."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from resalg._core import Resources
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.taints import normal_taints
from resalg._readers.loader import UNLIMITED_PODS
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.sources import Source, load, name_of
from resalg._readers.tables.agents import Line, lines_of, listed_in
from resalg._readers.tables.columns import Cell, Table
from resalg._readers.tables.numbers import plain_number


@dataclass(frozen=True, eq=False)
class MachineType:
    name: str
    total: Resources
    use: Resources
    attributes: Mapping[str, str]
    taints: tuple[str, ...]
    has_pod_limit: bool
    price: float
    most: float  # that may be bought; infinite if there is no limit


def _number(line: Line, heading: str, separator: str, default: float) -> float:
    with Cell(line.number, heading):
        if (cell := line.attributes.pop(heading, None)) is None:
            return default
        try:
            number = float(plain_number(cell.strip("$€£ "), separator, heading == "max"))
        except ValueError:
            number = math.nan
        if not 0 <= number < 1e15 or (heading == "max" and number % 1):
            whole = "a whole number" if heading == "max" else "a number"
            raise ParseError(f"expected {whole} that isn't negative, found {shown(cell)}")
    return number


def _machine_type(line: Line, table: Table) -> MachineType:
    if not line.total:
        raise ParseError(f"row {line.number}: the type {shown(line.id)} has no resources")
    if "price" in table.others and "price" not in line.attributes:
        raise ParseError(f"row {line.number}: the type {shown(line.id)} has no price")
    price, most = (
        _number(line, h, table.sheet.separator, d) for h, d in (("price", 1), ("max", math.inf))
    )
    with Cell(line.number, "taints"):
        taints = normal_taints(listed_in(line.attributes.pop("taints", "")))
    total = line.total if line.has_pod_limit else line.total + Resources(pods=UNLIMITED_PODS)
    return MachineType(
        line.id, total, line.use, line.attributes, taints, line.has_pod_limit, price, most
    )


def read_types(source: Source, options: Options) -> tuple[list[MachineType], list[str]]:
    """With the warnings that are due."""
    notes, name = Notes(), name_of(source)
    try:
        content = load(source)
        content.check_is_no_mistake()
        table = Table(content.as_text(), options, ("used",), notes)
        types = [_machine_type(line, table) for line in lines_of(table)]
        if not types or len({kind.name for kind in types}) < len(types):
            raise ParseError("each row must be a type of machine with a name of its own")
    except INPUT_FAULTS as error:
        raise located(error, name) from None
    if table.count_heading:
        notes.add(f"the column {shown(table.count_heading)} is ignored: `max` limits a type")
    if "price" not in table.others:
        for heading in table.others:
            if "price" in heading or "cost" in heading:
                notes.add(
                    "there is no `price` column, so each machine costs 1; rename", shown(heading)
                )
    return types, notes.messages(name)
