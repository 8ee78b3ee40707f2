"""Types of machine, and adding one to a cluster."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from resalg._api.cluster import Cluster
from resalg._api.task import Task
from resalg._core import Resources
from resalg._errors import INPUT_FAULTS, InsufficientResources, ParseError, located, shown
from resalg._helpers.taints import normal_taints
from resalg._kubernetes.names import GPU_MAKERS, STANDARD_LABELS
from resalg._readers.loader import UNLIMITED_PODS
from resalg._readers.notes import Notes
from resalg._readers.sources import Source, load, name_of
from resalg._readers.tables.agents import Line, lines_of, listed_in
from resalg._readers.tables.columns import Cell, Table
from resalg._readers.tables.numbers import plain_number
from resalg._snapshots.snapshot import Snapshot

_INHERITED = ("kubernetes.io/os", "kubernetes.io/arch")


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


def read_types(source: Source, columns: Mapping[str, str]) -> tuple[list[MachineType], list[str]]:
    """With the warnings that are due."""
    notes, name = Notes(), name_of(source)
    try:
        content = load(source)
        content.check_is_no_mistake()
        table = Table(content.as_text(), columns, ("used",), notes)
        types = [_machine_type(line, table) for line in lines_of(table)]
        if not types or len({kind.name for kind in types}) < len(types):
            raise ParseError("each row must be a type of machine with a name of its own")
    except INPUT_FAULTS as error:
        raise located(error, name) from None
    if table.count_heading:
        notes.add(f"the column {shown(table.count_heading)} is ignored: `max` limits a type")
    for heading in table.others if "price" not in table.others else ():
        if "price" in heading or "cost" in heading:
            notes.add("there is no `price` column, so each machine costs 1; rename", shown(heading))
    return types, notes.messages(name)


def as_the_cluster_has_them(
    types: Sequence[MachineType], snapshot: Snapshot, wanted_names: set[str]
) -> list[MachineType]:
    """With Kubernetes's own labels, and with `gpus` and a maker's name standing for each other."""
    cluster, adapted = snapshot.cluster, []
    makers = [name for name in GPU_MAKERS if name in wanted_names]
    makers = makers or [name for name in GPU_MAKERS if name in cluster.total()]
    values = {key: set(cluster._engine.attribute(key)) - {None} for key in _INHERITED}
    common = {key: str(found.pop()) for key, found in values.items() if len(found) == 1}
    for kind in types:
        total, attributes = kind.total, dict(kind.attributes)
        own = sum(total.quantities().get(name, 0) for name in GPU_MAKERS)
        total += Resources(gpus=max(own - total.gpus, 0))
        if not own and len(makers) == 1:
            total += Resources({makers[0]: total.gpus})
        if snapshot._is_kubernetes:
            attributes = common | {"node.kubernetes.io/instance-type": kind.name} | attributes
            for short, labels in STANDARD_LABELS.items():
                attributes = (
                    dict.fromkeys(labels if short in attributes else (), attributes.get(short, ""))
                    | attributes
                )
        adapted.append(replace(kind, total=total, attributes=attributes))
    return adapted


def daemons_of(snapshot: Snapshot) -> list[Task]:
    """One task for each DaemonSet: from its object, or else from one of its pods."""
    tasks = [
        *dict.fromkeys(item.task for item in snapshot.cluster.running()),
        *snapshot._daemon_sets,
    ]
    by_owner = {
        (task.namespace, task.owner): task
        for task in tasks
        if isinstance(task, Task) and (task.owner or "").startswith("DaemonSet/")
    }
    return list(by_owner.values())


def add_machine(
    cluster: Cluster, kind: MachineType, agent_id: str, daemons: Sequence[Task]
) -> bool:
    """Returns whether it could run the DaemonSets that want it."""
    hostnames = dict.fromkeys(("hostname", *STANDARD_LABELS["hostname"]), agent_id)
    attributes = {**kind.attributes, **hostnames}
    cluster.add(agent_id, kind.total, used=kind.use, attributes=attributes, taints=kind.taints)
    for daemon in daemons:
        try:
            cluster.start(daemon, on=agent_id)
        except InsufficientResources as error:
            if error.missing:
                return False
    return True
