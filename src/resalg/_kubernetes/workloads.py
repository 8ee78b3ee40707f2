"""Manifests: each workload's pod, as its controller and the API server would complete it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Raw
from msgspec.json import Decoder

from resalg._api.rules import AtMost
from resalg._api.task import Facts, Task
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.requirements import Requirement
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.names import add_amounts, is_kubernetes_name
from resalg._kubernetes.objects import (
    NO_METADATA,
    NO_STATUS,
    Flag,
    FullItem,
    FullMetadata,
    FullRequirements,
    FullSpec,
    Listed,
    Part,
    is_set,
    labels_in,
    namespace_of,
    texts_of,
)
from resalg._kubernetes.pods import HASH_LABEL, Template
from resalg._kubernetes.requests import PodMeter
from resalg._kubernetes.rules import all_of, tolerations_of
from resalg._readers.notes import Notes
from resalg._readers.sources import decoded

# The labels that each kind's controller gives its pods, with a value that no running pod has.
_FRESH_LABELS = {
    "Pod": (),
    "ReplicaSet": (),
    "ReplicationController": (),
    "Deployment": (HASH_LABEL,),
    "StatefulSet": ("controller-revision-hash",),
    "DaemonSet": ("controller-revision-hash",),
    "Job": ("batch.kubernetes.io/controller-uid", "controller-uid"),
    "CronJob": ("batch.kubernetes.io/controller-uid", "controller-uid"),
}
KINDS = frozenset(_FRESH_LABELS)
_EVERY_PODS = [f"node.kubernetes.io/{key}:NoExecute" for key in ("not-ready", "unreachable")]
_DAEMONS = [
    f"node.kubernetes.io/{key}:NoSchedule"
    for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
]


class ControllerSpec(Part):
    replicas: int | None = None
    parallelism: int | None = None
    completions: int | None = None
    suspend: Flag = None
    template: FullItem | None = None
    job_template: Controller | None = None
    volume_claim_templates: list[Part] | None = None


class Controller(Part):
    metadata: FullMetadata | None = None
    spec: ControllerSpec | None = None


class Described(NamedTuple):
    name: str
    task: Task
    replicas: int | None  # None for one on each node


_POD, _CONTROLLER = Decoder(FullItem), Decoder(Controller)


@dataclass
class Manifest:
    """One workload, not yet read: it may refer to objects that come after it."""

    kind: str
    raw: Raw
    source: str  # its file and document
    path: str

    def described(self, catalog: Catalog, notes: Notes) -> Described:
        try:
            return self._described(catalog, notes)
        except INPUT_FAULTS as error:
            raise located(error, self.source) from None

    def _described(self, catalog: Catalog, notes: Notes) -> Described:
        metadata, pod, path, controller = self._parts()
        name = str(metadata.name or metadata.generate_name or "")
        if not name:
            raise ParseError(f"{self.path}.metadata.name is missing")
        if pod is None or pod.spec is None or not pod.spec.containers:
            raise ParseError(f"{path}.spec.containers is missing")
        labels = labels_in((pod.metadata or NO_METADATA).labels, f"{path}.metadata.labels")
        namespace, owner = (
            namespace_of(metadata),
            None if self.kind == "Pod" else f"{self.kind}/{name}",
        )
        fresh = hashlib.sha256(f"{namespace}/{owner}".encode()).hexdigest()[:12]
        labels |= dict.fromkeys(_FRESH_LABELS[self.kind], fresh)
        if self.kind == "Job":
            labels |= dict.fromkeys(("batch.kubernetes.io/job-name", "job-name"), name)
        template = Template(pod.spec, labels, namespace, owner, {}, f"{path}.spec", name)
        unmodelled = _admit(template, catalog)
        if controller.volume_claim_templates:
            unmodelled += ["the claims of volumeClaimTemplates", "limits on attached volumes"]
        template.facts = Facts(unmodelled=tuple(unmodelled), stays=self.kind == "DaemonSet")
        if self.kind == "DaemonSet":
            _make_a_daemon(template)
        try:
            _default_requests(pod.spec, catalog, namespace)
            requests = PodMeter().requests(pod.spec, NO_STATUS)
            _check_names(requests)
        except INPUT_FAULTS as error:
            raise located(error, f"{path}.spec: resources") from None
        template.amounts = add_amounts({}, requests, notes, metadata)
        return Described(name, template.task(catalog), self._replicas(controller))

    def _parts(self) -> tuple[FullMetadata, FullItem | None, str, ControllerSpec]:
        """The workload's metadata, its pod with that one's path, and what says how many run."""
        if self.kind == "Pod":
            pod = decoded(_POD, self.raw, self.path)
            return pod.metadata or NO_METADATA, pod, self.path, ControllerSpec()
        controller = decoded(_CONTROLLER, self.raw, self.path)
        spec, path = controller.spec or ControllerSpec(), f"{self.path}.spec"
        if self.kind == "CronJob":
            job = (spec.job_template and spec.job_template.spec) or ControllerSpec()
            job.suspend, path = is_set(job.suspend) or spec.suspend, f"{path}.jobTemplate.spec"
            spec = job
        return controller.metadata or NO_METADATA, spec.template, f"{path}.template", spec

    def _replicas(self, spec: ControllerSpec) -> int | None:
        counts = [n for n in (spec.replicas, spec.parallelism, spec.completions) if n is not None]
        if not all(0 <= count < 2**31 for count in counts):
            raise ParseError(f"{self.path}.spec: a count of pods must be from 0 to {2**31 - 1:,}")
        if self.kind not in ("Job", "CronJob"):
            return (
                None if self.kind == "DaemonSet" else 1 if spec.replicas is None else spec.replicas
            )
        at_once = 1 if spec.parallelism is None else spec.parallelism
        return 0 if is_set(spec.suspend) else min([at_once, *counts])


def _admit(template: Template, catalog: Catalog) -> list[str]:
    """Add what admission would, and return what can't be known."""
    spec, unknown = template.spec, []
    template.tolerations += _EVERY_PODS
    if spec.node_name:
        template.required.append(Requirement(None, "in", frozenset([str(spec.node_name)])))
    if spec.priority is None:
        name = spec.priority_class_name
        spec.priority = catalog.priorities.get(name, 0) if name else catalog.default_priority
        if name and name not in catalog.priorities:
            unknown.append(f"the unlisted priority class {name}")
    if spec.runtime_class_name in catalog.runtimes:
        overhead, scheduling = catalog.runtimes[spec.runtime_class_name or ""]
        spec.overhead = spec.overhead or overhead.pod_fixed
        template.required += all_of(texts_of(scheduling.node_selector))
        template.tolerations += tolerations_of(scheduling.tolerations, "its runtime class")
    elif spec.runtime_class_name:
        unknown.append(f"the unlisted runtime class {spec.runtime_class_name}")
    return unknown


def _check_names(names: Iterable[str]) -> None:
    """As the API server does. Otherwise `mem: 1Gi` would count its bytes as MiB."""
    for name in names:
        if "/" not in name and not is_kubernetes_name(name):
            raise ParseError(
                f"Kubernetes has no resource {shown(name)}: write cpu, memory, ephemeral-storage, "
                "hugepages-SIZE or DOMAIN/NAME"
            )


def _make_a_daemon(template: Template) -> None:
    template.tolerations += _DAEMONS
    if is_set(template.spec.host_network):
        template.tolerations.append("node.kubernetes.io/network-unavailable:NoSchedule")
    template.rules.append(AtMost(None, 1))


def _default_requests(spec: FullSpec, catalog: Catalog, namespace: str) -> None:
    """A limit without a request is the request. Failing both, a LimitRange's default is."""
    defaults: Listed = {}
    for limit in catalog.limits.get(namespace, ()):
        if limit.type == "Container":
            sources = limit.min, limit.max, limit.default, limit.default_request
            defaults = {k: v for listed in sources for k, v in (listed or {}).items()} | defaults
    asked: set[str] = set()
    for container in (*(spec.containers or ()), *(spec.init_containers or ())):
        own = container.resources = container.resources or FullRequirements()
        asked.update(own.limits or (), own.requests or ())
        own.requests = defaults | (own.limits or {}) | (own.requests or {})
    if spec.resources:
        limits = {k: v for k, v in (spec.resources.limits or {}).items() if k not in asked}
        spec.resources.requests = limits | (spec.resources.requests or {})
