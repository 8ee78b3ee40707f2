"""What the answer about a release can't vouch for, with the object that each point is about."""

from __future__ import annotations

from collections.abc import Collection

from resalg._api.internals import facts_of
from resalg._api.rules import RuleByDomain
from resalg._errors import shown
from resalg._helpers.wording import footnotes
from resalg._kubernetes.controllers.controller import Order
from resalg._kubernetes.manifests import Manifests
from resalg._kubernetes.objects import is_set
from resalg._kubernetes.saved import Owner, Saved
from resalg._kubernetes.storage import ONE_NODE

NOMINATIONS = "how a nominated pod counts in the rules between pods, on its own node"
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


class Caveats:
    def __init__(self, found: Manifests, saved: Saved) -> None:
        self.found, self.saved = found, saved
        # Each with the label of its object.
        self.doubts, self.notes = list(found.doubts), list(found.footnotes)

    def look_for_namesakes(self, owners: Collection[Owner]) -> None:
        """A workload without a namespace is often meant for the one where it already runs."""
        for item in self.found.workloads:
            name = f"{item.kind}/{item.name}"
            others = sorted(str(namespace) for namespace, other in owners if other == name)
            if others and not item.has_own_namespace and item.namespace not in others:
                hint = f"has no namespace, and one of its name runs in {others[0]}"
                self.found.notes.add(f"a workload {hint}: pass -n {others[0]}", shown(name))
                self.notes.append((f"that it {hint}", item.label))

    def about(self, order: Order) -> list[str]:
        """Note all that applies to one workload, and return it."""
        described = order.described
        if not order.replicas:
            return []
        pods = [described.blueprint()]
        if described.spec.volume_claim_templates:  # the claims of its old ordinals may be there
            first = described.spec.ordinals.start if described.spec.ordinals else 0
            pods = [described.blueprint(first + n) for n in range(min(order.replicas, 100))]
        doubts = [doubt for pod in pods for doubt in pod.doubts]
        notes = [note for pod in pods for note in facts_of(pod.task).unmodelled]
        overlaps = order.replicas > 1 or bool(order.old and order.update.surge)
        if not overlaps:
            notes = [note for note in notes if note != ONE_NODE]
        elif (storage := pods[0].storage) and storage.serves_one_pod:
            doubts.append("that a ReadWriteOncePod claim serves one pod at a time")
        if is_set(described.spec.paused):
            notes.append("that a paused rollout waits")
        quotas = self.found.catalog.quotas.get(described.namespace, {}).values()
        makes_claims = any(pod.storage and pod.storage.unbound for pod in pods)
        for key in sorted({key for quota in quotas for key in quota.hard}):
            is_on_claims = key.endswith(("requests.storage", "persistentvolumeclaims"))
            is_on_its_kind = key.startswith(f"count/{described.kind.lower()}s.")
            if (is_on_claims and makes_claims) or (is_on_its_kind and not order.old):
                notes.append(f"the quota on {key}")
        self.doubts += [(doubt, described.label) for doubt in doubts]
        self.notes += [(note, described.label) for note in notes if note not in doubts]
        return list(dict.fromkeys(doubts + notes))

    def worded(self) -> tuple[list[str], list[str], list[str]]:
        """The doubts, the footnotes, and the kinds that weren't saved."""
        saved = self.saved.catalog.saved
        unseen = [name for kind, name in _ALWAYS_MATTER.items() if kind not in saved]
        doubts = [f"{doubt}: {name}" for doubt, name in dict.fromkeys(self.doubts)]
        return doubts, footnotes(self.notes), unseen
