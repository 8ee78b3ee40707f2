"""A table of the types of machine that can be bought."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from resalg._core import Resources
from resalg._errors import ParseError, shown
from resalg._helpers.taints import normal_taints
from resalg._readers.loader import UNLIMITED_PODS
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.sources import Source, faults_at, load, name_of
from resalg._readers.tables.agents import AgentLine, amounts_in_labels, lines_of, listed_in
from resalg._readers.tables.columns import Cell, OpenTable
from resalg._readers.tables.lookalikes import PRICE, STOCK, looks_like
from resalg._readers.tables.numbers import plain_number, price_in

_SPECIAL = ("price", "max", "taints")  # the columns that are neither resources nor labels


@dataclass(frozen=True, eq=False)
class MachineType:
    name: str  # no other type has it
    model: str  # as the table calls it
    total: Resources
    use: Resources
    attributes: Mapping[str, str]
    taints: tuple[str, ...]
    has_pod_limit: bool
    price: float  # 1 if the table has none, so that the fewest machines are the cheapest
    has_price: bool
    most: float  # that may be bought; infinite if there is no limit


def _number(line: AgentLine, heading: str, separator: str, default: float, is_count: bool) -> float:
    with Cell(line.number, heading):
        if (cell := line.attributes.pop(heading, None)) is None:
            return default
        number = price_in(plain_number(cell, separator, True) if is_count else cell, separator)
        if not 0 <= number < 1e15 or (is_count and number % 1):
            what = "a whole number" if is_count else "a number"
            raise ParseError(f"expected {what} that isn't negative, found {shown(cell)}")
    return number


def _machine_type(line: AgentLine, table: OpenTable, headings: Mapping[str, str]) -> MachineType:
    """`headings` has the column for each of `_SPECIAL`."""
    for heading in table.ignored:
        line.attributes.pop(heading, None)
    if not line.total:
        raise ParseError(f"row {line.number}: the type {shown(line.id)} has no resources")
    has_price = headings["price"] in table.unread()
    if has_price and headings["price"] not in line.attributes:
        raise ParseError(f"row {line.number}: the type {shown(line.id)} has no price")
    price = _number(line, headings["price"], table.sheet.separator, 1, is_count=False)
    most = _number(line, headings["max"], table.sheet.separator, math.inf, is_count=True)
    with Cell(line.number, headings["taints"]):
        taints = normal_taints(listed_in(line.attributes.pop(headings["taints"], "")))
    total = line.total if line.has_pod_limit else line.total + Resources(pods=UNLIMITED_PODS)
    return MachineType(
        *(line.id, line.id, total, line.use, line.attributes, taints, line.has_pod_limit),
        *(price, has_price, most),
    )


def _refuse_lookalikes(table: OpenTable, headings: Mapping[str, str]) -> None:
    table.refuse_unread_resources(of_agents=True, taints=headings["taints"])
    unread = table.unread()
    for key, pattern in (("price", PRICE), ("max", STOCK)):
        for heading in () if headings[key] in unread else unread:
            if looks_like(pattern, heading) and heading not in headings.values():
                table.refuse_if_numeric(heading, key)


def _named_apart(types: list[MachineType]) -> list[MachineType]:
    """A price list has a row for each zone or market. Those get names like `small (zone=a)`."""
    namesakes = defaultdict(list)
    for kind in types:
        namesakes[kind.name].append(kind)
    renamed = {}
    for name, alike in namesakes.items():
        keys = dict.fromkeys(key for kind in alike for key in kind.attributes)
        keys = {key: None for key in keys if len({kind.attributes.get(key) for kind in alike}) > 1}
        for kind in alike:
            marks = ", ".join(f"{key}={kind.attributes.get(key, '')}" for key in keys)
            renamed[kind] = replace(kind, name=f"{name} ({marks})") if marks else kind
    if not types or len({kind.name for kind in renamed.values()}) < len(types):
        raise ParseError("each row must be a type of machine with a name or labels of its own")
    return [renamed[kind] for kind in types]


def with_wanted_columns(kind: MachineType, wanted: Collection[str]) -> MachineType:
    more = amounts_in_labels(kind.attributes, kind.total, wanted, f"the type {shown(kind.name)}")
    counted = {name.lower() for name in wanted if "/" in name and name not in kind.total.names()}
    labels = {key: value for key, value in kind.attributes.items() if key not in counted}
    return replace(kind, total=kind.total + more, attributes=labels)


def read_types(source: Source, options: Options) -> tuple[list[MachineType], list[str]]:
    """With the warnings that are due."""
    notes, name, columns = Notes(), name_of(source), dict(options.columns)
    chosen = {key: str(columns.pop(key)).strip().lower() for key in _SPECIAL if key in columns}
    headings = {key: key for key in _SPECIAL} | chosen
    with faults_at(name):
        content = load(source)
        content.check_is_no_mistake()
        options = replace(options, columns=columns)
        table = OpenTable(content.as_text(), options, ("used",), notes, has_counts=False)
        for key, heading in chosen.items():
            if heading not in table.others:
                raise ParseError(f"there is no column {shown(heading)} to read `{key}` from")
        _refuse_lookalikes(table, headings)
        types = _named_apart([_machine_type(line, table, headings) for line in lines_of(table)])
    return types, notes.messages(name)
