"""Quotas on storage and on counts of objects.

A snapshot doesn't show which Secrets and the like exist, so each is taken to be new. A quota that
has room for them all is ignored, and any other raises a doubt.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from resalg._kubernetes.catalog import Catalog, Claim
from resalg._kubernetes.known import Json
from resalg._kubernetes.quantity import NANO, billionths

# What a controller makes for each new version of an object.
_BY_PRODUCTS = {
    "CronJob": [("Job", "batch")],
    "DaemonSet": [("ControllerRevision", "apps")],
    "Deployment": [("ReplicaSet", "apps")],
    "Service": [("Endpoints", ""), ("EndpointSlice", "discovery.k8s.io")],
    "StatefulSet": [("ControllerRevision", "apps")],
}


class NewObjects:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        # Both by namespace:
        self._kinds: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)  # with their groups
        self._amounts: dict[str, Counter[str]] = defaultdict(Counter)  # billionths, by quota key
        self._faults: list[tuple[str, str]] = []

    def add(self, namespace: str, kind: str, group: str) -> None:
        self._kinds[namespace][kind, group] += 1

    def add_a_version(self, namespace: str, kind: str) -> None:
        self._kinds[namespace].update(_BY_PRODUCTS.get(kind, ()))

    def add_ports(self, namespace: str, service: Json) -> None:
        spec = service.get("spec")
        if isinstance(spec, dict) and spec.get("type") in ("NodePort", "LoadBalancer"):
            ports = spec["ports"] if isinstance(spec.get("ports"), list) else ()
            self._amounts[namespace]["services.nodeports"] += NANO * len(ports)
            if spec["type"] == "LoadBalancer":
                self._amounts[namespace]["services.loadbalancers"] += NANO

    def add_claims(
        self, namespace: str, claim: Claim, count: int = 1, had: Claim | None = None
    ) -> None:
        """`had` is the saved claim that it replaces."""
        name = self.catalog.class_name_of(claim)
        growth, new = max(claim.size - (had.size if had else 0), 0), count * (had is None)
        self._kinds[namespace]["PersistentVolumeClaim", ""] += new
        amounts, prefix = self._amounts[namespace], f"{name}.storageclass.storage.k8s.io/"
        amounts["requests.storage"] += growth * count
        amounts[f"{prefix}requests.storage"] += growth * count
        amounts[f"{prefix}persistentvolumeclaims"] += NANO * new
        for range_name, limit in self.catalog.limits_in(namespace) if new or growth else ():
            least, most = ((each or {}).get("storage") for each in (limit.min, limit.max))
            is_within = billionths(least) <= claim.size <= billionths(most or "8Ei")
            if limit.type == "PersistentVolumeClaim" and not is_within:
                self._faults.append(("a claim is outside the bounds of a LimitRange", range_name))

    def doubts(self, saved: Catalog) -> Iterator[tuple[str, str]]:
        """Each with its quota or LimitRange. `saved` is the catalog without the new objects."""
        yield from self._faults
        for namespace in self._kinds:
            for name, quota in self.catalog.quotas.get(namespace, {}).items():
                for key, hard in quota.hard.items():
                    more = self.charged(namespace, key)
                    if more and self._used(saved, namespace, name, key) + more > hard:
                        yield f"a quota on {key} may have too little left", f"{namespace}/{name}"

    def _used(self, saved: Catalog, namespace: str, name: str, key: str) -> float:
        """What a new quota would find in use is known only of claims, or in a new namespace."""
        if key in (quota := self.catalog.quotas[namespace][name]).used:
            return quota.used[key]
        if key.endswith(("requests.storage", "persistentvolumeclaims")):
            there = NewObjects(saved)
            for (home, _), claim in saved.claims.items():
                if home == namespace:
                    there.add_claims(namespace, claim)
            return there.charged(namespace, key)
        is_unknown = name not in saved.quotas.get(namespace, {}) and namespace in saved.namespaces
        return math.inf if is_unknown else 0

    def charged(self, namespace: str, key: str) -> int:
        """Billionths, under one key of a quota."""
        plural, _, group = key.removeprefix("count/").partition(".")
        return self._amounts[namespace][key] + NANO * sum(
            count
            for (kind, its_group), count in self._kinds[namespace].items()
            if its_group == group and kind != "Pod" and re.fullmatch(_plurals_of(kind), plural)
        )


def doubts_about_claims(
    catalog: Catalog, namespace: str, claims: Iterable[Claim], pods: int
) -> list[str]:
    """For so many more pods, each of which has these made for it."""
    new = NewObjects(catalog)
    for claim in claims:
        new.add_claims(namespace, claim, pods)
    return [doubt for doubt, _ in new.doubts(catalog)]


def _plurals_of(kind: str) -> str:
    return re.escape(kind.lower().removesuffix("y")) + "(|s|es|ys|ies)"
