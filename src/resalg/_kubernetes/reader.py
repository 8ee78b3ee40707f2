"""Kubernetes nodes and pods, which may be spread over several documents."""

from collections import Counter
from collections.abc import Collection, Hashable
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from resalg._api.task import Facts, changed, facts_of
from resalg._core import Resources
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.omissions import Omission
from resalg._helpers.taints import CORDON
from resalg._helpers.wording import a_few
from resalg._kubernetes import catalog, devices, owners
from resalg._kubernetes.completeness import Contents
from resalg._kubernetes.documents import implied_kind, objects_in
from resalg._kubernetes.exact_bytes import BYTE_NAMES, bytes_in, is_odd, rounded_down
from resalg._kubernetes.known import KINDS, MODELLED, doubt_about, doubts_in, is_about_admission
from resalg._kubernetes.names import (
    FAILURE_TAINTS,
    GPU_MAKERS,
    MAX_AMOUNT,
    STANDARD_LABELS,
    add_amounts,
    resources_of,
)
from resalg._kubernetes.node_limits import SURELY_ATTACHED, NodeLimits
from resalg._kubernetes.objects import (
    NO_METADATA,
    NO_SPEC,
    NO_STATUS,
    NULL,
    AnyObject,
    FullItem,
    FullMetadata,
    FullSpec,
    Header,
    Item,
    Status,
    is_built_in,
    is_set,
    json_in,
    labels_in,
    parsed,
)
from resalg._kubernetes.owners import Owner, Owners
from resalg._kubernetes.platform import KubernetesPlatform
from resalg._kubernetes.pods import Blueprint, SavedPod, Template, likeness, with_doubts
from resalg._kubernetes.quantity import NANO, billionths
from resalg._kubernetes.quotas import usage_of
from resalg._kubernetes.requests import PodMeter
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.storage import SHARED_CLAIM, attachment_name
from resalg._kubernetes.successors import Successors
from resalg._kubernetes.workloads import Manifest
from resalg._ledger import attribute_text
from resalg._readers.documents import Document
from resalg._readers.loader import NOTHING, ONE_POD, AgentRecord, Loader, TaskRecord
from resalg._readers.notes import Notes
from resalg._readers.sources import decoded
from resalg._scheduler import set_conventions

_NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
_UNREACHABLE = FAILURE_TAINTS[0]
_MAY_BE_OVERSIZED = MAX_AMOUNT * NANO // 1000
_NO_ATTACH_LIMIT = 1000  # volumes, on a node that states none
_THOUSANDTHS = {name: Resources({name: 0.001}) for name in BYTE_NAMES.values()}


class SumsReader:
    """Adds up the pods on each node."""

    decoder: Decoder[Any] = Decoder(Item)

    def __init__(self, loader: Loader, ignored_kinds: Collection[str]) -> None:
        self.ignored_kinds = ignored_kinds
        self.loader, self.notes, self.meter = loader, loader.notes, PodMeter()
        self.nodes: dict[str, tuple[str, AgentRecord]] = {}  # with the place of each
        self.pods: dict[str, Any] = {}  # by node: their sum, or in a TasksReader a list
        self.source = ""
        self.has_anti_affinity = False
        self.contents, self.catalog = Contents(), catalog.Catalog()
        self.doubts: list[str] = []  # about the snapshot as a whole, once it is finished
        self.counted_pods: set[str] = set()  # in earlier documents, which may overlap

    def read(self, document: Document, file: str, is_only: bool) -> None:
        implied, self.source = implied_kind(document), f"{file}: {document.place}".rstrip(": ")
        outline, pods, kind = document.outline, [], None
        self.contents.has_pod_list |= implied == "Pod" or (not implied and outline.items == [])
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
                    self._read_pod(item, raw, path)
                if identity:
                    pods.append(identity)
            except INPUT_FAULTS as error:
                name = (item.metadata or NO_METADATA).name
                raise located(error, f"{path} ({shown(name)})") from None
        self.counted_pods.update(pods)
        if outline.items is not None:
            goes_on = isinstance(outline.metadata, dict) and outline.metadata.get("continue")
            listed, pages = implied or kind or "", self.contents.pages
            pages[listed] = file, not goes_on or pages.get(listed, ("", False))[1]

    def _decoded(self, raw: Raw, path: str, implied: str) -> tuple[str | None, Any]:
        """An object's kind, and the object if it is a node or a pod."""
        try:
            item = decoded(self.decoder, raw, path)
        except ParseError:
            if (kind := parsed(Header, raw, path).kind or implied) in ("", "Node", "Pod"):
                raise
            return kind, None
        found = item.kind or implied or _kind_by_content(item)
        return found, item if found in ("Node", "Pod") else None

    def read_other(self, kind: str | None, raw: Raw | None, path: str) -> None:
        self.contents.other_kinds.add(kind)
        if raw is None:
            return
        self.contents.serving += owners.serving(kind or "", raw, path)
        if kind == "Namespace":
            self.contents.namespaces.add(str(_metadata_in(raw, path).name))
        elif kind in devices.KINDS:
            self.catalog.read(kind, raw, path)
        elif KINDS.get(kind or "") is not MODELLED and not is_about_admission(kind or ""):
            self.notes.add("items that are neither nodes nor pods were skipped", shown(kind))

    def _read_pod(self, item: Any, raw: Raw, path: str) -> None:
        metadata = item.metadata or NO_METADATA
        spec, status = item.spec or NO_SPEC, item.status or NO_STATUS
        self.contents.has_pod_list = True
        self.contents.pod_namespaces.add(metadata.namespace)
        if spec.resource_claims:
            self.catalog.devices.are_claimed = True
        if status.phase not in ("Succeeded", "Failed"):
            self.keep_pod(metadata, spec, status, raw, path)

    def keep_pod(
        self, metadata: FullMetadata, spec: FullSpec, status: Status, raw: Raw, path: str
    ) -> None:
        if node := spec.node_name or status.nominated_node_name:
            if (use := self.pods.get(node := str(node))) is None:
                use = self.pods[node] = {"pods": 0}
            use["pods"] += NANO
            for name, amount in self.meter.requests(spec, status).items():
                use[name] = use.get(name, 0) + amount
                if amount > _MAY_BE_OVERSIZED:
                    add_amounts({}, {name: amount}, self.notes, metadata)  # for the warning

    def read_node(self, item: Item, path: str) -> None:
        metadata = item.metadata or NO_METADATA
        spec, status = item.spec or NO_SPEC, item.status or NO_STATUS
        if not metadata.name:
            raise ParseError("metadata.name is missing")
        if (name := str(metadata.name)) in self.nodes:
            raise ParseError("the node is listed twice")
        listed = status.allocatable or status.capacity or {}
        exact = {key: billionths(n) for key, n in listed.items()}
        amounts = add_amounts({}, exact, self.notes, metadata)
        self.catalog.node_bytes.totals[name] = bytes_in(exact)
        taints = [
            f"{attribute_text(taint.key)}={attribute_text(taint.value)}:{taint.effect}"
            if taint.value is not None
            else f"{attribute_text(taint.key)}:{taint.effect}"
            for taint in spec.taints or ()
            if taint.key and taint.effect in ("NoSchedule", "NoExecute", "PreferNoSchedule")
        ]
        unusable = None
        if any(c.type == "Ready" and not is_set(c.status) for c in status.read_conditions()):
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
        self.contents.check(self.nodes, self.pods, assume_empty)
        if not assume_empty:
            self.doubts += self.contents.doubts(bool(self.nodes))
        self.prepare()
        set_conventions(self.loader.cluster, ONE_POD, "gpus", GPU_MAKERS, self.omissions())
        for name, (place, record) in self.nodes.items():
            try:
                self.charge(record, self.pods.pop(name, ()))
                self.loader.add(record)
            except INPUT_FAULTS as error:
                raise located(error, place) from None
        self.note_strays()

    def prepare(self) -> None:
        """Called once all is read, and before any node is added."""

    def note_strays(self) -> None:
        """Pods on nodes that aren't listed change no listed node's sums."""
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
        amounts, sizes = add_amounts({}, pods or {}, Notes(), NO_METADATA), bytes_in(pods or {})
        for name in BYTE_NAMES.values():
            exact = self.catalog.node_bytes.charge(record.id, name, sizes.get(name, 0))
            if exact is not None and name in sizes:
                amounts[name] = exact
        record.use = self.counted_on(record, amounts)

    def counted_on(self, node: AgentRecord, amounts: dict[str, int]) -> Resources:
        """Leaves out what the node lacks, so that another maker's GPU isn't counted in `gpus`."""
        lacking = amounts.keys() - node.total.names()
        for name in sorted(lacking):
            if amounts[name]:
                self.loader.note_lacking(name, node.id)
        return resources_of({name: n for name, n in amounts.items() if name not in lacking})

    def platform(self) -> KubernetesPlatform:
        return KubernetesPlatform(True, Saved(self.catalog), doubts=tuple(self.doubts))


class TasksReader(SumsReader):
    """Keeps each pod as a task, and the objects that tasks refer to."""

    decoder = Decoder(FullItem)

    def __init__(self, loader: Loader, ignored_kinds: Collection[str]) -> None:
        super().__init__(loader, ignored_kinds)
        self.owners = Owners()
        self.contents.owners, self.most_containers = self.owners.samples, Counter[Owner]()
        self.daemon_sets: list[Manifest] = []
        self.templates: dict[Hashable, Template] = {}
        self.sources: dict[Template, str] = {}
        self.waiting: list[tuple[str, Template, str | None]] = []  # with the scheduler's message
        self.made: dict[Template, tuple[Blueprint, Resources]] = {}
        self.blueprints: dict[str, Blueprint] = {}  # by the name of each pod that has a node
        self.nominated: list[Template] = []
        self.pending: list[SavedPod] = []
        self.unready: dict[str, str] = {}
        self.marked_nodes: set[str] = set()
        self.priorities: dict[str, tuple[int, str | None]] = {}  # by class, as the pods show them
        self.roundings: dict[str, dict[str, int]] = {}  # by node and name: thousandths to add
        self.most_volumes = SURELY_ATTACHED  # on one node

    def read_other(self, kind: str | None, raw: Raw | None, path: str) -> None:
        super().read_other(kind, raw, path)
        self.catalog.saved.add(kind := kind or "")
        if raw is None:
            return
        if kind in catalog.KINDS and kind not in devices.KINDS:
            self.catalog.read(kind, raw, path)
        if kind in owners.KINDS:
            self._keep_workload(kind, raw, path)
        elif is_about_admission(kind) and (
            doubt := doubt_about(kind, "", raw, path, self.ignored_kinds)
        ):
            self.catalog.add_doubts(None, f"{kind}/{_metadata_in(raw, path).name}", [doubt])

    def _keep_workload(self, kind: str, raw: Raw, path: str) -> None:
        found = parsed(AnyObject, raw, path)
        if is_built_in(found.group) and (metadata := found.metadata):
            namespace = str(metadata.namespace or "default")
            self.owners.workloads[namespace, f"{kind}/{metadata.name}"] = bytes(raw)
            if kind == "DaemonSet":
                self.daemon_sets.append(Manifest(kind, raw.copy(), self.source, path, True))

    def read_node(self, item: Any, path: str) -> None:
        super().read_node(item, path)
        if item.metadata.is_marked_to_stay():
            self.marked_nodes.add(str(item.metadata.name))

    def keep_pod(
        self, metadata: FullMetadata, spec: FullSpec, status: Status, raw: Raw, path: str
    ) -> None:
        requests, nominated = self.meter.requests(spec, status), status.nominated_node_name
        namespace, owner = str(metadata.namespace or "default"), metadata.owner()
        name, is_terminating = f"{namespace}/{metadata.name}", bool(metadata.deletion_timestamp)
        stays = (owner or "").startswith(("DaemonSet/", "Node/"))
        stays |= bool(metadata.annotations and metadata.annotations.mirror)
        # A DaemonSet pins each pod to its node, which would make every one a template of its own.
        if stays and spec.node_name and b'"podA' not in bytes(spec.affinity):
            spec.affinity = NULL
        own_name = name if not spec.node_name and (nominated or not owner) else None
        key = namespace, bytes(metadata.labels), owner, (*requests.items(),), is_terminating, stays
        is_marked = metadata.is_marked_to_stay()
        template = self.templates.get(full_key := (key, likeness(spec), own_name, is_marked))
        if template is None:
            labels = labels_in(metadata.labels, "metadata.labels")
            amounts = add_amounts({}, requests, self.notes, metadata)
            template = Template(spec, labels, namespace, owner, amounts, f"{path}.spec", own_name)
            template.facts = Facts(is_terminating=is_terminating, stays=stays)
            template.usage = usage_of(spec, namespace, requests, self.meter)
            template.is_marked, template.is_bound = is_marked, bool(spec.node_name)
            template.sizes, template.sample = bytes_in(requests), bytes(raw)
            self._keep_a_sample((namespace, owner or f"Pod/{metadata.name}"), spec, template.sample)
            if spec.priority_class_name and spec.priority is not None:
                self.priorities[spec.priority_class_name] = spec.priority, spec.preemption_policy
            self.templates[full_key], self.sources[template] = template, self.source
        if spec.node_name:
            self.pods.setdefault(str(spec.node_name), []).append((name, template))
            if not status.is_ready():
                self.unready[name] = status.phase or "Running"
        elif not is_terminating:
            self.waiting.append((name, template, _schedulers_message(status)))
            if nominated:
                self.nominated.append(template)
                self.pods.setdefault(nominated, []).append((name, template))

    def _keep_a_sample(self, owner: Owner, spec: FullSpec, pod: bytes) -> None:
        if (count := len(spec.all_containers())) >= self.most_containers[owner]:
            self.owners.samples[owner], self.most_containers[owner] = pod, count

    def _doubt_shared_claims(self) -> None:
        """For the pods that wait. Who gets a claim is only worked out in a release or a loss."""
        waiting = [template for _, template, _ in self.waiting if template.spec.claim_names()]
        bound = (t for pods in self.pods.values() for _, t in pods if t.is_bound) if waiting else ()
        users = Counter((t.namespace, n) for t in (*waiting, *bound) for n in t.spec.claim_names())
        for template in set(waiting):
            blueprint, taken = self._made(template)
            if blueprint.storage and any(users[key] > 1 for key in blueprint.storage.exclusive):
                self.made[template] = with_doubts(blueprint, [SHARED_CLAIM]), taken

    def _made(self, template: Template) -> tuple[Blueprint, Resources]:
        if template not in self.made:
            try:
                if not template.is_bound:
                    template.doubts += doubts_in(json_in(template.sample or b""), "Pod")
                    template.amounts |= self.catalog.node_bytes.all_rounded(template.sizes)
                blueprint = template.blueprint(self.catalog)
            except INPUT_FAULTS as error:
                raise located(error, self.sources[template]) from None
            template.amounts |= blueprint.storage.attachments() if blueprint.storage else {}
            self.made[template] = blueprint, resources_of({"pods": 1000} | template.amounts)
        return self.made[template]

    def prepare(self) -> None:
        self.templates.clear()
        if "PriorityClass" not in self.catalog.saved:  # else a class that is missing was deleted
            self.catalog.priorities |= self.priorities
        labels = [record.attributes for _, record in self.nodes.values()]
        zones = ({each.get(key) for each in labels} - {None} for key in STANDARD_LABELS["zone"])
        self.catalog.has_several_zones = any(len(found) > 1 for found in zones)
        for name, (_, record) in self.nodes.items():
            self._count_bytes(name)
            limits = self.catalog.attach_limits.get(name, {})
            for driver in self.catalog.limited_drivers:
                most = limits.get(driver, _NO_ATTACH_LIMIT)
                record.total += Resources({attachment_name(driver): most})
        self._doubt_shared_claims()
        for name, template, message in self.waiting:
            self.pending.append(SavedPod(name, self._made(template)[0], None, message))
        for name in self.nodes:  # first, so that a pod's error isn't put down to its node
            for _, template in self.pods.get(name, ()):
                self._made(template)

    def _count_bytes(self, node: str) -> None:
        """Note by how much the node's use is above the sum of its pods', each rounded down."""
        templates = [template for _, template in self.pods.get(node, ())]
        for name in self.catalog.node_bytes.totals[node]:
            sizes = [template.sizes.get(name, 0) for template in templates]
            exact = self.catalog.node_bytes.charge(node, name, sum(sizes)) or 0
            if any(map(is_odd, set(sizes))):
                self.roundings.setdefault(node, {})[name] = exact - sum(map(rounded_down, sizes))

    def note_strays(self) -> None:
        if self.pods:  # they count in rules, budgets and their workloads' replicas
            nodes = a_few([*map(shown, self.pods)])
            self.doubts.append(f"pods are on nodes that weren't saved: {nodes}")

    def omissions(self) -> list[Omission]:
        return []

    def platform(self) -> KubernetesPlatform:
        described = (m.described(self.catalog, self.owners, Notes()) for m in self.daemon_sets)
        daemons = [item.blueprint().task for item in described]
        down, has_limits = {_NOT_READY, _UNREACHABLE}, "CSINode" in self.catalog.saved
        limits = NodeLimits(self.catalog.node_bytes, None if has_limits else self.most_volumes)
        for blueprint, _ in self.made.values():
            limits.expect(blueprint)
        saved = Saved(
            *(self.catalog, self.blueprints, self.pending),
            [self._made(template)[0].task for template in self.nominated],
            self.unready,
            {name for name, (_, node) in self.nodes.items() if down.intersection(node.taints)},
            self.marked_nodes,
            self.owners,
            Successors(self.catalog, self.owners, self.ignored_kinds),
            limits,
            self.contents.may_lack_budgets,
            self.ignored_kinds,
        )
        return KubernetesPlatform(True, saved, daemons, tuple(self.doubts))

    def charge(self, record: AgentRecord, pods: Any) -> None:
        record.tasks = tasks = []
        names, volumes = set(record.total.names()), 0
        roundings = self.roundings.get(record.id)
        for name, template in pods:
            blueprint, taken = self.made[template]
            task = blueprint.task
            if template.is_bound:
                self.blueprints[name] = blueprint
            else:
                task = changed(task, facts=facts_of(task)._replace(is_hold=True))
            if not names.issuperset(template.amounts):
                taken = self.counted_on(record, {"pods": 1000} | template.amounts)
            if roundings:
                taken = _rounded_up(taken, template, roundings)
            if blueprint.storage:
                volumes += blueprint.storage.attached.total()
            tasks.append(TaskRecord(name, task, taken))
        self.most_volumes = max(self.most_volumes, volumes)


def _rounded_up(taken: Resources, template: Template, roundings: dict[str, int]) -> Resources:
    """`roundings` counts down how many of a node's pods must still take a thousandth more."""
    for name, size in template.sizes.items():
        if roundings.get(name) and is_odd(size):
            roundings[name] -= 1
            taken += _THOUSANDTHS[name] if template.amounts[name] == rounded_down(size) else NOTHING
    return taken


def _metadata_in(raw: Raw, path: str) -> FullMetadata:
    return parsed(AnyObject, raw, path).metadata or NO_METADATA


def _schedulers_message(status: Status) -> str | None:
    return next((c.message for c in status.read_conditions() if c.type == "PodScheduled"), None)


def _kind_by_content(item: Item) -> str | None:
    if item.spec and (item.spec.containers is not None or item.spec.node_name):
        return "Pod"
    return "Node" if item.status and (item.status.allocatable or item.status.capacity) else None


def _identity(pod: Item) -> str | None:
    metadata, spec = pod.metadata or NO_METADATA, pod.spec or NO_SPEC
    return f"{metadata.namespace}/{metadata.name}/{spec.node_name}" if metadata.name else None
