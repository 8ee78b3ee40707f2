"""A pod as a Task. The Task is made once for all the pods that are alike."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from resalg._api.rules import Apart, HostPort, Rule
from resalg._api.task import Facts, Task, changed, facts_of, task_of
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.requirements import Requirement
from resalg._kubernetes.catalog import Catalog, Claim, claim_of
from resalg._kubernetes.names import UNREACHABLE, request_of
from resalg._kubernetes.objects import ClaimTemplate, FullRequirements, FullSpec, labels_in
from resalg._kubernetes.quotas import Usage
from resalg._kubernetes.rules import (
    AFFINITY,
    TOLERATIONS,
    Affinity,
    all_of,
    rules_between_pods,
    tolerations_of,
    where_of,
)
from resalg._kubernetes.storage import Storage
from resalg._ledger import Running
from resalg._readers.sources import decoded


@dataclass(slots=True, eq=False)
class Blueprint:
    """All that a controller and the scheduler need in order to start some pod."""

    task: Task
    usage: Usage | None = None
    refusal: str | None = None  # why the API server won't make it
    storage: Storage | None = None  # None if it has no claims
    doubts: tuple[str, ...] = ()  # of a running pod, only its successor has them all
    sizes: Mapping[str, int] = field(default_factory=dict)  # in bytes, of mem and disk
    is_gated: bool = False
    has_known_priority: bool = True
    is_marked: bool = False  # not to be evicted
    outlasts_its_node: bool = False  # it tolerates an unreachable one for good
    sample: bytes | None = None  # one such saved pod, as JSON
    harm: str | None = None  # of a successor: what is lost with the pod that it replaces

    @property
    def preempts(self) -> bool:
        return facts_of(self.task).preempts

    @property
    def obstacle(self) -> str | None:
        """Why it can't start on any cluster."""
        return self.refusal or (self.storage.obstacle if self.storage else None)


@lru_cache(maxsize=4096)  # a search makes new controllers for each fleet that it tries
def with_state(task: Task, is_terminating: bool) -> Task:
    return changed(task, facts=facts_of(task)._replace(is_terminating=is_terminating))


def with_doubts(blueprint: Blueprint, more: Iterable[str]) -> Blueprint:
    """Its task has them all too."""
    doubts = tuple(dict.fromkeys([*blueprint.doubts, *more]))
    facts = facts_of(blueprint.task)._replace(unmodelled=doubts)
    return replace(blueprint, task=changed(blueprint.task, facts=facts), doubts=doubts)


def counts_by_task(counts: Iterable[tuple[Blueprint, int]]) -> Counter[Task]:
    """Several blueprints may have the same task."""
    tasks = Counter[Task]()
    for blueprint, count in counts:
        tasks[blueprint.task] += count
    return tasks


class SavedPod(NamedTuple):
    name: str  # with its namespace
    blueprint: Blueprint
    running: Running | None = None  # None if it waits; but a nominated pod's is its hold
    message: str | None = None  # the scheduler's, about one that waits

    @property
    def is_running(self) -> bool:
        return self.running is not None and not facts_of(task_of(self.running.task)).is_hold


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
    usage: Usage | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)
    is_marked: bool = False
    is_bound: bool = False  # such a pod runs
    sample: bytes | None = None
    # What its controller and admission add to a manifest:
    is_manifest: bool = False
    required: list[Requirement] = field(default_factory=list)
    tolerations: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    own_claims: Sequence[tuple[str | None, Claim]] = ()
    refusal: str | None = None
    doubts: list[str] = field(default_factory=list)

    def blueprint(self, catalog: Catalog) -> Blueprint:
        spec, place, doubts = self.spec, self.place, [*self.doubts]
        affinity = decoded(AFFINITY, spec.affinity, f"{place}.affinity") or Affinity()
        required = all_of(labels_in(spec.node_selector, f"{place}.nodeSelector")) + self.required
        where, constraints = where_of(affinity, required, place), spec.topology_spread_constraints
        tolerations, storage = self._tolerations(doubts), self._storage(catalog)
        rules = [*rules_between_pods(affinity, constraints, self.labels, self.namespace, place)]
        skips_the_scheduler = self.is_manifest and bool(spec.node_name)
        if skips_the_scheduler:  # its anti-affinity still binds the pods that come after it
            rules = [rule for rule in rules if isinstance(rule, Apart)]
        doubts += storage.doubts if storage else ()
        doubts += filter(None, map(catalog.devices.doubt_about, self.amounts))
        has_local_data = any(volume.empty_dir or volume.host_path for volume in spec.volumes or ())
        facts = self.facts._replace(
            volumes=tuple(storage.selectors) if storage else (),
            namespace_labels=catalog.namespace_labels(self.namespace),
            has_local_data=bool(storage and storage.is_local) or has_local_data,
            preempts=spec.preemption_policy != "Never" and not skips_the_scheduler,
            unmodelled=tuple(dict.fromkeys(doubts)),
        )
        try:
            rules += [HostPort(*port) for port in spec.host_ports()] + self.rules
            task = Task._of(
                request_of(self.amounts | storage.attachments() if storage else self.amounts),
                facts,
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
        return Blueprint(
            task,
            self.usage,
            self.refusal,
            storage,
            facts.unmodelled,
            self.sizes,
            bool(spec.scheduling_gates),
            spec.priority is not None or not spec.priority_class_name,
            self.is_marked,
            self._outlasts_its_node(),
            self.sample,
        )

    def _tolerations(self, doubts: list[str]) -> list[str]:
        place, unknown = f"{self.place}.tolerations", list[str]()
        found = tolerations_of(decoded(TOLERATIONS, self.spec.tolerations, place), place, unknown)
        for operator in unknown:
            if self.is_manifest and operator not in ("Gt", "Lt"):
                raise ParseError(f"{place}: the operator {shown(operator)} must be Exists or Equal")
            doubts.append(f"a toleration with the operator {operator}")
        return found + self.tolerations

    def _outlasts_its_node(self) -> bool:
        """The first toleration that matches decides."""
        for item in decoded(TOLERATIONS, self.spec.tolerations, self.place) or ():
            has_its_key = item.key in (None, "", UNREACHABLE)
            has_its_value = item.operator == "Exists" or (item.key and not item.value)
            if has_its_key and has_its_value and item.effect in (None, "", "NoExecute"):
                return item.toleration_seconds is None
        return False

    def _storage(self, catalog: Catalog) -> Storage | None:
        spec = self.spec
        ephemeral = [v.ephemeral.volume_claim_template for v in spec.volumes or () if v.ephemeral]
        own = [*self.own_claims, *((None, claim_of(item or ClaimTemplate())) for item in ephemeral)]
        if not own and not spec.claim_names():
            return None
        storage = Storage(catalog, self.namespace, self.is_bound)
        for name in spec.claim_names():
            storage.add_named(name)
        for own_name, claim in own:
            storage.add_own(own_name, claim)
        return storage


def ordinal_in(name: str) -> int | None:
    suffix = name.rpartition("-")[2]
    return int(suffix) if suffix.isascii() and suffix.isdigit() and len(suffix) < 11 else None


def likeness(spec: FullSpec) -> Hashable:
    """All that a Blueprint depends on in a pod's spec, but for its requests."""
    return (
        *map(bytes, (spec.node_selector, spec.affinity, spec.tolerations)),
        *(bytes(spec.topology_spread_constraints), spec.priority, spec.scheduler_name),
        *(bool(spec.scheduling_gates), bool(spec.resource_claims)),
        *(spec.host_ports(), spec.claim_names()),
        *[
            (v.empty_dir is None, v.host_path is None)
            for v in spec.volumes or ()
            if v.empty_dir or v.host_path or v.ephemeral
        ],
        *(spec.priority_class_name, spec.preemption_policy, spec.active_deadline_seconds is None),
        *(bool(spec.node_name), _stated(spec.resources), len(spec.containers or ())),
        *[(c.name, c.restart_policy, _stated(c.resources)) for c in spec.all_containers()],
    )


def _stated(resources: FullRequirements | None) -> Hashable:
    """What a quota sees, besides the sum of the requests."""
    return resources and ((*(resources.requests or ()),), *(resources.limits or {}).items())
