"""A DaemonSet: one pod on each node that it selects and tolerates."""

from collections import Counter
from collections.abc import Sequence

from resalg._kubernetes.controllers.controller import Controller, Order
from resalg._kubernetes.controllers.pods import ControlPlane, Pods
from resalg._kubernetes.pods import Blueprint, SavedPod
from resalg._simulation.change import RolloutStatus


def _by_node(order: Order) -> tuple[dict[str, SavedPod], list[SavedPod]]:
    """The old pods that run where one is wanted, and the others, which go at once."""
    wanted, found, others = set(order.nodes), dict[str, SavedPod](), []
    for pod in order.old:
        node = pod.running.agent if pod.running and pod.is_running else ""
        if node in wanted and node not in found:
            found[node] = pod
        else:
            others.append(pod)
    return found, others


class DaemonSet(Controller):
    def __init__(self, plane: ControlPlane, order: Order) -> None:
        super().__init__(plane, order)
        kept, others = _by_node(order)
        for pod in others:
            plane.discard(pod)
        self.old = {
            node: Pods(plane, pod.blueprint, self._noticed_old, node).adopt_saved([pod])
            for node, pod in kept.items()
        }
        self.new: dict[str, Pods] = {}
        # Nodes:
        self.outdated = [] if order.update.type == "OnDelete" else list(self.old)
        self.chance.shuffle(self.outdated)
        self.outdated.sort(key=lambda node: bool(self.old[node].unready))  # those go first
        dead = {node for _, node in self.stuck_pods}  # they never get another pod, or come up
        self.missing = [n for n in order.nodes if n not in self.old and n not in dead]  # to make
        unready = (node for node, pods in self.old.items() if pods.unready)
        self.unavailable = {*self.missing, *dead, *unready}  # no pod is ready there
        self.surging: set[str] = set()  # an old pod waits there for the new one
        self.doubled: list[str] = []  # both run there

    @classmethod
    def outcome(cls, order: Order) -> tuple[Sequence[SavedPod], Counter[Blueprint]]:
        if order.update.type != "OnDelete":
            return super().outcome(order)
        kept, others = _by_node(order)
        return others, Counter({order.described.blueprint(): order.replicas - len(kept)})

    def _noticed_old(self, pods: Pods) -> None:
        if not pods.size:
            self._old_has_gone(pods.on or "")
            self.wake(self)

    def _old_has_gone(self, node: str) -> None:
        del self.old[node]
        if node not in self.surging and node not in self.plane.saved.unready_nodes:
            self.missing.append(node)
        self.surging.discard(node)
        if not (node in self.new and self.new[node].ready):
            self.unavailable.add(node)

    def _noticed_new(self, pods: Pods) -> None:
        node = pods.on or ""
        if pods.ready:
            self.unavailable.discard(node)
            self.doubled += [node] * (node in self.old)
        elif not pods.running:
            self.missing.append(node)
            if node not in self.old:
                self.unavailable.add(node)
        self.wake(self)

    def is_done(self) -> bool:
        return not (self.missing or self.outdated or self.doubled)

    def step(self) -> bool:
        if self.doubled:
            return self._delete_old(self.doubled.pop())
        if self.missing and self.create(self._new_pods(self.missing[-1]), 1):
            self.missing.pop()
            return True
        update = self.order.update
        if not self.outdated:
            return False
        if not update.surge:
            is_down = self.outdated[-1] in self.unavailable
            has_room = is_down or len(self.unavailable) < update.unavailable
            return has_room and self._delete_old(self.outdated.pop())
        if len(self.surging) >= update.surge:
            return False
        if (node := self.outdated.pop()) in self.old:
            self.surging.add(node)
            self.missing.append(node)
        return True

    def _new_pods(self, node: str) -> Pods:
        if node not in self.new:
            blueprint = self.order.described.blueprint()
            self.new[node] = Pods(self.plane, blueprint, self._noticed_new, node)
        return self.new[node]

    def _delete_old(self, node: str) -> bool:
        if node in self.old:  # else it has been preempted
            self.old[node].delete()
            self._old_has_gone(node)
        return True

    def status(self) -> RolloutStatus:
        is_kept = self.order.update.type == "OnDelete"
        counted = [*self.new.values(), *(self.old.values() if is_kept else ())]
        placed = sum(pods.ready for pods in counted)
        unfinished = [pods for pods in counted if not pods.ready]
        return self._status(placed, unfinished, () if is_kept else self.old.values())
