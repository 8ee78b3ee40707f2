"""Adding a machine that was bought to a cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from resalg._api.cluster import Cluster
from resalg._api.task import Task
from resalg._errors import InsufficientResources
from resalg._readers.tables.machines import MachineType


@dataclass(frozen=True)
class Outfit:
    """What every new machine gets."""

    daemons: Sequence[Task]
    host_keys: Sequence[str]  # the attributes that are set to its id

    def add(self, cluster: Cluster, kind: MachineType, agent_id: str) -> bool:
        """Add a machine, and return whether it has room for the daemons that want it."""
        attributes = {**kind.attributes, **dict.fromkeys(self.host_keys, agent_id)}
        cluster.add(agent_id, kind.total, used=kind.use, attributes=attributes, taints=kind.taints)
        for daemon in self.daemons:
            try:
                cluster.start(daemon, on=agent_id)
            except InsufficientResources as error:
                if error.missing:
                    return False
        return True
