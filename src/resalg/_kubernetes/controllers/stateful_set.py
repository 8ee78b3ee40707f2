"""A StatefulSet: one pod for each ordinal. It also serves for an indexed Job."""

from bisect import insort
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from resalg._api.task import changed, facts_of
from resalg._kubernetes.controllers.controller import Controller, Order
from resalg._kubernetes.controllers.pods import ControlPlane, Pods
from resalg._kubernetes.pods import Blueprint, SavedPod, ordinal_in
from resalg._simulation.change import RolloutStatus

_MAX_UNAVAILABLE = (
    "whether the cluster heeds a StatefulSet's maxUnavailable, which its version decides"
)


def _ordinals(order: Order) -> range:
    first = order.described.first_ordinal
    return range(first, first + order.replicas)


def _by_ordinal(order: Order) -> dict[int, SavedPod]:
    """A pod whose name has no ordinal of its own gets a negative one, and so is one too many."""
    found: dict[int, SavedPod] = {}
    for pod in order.old:
        ordinal = ordinal_in(pod.name)
        found[-1 - len(found) if ordinal is None or ordinal in found else ordinal] = pod
    return found


def _is_updated(order: Order, ordinal: int) -> bool:
    """Whether the controller replaces this ordinal's old pod."""
    is_past_partition = ordinal - _ordinals(order).start >= order.update.partition
    return order.update.type != "OnDelete" and is_past_partition


def _blueprint(order: Order, ordinal: int) -> Blueprint:
    """Below the partition, a missing pod is made as the old ones were."""
    new = order.described.blueprint(ordinal)
    if ordinal - _ordinals(order).start >= order.update.partition or not order.old:
        return new
    if ordinal not in order.made:
        old = _by_ordinal(order)
        sample = old.get(ordinal, old[min(old)]).blueprint
        labels = {**sample.task.labels, **order.described.ordinal_labels(ordinal)}
        task = changed(sample.task, facts=facts_of(new.task), labels=labels)
        order.made[ordinal] = replace(sample, task=task, storage=new.storage)
    return order.made[ordinal]


class StatefulSet(Controller):
    def __init__(self, plane: ControlPlane, order: Order) -> None:
        super().__init__(plane, order)
        spec, self.wanted = order.described.spec, _ordinals(order)
        is_a_job = order.described.kind != "StatefulSet"
        self.is_ordered = spec.pod_management_policy != "Parallel" and not is_a_job
        self.pods: dict[int, Pods] = {}
        for ordinal, pod in _by_ordinal(order).items():
            pods = Pods(plane, pod.blueprint, self._noticed, ordinal=ordinal)
            self.pods[ordinal] = pods.adopt_saved([pod])
        kept = sorted(filter(self.wanted.__contains__, self.pods))
        # Ordinals, each list ascending:
        self.extra = sorted(self.pods.keys() - kept)
        self.outdated = [ordinal for ordinal in kept if _is_updated(order, ordinal)]
        self.unready = [ordinal for ordinal in kept if not self.pods[ordinal].ready]
        self.missing = [ordinal for ordinal in self.wanted if ordinal not in self.pods]
        # It heeds maxUnavailable only under a feature gate, which a snapshot doesn't show.
        is_heeded = order.update.unavailable > 1 and self.chance.random() < 0.5
        self.at_once = order.update.unavailable if is_heeded else 1

    @classmethod
    def outcome(cls, order: Order) -> tuple[Sequence[SavedPod], Counter[Blueprint]]:
        old, wanted = _by_ordinal(order), _ordinals(order)
        kept = {ordinal for ordinal in old if ordinal in wanted and not _is_updated(order, ordinal)}
        made = Counter(_blueprint(order, ordinal) for ordinal in wanted if ordinal not in kept)
        return [pod for ordinal, pod in old.items() if ordinal not in kept], made

    def _noticed(self, pods: Pods) -> None:
        if not pods.size:
            self._forget(pods.ordinal)
        elif pods.ready and pods.ordinal in self.unready:
            self.unready.remove(pods.ordinal)
        self.wake(self)

    def _forget(self, ordinal: int) -> None:
        del self.pods[ordinal]
        for listed in (self.extra, self.outdated, self.unready):
            if listed and listed[-1] == ordinal:
                listed.pop()
            elif listed and listed[0] <= ordinal < listed[-1] and ordinal in listed:
                listed.remove(ordinal)
        if ordinal in self.wanted:
            insort(self.missing, ordinal)

    def is_done(self) -> bool:
        return not (self.missing or self.extra or self.outdated)

    def step(self) -> bool:
        if self._may_take_down_another():
            return self._delete(self.outdated[-1])
        if self.missing and self._make(self.missing[0]):
            return True
        if self.is_ordered and (self.missing or self.unready or self.stuck_pods):
            return False
        if self.extra:
            return self._delete(self.extra[-1])
        unfinished = max(self.missing[-1:] + self.unready[-1:], default=-1)
        if not self.outdated or unfinished > self.outdated[-1]:
            return False
        return self._delete(self.outdated[-1])

    def _may_take_down_another(self) -> bool:
        """Beside those that it has taken down already. In order, it does that all in one go."""
        down = len(self.missing) + len(self.unready)
        if not self.outdated or self.extra or not 0 < down < self.at_once:
            return False
        return not self.is_ordered or (not self.unready and self.missing[0] > self.outdated[-1])

    def _new_pods(self, ordinal: int) -> Pods:
        return Pods(self.plane, _blueprint(self.order, ordinal), self._noticed, ordinal=ordinal)

    def _make(self, ordinal: int) -> bool:
        if self.is_ordered and self.unready and self.unready[0] < ordinal:
            return False
        if any(ordinal_in(name) == ordinal for name, _ in self.stuck_pods):  # its name is taken
            return False
        if not self.create(pods := self._new_pods(ordinal), 1):
            return False
        self.pods[ordinal] = pods
        insort(self.unready, self.missing.pop(0))
        return True

    def _delete(self, ordinal: int) -> bool:
        self.pods[ordinal].delete()
        self._forget(ordinal)
        return True

    def own_pods(self) -> Iterable[Pods]:
        return self.pods.values()

    def status(self) -> RolloutStatus:
        unfinished = [self.pods[ordinal] for ordinal in self.unready]
        unfinished += [self._new_pods(ordinal) for ordinal in self.missing[:1]]
        placed = len(self.wanted) - len({*self.missing, *self.unready, *self.outdated})
        old = [self.pods[ordinal] for ordinal in (*self.outdated, *self.extra)]
        if placed < len(self.wanted) and self.order.update.unavailable > 1:
            self.plane.stage.doubts.add(_MAX_UNAVAILABLE)
        return self._status(placed, unfinished, old)
