"""The fields that are read of the objects in a catalog."""

from resalg._kubernetes.objects import (
    ClaimSpec,
    Condition,
    Flag,
    FullMetadata,
    Listed,
    Part,
    Taint,
    Text,
)
from resalg._kubernetes.rules import LabelSelector, NodeSelector


class VolumeAffinity(Part):
    required: NodeSelector | None = None


class LimitRangeItem(Part):
    type: str = ""
    default: Listed | None = None
    default_request: Listed | None = None
    max: Listed | None = None
    min: Listed | None = None
    max_limit_request_ratio: Listed | None = None


class RuntimeOverhead(Part):
    pod_fixed: Listed | None = None


class Scheduling(Part):
    node_selector: dict[str, Text | None] | None = None
    tolerations: list[Taint] | None = None


class Target(Part):
    kind: str = ""
    name: str = ""


class Reference(Part):
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None


class Scope(Part):
    scope_name: str
    operator: str
    values: list[Text] | None = None


class ScopeSelector(Part):
    match_expressions: list[Scope] | None = None


class TopologyLabel(Part):
    key: str
    values: list[Text]


class Topology(Part):
    match_label_expressions: list[TopologyLabel] | None = None


class Ordinals(Part):
    start: int | None = None


class FailureRule(Part):
    action: str = ""
    on_pod_conditions: list[Condition] | None = None


class FailurePolicy(Part):
    rules: list[FailureRule] | None = None


class VolumeLimit(Part):
    count: int | None = None


class Driver(Part):
    """As a volume or a CSINode names it."""

    driver: str = ""
    name: str = ""
    allocatable: VolumeLimit | None = None


class Details(ClaimSpec):
    """The spec of any of these kinds."""

    node_affinity: VolumeAffinity | None = None
    local: Part | None = None
    host_path: Part | None = None
    nfs: Part | None = None
    csi: Driver | None = None
    aws_elastic_block_store: Part | None = None
    azure_disk: Part | None = None
    gce_persistent_disk: Part | None = None
    drivers: list[Driver] | None = None
    attach_required: bool = True
    claim_ref: Reference | None = None
    limits: list[LimitRangeItem] | None = None
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    hard: Listed | None = None
    scopes: list[str] | None = None
    scope_selector: ScopeSelector | None = None
    replicas: int | None = None
    scale_target_ref: Target | None = None
    min_replicas: int | None = None
    max_replicas: int | None = None
    unhealthy_pod_eviction_policy: str | None = None
    pod_management_policy: str | None = None
    ordinals: Ordinals | None = None
    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    pod_failure_policy: FailurePolicy | None = None
    pod_replacement_policy: str | None = None


class EntryStatus(Part):
    disruptions_allowed: int | None = None
    current_healthy: int | None = None
    expected_pods: int | None = None
    failed: int | None = None
    used: Listed | None = None


class Entry(Part):
    metadata: FullMetadata | None = None
    spec: Details | None = None
    status: EntryStatus | None = None
    value: int = 0
    global_default: Flag = None
    preemption_policy: str | None = None
    overhead: RuntimeOverhead | None = None
    scheduling: Scheduling | None = None
    provisioner: str | None = None
    volume_binding_mode: str | None = None
    allowed_topologies: list[Topology] | None = None
