"""How many replicas a workload has, under its autoscaler."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from resalg._api.task import changed, facts_of
from resalg._kubernetes.catalog import Autoscaler, Catalog
from resalg._kubernetes.controllers.controller import sorted_out
from resalg._kubernetes.object_quotas import doubts_about_claims
from resalg._kubernetes.owners import Owner
from resalg._kubernetes.pods import Blueprint, SavedPod, with_doubts
from resalg._kubernetes.storage import SHARED_CLAIM
from resalg._kubernetes.successors import Successors


class Scaling:
    def __init__(self, catalog: Catalog, is_peak: bool, successors: Successors) -> None:
        self.catalog, self.successors = catalog, successors
        self.saved_counts, self.is_peak = catalog.replicas, is_peak
        self.autoscalers: dict[Owner, Autoscaler] = {
            (namespace, item.owner): item for (namespace, _), item in catalog.autoscalers.items()
        }

    def replicas(self, owner: Owner, stated: int | None, pods: int) -> int:
        """`pods` is how many it has now."""
        if stated is None:
            stated = self.saved_counts.get((owner[0] or "", owner[1]), pods or 1)
        autoscaler = self.autoscalers.get(owner)
        if autoscaler is None or (stated == 0 and autoscaler.least):  # 0 switches it off
            return stated
        if self.is_peak:
            return autoscaler.most
        return min(max(stated, autoscaler.least), autoscaler.most)

    def growth(
        self, pods: Mapping[Owner, Sequence[SavedPod]], skipped: Collection[Owner] = ()
    ) -> Iterator[tuple[Owner, Blueprint, int]]:
        """The pods that the autoscalers would add, like those that their workloads have now."""
        for owner in self.autoscalers:
            if owner in skipped or not (own := sorted_out(pods.get(owner, ()))[0]):
                continue
            if (count := self.replicas(owner, len(own), len(own)) - len(own)) > 0:
                yield owner, self._more_like(self.successors.of(own[-1].blueprint), count), count

    def held_back(
        self, pods: Mapping[Owner, Sequence[SavedPod]]
    ) -> Iterator[tuple[Blueprint, int]]:
        """The pods that StatefulSets make as soon as those that wait have started."""
        for (namespace, name), listed in pods.items():
            own = sorted_out(listed)[0]
            waiting = [pod.blueprint for pod in own if not pod.is_running]
            count = self.saved_counts.get((namespace or "", name), 0) - len(own)
            if count > 0 and waiting and not any(item.obstacle for item in waiting):
                yield self._more_like(waiting[-1], count), count

    def _more_like(self, sample: Blueprint, count: int) -> Blueprint:
        facts, doubts, storage = facts_of(sample.task), [*sample.doubts], sample.storage
        claims = [*storage.new_claims] if storage else []
        if storage and (sample.task.owner or "").startswith("StatefulSet/"):
            facts = facts._replace(volumes=())  # a new ordinal has new claims
            claims += filter(None, map(self.catalog.claims.get, sorted(storage.exclusive)))
        elif storage and storage.exclusive:
            doubts.append(SHARED_CLAIM)
        doubts += doubts_about_claims(self.catalog, sample.task.namespace or "", claims, count)
        return with_doubts(
            replace(sample, task=changed(sample.task, facts=facts, name=None)), doubts
        )
