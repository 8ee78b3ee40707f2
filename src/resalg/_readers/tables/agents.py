"""A table of agents."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from resalg._api.cluster import Cluster, engine_of
from resalg._core import Quantities, Resource, Resources
from resalg._errors import LimitExceeded, ParseError, shown
from resalg._helpers.taints import normal_taints
from resalg._readers.loader import AgentRecord, Loader
from resalg._readers.options import Options
from resalg._readers.sources import Content
from resalg._readers.tables.columns import Cell, OpenTable
from resalg._readers.tables.numbers import plain_number

MAX_AGENTS = 1_000_000  # that counts may add up to


class AgentLine(NamedTuple):
    number: int
    id: str
    count: int  # type: ignore[assignment]
    total: Resources
    use: Resources
    attributes: dict[str, str]
    has_pod_limit: bool


def listed_in(cell: str) -> list[str]:
    return re.findall(r"[^\s,;]+", cell)


def lines_of(table: OpenTable, first_ordinal: int = 1) -> Iterator[AgentLine]:
    def read(
        number: int, values: list[Resource], extras: dict[str, str]
    ) -> tuple[tuple[Resources, Resources, bool], Quantities]:
        with Cell(number, "resources"):
            listed = Resources(extras.get("resources", ""))
        with Cell(number, "used"):
            use = Resources(extras.get("used", ""))
        with Cell(number):
            total, has_limit = listed + Resources(values), any(v.name == "pods" for v in values)
            return (total, use, has_limit), total.scalars().quantities()

    others = [(heading, table.headings.index(heading)) for heading in table.others]
    for number, own_id, count, (total, use, has_limit), cells in table.entries(read, first_ordinal):
        attributes = {heading: cells[at] for heading, at in others if cells[at]}
        yield AgentLine(number, own_id, count, total, use, attributes, has_limit)


def read_agents(content: Content, options: Options, loader: Loader) -> None:
    table = OpenTable(content.as_text(), options, ("used",), loader.notes)
    table.refuse_unread_resources(of_agents=True)
    table.refuse_an_unread_count()
    lines = list(lines_of(table, len(loader.cluster) + 1))
    if sum(line.count for line in lines) > max(MAX_AGENTS, len(lines)):
        raise LimitExceeded(f"the counts may add up to {MAX_AGENTS:,} agents")
    loader.has_tables = True
    loader.id_headings.update([table.id_heading] if table.id_heading else [])
    for line in lines:
        ids, attributes = [line.id], line.attributes
        if line.count != 1:
            ids = [f"{line.id}-{n}" for n in range(1, line.count + 1)]
            attributes[table.id_heading or "id"] = line.id
        with Cell(line.number, "taints"):
            listed = "" if "taints" in table.ignored else attributes.get("taints", "")
            taints = normal_taints(listed_in(listed)) if listed else ()
        for agent_id in ids:
            agent = AgentRecord(agent_id, line.total, attributes, line.use, taints=taints)
            with Cell(line.number, table.id_heading if loader.knows(agent_id) else None):
                loader.add_from_table(agent, line.has_pod_limit)


def amounts_in_labels(
    labels: Mapping[str, str], total: Resources, wanted: Collection[str], whose: str
) -> Resources:
    """A table's headings are lower-cased, and the wanted names aren't."""
    amounts = Resources()
    for name in wanted:
        if "/" in name and name.lower() in labels and name not in total.names():
            cell = labels[name.lower()]
            try:
                amounts += Resources({name: float(plain_number(cell, ",", True))})
            except ValueError:
                raise ParseError(f"{whose} has {shown(cell)} of {shown(name)}") from None
    return amounts


def count_wanted_columns(cluster: Cluster, wanted: Collection[str]) -> None:
    """For a cluster that was read from tables."""
    known = engine_of(cluster).attribute_names()
    if not (wanted := [name for name in wanted if "/" in name and name.lower() in known]):
        return
    totals = {}
    for agent in map(cluster.__getitem__, cluster):
        whose = f"the agent {shown(agent.id)}"
        if amounts := amounts_in_labels(agent.attributes, agent.total, wanted, whose):
            totals[agent.id] = agent.total + amounts
    for agent_id, total in totals.items():
        cluster.update(agent_id, total=total)
