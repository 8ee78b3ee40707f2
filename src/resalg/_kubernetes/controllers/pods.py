"""Pods on a stage: made past admission, counted against quotas, and tied to their new volumes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

from resalg._api.task import Task, changed, facts_of, task_of
from resalg._helpers.requirements import Selector, term_of
from resalg._kubernetes.node_limits import NodeLimits
from resalg._kubernetes.owners import Owner
from resalg._kubernetes.pods import Blueprint, SavedPod, with_state
from resalg._kubernetes.quotas import Quotas
from resalg._kubernetes.rules import all_of
from resalg._kubernetes.saved import Saved, owner_key
from resalg._kubernetes.storage import ClaimKey, Storage
from resalg._ledger import Running
from resalg._scheduler import end_all
from resalg._simulation.stage import Actor, Replicas, RolloutRun


class Attachments:
    def __init__(self, users: Mapping[ClaimKey, Sequence[SavedPod]]) -> None:
        """`users` are the saved pods that have the claims for one node that the new pods want."""
        # By claim and node, the pods' ids. The first node has the volume.
        self._users: dict[ClaimKey, dict[str, set[int]]] = defaultdict(dict)
        self._claims: dict[int, set[ClaimKey]] = defaultdict(set)
        self._listeners: dict[int, Callable[[], None]] = {}
        for key, pods in users.items():
            for running in filter(None, (pod.running for pod in pods)):
                self._add(running, key)

    def _add(self, running: Running, key: ClaimKey) -> None:
        self._users[key].setdefault(running.agent, set()).add(running.id)
        self._claims[running.id].add(key)

    def join(self, running: Running, storage: Storage, listener: Callable[[], None]) -> None:
        """`listener` is called when one of the pod's volumes comes to its node."""
        self._listeners[running.id] = listener
        for key in storage.for_one_node:
            self._add(running, key)

    def leave(self, running: Running) -> None:
        for key in self._claims.pop(running.id, ()):
            by_node = self._users[key]
            by_node[running.agent].discard(running.id)
            if not by_node[running.agent]:
                del by_node[running.agent]
                for waiting in sorted(next(iter(by_node.values()), ())):
                    self._listeners.get(waiting, lambda: None)()

    def obstacle_to(self, running: Running, storage: Storage) -> str | None:
        for key in storage.for_one_node:
            if (node := next(iter(self._users[key]))) != running.agent:
                return (
                    f"a pod on {running.agent} waits for the ReadWriteOnce claim {key[1]}, which "
                    f"another holds on {node}"
                )
        return None


class Kubelet(Actor):
    """Takes its time to end one pod."""

    def __init__(self, stage: RolloutRun, running: Running) -> None:
        self.cluster = stage.cluster
        end_all(self.cluster, [running], [with_state(task_of(running.task), True)])
        self.ending = max(self.cluster.running(running.agent), key=lambda r: r.id)
        stage.events.wake(self)

    def is_done(self) -> bool:
        return False

    def step(self) -> bool:
        with suppress(KeyError):  # it has been preempted
            self.cluster.stop(self.ending)
        self.is_retired = True
        return True


@dataclass(eq=False)
class ControlPlane:
    """What the controllers of one run share."""

    stage: RolloutRun
    quotas: Quotas
    saved: Saved
    node_limits: NodeLimits
    attachments: Attachments
    places: dict[ClaimKey, Selector] = field(default_factory=dict)  # of claims bound in this run
    discarded: set[str] = field(default_factory=set)  # a hook may run twice
    # By owner, the name and node of each pod that was deleted, but has no kubelet to end it.
    stuck_pods: dict[Owner, list[tuple[str, str]]] = field(default_factory=dict)

    def bind_claims(self, blueprint: Blueprint, agent: str) -> None:
        """A new claim stays in the zone where its pod first lands."""
        if (storage := blueprint.storage) is None:
            return
        for name, keys in storage.unbound.items():
            if (storage.namespace, name) not in self.places:
                labels = self.stage.cluster[agent].attributes
                place = all_of({key: labels[key] for key in keys if key in labels})
                self.places[storage.namespace, name] = (term_of(place),)

    def task_for(self, blueprint: Blueprint) -> Task:
        if (storage := blueprint.storage) is None:
            return blueprint.task
        found = (self.places.get((storage.namespace, name)) for name in storage.unbound)
        return _tied(blueprint.task, tuple(filter(None, found)))

    def discard(self, pod: SavedPod, lingers: bool = False) -> None:
        """Delete a saved pod that no `Pods` has adopted."""
        if pod.name in self.discarded:
            return
        self.discarded.add(pod.name)
        with suppress(KeyError):  # it was terminating or a hold, and has given way
            self.delete(pod.blueprint, pod.running and self.stage.take_over(pod.running), lingers)

    def delete(self, blueprint: Blueprint, running: Running | None, lingers: bool = False) -> None:
        """`running` is None for a pod that waits. One that `lingers` keeps its room for a while."""
        if running is not None and running.agent in self.saved.unready_nodes:
            self.quotas.release_later(blueprint.usage)
            end_all(self.stage.cluster, [running], [with_state(task_of(running.task), True)])
            owner = owner_key(blueprint.task, running.name)
            self.stuck_pods.setdefault(owner, []).append((running.name or "a pod", running.agent))
            return
        self.quotas.release(blueprint.usage)
        if running is None:
            return
        if blueprint.storage:
            self.attachments.leave(running)
        if lingers:
            Kubelet(self.stage, running)
        else:
            self.stage.cluster.stop(running)

    def why_unready(self, running: Running, storage: Storage | None) -> str | None:
        if running.agent in self.saved.unready_nodes:
            return f"{running.name or 'a pod'} is on {running.agent}, which is unreachable"
        if running.name in self.saved.unready:
            return f"{running.name} runs but isn't ready"
        return self.attachments.obstacle_to(running, storage) if storage else None


@lru_cache(4096)
def _tied(task: Task, places: tuple[Selector, ...]) -> Task:
    facts = facts_of(task)
    return changed(task, facts=facts._replace(volumes=facts.volumes + places)) if places else task


class Pods(Replicas):
    """Like pods of one controller, which `tell` wakes when one starts or is preempted."""

    def __init__(
        self,
        plane: ControlPlane,
        blueprint: Blueprint,
        tell: Callable[[Pods], None],
        on: str | None = None,
        ordinal: int = 0,
    ) -> None:
        super().__init__(plane.stage, blueprint.task, on, blueprint.preempts)
        self.plane, self.blueprint, self.tell, self.ordinal = plane, blueprint, tell, ordinal
        self.nominated: list[SavedPod] = []  # of those that wait
        self.evictions = 0
        self.unready: dict[int, str] = {}  # why, by the id of each such pod in `running`

    @property
    def ready(self) -> int:
        return len(self.running) - len(self.unready)

    def adopt(self, running: Running) -> None:
        super().adopt(running)
        if (storage := self.blueprint.storage) and storage.for_one_node:
            self.plane.attachments.join(running, storage, partial(self._look_again, running))
        if why := self.plane.why_unready(running, storage):
            self.unready[running.id] = why

    def _look_again(self, running: Running) -> None:
        storage = self.blueprint.storage
        if running.id in self.unready and not self.plane.why_unready(running, storage):
            del self.unready[running.id]
            self.tell(self)

    def adopt_saved(self, pods: Iterable[SavedPod]) -> Pods:
        for pod in pods:
            if pod.running is None or not pod.is_running:
                self.add(1)
                self.nominated += [pod] * (pod.running is not None)
            elif running := self.stage.take_over(pod.running):
                self.adopt(running)
            else:  # a hook that ran earlier has preempted it
                self.add(1)
        return self

    def create(self, most: int) -> bool:
        """Make from one pod to `most`, if admission lets any through."""
        usage, quotas = self.blueprint.usage, self.plane.quotas
        if most <= 0 or self.blueprint.refusal or not (most := quotas.room_for(usage, most)):
            return False
        count = self.stage.chance.randint(1, most)
        quotas.charge(usage, count)
        self.add(count)
        return True

    def delete(self, lingers: bool = False) -> None:
        """One that waits, or else one that isn't ready, or else any."""
        if not self.waiting:
            running = self.disown(self.unready.popitem()[0] if self.unready else None)
            self.plane.delete(self.blueprint, running, lingers)
            return
        self.waiting -= 1
        if self.nominated:
            self.plane.discard(self.nominated.pop())
        else:
            self.plane.delete(self.blueprint, None)

    def refusal(self) -> str | None:
        """What keeps the next pod from being made, or one that waits from ever starting."""
        if self.blueprint.obstacle or self.waiting:
            return self.blueprint.obstacle
        unready = next(iter(self.unready.values()), None)
        return unready or self.plane.quotas.refusal(self.blueprint.usage)

    def step(self) -> bool:
        if self.blueprint.storage:
            self.task = self.plane.task_for(self.blueprint)
        return super().step()

    def started(self, starts: list[Running]) -> None:
        if self.blueprint.storage:
            self.plane.bind_claims(self.blueprint, starts[-1].agent)
        if (limits := self.plane.node_limits).may_bind:
            self.stage.doubts.update(limits.doubts_about(self.stage.cluster, starts))
        self.tell(self)

    def evicted(self, victim: Running) -> None:
        self.plane.quotas.release(self.blueprint.usage)
        self.plane.attachments.leave(victim)
        self.unready.pop(victim.id, None)
        self.evictions += 1
        self.tell(self)


class Growth(Actor):
    """Makes so many more pods of a workload that is no part of the release."""

    def __init__(self, plane: ControlPlane, blueprint: Blueprint, count: int) -> None:
        self.pods = Pods(plane, blueprint, lambda _: plane.stage.events.wake(self))
        self.count = count
        plane.stage.events.wake(self)

    def is_done(self) -> bool:
        return self.pods.size == self.count

    def step(self) -> bool:
        return self.pods.create(self.count - self.pods.size)
