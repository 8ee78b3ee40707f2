"""What the answer about a release can't vouch for, with the object that each point is about."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from resalg._api.internals import facts_of
from resalg._api.rules import RuleByDomain
from resalg._errors import shown
from resalg._helpers.wording import footnotes
from resalg._kubernetes.controllers.controller import Order
from resalg._kubernetes.manifests import Manifests
from resalg._kubernetes.objects import is_set
from resalg._kubernetes.saved import Owner, Saved
from resalg._kubernetes.storage import ONE_NODE
from resalg._kubernetes.workloads import MAX_ORDINALS

NOMINATIONS = "how a nominated pod counts in the rules between pods, on its own node"
_ONE_POD = "that a ReadWriteOncePod claim serves one pod at a time"
# The kinds that bear on every release, by the names that kubectl takes.
_ALWAYS_MATTER = {
    "HorizontalPodAutoscaler": "hpa",
    "LimitRange": "limitranges",
    "ResourceQuota": "resourcequotas",
}


def note_nominations(found: Manifests, saved: Saved) -> None:
    """Call this before any of the workloads' tasks is used."""
    for item in found.workloads:
        has_rules = any(isinstance(rule, RuleByDomain) for rule in item.blueprint().task.rules)
        if saved.has_nominations and has_rules:
            item.amend(notes=[NOMINATIONS])


def _injected(order: Order) -> list[str]:
    """A container that only the running pods have was probably added by a webhook."""
    own = set(order.described.blueprint().containers)
    names = (set(pod.blueprint.containers) for pod in order.old)
    others = sorted({name for had in names if had > own for name in had - own})
    return [f"the container {name}, which only its running pods have" for name in others]


class Caveats:
    def __init__(self, found: Manifests, saved: Saved) -> None:
        self.found, self.saved = found, saved
        # Each with the label of its object.
        self.doubts, self.notes = list(found.doubts), list(found.footnotes)

    def look_for_namesakes(self, owners: Collection[Owner]) -> None:
        """A workload without a namespace is often meant for the one where it already runs."""
        for item in self.found.workloads:
            _, name = item.owner
            others = sorted(str(namespace) for namespace, other in owners if other == name)
            if others and not item.has_own_namespace and item.namespace not in others:
                hint = f"has no namespace, and one of its name runs in {others[0]}"
                self.found.notes.add(f"a workload {hint}: pass -n {others[0]}", shown(name))
                self.notes.append((f"that it {hint}", item.label))

    def look_at(self, order: Order) -> None:
        described = order.described
        if not order.replicas:
            return
        pods = [described.blueprint()]
        if described.spec.volume_claim_templates:  # the claims of its old ordinals may be there
            count = min(order.replicas, MAX_ORDINALS)
            pods = [described.blueprint(described.first_ordinal + n) for n in range(count)]
        doubts = [doubt for pod in pods for doubt in pod.doubts]
        notes = [note for pod in pods for note in facts_of(pod.task).unmodelled if note != ONE_NODE]
        if is_set(described.spec.paused):
            notes.append("that a paused rollout waits")
        notes += _injected(order)
        notes += self._other_limits(order, any(p.storage and p.storage.has_new_claim for p in pods))
        self.doubts += [(doubt, described.label) for doubt in doubts]
        self.notes += [(note, described.label) for note in notes if note not in doubts]

    def _other_limits(self, order: Order, makes_claims: bool) -> Iterator[str]:
        catalog, described = order.described.catalog, order.described
        quotas = catalog.quotas.get(described.namespace, {}).values()
        for key in sorted({key for quota in quotas for key in quota.hard}):
            is_on_claims = key.endswith(("requests.storage", "persistentvolumeclaims"))
            is_on_its_kind = key.startswith(f"count/{described.kind.lower()}s.")
            if (is_on_claims and makes_claims) or (is_on_its_kind and not order.old):
                yield f"the quota on {key}"
        for name, limit in catalog.limits_in(described.namespace):
            if makes_claims and limit.type == "PersistentVolumeClaim":
                yield f"the bounds on claims in the LimitRange {name}"

    def look_for_shared_claims(self, orders: Iterable[Order]) -> None:
        """A claim for one node or one pod matters only if several pods would have it at once."""
        users: dict[tuple[str, str, bool], Counter[str]] = defaultdict(Counter)
        for order in orders:
            if order.replicas and (storage := order.described.blueprint().storage):
                at_once = order.replicas + bool(order.old) * order.update.surge
                for name, is_for_one_pod in storage.exclusive.items():
                    users[storage.namespace, name, is_for_one_pod][order.described.label] += at_once
        for (_, _, is_for_one_pod), pods in users.items():
            if pods.total() > 1 and is_for_one_pod:
                self.doubts += [(_ONE_POD, label) for label in pods]
            elif pods.total() > 1:
                self.notes += [(ONE_NODE, label) for label in pods]

    def by_object(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for note, label in dict.fromkeys([*self.doubts, *self.notes]):
            found[label].append(note)
        return found

    def worded(self) -> tuple[list[str], list[str], list[str]]:
        """The doubts, the footnotes, and the kinds that weren't saved."""
        saved = self.saved.catalog.saved
        unseen = [name for kind, name in _ALWAYS_MATTER.items() if kind not in saved]
        doubts = [f"{doubt}: {name}" for doubt, name in dict.fromkeys(self.doubts)]
        return doubts, footnotes(self.notes), unseen
