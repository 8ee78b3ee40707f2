"""The objects that pods refer to: namespaces, volumes, classes, limit ranges, quotas, budgets."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Raw

from resalg._errors import INPUT_FAULTS, located
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.requirements import Requirement, Selector, term_of
from resalg._kubernetes import devices
from resalg._kubernetes.devices import Devices
from resalg._kubernetes.entries import (
    Details,
    Entry,
    EntryStatus,
    FailurePolicy,
    LimitRangeItem,
    RuntimeOverhead,
    Scheduling,
    ScopeSelector,
    Target,
    VolumeLimit,
)
from resalg._kubernetes.exact_bytes import NodeBytes
from resalg._kubernetes.known import LIMIT_TYPES, QUOTA_KEYS, QUOTA_SCOPES, doubts_in
from resalg._kubernetes.objects import (
    NO_METADATA,
    Annotations,
    ClaimSpec,
    ClaimTemplate,
    FullMetadata,
    Versioned,
    is_built_in,
    is_set,
    json_in,
    labels_in,
    parsed,
)
from resalg._kubernetes.pod_security import ENFORCE
from resalg._kubernetes.quantity import billionths
from resalg._kubernetes.quotas import Quota, quota_amounts
from resalg._kubernetes.rules import (
    LABEL_OPERATORS,
    Expression,
    label_term,
    node_terms,
    requirements_of,
)
from resalg._ledger import attribute_text
from resalg._scheduler import TaskSelector

SCALED_KINDS = frozenset({"Deployment", "StatefulSet", "ReplicaSet"})  # only their counts are read
KINDS = SCALED_KINDS | {
    *devices.KINDS,
    "CSIDriver",
    "CSINode",
    "HorizontalPodAutoscaler",
    "Job",
    "LimitRange",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "PriorityClass",
    "ResourceQuota",
    "RuntimeClass",
    "StorageClass",
}
_CURRENT_NAMES = {
    f"failure-domain.beta.kubernetes.io/{key}": f"topology.kubernetes.io/{key}"
    for key in ("zone", "region")
}
_TOPOLOGY_LABELS = (*_CURRENT_NAMES, *_CURRENT_NAMES.values())
_NODE_KEY = re.compile(r"(host|node)[^/]*$")  # as in kubernetes.io/hostname or topolvm.io/node
# The driver that has taken over from each old provisioner.
_DRIVERS = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
}
SHARED_MODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


class PersistentVolume(NamedTuple):
    selectors: tuple[Selector, ...]  # a node must match all of them
    is_local: bool
    names_its_node: bool
    class_name: str
    is_claimed: bool
    driver: str | None  # that attaches it to a node: "" if that isn't known, and None if none does
    access_modes: tuple[str, ...]


class Claim(NamedTuple):
    volume_name: str | None
    class_name: str | None  # None for the default class, and "" for no class
    access_modes: tuple[str, ...]
    size: int  # in billionths of a byte
    is_being_deleted: bool = False


def claim_of(item: ClaimTemplate | Entry) -> Claim:
    spec, metadata = item.spec or ClaimSpec(), item.metadata or NO_METADATA
    annotated = metadata.annotations and metadata.annotations.storage_class
    class_name = str(annotated) if annotated else spec.storage_class_name
    size = billionths(((spec.resources and spec.resources.requests) or {}).get("storage"))
    modes = tuple(spec.access_modes or ())
    return Claim(spec.volume_name, class_name, modes, size, bool(metadata.deletion_timestamp))


class StorageClass(NamedTuple):
    topologies: Selector  # empty if it may make a volume anywhere
    provisions: bool
    waits_for_a_pod: bool
    is_default: bool
    driver: str


class Autoscaler(NamedTuple):
    owner: str  # like Deployment/web
    least: int
    most: int


class DisruptionBudget(NamedTuple):
    name: str
    pods: TaskSelector
    least: int | str | None
    most_down: int | str | None
    lets_unready_go: bool
    # As its status says:
    allowed: int | None
    healthy: int | None
    expected: int | None


class Job(NamedTuple):
    retries: float  # how many more of its pods may be evicted
    waits_for_failure: bool  # it doesn't replace a pod that is only terminating


_DEFAULT_BACKOFF_LIMIT = 6
_SYSTEM_PRIORITIES: dict[str, tuple[int, str | None]] = {
    "system-cluster-critical": (2_000_000_000, None),
    "system-node-critical": (2_000_001_000, None),
}


@dataclass
class Catalog:
    """An object replaces an earlier one of its kind and name."""

    saved: set[str] = field(default_factory=set)  # the kinds of which the snapshot has any
    namespaces: dict[str, ReadOnly[str]] = field(default_factory=dict)
    selecting_namespaces: set[str] = field(default_factory=set)  # they add a node selector
    closing_namespaces: set[str] = field(default_factory=set)  # they are being deleted
    meshed_namespaces: set[str] = field(default_factory=set)  # they ask for a sidecar in each pod
    node_bytes: NodeBytes = field(default_factory=NodeBytes)
    has_several_zones: bool = False
    attach_limits: dict[str, dict[str, int]] = field(default_factory=dict)  # by node and driver
    limited_drivers: set[str] = field(default_factory=set)
    unattached_drivers: set[str] = field(default_factory=set)  # any node just mounts their volumes
    devices: Devices = field(default_factory=Devices)
    hooks: set[tuple[str, str]] = field(default_factory=set)  # kinds and names that Helm makes so
    # About every new pod: by its namespace, or None for any, and then by the object's label.
    doubts: dict[str | None, dict[str, list[str]]] = field(default_factory=dict)
    volumes: dict[str, PersistentVolume] = field(default_factory=dict)
    storage_classes: dict[str, StorageClass] = field(default_factory=dict)
    # The value and the preemption policy.
    priorities: dict[str, tuple[int, str | None]] = field(default_factory=_SYSTEM_PRIORITIES.copy)
    default_priority_class: str | None = None
    runtimes: dict[str, tuple[RuntimeOverhead, Scheduling]] = field(default_factory=dict)
    budgets: dict[str, DisruptionBudget] = field(default_factory=dict)
    # By namespace and name:
    claims: dict[tuple[str, str], Claim] = field(default_factory=dict)
    set_aside: dict[tuple[str, str], str] = field(default_factory=dict)  # a volume for the claim
    coming_claims: dict[tuple[str, str], Claim] = field(default_factory=dict)  # a StatefulSet's
    autoscalers: dict[tuple[str, str], Autoscaler] = field(default_factory=dict)
    # By namespace and a name like Job/backup:
    replicas: dict[tuple[str, str], int] = field(default_factory=dict)
    first_ordinals: dict[tuple[str, str], int] = field(default_factory=dict)
    parallel_sets: set[tuple[str, str]] = field(default_factory=set)
    jobs: dict[tuple[str, str], Job] = field(default_factory=dict)
    # By namespace, and then by name. The inner dicts are never changed, so copies share them.
    limits: dict[str, dict[str, list[LimitRangeItem]]] = field(default_factory=dict)
    quotas: dict[str, dict[str, Quota]] = field(default_factory=dict)

    def copy(self) -> Catalog:
        return Catalog(**{name: copy.copy(value) for name, value in vars(self).items()})

    def namespace_labels(self, namespace: str) -> ReadOnly[str]:
        if namespace not in self.namespaces:
            self.namespaces[namespace] = ReadOnly({"kubernetes.io/metadata.name": namespace})
        return self.namespaces[namespace]

    def limits_in(self, namespace: str) -> list[tuple[str, LimitRangeItem]]:
        """Each with the name of its LimitRange."""
        ranges = self.limits.get(namespace, {})
        return [(f"{namespace}/{name}", limit) for name in ranges for limit in ranges[name]]

    def has_policies_in(self, namespace: str) -> bool:
        """Whether admission could change or refuse a pod there, quotas and classes aside."""
        is_enforced = self.namespace_labels(namespace).get(ENFORCE, "privileged") != "privileged"
        return is_enforced or namespace in self.limits or namespace in self.closing_namespaces

    def doubts_in(self, namespace: str) -> list[str]:
        listed = self.doubts.get(None, {}) | self.doubts.get(namespace, {})
        return [f"{doubt}, in {label}" for label, doubts in listed.items() for doubt in doubts]

    def doubts_about_a_hook(self, kind: str, name: str | None) -> list[str]:
        """For an object that a pod needs."""
        is_a_hook = (kind, name) in self.hooks
        return [f"when Helm makes and deletes the {kind} {name}, which is a hook"] * is_a_hook

    def add_doubts(self, namespace: str | None, label: str, doubts: Iterable[str]) -> None:
        self.doubts[namespace] = self.doubts.get(namespace, {}) | {label: list(doubts)}

    def class_name_of(self, claim: Claim) -> str:
        """Its own, or else the last default class. It is empty if there is neither."""
        if claim.class_name is not None:
            return claim.class_name
        return ["", *(name for name, item in self.storage_classes.items() if item.is_default)][-1]

    def read(self, kind: str, raw: Raw, place: str, namespace: str = "default") -> None:
        """`namespace` is for an object that has none."""
        if not is_built_in(parsed(Versioned, raw, place).group):
            return
        if kind in devices.KINDS:
            self.devices.read(raw, place)
            return
        try:
            self._read(kind, raw, place, namespace)
        except INPUT_FAULTS as error:
            raise error if str(error).startswith(place) else located(error, place) from None

    def _read(self, kind: str, raw: Raw, place: str, namespace: str) -> None:
        entry = parsed(Entry, raw, place)
        metadata, spec = entry.metadata or NO_METADATA, entry.spec or Details()
        name, namespace = str(metadata.name), str(metadata.namespace or namespace)
        labels = labels_in(metadata.labels, f"{place}.metadata.labels")
        annotations, status = metadata.annotations or Annotations(), entry.status or EntryStatus()
        if kind in ("LimitRange", "ResourceQuota"):
            doubts = (*doubts_in(json_in(raw, place), kind), *_unknown_keys(spec))
            self.add_doubts(namespace, f"{kind}/{name}", doubts)
        if kind == "Namespace":
            self._read_namespace(name, labels, metadata)
        elif kind == "CSIDriver":
            self.unattached_drivers |= set() if spec.attach_required else {name}
        elif kind == "CSINode":
            counts = {d.name: (d.allocatable or VolumeLimit()).count for d in spec.drivers or ()}
            limits = {driver: max(n, 0) for driver, n in counts.items() if n is not None}
            self.attach_limits[name] = limits
            self.limited_drivers.update(limits)
        elif kind == "PersistentVolume":
            self.volumes[name] = _volume(spec, labels, place)
            if (claim := spec.claim_ref) and not claim.uid:
                self.set_aside[claim.namespace or "", claim.name or ""] = name
        elif kind == "PersistentVolumeClaim":
            if spec.volume_name or (namespace, name) not in self.claims:  # a manifest's is unbound
                self.claims[namespace, name] = claim_of(entry)
        elif kind == "StorageClass":
            self.storage_classes[name] = _storage_class(entry, annotations)
        elif kind == "PriorityClass":
            self.priorities[name] = entry.value, entry.preemption_policy
            if is_set(entry.global_default):
                self.default_priority_class = name
        elif kind == "RuntimeClass":
            overhead = entry.overhead or RuntimeOverhead()
            self.runtimes[name] = overhead, entry.scheduling or Scheduling()
        elif kind == "LimitRange":
            self.limits[namespace] = self.limits.get(namespace, {}) | {name: spec.limits or []}
        elif kind == "ResourceQuota":
            quota = _quota(spec, status, place)
            if before := self.quotas.get(namespace, {}).get(name):  # a manifest has no status
                quota = quota._replace(used=before.used | quota.used)
            self.quotas[namespace] = self.quotas.get(namespace, {}) | {name: quota}
        elif kind == "HorizontalPodAutoscaler":
            target = spec.scale_target_ref or Target()
            least = max(1 if spec.min_replicas is None else spec.min_replicas, 0)
            most = max(spec.max_replicas or 0, least)
            owner = f"{target.kind}/{target.name}"
            self.autoscalers[namespace, name] = Autoscaler(owner, least, most)
        elif kind == "PodDisruptionBudget":
            pods = TaskSelector(label_term(spec.selector, f"{place}.spec.selector"), (namespace,))
            name = f"{namespace}/{name}"
            self.budgets[name] = DisruptionBudget(
                *(name, pods, spec.min_available, spec.max_unavailable),
                spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
                *(status.disruptions_allowed, status.current_healthy, status.expected_pods),
            )
        elif kind == "Job":
            self.jobs[namespace, f"Job/{name}"] = _job(spec, status)
        else:
            self._read_counts((namespace, f"{kind}/{name}"), spec)

    def _read_namespace(self, name: str, labels: dict[str, str], metadata: FullMetadata) -> None:
        annotations = metadata.annotations or Annotations()
        # Applying a manifest leaves the labels that it doesn't mention.
        labels = {**self.namespace_labels(name), **labels, "kubernetes.io/metadata.name": name}
        self.namespaces[name] = ReadOnly(labels)
        if annotations.node_selector:
            self.selecting_namespaces.add(name)
        if metadata.deletion_timestamp:
            self.closing_namespaces.add(name)
        injection = labels.get("istio-injection"), annotations.mesh
        if "enabled" in injection or "istio.io/rev" in labels:
            self.meshed_namespaces.add(name)

    def _read_counts(self, owner: tuple[str, str], spec: Details) -> None:
        if spec.replicas is not None:
            self.replicas[owner] = max(spec.replicas, 0)
        if spec.ordinals and spec.ordinals.start:
            self.first_ordinals[owner] = spec.ordinals.start
        if spec.pod_management_policy == "Parallel":
            self.parallel_sets.add(owner)


def _volume(spec: Details, labels: dict[str, str], place: str) -> PersistentVolume:
    affinity: list[Selector] = []
    if spec.node_affinity and spec.node_affinity.required:
        terms = node_terms(spec.node_affinity.required, f"{place}.spec.nodeAffinity.required")
        # The scheduler shows a volume's terms only the node's labels.
        affinity = [tuple(tuple(item for item in term if item.key is not None) for term in terms)]
    keys = (item.key or "" for selector in affinity for term in selector for item in term)
    names_its_node = any(map(_NODE_KEY.search, keys))
    old_sources = spec.aws_elastic_block_store, spec.azure_disk, spec.gce_persistent_disk
    old = (name for name, source in zip(_DRIVERS.values(), old_sources, strict=True) if source)
    driver = spec.csi.driver if spec.csi else next(old, "")
    return PersistentVolume(
        (*affinity, *_zones(labels)),
        bool(spec.local or spec.host_path) or names_its_node,
        names_its_node,
        spec.storage_class_name or "",
        spec.claim_ref is not None,
        None if spec.local or spec.host_path or spec.nfs else driver,
        tuple(spec.access_modes or ()),
    )


def _unknown_keys(spec: Details) -> Iterator[str]:
    """Of a quota or a LimitRange."""
    selected = (spec.scope_selector or ScopeSelector()).match_expressions or ()
    scopes = [*(spec.scopes or ()), *(item.scope_name for item in selected)]
    unknown = [key for key in quota_amounts(spec.hard) if not QUOTA_KEYS.fullmatch(key)]
    unknown += [scope for scope in scopes if scope not in QUOTA_SCOPES]
    unknown += [limit.type for limit in spec.limits or () if limit.type not in LIMIT_TYPES]
    return (f"{key[:60]!r}, which isn't known" for key in unknown)


def _job(spec: Details, status: EntryStatus) -> Job:
    failed, each = status.failed or 0, spec.backoff_limit_per_index
    default = _DEFAULT_BACKOFF_LIMIT if each is None else math.inf
    retries = (default if spec.backoff_limit is None else spec.backoff_limit) - failed
    if each is not None and each <= failed:  # they may all have been one index's failures
        retries = 0
    # The first rule that matches decides, and one on exit codes may match an evicted pod too.
    for rule in reversed((spec.pod_failure_policy or FailurePolicy()).rules or ()):
        if any(item.type == "DisruptionTarget" for item in rule.on_pod_conditions or ()):
            retries = {"Ignore": math.inf, "Count": retries}.get(rule.action, 0)
        elif not rule.on_pod_conditions and rule.action.startswith("Fail"):
            retries = 0
    policy = spec.pod_replacement_policy or (spec.pod_failure_policy and "Failed")
    return Job(retries, policy == "Failed")


def _storage_class(entry: Entry, annotations: Annotations) -> StorageClass:
    topologies = tuple(
        term_of(
            Requirement(item.key, "in", frozenset(map(attribute_text, item.values)))
            for item in topology.match_label_expressions
        )
        for topology in entry.allowed_topologies or ()
        if topology.match_label_expressions
    )
    return StorageClass(
        topologies,
        entry.provisioner != "kubernetes.io/no-provisioner",
        entry.volume_binding_mode == "WaitForFirstConsumer",
        is_set(annotations.is_default) or is_set(annotations.was_default),
        _DRIVERS.get(entry.provisioner or "", entry.provisioner or ""),
    )


def _quota(spec: Details, status: EntryStatus, place: str) -> Quota:
    listed = [Expression(scope, "Exists") for scope in spec.scopes or ()]
    for scope in (spec.scope_selector or ScopeSelector()).match_expressions or ():
        listed.append(Expression(scope.scope_name, scope.operator, scope.values))
    scopes = tuple(requirements_of(listed, LABEL_OPERATORS, f"{place}.spec.scopeSelector"))
    try:
        return Quota(quota_amounts(spec.hard), quota_amounts(status.used), scopes)
    except INPUT_FAULTS as error:
        raise located(error, f"{place}.spec.hard") from None


def _zones(labels: dict[str, str]) -> Iterable[Selector]:
    """A node with no topology label at all passes, and one without an old name has the new."""
    unlabelled = term_of(Requirement(key, "absent") for key in _TOPOLOGY_LABELS)
    for key in _TOPOLOGY_LABELS:
        if key in labels:
            zones = frozenset(zone.strip() for zone in labels[key].split("__"))
            current = Requirement(_CURRENT_NAMES.get(key, key), "in", zones)
            renamed = term_of([Requirement(key, "absent"), current])
            yield (Requirement(key, "in", zones),), renamed, unlabelled
