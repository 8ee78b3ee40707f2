"""What planning and the commands need to know of Kubernetes, for one snapshot.

Every snapshot has one of these, since manifests and Kubernetes's spellings may be used with a Mesos
cluster or a table too. `_planning/platform.py` says what planning expects of it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from resalg._api.cluster import Cluster
from resalg._api.internals import attribute_names, attribute_values, changed, eligible, facts_of
from resalg._api.records import Workload
from resalg._api.rules import RuleByDomain
from resalg._api.task import Task
from resalg._core import Request, Resources
from resalg._errors import wrong_type
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.cautions import Cautions
from resalg._kubernetes.manifests import read_manifests
from resalg._kubernetes.names import GPU_MAKERS, STANDARD_LABELS, UNREACHABLE, with_gpus_summed
from resalg._readers.notes import Notes
from resalg._readers.sources import Source, names_of
from resalg._readers.tables.machines import MachineType

NOMINATIONS = "how a nominated pod counts in the rules between pods, on its own node"
_INHERITED = ("kubernetes.io/os", "kubernetes.io/arch")  # by a new node, if all nodes agree


@dataclass(frozen=True)
class KubernetesPlatform:
    is_native: bool = False  # whether the snapshot itself is of Kubernetes
    catalog: Catalog = field(default_factory=Catalog)
    daemon_sets: Sequence[Task] = ()
    has_nominations: bool = False

    host_keys = ("hostname", *STANDARD_LABELS["hostname"])
    failure_taints = (f"{UNREACHABLE}:NoSchedule", f"{UNREACHABLE}:NoExecute")

    @property
    def agent_noun(self) -> str:
        return "node" if self.is_native else "agent"

    @property
    def task_noun(self) -> str:
        return "pod" if self.is_native else "task"

    def attribute_meant(self, cluster: Cluster, name: str) -> str:
        if not isinstance(name, str):
            raise wrong_type("an attribute's name", "a str", name)
        known = attribute_names(cluster)
        # A table's headings are lower-cased.
        spellings = (name, name.lower(), *STANDARD_LABELS.get(name.lower(), ()))
        return next((spelling for spelling in spellings if spelling in known), name)

    def cautions(self, cluster: Cluster) -> Cautions:
        return Cautions(cluster, self.catalog.budgets.values(), self.is_native)

    def daemons(self, cluster: Cluster) -> list[Task]:
        """One task for each DaemonSet: from its object, or else from one of its pods."""
        tasks = [*dict.fromkeys(item.task for item in cluster.running()), *self.daemon_sets]
        by_owner = {
            (task.namespace, task.owner): task
            for task in tasks
            if isinstance(task, Task) and (task.owner or "").startswith("DaemonSet/")
        }
        return list(by_owner.values())

    def as_joined(
        self, types: Sequence[MachineType], cluster: Cluster, wanted_names: Collection[str]
    ) -> list[MachineType]:
        """With a node's own labels, and with `gpus` and a maker's name standing for each other."""
        makers = [name for name in GPU_MAKERS if name in wanted_names]
        makers = makers or [name for name in GPU_MAKERS if name in cluster.total()]
        values = {key: set(attribute_values(cluster, key)) - {None} for key in _INHERITED}
        common = {key: str(found.pop()) for key, found in values.items() if len(found) == 1}
        joined = []
        for kind in types:
            total = with_gpus_summed(kind.total)
            if len(makers) == 1 and not any(total.get(name) for name in GPU_MAKERS):
                total += Resources({makers[0]: total.gpus})
            labels = common | _labels_of(kind) if self.is_native else kind.attributes
            joined.append(replace(kind, total=total, attributes=labels))
        return joined

    def workloads(
        self, cluster: Cluster, sources: Sequence[Source]
    ) -> tuple[list[Workload], list[str]]:
        """With the warnings that are due."""
        notes, found = Notes(), []
        for name, task, replicas in read_manifests(sources, self.catalog, notes):
            if self.has_nominations and any(isinstance(r, RuleByDomain) for r in task.rules):
                facts = facts_of(task)
                facts = facts._replace(unmodelled=(*facts.unmodelled, NOMINATIONS))
                task = changed(task, facts=facts)
            if replicas is None:  # a DaemonSet wants a pod on these nodes, room or no room
                probe = Task(Request(), where=task.where, tolerate=task.tolerate)
                replicas = int(eligible(cluster, probe).sum())
            found.append(Workload(name, task, replicas))
        return found, notes.messages(names_of(sources))


def _labels_of(kind: MachineType) -> dict[str, str]:
    """A column such as `zone` also gives the standard labels for it."""
    labels = {"node.kubernetes.io/instance-type": kind.name}
    for short, standard in STANDARD_LABELS.items():
        if short in kind.attributes:
            labels |= dict.fromkeys(standard, kind.attributes[short])
    return labels | dict(kind.attributes)
