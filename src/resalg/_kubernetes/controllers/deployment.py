"""A Deployment. With `Recreate` it also serves for ReplicaSets, Jobs and bare pods."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from resalg._kubernetes.controllers.controller import Controller, Order
from resalg._kubernetes.controllers.pods import ControlPlane, Pods
from resalg._kubernetes.pods import Blueprint, SavedPod
from resalg._simulation.change import RolloutStatus

_GONE_FOR_GOOD = "a pod of higher priority preempts it, and it has no controller to start it again"
_WAIT_FOR_THE_END = ("Deployment", "Pod")  # of an old pod, and not only for its deletion


def _adopted(plane: ControlPlane, order: Order, tell: Callable[[Pods], None]) -> list[Pods]:
    alike = defaultdict(list)
    for pod in order.old:
        alike[pod.blueprint].append(pod)
    return [Pods(plane, key, tell).adopt_saved(pods) for key, pods in alike.items()]


def _first_to_go(groups: list[Pods]) -> list[Pods]:
    """Those with a pod that waits, or else one that isn't ready, or else any."""
    if len(groups) == 1:
        return groups
    waiting, unready = [p for p in groups if p.waiting], [p for p in groups if p.unready]
    return waiting or unready or [pods for pods in groups if pods.running]


class Deployment(Controller):
    def __init__(self, plane: ControlPlane, order: Order) -> None:
        super().__init__(plane, order)
        self.is_rolling = order.update.type == "RollingUpdate"
        self.new = Pods(plane, order.described.blueprint(), self._noticed)
        self.old = _adopted(plane, order, self._noticed)
        # The controller goes by what the old ReplicaSet wants, which may be more than it has.
        self.old_wanted = len(order.old)
        # A manifest's larger count is applied to the old pods first. An autoscaler's comes later.
        if self.is_rolling and self.old and self.chance.random() < 0.5:
            self.old_wanted = max(self.old_wanted, order.replicas)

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
        waits = self.order.described.kind in _WAIT_FOR_THE_END
        has_old = self.old_wanted or (self.stuck_pods and waits)
        if (has_old and not self.is_rolling) or self._is_gone_for_good():
            return False
        most = min(replicas, replicas + surge - self.old_wanted) - self.new.size
        return self.create(self.new, most)

    def _missing_old(self) -> int:
        return self.old_wanted - sum([pods.size for pods in self.old])

    def _make_old(self) -> bool:
        return self.is_rolling and bool(self.old) and self.old[-1].create(self._missing_old())

    def _drop_old(self) -> bool:
        least = self.order.replicas - self.order.update.unavailable
        if not self.old_wanted:
            return False
        if self.is_rolling and self.old_wanted + self.new.ready <= least:
            return False
        if not self._missing_old():  # those that aren't made go first
            self.chance.choice(_first_to_go(self.old)).delete(self.old_pods_linger)
            self.wake(self.new)
        self.old_wanted -= 1
        return True

    def own_pods(self) -> Iterable[Pods]:
        return [self.new]

    def status(self) -> RolloutStatus:
        placed = self.new.ready
        if self._is_gone_for_good():
            return RolloutStatus(placed, refusal=_GONE_FOR_GOOD)
        return self._status(placed, [self.new] * (placed < self.order.replicas), self.old)


class Resizing(Controller):
    """A Deployment whose template hasn't changed. Its old pods are as good as new ones."""

    def __init__(self, plane: ControlPlane, order: Order) -> None:
        super().__init__(plane, order)
        self.new = Pods(plane, order.described.blueprint(), self._noticed)
        self.groups = [self.new, *_adopted(plane, order, self._noticed)]

    @classmethod
    def outcome(cls, order: Order) -> tuple[Sequence[SavedPod], Counter[Blueprint]]:
        """If it shrinks, any of the old pods may be those that go."""
        running = [pod for pod in order.old if pod.is_running]
        leaving = [pod for pod in order.old if len(running) > order.replicas or not pod.is_running]
        missing = max(order.replicas - len(running), 0)
        return leaving, Counter({order.described.blueprint(): missing})

    def _missing(self) -> int:
        return self.order.replicas - sum([pods.size for pods in self.groups])

    def is_done(self) -> bool:
        return not self._missing()

    def step(self) -> bool:
        if self._missing() > 0:
            return self.create(self.new, self._missing())
        self.chance.choice(_first_to_go(self.groups)).delete()
        return True

    def status(self) -> RolloutStatus:
        unfinished = [pods for pods in self.groups if pods.ready < pods.size]
        placed = sum(pods.ready for pods in self.groups)
        return self._status(placed, unfinished + [self.new] * (self._missing() > 0), ())
