"""What the answer about a release can't vouch for, with the object that each point is about."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from resalg._api.task import rules_of
from resalg._errors import shown
from resalg._kubernetes.controllers.controller import Order
from resalg._kubernetes.controllers.updates import controller_for
from resalg._kubernetes.manifests import Manifests, events_of
from resalg._kubernetes.object_quotas import NewObjects
from resalg._kubernetes.owners import Owner, is_resized
from resalg._kubernetes.pods import Blueprint, SavedPod
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.storage import ClaimKey
from resalg._kubernetes.templates import changed_though_fixed

Doubt = tuple[str, str]  # in words, and the label of its object

NOMINATIONS = "how a nominated pod counts in its rules, on that pod's own node"
_ONE_POD = "that a ReadWriteOncePod claim serves one pod at a time"


def about_namesakes(found: Manifests, owners: Collection[Owner]) -> Iterator[Doubt]:
    """A workload without a namespace is often meant for the one where it already runs."""
    for item in found.workloads:
        _, name = item.owner
        others = sorted(str(namespace) for namespace, other in owners if other == name)
        if others and not item.metadata.namespace and item.namespace not in others:
            hint = f"has no namespace, and one of its name runs in {others[0]}: pass -n {others[0]}"
            found.notes.add(f"a workload {hint}", shown(name))
            yield f"it {hint}", item.label


def about_pods(orders: Iterable[Order], saved: Saved) -> Iterator[Doubt]:
    """A workload that makes no pod raises none."""
    for order in orders:
        leaving, made = controller_for(order).outcome(order)
        if not (made := +made):
            continue
        found = [doubt for blueprint in made for doubt in blueprint.doubts]
        # A claim that wasn't saved may hold the new pod where the old one is.
        old = dict.fromkeys(pod.blueprint.storage for pod in leaving)
        found += [doubt for storage in old if storage for doubt in storage.doubts]
        if is_resized(saved.owners.sample(order.described.owner) or {}):
            found.append("a vertical autoscaler, which sets its requests")
        yield from ((doubt, order.described.label) for doubt in dict.fromkeys(found))


def about_exclusive_claims(
    orders: Iterable[Order], users: Mapping[ClaimKey, Sequence[SavedPod]]
) -> Iterator[Doubt]:
    """A claim for one pod matters only if several would have it at once. `users` are saved."""
    wanting: dict[ClaimKey, Counter[str]] = defaultdict(Counter)
    own: set[str] = set()
    for order in orders:
        own.update(pod.name for pod in (*order.old, *order.terminating))
        if order.replicas and (storage := order.described.blueprint().storage):
            at_once = order.replicas + bool(order.old) * order.update.surge
            for key in storage.for_one_pod:
                wanting[key][order.described.label] += at_once
    for key, pods in wanting.items():
        if pods.total() + sum(pod.name not in own for pod in users.get(key, ())) > 1:
            yield from ((_ONE_POD, label) for label in pods)


def about_objects(found: Manifests, orders: Iterable[Order], saved: Saved) -> Iterator[Doubt]:
    new = NewObjects(found.catalog)
    for item in found.others:
        key = item.namespace, item.name
        if item.claim is not None:
            new.add_claims(item.namespace, item.claim, had=saved.catalog.claims.get(key))
            continue
        new.add(item.namespace, item.kind, item.group)
        new.add_a_version(item.namespace, item.kind)
        new.add_ports(item.namespace, item.service or {})
    for order in orders:
        described = order.described
        if not (order.old or described.owner in saved.owners.workloads):
            new.add(described.namespace, described.kind, described.group)
        if not order.is_unchanged:
            new.add_a_version(described.namespace, described.kind)
        for blueprint, count in controller_for(order).outcome(order)[1].items():
            for claim in blueprint.storage.new_claims if blueprint.storage else ():
                new.add_claims(described.namespace, claim, count)
    return new.doubts(saved.catalog)


def about_fixed_fields(found: Manifests, saved: Saved) -> Iterator[Doubt]:
    """Applying such a change fails, but the workload may be deleted first."""
    for item in found.workloads:
        if item.owner in saved.owners.workloads and not events_of(item.metadata):
            before = saved.owners.spec_of(item.owner)
            for name in changed_though_fixed(item.kind, item.whole_spec, before):
                yield f"a change to its {name}, which the API server refuses", item.label


def about_copies(blueprint: Blueprint, saved: Saved) -> Iterator[str]:
    """What only a rollout works out, for whoever counts copies of the pod without one."""
    if (storage := blueprint.storage) and storage.exclusive:
        yield "its copies would share a ReadWriteOnce claim, which serves one node"
    rules = [rule for rule in rules_of(blueprint.task) if rule.reason.may_lift]
    if any(rule.counts(task) for task in saved.nominated for rule in rules):
        yield NOMINATIONS
