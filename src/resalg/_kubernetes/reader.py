"""Kubernetes nodes and pods, which may be spread over several documents."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from resalg._api.building import TaskRecord, set_conventions
from resalg._api.internals import attribute_text, changed, facts_of
from resalg._api.task import Facts
from resalg._core import Resources
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.omissions import Omission
from resalg._helpers.taints import CORDON
from resalg._kubernetes import catalog
from resalg._kubernetes.admission import readmitted
from resalg._kubernetes.documents import implied_kind, objects_in
from resalg._kubernetes.names import FAILURE_TAINTS, GPU_MAKERS, add_amounts, resources_of
from resalg._kubernetes.objects import (
    HEADER,
    NO_METADATA,
    NO_SPEC,
    NO_STATUS,
    FullItem,
    FullMetadata,
    FullSpec,
    Item,
    Status,
    conditions_of,
    is_marked_to_stay,
    is_ready,
    is_set,
    labels_in,
    namespace_of,
)
from resalg._kubernetes.platform import KubernetesPlatform
from resalg._kubernetes.pods import (
    Blueprint,
    SavedPod,
    Template,
    likeness,
    owner_of,
    without_its_node,
)
from resalg._kubernetes.quantity import billionths
from resalg._kubernetes.quotas import usage_of
from resalg._kubernetes.requests import PodMeter
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.workloads import Manifest
from resalg._readers.documents import Document
from resalg._readers.loader import ONE_POD, AgentRecord, Loader
from resalg._readers.notes import Notes
from resalg._readers.sources import decoded

_NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
_UNREACHABLE = FAILURE_TAINTS[0]


class SumsReader:
    """Adds up the pods on each node."""

    decoder: Decoder[Any] = Decoder(Item)

    def __init__(self, loader: Loader) -> None:
        self.loader, self.notes, self.meter = loader, loader.notes, PodMeter()
        self.nodes: dict[str, tuple[str, AgentRecord]] = {}  # with the place of each
        self.pods: dict[str, Any] = {}  # by node: their sum, or in a TasksReader a list
        self.source = ""
        self.has_pod_list = self.has_anti_affinity = False
        self.counted_pods: set[str] = set()  # in earlier documents, which may overlap
        self.namespaces: set[str | int | None] = set()
        self.pod_names: set[str | int | None] = set()  # the first few
        self.other_kinds: set[str | None] = set()
        self.pages: dict[str, tuple[str, bool]] = {}  # by kind: a source, and if the last is here

    def read(self, document: Document, file: str, is_only: bool) -> None:
        implied, self.source = implied_kind(document), f"{file}: {document.place}".rstrip(": ")
        outline, pods, kind = document.outline, [], None
        self.has_pod_list |= implied == "Pod" or (not implied and outline.items == [])
        self.has_anti_affinity |= document.data.rfind(b'"podAntiAffinity"') >= 0
        if outline.items == [] and implied not in ("", "Pod", "Node"):
            self.read_other(implied, None, "")
        for path, raw in objects_in(document):
            kind, item = self._decoded(raw, path, implied)
            if item is None:
                self.read_other(kind, raw, path)
                continue
            try:
                if kind == "Node":
                    self.read_node(item, path)
                    continue
                identity = None if is_only else _identity(item)
                if identity not in self.counted_pods:
                    self._read_pod(item, path)
                if identity:
                    pods.append(identity)
            except INPUT_FAULTS as error:
                name = (item.metadata or NO_METADATA).name
                raise located(error, f"{path} ({shown(name)})") from None
        self.counted_pods.update(pods)
        if outline.items is not None:
            goes_on = isinstance(outline.metadata, dict) and outline.metadata.get("continue")
            listed = implied or kind or ""
            self.pages[listed] = file, not goes_on or self.pages.get(listed, ("", False))[1]

    def _decoded(self, raw: Raw, path: str, implied: str) -> tuple[str | None, Any]:
        """An object's kind, and the object if it is a node or a pod."""
        try:
            item = decoded(self.decoder, raw, path)
        except ParseError:
            if (kind := decoded(HEADER, raw, path).kind or implied) in ("", "Node", "Pod"):
                raise
            return kind, None
        found = item.kind or implied or _kind_by_content(item)
        return found, item if found in ("Node", "Pod") else None

    def read_other(self, kind: str | None, raw: Raw | None, path: str) -> None:
        self.other_kinds.add(kind)
        if raw is not None and kind not in catalog.KINDS and kind != "DaemonSet":
            self.notes.add("items that are neither nodes nor pods were skipped", shown(kind))

    def _read_pod(self, item: Any, path: str) -> None:
        spec, status, metadata = (
            item.spec or NO_SPEC,
            item.status or NO_STATUS,
            item.metadata or NO_METADATA,
        )
        self.has_pod_list = True
        self.namespaces.add(metadata.namespace)
        if len(self.pod_names) < 2:
            self.pod_names.add(metadata.name)
        if status.phase not in ("Succeeded", "Failed"):
            self.keep_pod(metadata, spec, status, path)

    def keep_pod(self, metadata: FullMetadata, spec: FullSpec, status: Status, path: str) -> None:
        if node := spec.node_name or status.nominated_node_name:
            if (use := self.pods.get(node := str(node))) is None:
                use = self.pods[node] = {"pods": 0}
            use["pods"] += 1000
            add_amounts(use, self.meter.requests(spec, status), self.notes, metadata)

    def read_node(self, item: Item, path: str) -> None:
        metadata, spec, status = (
            item.metadata or NO_METADATA,
            item.spec or NO_SPEC,
            item.status or NO_STATUS,
        )
        if not metadata.name:
            raise ParseError("metadata.name is missing")
        if (name := str(metadata.name)) in self.nodes:
            raise ParseError("the node is listed twice")
        listed = status.allocatable or status.capacity or {}
        amounts = add_amounts(
            {}, {key: billionths(n) for key, n in listed.items()}, self.notes, metadata
        )
        taints = [
            f"{attribute_text(taint.key)}={attribute_text(taint.value)}:{taint.effect}"
            if taint.value is not None
            else f"{attribute_text(taint.key)}:{taint.effect}"
            for taint in spec.taints or ()
            if taint.key and taint.effect in ("NoSchedule", "NoExecute", "PreferNoSchedule")
        ]
        unusable = None
        if any(c.type == "Ready" and not is_set(c.status) for c in conditions_of(status)):
            unusable = "not ready"
            taints += [] if _UNREACHABLE in taints else [_NOT_READY]
        if is_set(spec.unschedulable):
            unusable, taints = "cordoned", [*taints, CORDON]
        if not (amounts.get("pods") or unusable or self.loader.keeps_tasks):
            unusable = "allows no pods"
        labels = labels_in(metadata.labels, "metadata.labels")
        record = AgentRecord(name, resources_of(amounts), labels, taints=taints, unusable=unusable)
        self.nodes[name] = f"{self.source}: {path}", record

    def finish(self, assume_empty: bool) -> None:
        self._check_complete(assume_empty)
        self._note_gaps()
        set_conventions(self.loader.cluster, ONE_POD, "gpus", GPU_MAKERS, self.omissions())
        for name, (place, record) in self.nodes.items():
            try:
                self.charge(record, self.pods.pop(name, ()))
                self.loader.add(record)
            except INPUT_FAULTS as error:
                raise located(error, place) from None
        for name in self.pods:
            self.notes.add("pods on nodes that aren't listed were left out", shown(name))

    def omissions(self) -> list[Omission]:
        were_seen = {
            Omission.TASKS: bool(self.pods),
            Omission.APART_RULES: self.has_anti_affinity,
            Omission.TAINTED_AGENTS: any(record.taints for _, record in self.nodes.values()),
        }
        return [omission for omission, was_seen in were_seen.items() if was_seen]

    def charge(self, record: AgentRecord, pods: Any) -> None:
        record.use = self.counted_on(record, pods or {})

    def counted_on(self, node: AgentRecord, amounts: dict[str, int]) -> Resources:
        """Without what the node has none of, so another maker's GPU is none of its `gpus`."""
        lacking = amounts.keys() - node.total.names()
        for name in sorted(lacking):
            if amounts[name]:
                self.loader.note_lacking(name, node.id)
        return resources_of({name: n for name, n in amounts.items() if name not in lacking})

    def _check_complete(self, assume_empty: bool) -> None:
        if self.other_kinds and not (self.nodes or self.has_pod_list):
            kinds = ", ".join(sorted(shown(f"{kind}List") for kind in self.other_kinds))
            raise ParseError(f"expected nodes or pods, but there is only {kinds[:200]}")
        if self.pods and not self.nodes:
            raise ParseError("there are pods but no nodes: add `kubectl get nodes -o json`")
        if self.nodes and not (self.has_pod_list or assume_empty):
            raise ParseError(
                "there are nodes but no pod list, so they would look empty: add `kubectl get pods "
                "-A -o json`, or pass assume_empty (--assume-empty)"
            )

    def _note_gaps(self) -> None:
        for file, has_last_page in self.pages.values():
            if not has_last_page:
                self.notes.add("a list is only one page of a longer one", file)
        if len(self.pod_names) < 2 and self.namespaces <= {None, "default"}:
            return  # a single pod shows no pattern
        if not self.pods.keys() & self.nodes.keys():
            self.notes.add("no pod is bound to any listed node, so the cluster looks empty")
        if len(self.namespaces) == 1 and None not in self.namespaces:
            self.notes.add(
                "all pods come from one namespace, so others may be missing: save them with -A",
                shown(*self.namespaces),
            )
        elif "Event" in self.other_kinds and self.namespaces <= {"default", "kube-system"}:
            self.notes.add("this dump has only two namespaces: save it with --all-namespaces")


class TasksReader(SumsReader):
    """Keeps each pod as a task, and the objects that tasks refer to."""

    decoder = Decoder(FullItem)

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.catalog = catalog.Catalog()
        self.daemon_sets: list[Manifest] = []
        self.templates: dict[Hashable, Template] = {}
        self.sources: dict[Template, str] = {}
        self.waiting: list[tuple[str, Template, str | None]] = []  # with the scheduler's message
        self.made: dict[Template, tuple[Blueprint, Resources]] = {}
        self.blueprints: dict[str, Blueprint] = {}  # by the name of each pod that has a node
        self.has_nominations = False
        self.pending: list[SavedPod] = []
        self.unready: dict[str, str] = {}
        self.marked_nodes: set[str] = set()

    def read_other(self, kind: str | None, raw: Raw | None, path: str) -> None:
        super().read_other(kind, raw, path)
        self.catalog.saved.add(kind or "")
        if raw is not None and kind in catalog.KINDS:
            self.catalog.read(kind or "", raw, path)
        elif raw is not None and kind == "DaemonSet":
            self.daemon_sets.append(Manifest("DaemonSet", raw.copy(), self.source, path, True))

    def read_node(self, item: Any, path: str) -> None:
        super().read_node(item, path)
        if is_marked_to_stay(item.metadata):
            self.marked_nodes.add(str(item.metadata.name))

    def keep_pod(self, metadata: FullMetadata, spec: FullSpec, status: Status, path: str) -> None:
        requests, nominated = self.meter.requests(spec, status), status.nominated_node_name
        namespace, owner = namespace_of(metadata), owner_of(metadata)
        name, is_terminating = f"{namespace}/{metadata.name}", bool(metadata.deletion_timestamp)
        stays = (owner or "").startswith(("DaemonSet/", "Node/"))
        stays |= bool(metadata.annotations and metadata.annotations.mirror)
        if stays and spec.node_name:
            spec.affinity = without_its_node(spec.affinity)
        own_name = name if not spec.node_name and (nominated or not owner) else None
        key = namespace, bytes(metadata.labels), owner, (*requests.items(),), is_terminating, stays
        is_marked = is_marked_to_stay(metadata)
        template = self.templates.get(full_key := (key, likeness(spec), own_name, is_marked))
        if template is None:
            labels = labels_in(metadata.labels, "metadata.labels")
            template = Template(
                spec,
                labels,
                namespace,
                owner,
                add_amounts({}, requests, self.notes, metadata),
                f"{path}.spec",
                own_name,
            )
            template.facts = Facts(is_terminating=is_terminating, stays=stays)
            template.usage = usage_of(spec, namespace, requests, self.meter)
            template.is_marked = is_marked
            if spec.priority_class_name and spec.priority is not None:  # its class may be unsaved
                known = spec.priority, spec.preemption_policy
                self.catalog.priorities.setdefault(spec.priority_class_name, known)
            self.templates[full_key], self.sources[template] = template, self.source
        if spec.node_name:
            self.pods.setdefault(str(spec.node_name), []).append((name, template))
            if not is_ready(status):
                self.unready[name] = status.phase or "Running"
        elif not is_terminating:
            self.waiting.append((name, template, _schedulers_message(status)))
            if nominated:
                self.has_nominations = True
                self.pods.setdefault(nominated, []).append((name, template))

    def _made(self, template: Template) -> tuple[Blueprint, Resources]:
        if template not in self.made:
            try:
                blueprint = template.blueprint(self.catalog)
                blueprint.successor = readmitted(template, self.catalog)
            except INPUT_FAULTS as error:
                raise located(error, self.sources[template]) from None
            self.made[template] = blueprint, resources_of({"pods": 1000} | template.amounts)
        return self.made[template]

    def finish(self, assume_empty: bool) -> None:
        self.templates.clear()
        self.pending = [
            SavedPod(name, self._made(template)[0], None, message)
            for name, template, message in self.waiting
        ]
        for name in self.nodes:  # first, so that a pod's error isn't put down to its node
            for _, template in self.pods.get(name, ()):
                self._made(template)
        super().finish(assume_empty)

    def omissions(self) -> list[Omission]:
        return []

    def platform(self) -> KubernetesPlatform:
        described = (item.described(self.catalog, Notes()) for item in self.daemon_sets)
        daemons = [item.blueprint().task for item in described]
        down = {_NOT_READY, _UNREACHABLE}
        saved = Saved(
            *(self.catalog, self.blueprints, self.pending, self.has_nominations, self.unready),
            [name for name, (_, node) in self.nodes.items() if down.intersection(node.taints)],
            self.marked_nodes,
        )
        return KubernetesPlatform(True, saved, daemons)

    def charge(self, record: AgentRecord, pods: Any) -> None:
        record.tasks = tasks = []
        names = set(record.total.names())
        for name, template in pods:
            blueprint, taken = self._made(template)
            task = blueprint.task
            if template.spec.node_name:
                self.blueprints[name] = blueprint
            else:
                task = changed(task, facts=facts_of(task)._replace(is_hold=True))
            if not names.issuperset(template.amounts):
                taken = self.counted_on(record, {"pods": 1000} | template.amounts)
            tasks.append(TaskRecord(name, task, taken))


def _schedulers_message(status: Status) -> str | None:
    return next((c.message for c in conditions_of(status) if c.type == "PodScheduled"), None)


def _kind_by_content(item: Item) -> str | None:
    if item.spec and (item.spec.containers is not None or item.spec.node_name):
        return "Pod"
    return "Node" if item.status and (item.status.allocatable or item.status.capacity) else None


def _identity(pod: Item) -> str | None:
    metadata, spec = pod.metadata or NO_METADATA, pod.spec or NO_SPEC
    return f"{metadata.namespace}/{metadata.name}/{spec.node_name}" if metadata.name else None
