"""A workload's manifest, and the pods that its controller and the API server make of it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import Raw

from resalg._api.rules import AtMost
from resalg._api.task import Facts, Task
from resalg._errors import INPUT_FAULTS, ParseError, located
from resalg._kubernetes import admission, sidecars
from resalg._kubernetes.catalog import Catalog, Claim, claim_of
from resalg._kubernetes.entries import Ordinals
from resalg._kubernetes.known import Json, doubts_in
from resalg._kubernetes.objects import (
    NO_METADATA,
    ClaimTemplate,
    Flag,
    FullItem,
    FullMetadata,
    FullSpec,
    Part,
    is_set,
    json_in,
    labels_in,
    parsed,
)
from resalg._kubernetes.owners import Owners, with_containers
from resalg._kubernetes.pods import Blueprint, Template
from resalg._readers.notes import Notes

_JOB_UIDS = ("batch.kubernetes.io/controller-uid", "controller-uid")
# The labels that each kind's controller gives its pods, with a value that no running pod has.
_FRESH_LABELS = {
    "Pod": (),
    "ReplicaSet": (),
    "ReplicationController": (),
    "Deployment": ("pod-template-hash",),
    "StatefulSet": ("controller-revision-hash",),
    "DaemonSet": ("controller-revision-hash",),
    "Job": _JOB_UIDS,
    "CronJob": _JOB_UIDS,
}
KINDS = frozenset(_FRESH_LABELS)
_GROUPS = {"Pod": "", "ReplicationController": "", "Job": "batch", "CronJob": "batch"}
_DAEMONS = [
    f"node.kubernetes.io/{key}:NoSchedule"
    for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
]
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
    job_template: ControllerObject | None = None
    strategy: Strategy | None = None
    update_strategy: Strategy | None = None
    pod_management_policy: str | None = None
    ordinals: Ordinals | None = None
    volume_claim_templates: list[ClaimTemplate] | None = None


class ControllerObject(Part):
    metadata: FullMetadata | None = None
    spec: ControllerSpec | None = None


@dataclass(eq=False)
class Described:
    """One workload, with its pod as admission leaves it."""

    kind: str
    name: str
    metadata: FullMetadata
    spec: ControllerSpec
    place: str  # its file, document and path
    template: Template
    written: Json  # its pod's template, as the manifest has it
    whole_spec: Json  # likewise, the workload's
    catalog: Catalog
    _blueprints: dict[int | None, Blueprint] = field(default_factory=dict)

    @property
    def namespace(self) -> str:
        return self.template.namespace

    @property
    def owner(self) -> tuple[str, str]:
        """What its pods are filed under, as `owner_key` gives it."""
        return self.namespace, f"{self.kind}/{self.name}"

    @property
    def label(self) -> str:
        return "/".join(self.owner)

    @property
    def group(self) -> str:
        return _GROUPS.get(self.kind, "apps")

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

    def amend(self, *, tolerations: Sequence[str] = (), refusal: str | None = None) -> None:
        """Its blueprints are made again, from the catalog as it is then."""
        self.template.tolerations += tolerations
        self.template.refusal = self.template.refusal or refusal
        self._blueprints.clear()

    def join_revision_of(self, pod: Task) -> None:
        """Its new pods are of the same version as this old one."""
        keys = (key for key in _FRESH_LABELS[self.kind] if key in pod.labels)
        self.template.labels |= {key: pod.labels[key] for key in keys}
        self.amend()

    def stated_replicas(self) -> int | None:
        spec = self.spec
        if self.kind == "Pod":
            return 1
        if self.kind not in ("Job", "CronJob"):
            return spec.replicas
        at_once = 1 if spec.parallelism is None else spec.parallelism
        in_all = at_once if spec.completions is None else spec.completions
        return 0 if is_set(spec.suspend) else min(at_once, in_all)

    def ordinal_labels(self, ordinal: int | None) -> dict[str, str]:
        if ordinal is None:
            return {}
        if self.kind != "StatefulSet":
            return {"batch.kubernetes.io/job-completion-index": str(ordinal)}
        return {
            "apps.kubernetes.io/pod-index": str(ordinal),
            "statefulset.kubernetes.io/pod-name": f"{self.name}-{ordinal}",
        }

    def blueprint(self, ordinal: int | None = None) -> Blueprint:
        """Without an ordinal, a StatefulSet's pod is one more, with new claims."""
        if ordinal not in self._blueprints:
            labels = self.template.labels | self.ordinal_labels(ordinal)
            template = replace(self.template, labels=labels, own_claims=self.own_claims(ordinal))
            self._blueprints[ordinal] = template.blueprint(self.catalog)
        return self._blueprints[ordinal]


@dataclass
class Manifest:
    """One workload, not yet read: it may refer to objects that come after it."""

    kind: str
    raw: Raw
    source: str  # its file and document
    path: str
    is_saved: bool = False  # in a snapshot, so the API server has accepted it

    def described(
        self, catalog: Catalog, owners: Owners, notes: Notes, namespace: str = "default"
    ) -> Described:
        """`namespace` is for a workload that has none."""
        try:
            found = self._described(catalog, owners, notes, namespace)
            found.blueprint()  # which is where a fault in its rules shows
        except INPUT_FAULTS as error:
            raise located(error, self.source) from None
        return found

    def _described(
        self, catalog: Catalog, owners: Owners, notes: Notes, namespace: str
    ) -> Described:
        metadata, pod, path, spec = self._parts()
        name = str(metadata.name or metadata.generate_name or "")
        if not name:
            raise ParseError(f"{self.path}.metadata.name is missing")
        if pod is None or pod.spec is None or not pod.spec.containers:
            raise ParseError(f"{path}.spec.containers is missing")
        first = (spec.ordinals or Ordinals()).start
        counts = filter(None, (spec.replicas, spec.parallelism, spec.completions, first))
        if not all(0 <= count <= _MAX_COUNT for count in counts):
            raise ParseError(f"{self.path}.spec: a count of pods must be from 0 to {_MAX_COUNT:,}")
        namespace, own = str(metadata.namespace or namespace), pod.metadata or NO_METADATA
        owner = None if self.kind == "Pod" else f"{self.kind}/{name}"
        labels = labels_in(own.labels, f"{path}.metadata.labels")
        labels |= self._controllers_labels(namespace, name)
        manifest = json_in(self.raw, self.path)
        written = stored = _pod_in(manifest, self.kind)
        injected = owners.injected((namespace, f"{self.kind}/{name}"), written)
        if injected and not sidecars.refuses_the_mesh(written):
            stored = written | {"spec": with_containers(written["spec"], injected)}
            pod.spec = parsed(FullSpec, msgspec.json.encode(stored["spec"]), f"{path}.spec")
        template = Template(pod.spec, labels, namespace, owner, {}, f"{path}.spec", name)
        template.is_manifest, template.doubts = not self.is_saved, [*doubts_in(manifest, self.kind)]
        if sidecars.lacks_a_sidecar(stored, namespace in catalog.meshed_namespaces):
            template.doubts.append(sidecars.UNSEEN)
        # A claim template takes the place of the volume of its name.
        claims = spec.volume_claim_templates or ()
        shadowed = {(item.metadata or NO_METADATA).name for item in claims} - {None}
        pod.spec.volumes = [item for item in pod.spec.volumes or () if item.name not in shadowed]
        if namespace in catalog.selecting_namespaces:
            template.doubts.append(f"the node selector of the namespace {namespace}")
        if self.kind == "DaemonSet":
            _make_a_daemon(template)
        admission.admit(template, stored, catalog, notes, metadata)
        place, whole_spec = f"{self.source}: {self.path}", manifest.get("spec") or {}
        return Described(
            self.kind, name, metadata, spec, place, template, written, whole_spec, catalog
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
            pod = parsed(FullItem, self.raw, self.path)
            return pod.metadata or NO_METADATA, pod, self.path, ControllerSpec()
        controller = parsed(ControllerObject, self.raw, self.path)
        spec, path = controller.spec or ControllerSpec(), f"{self.path}.spec"
        if self.kind == "CronJob":
            job = (spec.job_template and spec.job_template.spec) or ControllerSpec()
            job.suspend, path = is_set(job.suspend) or spec.suspend, f"{path}.jobTemplate.spec"
            spec = job
        return controller.metadata or NO_METADATA, spec.template, f"{path}.template", spec


def _make_a_daemon(template: Template) -> None:
    template.facts = Facts(stays=True)
    template.tolerations += _DAEMONS
    if is_set(template.spec.host_network):
        template.tolerations.append("node.kubernetes.io/network-unavailable:NoSchedule")
    template.rules.append(AtMost(None, 1))


def _pod_in(manifest: Json, kind: str) -> Json:
    """For one that has been decoded by its types, and so has the right shape."""
    holder = manifest["spec"]["jobTemplate"] if kind == "CronJob" else manifest
    return holder if kind == "Pod" else holder["spec"]["template"]
