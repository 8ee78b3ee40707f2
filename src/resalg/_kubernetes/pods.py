"""A pod as a Task. The Task is made once for all the pods that are alike."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from msgspec import Raw

from resalg._api.internals import task_with_facts
from resalg._api.rules import HostPort, Rule
from resalg._api.task import Facts, Task
from resalg._errors import INPUT_FAULTS, located
from resalg._helpers.requirements import Requirement, Selector
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.names import request_of
from resalg._kubernetes.objects import NULL, FullMetadata, FullSpec, is_set, labels_in
from resalg._kubernetes.rules import (
    AFFINITY,
    TOLERATIONS,
    Affinity,
    all_of,
    rules_between_pods,
    tolerations_of,
    where_of,
)
from resalg._readers.sources import decoded

HASH_LABEL = "pod-template-hash"
_HASH = re.compile(rb'"pod-template-hash"\s*:\s*"([^"]*)"')


@dataclass(slots=True, eq=False)
class Template:
    spec: FullSpec
    labels: dict[str, str]
    namespace: str
    owner: str | None  # like Deployment/web
    amounts: dict[str, int]  # thousandths, by our names
    place: str  # of the spec
    name: str | None = None
    facts: Facts = field(default_factory=Facts)
    # What admission adds to a manifest:
    required: list[Requirement] = field(default_factory=list)
    tolerations: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    def task(self, catalog: Catalog) -> Task:
        spec, place = self.spec, self.place
        affinity = decoded(AFFINITY, spec.affinity, f"{place}.affinity") or Affinity()
        required = all_of(labels_in(spec.node_selector, f"{place}.nodeSelector")) + self.required
        listed = decoded(TOLERATIONS, spec.tolerations, f"{place}.tolerations")
        tolerations = tolerations_of(listed, f"{place}.tolerations") + self.tolerations
        where, constraints = where_of(affinity, required, place), spec.topology_spread_constraints
        rules = [*rules_between_pods(affinity, constraints, self.labels, self.namespace, place)]
        try:
            rules += [HostPort(*port) for port in host_ports(spec)] + self.rules
            return task_with_facts(
                request_of(self.amounts),
                self._facts(catalog),
                name=self.name,
                labels=self.labels,
                namespace=self.namespace,
                owner=self.owner,
                priority=spec.priority or 0,
                where=where,
                tolerate=tolerations,
                rules=rules,
            )
        except INPUT_FAULTS as error:
            raise located(error, place) from None

    def _facts(self, catalog: Catalog) -> Facts:
        selectors: list[Selector] = []
        unmodelled, is_local = [*self.facts.unmodelled, *self._unmodelled(catalog)], False
        for name in claims(self.spec):
            claim = catalog.claims.get((self.namespace, name))
            volume = catalog.volumes.get(claim.volume_name or "") if claim else None
            unmodelled.append("limits on attached volumes")
            if volume:
                selectors += volume.selectors
                is_local |= volume.is_local
            else:
                state = "unbound" if claim and not claim.volume_name else "unlisted"
                unmodelled.append(f"the {state} claim {self.namespace}/{name}, or its volume")
            if claim and {"ReadWriteOnce", "ReadWriteOncePod"} & set(claim.access_modes or ()):
                unmodelled.append("that a ReadWriteOnce claim serves one node at a time")
        return self.facts._replace(
            volumes=tuple(selectors),
            namespace_labels=catalog.namespace_labels(self.namespace),
            has_local_data=is_local or has_local_data(self.spec),
            unmodelled=tuple(dict.fromkeys(unmodelled)),
        )

    def _unmodelled(self, catalog: Catalog) -> Iterator[str]:
        spec = self.spec
        if spec.scheduler_name not in (None, "", "default-scheduler"):
            yield f"another scheduler, {spec.scheduler_name}"
        if spec.scheduling_gates:
            yield "scheduling gates"
        if spec.resource_claims:
            yield "resource claims"
        if any(volume.ephemeral for volume in spec.volumes or ()):
            yield "the unbound claim of an ephemeral volume"
        if self.namespace in catalog.with_quotas:
            yield f"the resource quota of the namespace {self.namespace}"


def host_ports(spec: FullSpec) -> tuple[tuple[int, str, str | None], ...]:
    sidecars = [item for item in spec.init_containers or () if item.restart_policy == "Always"]
    return tuple(
        (number, port.protocol or "TCP", port.host_ip)
        for container in (*(spec.containers or ()), *sidecars)
        for port in container.ports or ()
        if (number := port.host_port or (is_set(spec.host_network) and port.container_port))
    )


def claims(spec: FullSpec) -> tuple[str, ...]:
    references = [volume.persistent_volume_claim for volume in spec.volumes or ()]
    return tuple([reference.claim_name for reference in references if reference])


def has_local_data(spec: FullSpec) -> bool:
    return any(volume.empty_dir or volume.host_path for volume in spec.volumes or ())


def owner_of(metadata: FullMetadata) -> str | None:
    """The controller, or for a Deployment's ReplicaSet the Deployment."""
    for owner in metadata.owner_references or ():
        if owner.controller is not False:
            found = _HASH.search(metadata.labels) if owner.kind == "ReplicaSet" else None
            if found and owner.name.endswith(suffix := f"-{found[1].decode(errors='replace')}"):
                return f"Deployment/{owner.name.removesuffix(suffix)}"
            return f"{owner.kind}/{owner.name}"
    return None


def without_its_node(affinity: Raw) -> Raw:
    """A DaemonSet pins each pod to its node, which would make every one a template of its own."""
    return affinity if b'"podA' in bytes(affinity) else NULL


def likeness(spec: FullSpec) -> Hashable:
    """All that a Task depends on in a pod's spec, but for its requests."""
    return (
        *map(bytes, (spec.node_selector, spec.affinity, spec.tolerations)),
        *(bytes(spec.topology_spread_constraints), spec.priority, spec.scheduler_name),
        *(bool(spec.scheduling_gates), bool(spec.resource_claims), host_ports(spec)),
        *(claims(spec), has_local_data(spec), any(v.ephemeral for v in spec.volumes or ())),
    )
