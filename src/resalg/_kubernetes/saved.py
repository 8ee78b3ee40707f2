"""What a snapshot says of its pods and objects, beyond what is in its Cluster."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from resalg._api.cluster import Cluster
from resalg._api.task import Task, facts_of
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.node_limits import NodeLimits
from resalg._kubernetes.owners import Owner, Owners
from resalg._kubernetes.pods import Blueprint, SavedPod
from resalg._kubernetes.quotas import Quotas
from resalg._kubernetes.storage import ClaimKey
from resalg._kubernetes.successors import Successors


def owner_key(task: Task, name: str | None) -> Owner:
    """A pod with no controller is its own owner."""
    return task.namespace, task.owner or f"Pod/{(name or '').rpartition('/')[2]}"


@dataclass(frozen=True)
class Saved:
    catalog: Catalog = field(default_factory=Catalog)
    blueprints: Mapping[str, Blueprint] = field(default_factory=dict)  # by each bound pod's name
    pending: Sequence[SavedPod] = ()
    nominated: Sequence[Task] = ()  # the pending pods that hold room on a node
    unready: Mapping[str, str] = field(default_factory=dict)  # each such bound pod's phase
    unready_nodes: Collection[str] = ()
    marked_nodes: Collection[str] = ()  # not to be removed
    owners: Owners = field(default_factory=Owners)
    successors: Successors = field(default_factory=Successors)
    node_limits: NodeLimits = field(default_factory=NodeLimits)  # copy it before you add to it
    may_lack_budgets: bool = False
    ignored_kinds: Collection[str] = ()  # in lower case

    def quotas(self, catalog: Catalog) -> Quotas:
        """The room that the saved pods leave under a catalog's quotas."""
        pods = chain(self.blueprints.values(), (pod.blueprint for pod in self.pending))
        return Quotas.after(catalog.quotas, (pod.usage for pod in pods if pod.usage))

    def pods_of(self, cluster: Cluster, owners: Collection[str]) -> dict[Owner, list[SavedPod]]:
        """The pods, bound or waiting, whose owner has one of these names in any namespace."""
        found: dict[Owner, list[SavedPod]] = defaultdict(list)
        holds = {}
        for running in cluster.running():
            task, name = running.task, running.name or ""
            if not isinstance(task, Task) or (task.owner and task.owner not in owners):
                continue
            if facts_of(task).is_hold:
                holds[name] = running
            elif (owner := owner_key(task, name))[1] in owners:
                saved = self.blueprints.get(name)
                blueprint = saved if saved and saved.task is task else Blueprint(task)
                found[owner].append(SavedPod(name, blueprint, running))
        for pod in self.pending:
            if (owner := owner_key(pod.blueprint.task, pod.name))[1] in owners:
                found[owner].append(pod._replace(running=holds.get(pod.name)))
        return found

    def users_of(
        self, cluster: Cluster, claims: Collection[ClaimKey]
    ) -> dict[ClaimKey, list[SavedPod]]:
        """The bound pods that have each of some claims for one node or one pod, the ready first."""
        found: dict[ClaimKey, list[SavedPod]] = defaultdict(list)
        for running in cluster.running() if claims else ():
            blueprint = self.blueprints.get(running.name or "")
            if blueprint is not None and (storage := blueprint.storage):
                for key in storage.exclusive.intersection(claims):
                    found[key].append(SavedPod(running.name or "", blueprint, running))
        for pods in found.values():
            pods.sort(key=lambda pod: pod.name in self.unready)
        return dict(found)
