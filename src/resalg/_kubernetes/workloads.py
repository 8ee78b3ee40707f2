"""A workload's manifest, and the pods that its controller and the API server make of it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from resalg._api.rules import AtMost
from resalg._api.task import Facts
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._kubernetes import admission
from resalg._kubernetes.catalog import Catalog, Claim, Ordinals, claim_of
from resalg._kubernetes.names import add_amounts
from resalg._kubernetes.objects import (
    NO_METADATA,
    NO_STATUS,
    Annotations,
    ClaimTemplate,
    Flag,
    FullItem,
    FullMetadata,
    Part,
    is_set,
    labels_in,
)
from resalg._kubernetes.pods import HASH_LABEL, Blueprint, Template
from resalg._kubernetes.quotas import usage_of
from resalg._kubernetes.requests import PodMeter
from resalg._readers.notes import Notes
from resalg._readers.sources import decoded

_JOB_UIDS = ("batch.kubernetes.io/controller-uid", "controller-uid")
# The labels that each kind's controller gives its pods, with a value that no running pod has.
_FRESH_LABELS = {
    "Pod": (),
    "ReplicaSet": (),
    "ReplicationController": (),
    "Deployment": (HASH_LABEL,),
    "StatefulSet": ("controller-revision-hash",),
    "DaemonSet": ("controller-revision-hash",),
    "Job": _JOB_UIDS,
    "CronJob": _JOB_UIDS,
}
KINDS = frozenset(_FRESH_LABELS)
_DAEMONS = [
    f"node.kubernetes.io/{key}:NoSchedule"
    for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
]
_GANG_LABELS = {
    "kueue.x-k8s.io/queue-name",
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.x-k8s.io/pod-group",
}
_MAX_COUNT = 2**31 - 1
MAX_ORDINALS = 10_000  # past this, a StatefulSet's pods are taken to be alike


class RollingUpdate(Part):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int | None = None


class Strategy(Part):
    type: str | None = None
    rolling_update: RollingUpdate | None = None


class ControllerSpec(Part):
    replicas: int | None = None
    parallelism: int | None = None
    completions: int | None = None
    completion_mode: str | None = None
    suspend: Flag = None
    paused: Flag = None
    template: FullItem | None = None
    job_template: Controller | None = None
    strategy: Strategy | None = None
    update_strategy: Strategy | None = None
    pod_management_policy: str | None = None
    ordinals: Ordinals | None = None
    volume_claim_templates: list[ClaimTemplate] | None = None


class Controller(Part):
    metadata: FullMetadata | None = None
    spec: ControllerSpec | None = None


_POD, _CONTROLLER = Decoder(FullItem), Decoder(Controller)
_ANY: Decoder[Any] = Decoder()


@dataclass(eq=False)
class Described:
    """One workload, with its pod as admission leaves it."""

    kind: str
    name: str
    namespace: str
    has_own_namespace: bool
    annotations: Annotations
    spec: ControllerSpec
    place: str  # its file, document and path
    template: Template
    catalog: Catalog
    _blueprints: dict[int | None, Blueprint] = field(default_factory=dict)

    @property
    def owner(self) -> tuple[str, str]:
        """What its pods are filed under, as `owner_key` gives it."""
        return self.namespace, f"{self.kind}/{self.name}"

    @property
    def label(self) -> str:
        return "/".join(self.owner)

    @property
    def first_ordinal(self) -> int:
        return (self.spec.ordinals or Ordinals()).start or 0

    def own_claims(self, ordinal: int | None) -> list[tuple[str | None, Claim]]:
        """Those of `volumeClaimTemplates`, which have names only for a particular ordinal."""
        found: list[tuple[str | None, Claim]] = []
        for item in self.spec.volume_claim_templates or ():
            name = f"{(item.metadata or NO_METADATA).name}-{self.name}-{ordinal}"
            found.append((None if ordinal is None else name, claim_of(item)))
        return found

    def amend(self, *, tolerations: Sequence[str] = (), notes: Sequence[str] = ()) -> None:
        """Its blueprints are made again, from the catalog as it is then."""
        self.template.tolerations += tolerations
        self.template.notes += notes
        self._blueprints.clear()

    def stated_replicas(self) -> int | None:
        spec = self.spec
        if self.kind == "Pod":
            return 1
        if self.kind not in ("Job", "CronJob"):
            return spec.replicas
        at_once = 1 if spec.parallelism is None else spec.parallelism
        in_all = at_once if spec.completions is None else spec.completions
        return 0 if is_set(spec.suspend) else min(at_once, in_all)

    def ordinal_labels(self, ordinal: int) -> dict[str, str]:
        if self.kind != "StatefulSet":
            return {"batch.kubernetes.io/job-completion-index": str(ordinal)}
        return {
            "apps.kubernetes.io/pod-index": str(ordinal),
            "statefulset.kubernetes.io/pod-name": f"{self.name}-{ordinal}",
        }

    def blueprint(self, ordinal: int | None = None) -> Blueprint:
        """Without an ordinal, a StatefulSet's pod is one more, with new claims."""
        if ordinal not in self._blueprints:
            template = self.template
            claims = self.own_claims(ordinal)
            labels = template.labels | ({} if ordinal is None else self.ordinal_labels(ordinal))
            made = replace(template, labels=labels, own_claims=claims).blueprint(self.catalog)
            self._blueprints[ordinal] = made
        return self._blueprints[ordinal]


@dataclass
class Manifest:
    """One workload, not yet read: it may refer to objects that come after it."""

    kind: str
    raw: Raw
    source: str  # its file and document
    path: str
    is_saved: bool = False  # in a snapshot, so the API server has accepted it

    def described(self, catalog: Catalog, notes: Notes, namespace: str = "default") -> Described:
        """`namespace` is for a workload that has none."""
        try:
            found = self._described(catalog, notes, namespace)
            found.blueprint()  # which is where a fault in its rules shows
        except INPUT_FAULTS as error:
            raise located(error, self.source) from None
        return found

    def _described(self, catalog: Catalog, notes: Notes, namespace: str) -> Described:
        metadata, pod, path, spec = self._parts()
        name = str(metadata.name or metadata.generate_name or "")
        if not name:
            raise ParseError(f"{self.path}.metadata.name is missing")
        if pod is None or pod.spec is None or not pod.spec.containers:
            raise ParseError(f"{path}.spec.containers is missing")
        self._check_counts(spec)
        namespace, own = str(metadata.namespace or namespace), pod.metadata or NO_METADATA
        owner = None if self.kind == "Pod" else f"{self.kind}/{name}"
        labels = labels_in(own.labels, f"{path}.metadata.labels")
        labels |= self._controllers_labels(namespace, name)
        template = Template(pod.spec, labels, namespace, owner, {}, f"{path}.spec", name)
        template.is_manifest = not self.is_saved
        # A claim template takes the place of the volume of its name.
        shadowed = {
            (item.metadata or NO_METADATA).name for item in spec.volume_claim_templates or ()
        }
        pod.spec.volumes = [
            v for v in pod.spec.volumes or () if v.name is None or v.name not in shadowed
        ]
        if _GANG_LABELS & {
            *labels,
            *labels_in(metadata.labels, f"{self.path}.metadata.labels"),
        } or (own.annotations and (own.annotations.gang or own.annotations.volcano_gang)):
            template.doubts.append("a gang or a queue")
        if namespace in catalog.selecting_namespaces:
            template.doubts.append(f"the node selector of the namespace {namespace}")
        if self.kind == "DaemonSet":
            _make_a_daemon(template)
        _admit(template, catalog, notes, metadata)
        for key in _misspelt_keys(decoded(_ANY, self.raw, self.path)):
            notes.add("a key that is no part of `resources` is ignored", f"{shown(key)} in {name}")
        return Described(
            self.kind,
            name,
            namespace,
            bool(metadata.namespace),
            metadata.annotations or Annotations(),
            spec,
            f"{self.source}: {self.path}",
            template,
            catalog,
        )

    def _controllers_labels(self, namespace: str, name: str) -> dict[str, str]:
        fresh = hashlib.sha256(f"{namespace}/{self.kind}/{name}".encode()).hexdigest()[:12]
        labels = dict.fromkeys(_FRESH_LABELS[self.kind], fresh)
        if self.kind in ("Job", "CronJob"):
            job = name if self.kind == "Job" else f"{name}-{fresh}"
            labels |= dict.fromkeys(("batch.kubernetes.io/job-name", "job-name"), job)
        return labels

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

    def _check_counts(self, spec: ControllerSpec) -> None:
        counts = (
            spec.replicas,
            spec.parallelism,
            spec.completions,
            (spec.ordinals or Ordinals()).start,
        )
        if not all(0 <= count <= _MAX_COUNT for count in counts if count is not None):
            raise ParseError(f"{self.path}.spec: a count of pods must be from 0 to {_MAX_COUNT:,}")


def _admit(template: Template, catalog: Catalog, notes: Notes, metadata: FullMetadata) -> None:
    spec, limits, meter = template.spec, catalog.limits_in(template.namespace), PodMeter()
    refusal = admission.apply_classes(template, catalog)
    for name in admission.drop_nulls(spec):
        template.doubts.append(f"a null limit of {name}, which some tools send as 0")
    try:
        admission.apply_defaults(spec, limits)
        requests = meter.requests(spec, NO_STATUS)
        admission.check_names(requests)
        template.refusal = refusal or next(admission.refusals(spec, requests, limits), None)
        template.usage = usage_of(spec, template.namespace, requests, meter)
        for name in admission.unlimited_devices(spec):
            template.doubts.append(f"a request for {name} without the equal limit that it needs")
    except INPUT_FAULTS as error:
        raise located(error, f"{template.place}: resources") from None
    template.amounts = add_amounts({}, requests, notes, metadata)


def _make_a_daemon(template: Template) -> None:
    template.facts = Facts(stays=True)
    template.tolerations += _DAEMONS
    if is_set(template.spec.host_network):
        template.tolerations.append("node.kubernetes.io/network-unavailable:NoSchedule")
    template.rules.append(AtMost(None, 1))


def _misspelt_keys(manifest: Any) -> list[str]:
    """In and beside `resources`, where a slip makes a pod look as if it needs nothing."""
    spec = manifest["spec"]
    while inner := spec.get("jobTemplate") or spec.get("template"):
        spec = (isinstance(inner, dict) and inner.get("spec")) or {}
    holders = [spec, *(spec.get("containers") or ()), *(spec.get("initContainers") or ())]
    found = [key for holder in holders for key in holder.get("resources") or ()]
    beside = ("resource", "resources", "requests", "limits")
    found = [key for key in found if key not in ("requests", "limits", "claims")]
    return found + [k for h in holders for k in h if k.lower() in beside and k != "resources"]
