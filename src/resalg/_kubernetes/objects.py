"""The fields of nodes and pods that matter here. What is Raw is decoded only when it is needed."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from resalg._ledger import attribute_text
from resalg._readers.sources import Decoded, decoded

Listed = dict[str, str | int | float | None]  # quantities, as Kubernetes writes them; null is 0
Text = str | int | float | bool  # YAML makes a number of what should have been quoted
Flag = bool | str | None  # and text of `yes`
NULL = Raw(b"null")


def is_set(flag: Flag) -> bool:
    return flag is True or (isinstance(flag, str) and flag.lower() in ("true", "yes", "on", "y"))


class Part(Struct, gc=False, rename="camel"):
    pass


# What sums need. One list may hold nodes and pods, with or without `kind`, so these fit both.


class Requirements(Part):
    requests: Listed | None = None


class Container(Part):
    """A container's spec, or its status."""

    name: Text = ""
    resources: Requirements | None = None
    allocated_resources: Listed | None = None
    restart_policy: str | None = None


class Condition(Part):
    type: str = ""
    status: str | bool = ""
    reason: str | None = None
    message: str | None = None


class Taint(Part):
    """Or a toleration."""

    key: Text | None = None
    value: Text | None = None
    effect: str | None = None
    operator: str | None = None
    toleration_seconds: int | None = None


class Metadata(Part):
    name: str | int | None = None
    namespace: str | int | None = None
    labels: Raw = NULL


class Spec(Part):
    node_name: str | int | None = None
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    resources: Requirements | None = None
    overhead: Listed | None = None
    unschedulable: Flag = None
    taints: list[Taint] | None = None
    resource_claims: list[Part] | None = None


class Status(Part):
    phase: str | None = None
    nominated_node_name: str | None = None
    resize: str | None = None
    container_statuses: list[Container] | None = None
    init_container_statuses: list[Container] | None = None
    resources: Requirements | None = None
    allocated_resources: Listed | None = None
    allocatable: Listed | None = None
    capacity: Listed | None = None
    conditions: Raw = NULL

    def read_conditions(self) -> list[Condition]:
        return decoded(_CONDITIONS, self.conditions, "status.conditions") or []

    def is_ready(self) -> bool:
        """A pod whose conditions weren't saved is taken to be, unless it has yet to start."""
        if self.phase == "Pending" or not _NOT_TRUE.search(bytes(self.conditions)):
            return self.phase != "Pending"
        return all(is_set(item.status) for item in self.read_conditions() if item.type == "Ready")


class Item(Part):
    kind: str | None = None
    metadata: Metadata | None = None
    spec: Spec | None = None
    status: Status | None = None


# What tasks need besides.


class Port(Part):
    container_port: int | None = None
    host_port: int | None = None
    protocol: str | None = None
    host_ip: str | None = field(default=None, name="hostIP")


class FullRequirements(Requirements):
    limits: Listed | None = None


class FullContainer(Container):
    resources: FullRequirements | None = None
    ports: list[Port] | None = None


class ClaimReference(Part):
    claim_name: str = ""


class ClaimSpec(Part):
    volume_name: str | None = None
    storage_class_name: str | None = None
    access_modes: list[str] | None = None
    resources: Requirements | None = None


class ClaimTemplate(Part):
    """Or a claim."""

    metadata: FullMetadata | None = None
    spec: ClaimSpec | None = None


class Ephemeral(Part):
    volume_claim_template: ClaimTemplate | None = None


class PodVolume(Part):
    name: Text | None = None
    persistent_volume_claim: ClaimReference | None = None
    empty_dir: Part | None = None
    host_path: Part | None = None
    ephemeral: Ephemeral | None = None


class Owner(Part):
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class Annotations(Part):
    mirror: Text | None = field(default=None, name="kubernetes.io/config.mirror")
    hook: Text | None = field(default=None, name="helm.sh/hook")
    mesh: Text | None = field(default=None, name="linkerd.io/inject")
    node_selector: Text | None = field(
        default=None, name="scheduler.alpha.kubernetes.io/node-selector"
    )
    storage_class: Text | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    is_default: Flag = field(default=None, name="storageclass.kubernetes.io/is-default-class")
    was_default: Flag = field(default=None, name="storageclass.beta.kubernetes.io/is-default-class")
    is_safe_to_evict: Text | None = field(
        default=None, name="cluster-autoscaler.kubernetes.io/safe-to-evict"
    )
    is_kept_from_scale_down: Text | None = field(
        default=None, name="cluster-autoscaler.kubernetes.io/scale-down-disabled"
    )
    is_not_to_disrupt: Text | None = field(default=None, name="karpenter.sh/do-not-disrupt")
    is_not_to_evict: Text | None = field(default=None, name="karpenter.sh/do-not-evict")


class FullMetadata(Metadata):
    generate_name: str | None = None
    owner_references: list[Owner] | None = None
    deletion_timestamp: str | None = None
    annotations: Annotations | None = None

    def owner(self) -> str | None:
        """A pod's controller, or for a Deployment's ReplicaSet the Deployment."""
        for owner in self.owner_references or ():
            if owner.controller:
                found = _HASH.search(self.labels) if owner.kind == "ReplicaSet" else None
                if found and owner.name.endswith(suffix := f"-{found[1].decode(errors='replace')}"):
                    return f"Deployment/{owner.name.removesuffix(suffix)}"
                return f"{owner.kind}/{owner.name}"
        return None

    def is_marked_to_stay(self) -> bool:
        """Whether a pod or a node asks an autoscaler of nodes to leave it alone."""
        if (marks := self.annotations) is None:
            return False
        # Karpenter also takes a length of time, for which it is then left alone.
        flags = marks.is_kept_from_scale_down, marks.is_not_to_disrupt, marks.is_not_to_evict
        return _is_off(marks.is_safe_to_evict) or any(flag and not _is_off(flag) for flag in flags)


class FullSpec(Spec):
    containers: list[FullContainer] | None = None  # type: ignore[assignment]
    init_containers: list[FullContainer] | None = None  # type: ignore[assignment]
    resources: FullRequirements | None = None
    node_selector: Raw = NULL
    affinity: Raw = NULL
    tolerations: Raw = NULL
    topology_spread_constraints: Raw = NULL
    host_network: Flag = None
    volumes: list[PodVolume] | None = None
    priority: int | None = None
    priority_class_name: str | None = None
    preemption_policy: str | None = None
    active_deadline_seconds: int | None = None
    runtime_class_name: str | None = None
    scheduler_name: str | None = None
    scheduling_gates: list[Part] | None = None

    def all_containers(self) -> list[FullContainer]:
        return [*(self.containers or ()), *(self.init_containers or ())]

    def host_ports(self) -> tuple[tuple[int, str, str | None], ...]:
        sidecars = [item for item in self.init_containers or () if item.restart_policy == "Always"]
        return tuple(
            (number, port.protocol or "TCP", port.host_ip)
            for container in (*(self.containers or ()), *sidecars)
            for port in container.ports or ()
            if (number := port.host_port or (is_set(self.host_network) and port.container_port))
        )

    def claim_names(self) -> tuple[str, ...]:
        references = [volume.persistent_volume_claim for volume in self.volumes or ()]
        return tuple([reference.claim_name for reference in references if reference])


class FullItem(Item):
    metadata: FullMetadata | None = None
    spec: FullSpec | None = None


class Header(Part):
    """Any object."""

    kind: str | None = None


class Versioned(Part):
    api_version: str | None = None

    @property
    def group(self) -> str:
        return (self.api_version or "").rpartition("/")[0]


class AnyObject(Versioned):
    kind: str | None = None
    metadata: FullMetadata | None = None


NO_METADATA, NO_SPEC, NO_STATUS = FullMetadata(), FullSpec(), Status()
_BUILT_IN_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates"),
        *("coordination", "discovery", "events", "flowcontrol.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage"),
    )
}
_HASH = re.compile(rb'"pod-template-hash"\s*:\s*"([^"]*)"')
_NOT_TRUE = re.compile(rb'"status"\s*:\s*(?![\s]|"True")')  # few pods need their conditions read
_LABELS: Decoder[dict[str, Text | None] | None] = Decoder(dict[str, Text | None] | None)
_CONDITIONS: Decoder[list[Condition] | None] = Decoder(list[Condition] | None)


def parsed(into: type[Decoded], raw: Raw | bytes, place: str) -> Decoded:
    return decoded(Decoder(into), raw, place)


def json_in(raw: Raw | bytes, place: str = "$") -> Any:
    return decoded(Decoder(), raw, place)


def texts_of(mapping: dict[str, Text | None] | None) -> dict[str, str]:
    return {key: attribute_text(text) for key, text in (mapping or {}).items() if text is not None}


def labels_in(raw: Raw | bytes, place: str) -> dict[str, str]:
    return texts_of(decoded(_LABELS, raw, place))


def _is_off(flag: Text | None) -> bool:
    return str(flag).lower() in ("false", "no", "off", "n")


def is_built_in(group: str) -> bool:
    """A custom kind's group must have a dot, and a few of those end in k8s.io too."""
    return "." not in group or group in _BUILT_IN_GROUPS
