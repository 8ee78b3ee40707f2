"""A column like `example.com/fpga` is a label, unless some task asks for it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from resalg._api.cluster import Cluster, engine_of
from resalg._core import Resources
from resalg._errors import ParseError, shown
from resalg._readers.tables.numbers import plain_number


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
