"""A Deployment. With `Recreate` it also serves for ReplicaSets, Jobs and bare pods."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from resalg._kubernetes.controllers.controller import Controller, Order
from resalg._kubernetes.controllers.pods import ControlPlane, Pods
from resalg._simulation.change import Standing

_GONE_FOR_GOOD = "a pod of higher priority preempts it, and it has no controller to start it again"


class Deployment(Controller):
    def __init__(self, plane: ControlPlane, order: Order) -> None:
        super().__init__(plane, order)
        self.is_rolling = order.update.type == "RollingUpdate"
        self.new = Pods(plane, order.described.blueprint(), self._noticed)
        alike, storage = defaultdict(list), self.new.blueprint.storage
        # If a claim or its volume wasn't saved, only the old pods show where it is.
        is_unsaved = "PersistentVolumeClaim" not in order.described.catalog.saved
        is_unsaved |= storage is not None and storage.has_unlisted_volume
        for pod in order.old:
            alike[pod.blueprint].append(pod)
            if pod.running and is_unsaved:
                plane.bind_claims(self.new.blueprint, pod.running.agent)
        self.old = [Pods(plane, key, self._noticed).adopt_saved(alike[key]) for key in alike]
        # The controller goes by what the old ReplicaSet wants, which may be more than it has.
        self.old_wanted = len(order.old)
        # A manifest's larger count is applied to the old pods first. An autoscaler's comes later.
        if self.is_rolling and self.old and self.chance.random() < 0.5:
            self.old_wanted = max(self.old_wanted, order.replicas)

    def _noticed(self, _pods: Pods) -> None:
        self.wake(self)

    def is_done(self) -> bool:
        return not self.old_wanted and self.new.size == self.order.replicas

    def step(self) -> bool:
        if self.chance.random() < 0.5:
            return self._make_old() or self._make_new() or self._drop_old()
        return self._drop_old() or self._make_new() or self._make_old()

    def _is_gone_for_good(self) -> bool:
        return bool(self.new.evictions) and self.order.described.kind == "Pod"

    def _make_new(self) -> bool:
        replicas, surge = self.order.replicas, self.order.update.surge
        if (self.old_wanted and not self.is_rolling) or self._is_gone_for_good():
            return False
        return self.new.create(min(replicas, replicas + surge - self.old_wanted) - self.new.size)

    def _missing_old(self) -> int:
        return self.old_wanted - sum([pods.size for pods in self.old])

    def _make_old(self) -> bool:
        return self.is_rolling and bool(self.old) and self.old[-1].create(self._missing_old())

    def _drop_old(self) -> bool:
        least = self.order.replicas - self.order.update.unavailable
        if not self.old_wanted:
            return False
        if self.is_rolling and self.old_wanted + len(self.new.running) <= least:
            return False
        if not self._missing_old():  # those that aren't made go first, and then those that wait
            waiting = [pods for pods in self.old if pods.waiting]
            self.chance.choice(waiting or [pods for pods in self.old if pods.running]).delete()
            self.wake(self.new)
        self.old_wanted -= 1
        return True

    def own_pods(self) -> Iterable[Pods]:
        return [self.new]

    def standing(self) -> Standing:
        placed = len(self.new.running)
        if self._is_gone_for_good():
            return Standing(placed, refusal=_GONE_FOR_GOOD)
        return self._standing(placed, [self.new] * (placed < self.order.replicas), self.old)
