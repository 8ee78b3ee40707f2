"""What the API server adds to a pod before it is stored, and what it refuses one for."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.requirements import Requirement
from resalg._kubernetes import pod_security
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.entries import LimitRangeItem
from resalg._kubernetes.exact_bytes import bytes_in
from resalg._kubernetes.known import Json
from resalg._kubernetes.names import NAMES, add_amounts, is_kubernetes_name
from resalg._kubernetes.objects import (
    NO_STATUS,
    FullMetadata,
    FullRequirements,
    FullSpec,
    Listed,
    texts_of,
)
from resalg._kubernetes.pods import Template
from resalg._kubernetes.quantity import NANO, billionths
from resalg._kubernetes.quotas import usage_of
from resalg._kubernetes.requests import Amounts, PodMeter
from resalg._kubernetes.rules import all_of, tolerations_of
from resalg._readers.notes import Notes

_EVERY_PODS = [f"node.kubernetes.io/{key}:NoExecute" for key in ("not-ready", "unreachable")]


def admit(
    template: Template, written: Json, catalog: Catalog, notes: Notes, metadata: FullMetadata
) -> None:
    """Make the template that of the pod as it is stored. `written` is the same pod, as JSON."""
    spec, namespace, meter = template.spec, template.namespace, PodMeter()
    limits, labels = catalog.limits_in(namespace), catalog.namespace_labels(namespace)
    causes = [
        f"the namespace {namespace} is being deleted" * (namespace in catalog.closing_namespaces),
        _apply_classes(template, catalog),
        pod_security.refusal(written, namespace, labels, template.place.removesuffix(".spec")),
    ]
    doubts = [f"a null limit of {name}, which some tools send as 0" for name in _drop_nulls(spec)]
    try:
        _apply_defaults(spec, limits)
        requests = meter.requests(spec, NO_STATUS)
        _check_names(requests)
        causes += _refusals(spec, requests, limits)
        template.usage = usage_of(spec, namespace, requests, meter)
        doubts += _doubts_about_resources(spec)
    except INPUT_FAULTS as error:
        raise located(error, f"{template.place}: resources") from None
    template.refusal = next(filter(None, causes), None)
    template.doubts += [*doubts, *catalog.doubts_in(namespace)]
    template.sizes = bytes_in(requests)
    template.amounts = add_amounts({}, requests, notes, metadata)
    template.amounts |= catalog.node_bytes.all_rounded(template.sizes)


def _apply_classes(template: Template, catalog: Catalog) -> str | None:
    """Add its priority, its runtime and the default tolerations. Returns why it is refused."""
    spec, missing = template.spec, []
    template.tolerations += _EVERY_PODS
    if spec.node_name:  # the scheduler never sees it
        template.required.append(Requirement(None, "in", frozenset([str(spec.node_name)])))
        template.tolerations.append("*:NoSchedule")
    name = spec.priority_class_name = spec.priority_class_name or catalog.default_priority_class
    if name in catalog.priorities:
        value, policy = catalog.priorities[name or ""]
        spec.priority = value if spec.priority is None else spec.priority
        spec.preemption_policy = spec.preemption_policy or policy
    elif name and spec.priority is None:
        missing.append(("PriorityClass", f"priority class {name}"))
    if spec.runtime_class_name in catalog.runtimes:
        overhead, scheduling = catalog.runtimes[spec.runtime_class_name or ""]
        spec.overhead = spec.overhead or overhead.pod_fixed
        template.required += all_of(texts_of(scheduling.node_selector))
        template.tolerations += tolerations_of(scheduling.tolerations, "its runtime class", [])
    elif spec.runtime_class_name:
        missing.append(("RuntimeClass", f"runtime class {spec.runtime_class_name}"))
    for kind, what in missing:
        if kind not in catalog.saved and not template.is_bound:
            template.doubts.append(f"the {what}, which wasn't saved")
    template.doubts += catalog.doubts_about_a_hook("PriorityClass", name)
    template.doubts += catalog.doubts_about_a_hook("RuntimeClass", spec.runtime_class_name)
    refusals = (f"the {what} doesn't exist" for kind, what in missing if kind in catalog.saved)
    return next(refusals, None)


def _drop_nulls(spec: FullSpec) -> list[str]:
    """As `kubectl apply` does. Returns the names that have a request, and had a null limit.

    `kubectl create` and server-side apply read null as 0, and so refuse those.
    """
    names = []
    for own in filter(None, [spec.resources, *(item.resources for item in spec.all_containers())]):
        requests, limits = own.requests or {}, own.limits or {}
        own.requests = {name: amount for name, amount in requests.items() if amount is not None}
        own.limits = {name: amount for name, amount in limits.items() if amount is not None}
        names += [name for name in own.requests if name in limits and name not in own.limits]
    return names


def _apply_defaults(spec: FullSpec, limits: Iterable[tuple[str, LimitRangeItem]]) -> None:
    """A limit without a request is the request. Failing both, a LimitRange's default is."""
    default_limits: Listed = {}
    default_requests: Listed = {}
    for _, limit in limits:
        if limit.type == "Container":
            ceilings = (limit.max or {}) | (limit.default or {})
            default_limits = ceilings | default_limits
            floors = (limit.min or {}) | ceilings | (limit.default_request or {})
            default_requests = floors | default_requests
    asked: set[str] = set()
    for container in spec.all_containers():
        own = container.resources = container.resources or FullRequirements()
        asked.update(own.limits or (), own.requests or ())
        own.requests = default_requests | (own.limits or {}) | (own.requests or {})
        own.limits = default_limits | (own.limits or {})
    if spec.resources:  # the containers' requests stand in for the pod's, but never for huge pages
        ceilings = spec.resources.limits or {}
        ceilings = {k: v for k, v in ceilings.items() if k not in asked or k not in NAMES}
        spec.resources.requests = ceilings | (spec.resources.requests or {})


def _check_names(names: Iterable[str]) -> None:
    """As the API server does. Otherwise `mem: 1Gi` would count its bytes as MiB."""
    for name in names:
        if "/" not in name and not is_kubernetes_name(name):
            raise ParseError(
                f"Kubernetes has no resource {shown(name)}: write cpu, memory, ephemeral-storage, "
                "hugepages-SIZE or DOMAIN/NAME"
            )


def _doubts_about_resources(spec: FullSpec) -> Iterator[str]:
    """What the API server may refuse, by its version and its feature gates."""
    meter, whole = PodMeter(), spec.resources or FullRequirements()
    floors, ceilings = meter.add({}, whole.requests), meter.add({}, whole.limits)
    summed = meter.of_containers(spec, lambda item: (item.resources or FullRequirements()).requests)
    excess = [name for name, amount in summed.items() if amount > floors.get(name, amount)]
    for own in filter(None, (container.resources for container in spec.all_containers())):
        limits = meter.add({}, own.limits)
        excess += [name for name, amount in limits.items() if amount > ceilings.get(name, amount)]
        for name, amount in meter.add({}, own.requests).items():
            if name not in NAMES and limits.get(name) != amount:
                yield f"a request for {name} without the equal limit that it needs"
    yield from (f"its containers have more {name} than the pod's own resources" for name in excess)


def _refusals(
    spec: FullSpec, pod: Amounts, limits: Iterable[tuple[str, LimitRangeItem]]
) -> Iterator[str]:
    """For a pod that has its defaults, and the requests `pod` in all."""
    meter = PodMeter()
    parts = {
        f"the container {container.name}": (meter.add({}, own.requests), meter.add({}, own.limits))
        for container in spec.all_containers()
        if (own := container.resources)
    }
    overhead = meter.add({}, spec.overhead)
    pod_requests = {name: n - overhead.get(name, 0) for name, n in pod.items()}
    pod_limits = {name: n - overhead.get(name, 0) for name, n in meter.limits(spec).items()}
    own_limits = meter.add({}, spec.resources.limits if spec.resources else None)
    for what, (requests, ceilings) in {**parts, "the pod": (pod_requests, own_limits)}.items():
        for name, amount in requests.items():
            if amount > ceilings.get(name, amount):
                yield f"{what} requests more {name} than its limit"
    subjects = {"Container": parts, "Pod": {"the pod": (pod_requests, pod_limits)}}
    for range_name, limit in limits:
        for what, (requests, ceilings) in subjects.get(limit.type, {}).items():
            for fault in _faults(limit, requests, ceilings):
                yield f"the LimitRange {range_name} refuses {what}: {fault}"


def _faults(limit: LimitRangeItem, requests: Amounts, ceilings: Amounts) -> Iterator[str]:
    for name, least in (limit.min or {}).items():
        asked = requests.get(name)
        if asked is None or min(asked, ceilings.get(name, asked)) < billionths(least):
            yield f"it must request {name} of at least {least}"
    for name, most in (limit.max or {}).items():
        if name not in ceilings or max(ceilings[name], requests.get(name, 0)) > billionths(most):
            yield f"it must limit {name} to at most {most}"
    for name, ratio in (limit.max_limit_request_ratio or {}).items():
        is_stated = requests.get(name) and ceilings.get(name)
        if not is_stated or Fraction(ceilings[name], requests[name]) * NANO > billionths(ratio):
            yield f"its limit of {name} may be at most {ratio} times its request"
