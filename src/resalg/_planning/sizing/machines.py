"""Adding a machine that was bought to a cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resalg._api.cluster import Cluster
from resalg._api.task import Task, label_of
from resalg._errors import InsufficientResources
from resalg._readers.tables.machines import MachineType


@dataclass(frozen=True)
class Outfit:
    """What every new machine gets."""

    daemons: Sequence[Task]
    host_keys: Sequence[str]  # the attributes that are set to its id
    # Attributes that it will probably have. Only daemons see them, so a wrong guess buys too much
    # and never too little.
    likely: Mapping[str, str]

    def add_samples(self, cluster: Cluster, types: Sequence[MachineType]) -> None:
        """One machine of each type, to ask questions of. No real agent has such an id."""
        for number, kind in enumerate(types):
            self.add(cluster, kind, f"\0{number}")

    def add(self, cluster: Cluster, kind: MachineType, agent_id: str) -> str | None:
        """Add a machine. If it lacks the room for a daemon that wants it, returns why."""
        attributes = {**kind.attributes, **dict.fromkeys(self.host_keys, agent_id)}
        seen = {**self.likely, **attributes}
        cluster.add(agent_id, kind.total, used=kind.use, attributes=seen, taints=kind.taints)
        fault = None
        for daemon in self.daemons:
            try:
                cluster.start(daemon, on=agent_id)
            except InsufficientResources as error:
                if error.missing and not fault:
                    fault = f"it is short of {' and '.join(error.missing)} for {label_of(daemon)}"
        if seen != attributes:
            cluster.update(agent_id, attributes=attributes)
        return fault
