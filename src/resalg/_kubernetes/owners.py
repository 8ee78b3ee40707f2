"""The saved workloads, as far as they say what their next pod will be."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.json import Decoder

from resalg._kubernetes.entries import Ordinals
from resalg._kubernetes.known import Json
from resalg._kubernetes.objects import Flag, FullItem, Part, Text, json_in, parsed
from resalg._kubernetes.pods import ordinal_in
from resalg._readers.sources import decoded

Owner = tuple[str | None, str]  # a namespace, and a name like Deployment/web or Pod/web
Containers = dict[str, list[Json]]  # by the key that lists them in a pod's spec

KINDS = ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet")
CONTAINER_KEYS = ("containers", "initContainers")
_NEIGHBOURS = 5  # workloads that are looked at, to see whether a namespace injects a container


class Partition(Part):
    partition: int | None = None


class OwnerStrategy(Part):
    rolling_update: Partition | None = None


class OwnerSpec(Part):
    template: msgspec.Raw = msgspec.Raw(b"null")
    paused: Flag = None
    update_strategy: OwnerStrategy | None = None
    ordinals: Ordinals | None = None


class OwnerStatus(Part):
    observed_generation: int | None = None
    replicas: int = 0
    ready_replicas: int = 0
    number_ready: int = 0
    updated_replicas: int = 0
    desired_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    update_revision: str | None = None


class Generation(Part):
    name: Text | None = None
    namespace: Text | None = None
    generation: int = 0


class OwnerObject(Part):
    metadata: Generation | None = None
    spec: OwnerSpec | None = None
    status: OwnerStatus | None = None


_TEMPLATE = Decoder(FullItem | None)


class SavedWorkload(NamedTuple):
    template: Json
    spec: OwnerSpec
    status: OwnerStatus
    is_rolled_out: bool  # every pod is of this template


class Source(NamedTuple):
    """The template of a pod's replacement."""

    template: Json
    is_the_pods_too: bool


def serving(kind: str, raw: msgspec.Raw, place: str) -> list[tuple[str, str]]:
    """The workload, as its pods would name it, if its status says that some are ready."""
    if kind not in ("DaemonSet", "Deployment", "StatefulSet"):
        return []
    found = parsed(OwnerObject, raw, place)
    metadata, status = found.metadata or Generation(), found.status or OwnerStatus()
    has_pods = bool(status.ready_replicas or status.number_ready)
    return [(str(metadata.namespace or "default"), f"{kind}/{metadata.name}")] * has_pods


def containers_in(pod: Json) -> Containers:
    return {key: (pod.get("spec") or {}).get(key) or [] for key in CONTAINER_KEYS}


def names_in(pod: Json) -> set[str]:
    return {str(item.get("name")) for listed in containers_in(pod).values() for item in listed}


def others_in(pod: Json, names: Collection[str]) -> Containers:
    """Its containers that have none of these names."""
    others: Containers = {}
    for key, listed in containers_in(pod).items():
        if found := [item for item in listed if str(item.get("name")) not in names]:
            others[key] = found
    return others


def with_containers(spec: Json, more: Containers) -> Json:
    return spec | {key: [*(spec.get(key) or ()), *listed] for key, listed in more.items()}


def is_resized(pod: Json) -> bool:
    """By a vertical autoscaler, which will do the same to the next."""
    return "vpaUpdates" in ((pod.get("metadata") or {}).get("annotations") or {})


@dataclass
class Owners:
    """Each is kept as JSON, and decoded only if a change touches it."""

    workloads: dict[Owner, bytes] = field(default_factory=dict)
    samples: dict[Owner, bytes] = field(default_factory=dict)  # its pod with the most containers

    def workload(self, owner: Owner) -> SavedWorkload | None:
        if owner not in self.workloads:
            return None
        place = f"the saved {owner[0]}/{owner[1]}: $"
        found = parsed(OwnerObject, self.workloads[owner], place)
        spec, status = found.spec or OwnerSpec(), found.status or OwnerStatus()
        checked = decoded(_TEMPLATE, spec.template, f"{place}.spec.template")
        if not (checked and checked.spec and checked.spec.containers):
            return None
        generation = (found.metadata or Generation()).generation
        is_rolled_out = (
            (status.observed_generation or generation) >= generation
            and status.updated_replicas >= status.replicas
            and status.updated_number_scheduled >= status.desired_number_scheduled
        )
        return SavedWorkload(json_in(spec.template, place), spec, status, is_rolled_out)

    def source_of(self, pod: Json, owner: Owner) -> Source | None:
        """None if it wasn't saved, as with the old ReplicaSet of a rollout that is under way."""
        metadata, kind = pod.get("metadata") or {}, owner[1].partition("/")[0]
        labels = metadata.get("labels") or {}
        if kind == "Deployment":
            name = f"ReplicaSet/{owner[1].partition('/')[2]}-{labels.get('pod-template-hash')}"
            if own := self.workload((owner[0], name)):
                return Source(own.template, True)
        if (saved := self.workload(owner)) is None:
            return None
        if kind == "Deployment" and not saved.is_rolled_out:
            return None
        revision = saved.status.update_revision
        if kind != "StatefulSet" or labels.get("controller-revision-hash", revision) == revision:
            return Source(saved.template, True)
        rolling = (saved.spec.update_strategy or OwnerStrategy()).rolling_update or Partition()
        first = ((saved.spec.ordinals or Ordinals()).start or 0) + (rolling.partition or 0)
        is_updated = (ordinal_in(str(metadata.get("name"))) or 0) >= first
        return Source(saved.template, False) if is_updated else None

    def spec_of(self, owner: Owner) -> Json:
        return json_in(self.workloads[owner]).get("spec") or {}

    def sample(self, owner: Owner) -> Json | None:
        return json_in(self.samples[owner]) if owner in self.samples else None

    def injected(self, owner: Owner, manifest: Json) -> Containers | None:
        """What a webhook will add to a manifest's pods; None if no pod shows that."""
        names = names_in(manifest)
        if (pod := self.sample(owner)) is None:
            return self._injected_nearby(owner[0], names)
        if saved := self.workload(owner):
            names |= names_in(saved.template)
        elif names.isdisjoint(names_in(pod)):  # its own container has been renamed
            names |= {str(item.get("name")) for item in containers_in(pod)["containers"][:1]}
        return others_in(pod, names)

    def _injected_nearby(self, namespace: str | None, names: set[str]) -> Containers | None:
        """What every workload of the namespace has had added, of the few that are looked at."""
        owners = (each for each in self.workloads if each[0] == namespace and each in self.samples)
        found = []
        for owner in islice(owners, _NEIGHBOURS):
            if (saved := self.workload(owner)) and saved.is_rolled_out:
                found.append(others_in(self.sample(owner) or {}, names | names_in(saved.template)))
        is_alike = len({frozenset(names_in({"spec": each})) for each in found}) == 1
        return found[0] if is_alike and found[0] else None
