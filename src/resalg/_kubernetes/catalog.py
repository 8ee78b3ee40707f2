"""The objects that pods refer to: namespaces, volumes, classes, limit ranges, quotas, budgets."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Raw
from msgspec.json import Decoder

from resalg._api.internals import Sought
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.requirements import Requirement, Selector, term_of
from resalg._kubernetes.objects import (
    NO_METADATA,
    Flag,
    Listed,
    Metadata,
    Part,
    Taint,
    Text,
    is_set,
    labels_in,
    namespace_of,
)
from resalg._kubernetes.rules import LabelSelector, NodeSelector, label_term, node_terms
from resalg._readers.sources import decoded

KINDS = frozenset(
    {"Namespace", "PersistentVolume", "PersistentVolumeClaim", "PriorityClass", "RuntimeClass"}
    | {"LimitRange", "ResourceQuota", "PodDisruptionBudget"}
)
_CURRENT_NAMES = {
    f"failure-domain.beta.kubernetes.io/{key}": f"topology.kubernetes.io/{key}"
    for key in ("zone", "region")
}
_TOPOLOGY_LABELS = (*_CURRENT_NAMES, *_CURRENT_NAMES.values())


class VolumeAffinity(Part):
    required: NodeSelector | None = None


class Limit(Part):
    type: str = ""
    default: Listed | None = None
    default_request: Listed | None = None
    max: Listed | None = None
    min: Listed | None = None


class Overhead(Part):
    pod_fixed: Listed | None = None


class Scheduling(Part):
    node_selector: dict[str, Text | None] | None = None
    tolerations: list[Taint] | None = None


class Details(Part):
    """The spec of any of these kinds."""

    node_affinity: VolumeAffinity | None = None
    local: Part | None = None
    host_path: Part | None = None
    volume_name: str | None = None
    access_modes: list[str] | None = None
    limits: list[Limit] | None = None
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class BudgetStatus(Part):
    disruptions_allowed: int | None = None


class Entry(Part):
    metadata: Metadata | None = None
    spec: Details | None = None
    status: BudgetStatus | None = None
    value: int = 0
    global_default: Flag = None
    overhead: Overhead | None = None
    scheduling: Scheduling | None = None


class PersistentVolume(NamedTuple):
    selectors: tuple[Selector, ...]  # a node must match all of them
    is_local: bool


class Budget(NamedTuple):
    name: str
    pods: Sought
    allowed: int | None  # as its status says
    min_available: int | str | None
    max_unavailable: int | str | None


_ENTRY = Decoder(Entry)
_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}


@dataclass
class Catalog:
    namespaces: dict[str, ReadOnly[str]] = field(default_factory=dict)
    volumes: dict[str, PersistentVolume] = field(default_factory=dict)
    claims: dict[tuple[str, str], Details] = field(default_factory=dict)
    priorities: dict[str, int] = field(default_factory=_SYSTEM_PRIORITIES.copy)
    default_priority: int = 0
    runtimes: dict[str, tuple[Overhead, Scheduling]] = field(default_factory=dict)
    limits: dict[str, tuple[Limit, ...]] = field(default_factory=dict)  # by namespace
    with_quotas: set[str] = field(default_factory=set)
    budgets: dict[str, Budget] = field(default_factory=dict)

    def copy(self) -> Catalog:
        return Catalog(**{name: copy.copy(value) for name, value in vars(self).items()})

    def namespace_labels(self, namespace: str) -> ReadOnly[str]:
        if namespace not in self.namespaces:
            self.namespaces[namespace] = ReadOnly({"kubernetes.io/metadata.name": namespace})
        return self.namespaces[namespace]

    def read(self, kind: str, raw: Raw, place: str) -> None:
        entry = decoded(_ENTRY, raw, place)
        metadata, spec = entry.metadata or NO_METADATA, entry.spec or Details()
        name, namespace = str(metadata.name), namespace_of(metadata)
        labels = labels_in(metadata.labels, f"{place}.metadata.labels")
        if kind == "Namespace":
            self.namespaces[name] = ReadOnly(labels | {"kubernetes.io/metadata.name": name})
        elif kind == "PersistentVolume":
            selectors = (*_affinity(spec, place), *_zones(labels))
            self.volumes[name] = PersistentVolume(selectors, bool(spec.local or spec.host_path))
        elif kind == "PersistentVolumeClaim":
            if spec.volume_name or (namespace, name) not in self.claims:  # a manifest's is unbound
                self.claims[namespace, name] = spec
        elif kind == "PriorityClass":
            self.priorities[name] = entry.value
            if is_set(entry.global_default):
                self.default_priority = entry.value
        elif kind == "RuntimeClass":
            self.runtimes[name] = entry.overhead or Overhead(), entry.scheduling or Scheduling()
        elif kind == "LimitRange":
            self.limits[namespace] = (*self.limits.get(namespace, ()), *(spec.limits or ()))
        elif kind == "ResourceQuota":
            self.with_quotas.add(namespace)
        else:
            pods = Sought(label_term(spec.selector, f"{place}.spec.selector"), (namespace,))
            allowed, name = (
                (entry.status or BudgetStatus()).disruptions_allowed,
                f"{namespace}/{name}",
            )
            self.budgets[name] = Budget(
                name, pods, allowed, spec.min_available, spec.max_unavailable
            )


def _affinity(spec: Details, place: str) -> Iterable[Selector]:
    if spec.node_affinity and spec.node_affinity.required:
        terms = node_terms(spec.node_affinity.required, f"{place}.spec.nodeAffinity.required")
        # The scheduler shows a volume's terms only the node's labels.
        yield tuple(tuple(item for item in term if item.key is not None) for term in terms)


def _zones(labels: dict[str, str]) -> Iterable[Selector]:
    """A node with no topology label at all passes, and one without an old name has the new."""
    unlabelled = term_of(Requirement(key, "absent") for key in _TOPOLOGY_LABELS)
    for key in _TOPOLOGY_LABELS:
        if key in labels:
            zones = frozenset(zone.strip() for zone in labels[key].split("__"))
            renamed = (
                Requirement(key, "absent"),
                Requirement(_CURRENT_NAMES.get(key, key), "in", zones),
            )
            yield (Requirement(key, "in", zones),), term_of(renamed), unlabelled
