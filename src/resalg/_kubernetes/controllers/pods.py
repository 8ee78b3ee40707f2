"""Pods on a stage: made past admission, counted against quotas, and tied to their new volumes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache

from resalg._api.internals import changed, facts_of
from resalg._api.task import Task
from resalg._helpers.requirements import Selector, term_of
from resalg._kubernetes.pods import Blueprint, SavedPod
from resalg._kubernetes.quotas import Quotas
from resalg._kubernetes.rules import all_of
from resalg._simulation.agenda import Actor
from resalg._simulation.stage import Replicas, Stage


class ControlPlane:
    """What the controllers of one run share."""

    def __init__(self, stage: Stage, quotas: Quotas) -> None:
        self.stage, self.quotas = stage, quotas
        self.places: dict[tuple[str, str], Selector] = {}  # of the claims bound in this run
        self.discarded: set[str] = set()  # a hook may run twice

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

    def discard(self, pod: SavedPod) -> None:
        """Delete a saved pod that no `Pods` has adopted."""
        if pod.name in self.discarded:
            return
        self.discarded.add(pod.name)
        self.quotas.charge(pod.blueprint.usage, -1)
        if running := pod.running and self.stage.take_over(pod.running):
            with suppress(KeyError):  # it was terminating or a hold, and has given way
                self.stage.cluster.stop(running)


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

    def delete(self) -> None:
        if self.waiting and self.nominated:
            self.plane.discard(self.nominated.pop())
        else:
            self.plane.quotas.charge(self.blueprint.usage, -1)
        self.remove_one()

    def refusal(self) -> str | None:
        """What keeps the next pod from being made, or one that waits from ever starting."""
        if self.blueprint.obstacle or self.waiting:
            return self.blueprint.obstacle
        return self.plane.quotas.refusal(self.blueprint.usage)

    def step(self) -> bool:
        self.task = self.plane.task_for(self.blueprint)
        return super().step()

    def started(self) -> None:
        self.plane.bind_claims(self.blueprint, self.running[-1].agent)
        self.tell(self)

    def evicted(self) -> None:
        self.plane.quotas.charge(self.blueprint.usage, -1)
        self.evictions += 1
        self.tell(self)


class Growth(Actor):
    """Makes so many more pods of a workload that is no part of the release."""

    def __init__(self, plane: ControlPlane, blueprint: Blueprint, count: int) -> None:
        self.pods = Pods(plane, blueprint, lambda _: plane.stage.agenda.wake(self))
        self.count = count
        plane.stage.agenda.wake(self)

    def is_done(self) -> bool:
        return self.pods.size == self.count

    def step(self) -> bool:
        return self.pods.create(self.count - self.pods.size)
