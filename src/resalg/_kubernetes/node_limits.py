"""Two limits of a node that the ledger can't hold, so they are checked after pods have started."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.task import Task, task_of
from resalg._core import Request
from resalg._kubernetes.exact_bytes import MIB, NodeBytes, is_odd
from resalg._kubernetes.pods import Blueprint
from resalg._ledger import Running

SURELY_ATTACHED = 8  # volumes, which even the smallest cloud machines mostly take
TOO_MANY_VOLUMES = "a node would hold more volumes than any does now: save csinodes for its limit"
_NEARLY_FULL = 1.0  # MiB, which is a rounding for each of a thousand pods

# A pod's Task is altered in a run, but it keeps its namespace and its owner.
Family = tuple[str | None, str | None]


def _family_of(item: Task | Request) -> Family:
    return (item.namespace, item.owner) if isinstance(item, Task) else (None, None)


@dataclass
class NodeLimits:
    node_bytes: NodeBytes = field(default_factory=NodeBytes)
    most_volumes: int | None = None  # on a node, with no doubt; None if the real limits are saved
    _volumes: dict[Family, int] = field(default_factory=dict)  # of one pod
    # By family, name and the thousandths that it asks for:
    _odd_sizes: dict[tuple[Family, str, int], int] = field(default_factory=dict)
    _odd_names: frozenset[str] = frozenset()

    @property
    def may_bind(self) -> bool:
        return bool(self._volumes or self._odd_names)

    def copy(self) -> NodeLimits:
        return replace(self, _volumes=self._volumes.copy(), _odd_sizes=self._odd_sizes.copy())

    def expect(self, blueprint: Blueprint) -> None:
        """Such a pod runs, or may start."""
        if self.most_volumes is not None and blueprint.storage and blueprint.storage.attached:
            family, count = _family_of(blueprint.task), blueprint.storage.attached.total()
            self._volumes[family] = max(self._volumes.get(family, 0), count)
        for name, size in blueprint.sizes.items():
            if is_odd(size):
                asked = dict(blueprint.task.request.quantities()._pairs()).get(name, 0)
                key = _family_of(blueprint.task), name, asked
                self._odd_sizes[key] = max(self._odd_sizes.get(key, 0), size)
                self._odd_names |= {name}

    def doubts_about(self, cluster: Cluster, starts: Collection[Running]) -> Iterator[str]:
        """Call this while the tasks that were started still run."""
        if self._volumes and self._hold_too_many(cluster, starts):
            yield TOO_MANY_VOLUMES
        for name in sorted(self._odd_names):
            if len(full := np.flatnonzero(cluster.column(name) < _NEARLY_FULL)):
                agents = {cluster.ids[at] for at in full} & {item.agent for item in starts}
                if any(self._is_overfull(cluster, agent, name) for agent in agents):
                    yield f"a node would be short of {name} by under a KiB a pod"

    def _hold_too_many(self, cluster: Cluster, starts: Iterable[Running]) -> bool:
        volumes, most = self._volumes, self.most_volumes or 0
        return any(
            sum(volumes.get(_family_of(item.task), 0) for item in cluster.running(agent)) > most
            for agent in {item.agent for item in starts if _family_of(item.task) in volumes}
        )

    def _is_overfull(self, cluster: Cluster, agent: str, name: str) -> bool:
        """In thousandths of a byte, from the ledger's figure and each rounding that it has."""
        free = dict(cluster[agent].free.quantities()._pairs()).get(name, 0) * MIB
        free += self.node_bytes.totals.get(agent, {}).get(name, 0) * 1000 % MIB
        for item in cluster.running(agent):
            asked = dict(task_of(item.task).request.quantities()._pairs()).get(name, 0)
            if size := self._odd_sizes.get((_family_of(item.task), name, asked)):
                free += dict(item.taken.quantities()._pairs()).get(name, 0) * MIB - size * 1000
        return free < 0
