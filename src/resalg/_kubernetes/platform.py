"""What planning and the commands need to know of Kubernetes, for one snapshot.

Every snapshot has one of these, since manifests and Kubernetes's spellings may be used with a Mesos
cluster or a table too. `_planning/platform.py` says what planning expects of it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from resalg._api.cluster import Cluster, engine_of
from resalg._api.task import Task, changed, facts_of, selector_in, tolerating
from resalg._core import Resources
from resalg._errors import wrong_type
from resalg._kubernetes.budgets import BudgetIndex
from resalg._kubernetes.evictions import Evictions
from resalg._kubernetes.manifests import Manifests
from resalg._kubernetes.names import (
    ATTACHMENTS,
    FAILURE_TAINTS,
    GPU_MAKERS,
    STANDARD_LABELS,
    our_spec,
    with_gpus_summed,
)
from resalg._kubernetes.orders import Choices, Scaling
from resalg._kubernetes.pods import Blueprint, counts_by_task, with_doubts
from resalg._kubernetes.release import Release
from resalg._kubernetes.saved import Saved, owner_key
from resalg._ledger import Running
from resalg._readers.loader import UNLIMITED_PODS
from resalg._readers.options import Options
from resalg._readers.sources import Source, names_of
from resalg._readers.tables.machines import MachineType, with_wanted_columns
from resalg._simulation.change import Waiting
from resalg._simulation.displaced import Controllers, Event

_EXTENDED_TOLERATION = (
    "only the taint of its own resource is in the way, and a cluster with the admission plugin "
    "ExtendedResourceToleration adds that toleration"
)
_ZONES = STANDARD_LABELS["zone"]
_DEFAULT_POD_LIMIT = 110  # a kubelet's
_INHERITED = ("kubernetes.io/os", "kubernetes.io/arch")  # by a new node, if all nodes agree


@dataclass(frozen=True)
class KubernetesPlatform:
    is_native: bool = False  # whether the snapshot itself is of Kubernetes
    saved: Saved = field(default_factory=Saved)
    daemon_sets: Sequence[Task] = ()
    doubts: tuple[str, ...] = ()

    host_keys = ("hostname", *STANDARD_LABELS["hostname"])
    place_keys = (*host_keys, "zone", *_ZONES, "region", *STANDARD_LABELS["region"])
    failure_taints = FAILURE_TAINTS

    @classmethod
    def of_another(cls, options: Options) -> KubernetesPlatform:
        """For a snapshot that isn't of Kubernetes."""
        return cls(saved=Saved(ignored_kinds=options.ignored_kinds))

    @property
    def agent_noun(self) -> str:
        return "node" if self.is_native else "agent"

    @property
    def task_noun(self) -> str:
        return "pod" if self.is_native else "task"

    def attribute_meant(self, cluster: Cluster, name: str) -> str:
        if not isinstance(name, str):
            raise wrong_type("an attribute's name", "a str", name)
        known = engine_of(cluster).attribute_names()
        # A table's headings are lower-cased.
        spellings = (name, name.lower(), *STANDARD_LABELS.get(name.lower(), ()))
        return next((spelling for spelling in spellings if spelling in known), name)

    def controllers(self, cluster: Cluster, event: Event) -> Controllers:
        return Evictions(cluster, self.saved, event) if self.is_native else Controllers(cluster)

    def doubts_about_starts(self, cluster: Cluster, starts: Collection[Running]) -> Iterator[str]:
        yield from self.saved.node_limits.doubts_about(cluster, starts)
        if (dead := self.saved.unready_nodes) and any(item.agent in dead for item in starts):
            yield "a pod could land on a node that isn't ready, since it tolerates that"

    def uncounted_devices(self) -> list[str]:
        return self.saved.catalog.devices.uncounted()

    def doubts_about_names(self, names: Iterable[str]) -> list[str]:
        """For the resources that a request from outside of a manifest asks for."""
        devices, wanted = self.saved.catalog.devices, set(names)
        doubts = [doubt for name in sorted(wanted) if (doubt := devices.doubt_about(name))]
        is_a_device = any(name == "gpus" or "/" in name for name in wanted)
        return doubts or [f"{each} can't be counted" for each in devices.uncounted() if is_a_device]

    def our_spec(self, spec: str, own_names: Collection[str]) -> str:
        return our_spec(spec, own_names, self.saved.catalog.node_bytes)

    def budget_test(self) -> Callable[[Task], bool]:
        index = BudgetIndex(self.saved.catalog)
        return cache(lambda task: bool(index.over(task)))

    def daemons(self, cluster: Cluster) -> list[Task]:
        """Each DaemonSet's, from its object or else a pod, and the static pods of every node."""
        running = cluster.running()
        tasks = [*dict.fromkeys(item.task for item in running), *self.daemon_sets]
        by_owner = {
            (task.namespace, task.owner): task
            for task in tasks
            if isinstance(task, Task) and (task.owner or "").startswith("DaemonSet/")
        }
        return [*by_owner.values(), *_static_pods(running, len(cluster))]

    def likely_attributes(self, cluster: Cluster, daemons: Sequence[Task]) -> dict[str, str]:
        terms = [term for task in daemons for term in selector_in(task) or ()]
        keys = {item.key for term in terms for item in term if item.key}
        values = {key: set(engine_of(cluster).attribute(key)) for key in sorted(keys)}
        shared = {key: found.pop() for key, found in values.items() if len(found) == 1}
        return {key: value for key, value in shared.items() if value is not None}

    def as_joined(
        self, types: Sequence[MachineType], cluster: Cluster, wanted: Collection[str]
    ) -> list[MachineType]:
        """With a node's own labels and limits; `gpus` and a maker's name stand for each other."""
        makers = [name for name in GPU_MAKERS if name in wanted]
        makers = makers or [name for name in GPU_MAKERS if name in cluster.total()]
        values = {key: set(engine_of(cluster).attribute(key)) - {None} for key in _INHERITED}
        common = {key: str(found.pop()) for key, found in values.items() if len(found) == 1}
        zone_keys = _zone_keys(cluster)
        joined, limits = [], _usual_limits(cluster) if self.is_native else {}
        for listed in types:
            kind = with_wanted_columns(listed, wanted)
            total = with_gpus_summed(kind.total)
            if "pods" in limits and not kind.has_pod_limit:
                total -= Resources(pods=UNLIMITED_PODS)
            total += Resources({name: n for name, n in limits.items() if not total.get(name)})
            if len(makers) == 1 and not any(total.get(name) for name in GPU_MAKERS):
                total += Resources({makers[0]: total.gpus})
            labels = common | _labels_of(kind, zone_keys) if self.is_native else kind.attributes
            joined.append(replace(kind, total=total, attributes=labels))
        return joined

    def release(
        self, cluster: Cluster, sources: Sequence[Source], choices: Choices
    ) -> tuple[Release, list[str]]:
        """With the warnings that are due."""
        found = Manifests(self.saved, choices.namespace or "default")
        found.read(sources)
        release = Release(cluster, self.saved, found, choices)
        if not self.is_native:
            release.unseen = []
        return release, found.notes.messages(names_of(sources))

    def peak(self, cluster: Cluster) -> Counter[Task]:
        scaling = Scaling(self.saved.catalog, True, self.saved.successors)
        pods = self.saved.pods_of(cluster, {name for _, name in scaling.autoscalers})
        return self._admitted((blueprint, count) for _, blueprint, count in scaling.growth(pods))

    def held_back(self, cluster: Cluster) -> Counter[Task]:
        owners = {pod.blueprint.task.owner or "" for pod in self.saved.pending}
        sets = {owner for owner in owners if owner.startswith("StatefulSet/")}
        pods = self.saved.pods_of(cluster, sets) if sets else {}
        scaling = Scaling(self.saved.catalog, False, self.saved.successors)
        return self._admitted(scaling.held_back(pods))

    def _admitted(self, added: Iterable[tuple[Blueprint, int]]) -> Counter[Task]:
        """With a doubt on those that admission wouldn't all let in."""
        quotas, found = self.saved.quotas(self.saved.catalog), []
        for blueprint, count in added:
            quotas.charge(blueprint.usage, room := quotas.room_for(blueprint.usage, count))
            shortage = quotas.refusal(blueprint.usage) if room < count else None
            refusal = blueprint.refusal or shortage
            doubts = [f"pods that may never be made, since {refusal}"] * bool(refusal)
            found.append((with_doubts(blueprint, doubts), count))
        return counts_by_task(found)

    def waiting(self) -> list[Waiting]:
        return [
            Waiting(item.task, owner_key(item.task, name)[1], item.obstacle, message)
            for name, item, _, message in self.saved.pending
        ]

    def advice(self, cluster: Cluster, task: Task) -> list[str]:
        taints = [f"{name}:NoSchedule" for name in task.request._names() if "/" in name]
        if not taints or cluster.fits(task).any():
            return []
        return [_EXTENDED_TOLERATION] if cluster.fits(tolerating(task, taints)).any() else []


def _usual_limits(cluster: Cluster) -> dict[str, float]:
    """The commonest limit on pods, and the lowest on each driver's volumes."""
    agents = [cluster[agent].total.quantities() for agent in cluster]
    names = [name for name in cluster.total() if name.startswith(ATTACHMENTS)]
    limits = {name: min(total[name] for total in agents if name in total) for name in names}
    pods = Counter(total["pods"] for total in agents if "pods" in total)
    return limits | {"pods": min(pods, key=lambda n: (-pods[n], n), default=_DEFAULT_POD_LIMIT)}


def _static_pods(running: Sequence[Running], nodes: int) -> Iterator[Task]:
    """A static pod is named after its file and its node. A new node is no control plane."""
    by_name: dict[str, dict[str, Task]] = defaultdict(dict)
    for item in running:
        task = item.task
        if not isinstance(task, Task) or (task.owner or "").startswith("DaemonSet/"):
            continue
        if facts_of(task).stays and task.labels.get("tier") != "control-plane":
            by_name[(item.name or "").removesuffix(f"-{item.agent}")][item.agent] = task
    for name, by_node in by_name.items():
        if len(by_node) == nodes:
            owner = f"Node/{name.rpartition('/')[2]}"
            yield changed(next(iter(by_node.values())), owner=owner, where=None, tolerate="*")


def _zone_keys(cluster: Cluster) -> list[str]:
    """The labels that say the same as the standard one, as a storage driver's do."""
    zones = engine_of(cluster).attribute(_ZONES[0])
    keys = (key for key in sorted(engine_of(cluster).attribute_names()) if key.endswith("zone"))
    return [key for key in keys if engine_of(cluster).attribute(key) == zones]


def _labels_of(kind: MachineType, zone_keys: Sequence[str]) -> dict[str, str]:
    """A column such as `zone` also gives the standard labels for it."""
    labels = {"node.kubernetes.io/instance-type": kind.model}
    for short, standard in STANDARD_LABELS.items():
        if short in kind.attributes:
            labels |= dict.fromkeys(standard, kind.attributes[short])
    labels |= kind.attributes
    zone = labels.get(_ZONES[0])
    return labels if zone is None else dict.fromkeys(zone_keys, zone) | labels
