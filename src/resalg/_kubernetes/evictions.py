"""What the controllers do about each pod when its node is drained, fails or is deleted."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from resalg._api.cluster import Cluster
from resalg._api.task import Task, changed, facts_of, task_of
from resalg._helpers.requirements import Requirement
from resalg._kubernetes.budgets import Budgets
from resalg._kubernetes.cautions import Cautions, seeks_its_own_kind
from resalg._kubernetes.object_quotas import doubts_about_claims
from resalg._kubernetes.owners import Owner
from resalg._kubernetes.pods import Blueprint, ordinal_in, with_state
from resalg._kubernetes.quotas import Quotas
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.storage import SHARED_CLAIM, ClaimKey
from resalg._ledger import Running
from resalg._simulation.loss import Event, EvictionRule, Pin, comes_back

_NODE_GOES = "the node's return, or deleting it"
_WAITS_FOR_ITS_NODE = Pin("a StatefulSet replaces a pod only once its node confirms it", _NODE_GOES)
_WAITS_TO_FAIL = Pin("its Job replaces a pod only once that has failed", _NODE_GOES)
_NEVER_EVICTED = Pin(
    "it tolerates an unreachable node for good", f"tolerationSeconds, or {_NODE_GOES}"
)
_STAYS_ATTACHED = Pin(
    "its ReadWriteOnce volume stays attached to the unreachable node",
    f"the taint out-of-service, or {_NODE_GOES}",
)


def _is_stateful(task: Task) -> bool:
    return (task.owner or "").startswith("StatefulSet/")


def _behind(ordinal: int) -> Pin:
    words = "its StatefulSet makes no pod while {} is down".format
    remedy = "that pod, or podManagementPolicy: Parallel"
    return Pin(words(f"ordinal {ordinal}"), remedy, words("an earlier one"))


def _refusal(quotas: Quotas, old: Blueprint, new: Blueprint, is_gone: bool) -> Pin | None:
    """Admission may have become stricter since the old pod was made."""
    quotas.release(old.usage, is_gone)
    refusal = new.refusal or quotas.refusal(new.usage)
    quotas.charge(old.usage, 1, is_gone)
    return None if refusal is None else Pin(refusal, "a looser quota or LimitRange")


class Evictions(Cautions):
    start_by_priority = False
    spread_remedy = "nodeTaintsPolicy: Honor in its spread, or deleting the lost nodes"

    def __init__(self, cluster: Cluster, saved: Saved, event: Event) -> None:
        super().__init__(cluster, saved, event)
        self.leave_together = event == "deleted"
        self._quotas = saved.quotas(saved.catalog)
        self._evictions: dict[
            object, tuple[EvictionRule, bool]
        ] = {}  # with whether it is a StatefulSet's
        running, self._budgets = cluster.running(), None
        if event == "drained" and saved.catalog.budgets:
            self._budgets = self._budgets_over(running)
        # For each StatefulSet that goes in order, its pods by ordinal: None if one isn't ready.
        self._ordinals: dict[Owner, dict[int, Running | None]] = defaultdict(dict)
        self._note_ordinals(cluster, running)

    def _budgets_over(self, running: Sequence[Running]) -> Budgets:
        pods = Counter(item.task for item in running)
        bound = Counter({t: n for t, n in pods.items() if isinstance(t, Task)})
        bound = Counter({task: n for task, n in bound.items() if not facts_of(task).is_hold})
        healthy = {task: n for task, n in bound.items() if not facts_of(task).is_terminating}
        for item in running:
            if item.name in self.saved.unready and item.task in healthy:
                healthy[task_of(item.task)] -= 1
        waiting = Counter(pod.blueprint.task for pod in self.saved.pending)
        return Budgets(self.saved.catalog, bound + waiting, healthy)

    def _note_ordinals(self, cluster: Cluster, running: Sequence[Running]) -> None:
        def note(task: Task, name: str, found: Running | None) -> None:
            owner, ordinal = (task.namespace or "", task.owner or ""), ordinal_in(name)
            if ordinal is not None and owner not in self.saved.catalog.parallel_sets:
                self._ordinals[owner][ordinal] = found

        tasks = {item.task for item in running}
        stateful = {task for task in tasks if isinstance(task, Task) and _is_stateful(task)}
        for item in running:
            if item.task in stateful and not facts_of(task := task_of(item.task)).is_hold:
                note(task, item.name or "", None if item.name in self.saved.unready else item)
        for pod in self.saved.pending:
            task = pod.blueprint.task
            if _is_stateful(task) and not cluster.fits(task).any():
                note(task, pod.name, None)

    def serving(self, tasks: Iterable[Running]) -> Counter[str]:
        unready, dead = self.saved.unready, self.saved.unready_nodes
        if unready or dead:
            tasks = (item for item in tasks if item.name not in unready and item.agent not in dead)
        services = super().serving(tasks).items()
        return Counter({name: n for name, n in services if "/Job/" not in name})

    def rivals(self) -> list[EvictionRule]:
        waiting = (pod.blueprint for pod in self.saved.pending)
        tried = (item for item in waiting if not (item.is_gated or item.obstacle))
        return [EvictionRule(item.task, preempts=item.preempts) for item in tried]

    def eviction(self, running: Running, lost: Collection[str]) -> EvictionRule:
        blueprint, is_preempted = self.blueprint_of(running), running.agent not in lost
        phase = self.saved.unready.get(running.name or "")
        key = blueprint, is_preempted, running.agent in self.saved.unready_nodes, phase
        if (known := self._evictions.get(key)) is None:
            eviction = self._eviction_of(
                blueprint, is_preempted, self._is_stuck(running, lost), phase
            )
            known = self._evictions[key] = eviction, _is_stateful(blueprint.task)
        eviction, is_stateful = known
        if is_preempted and facts_of(blueprint.task).stays:
            here = ((Requirement(None, "in", frozenset([running.agent])),),)
            return EvictionRule(changed(blueprint.task, where=here))
        return self._as_an_ordinal(running, eviction, lost) if is_stateful else eviction

    def _is_stuck(self, running: Running, lost: Collection[str]) -> bool:
        """Whether it has no kubelet to end it."""
        if self.event == "deleted" or running.agent not in lost:
            return False
        return self.event == "failed" or running.agent in self.saved.unready_nodes

    def evictions(self, tasks: Sequence[Running], lost: Collection[str]) -> list[EvictionRule]:
        evictions = super().evictions(tasks, lost)
        if not self.saved.catalog.quotas:
            return evictions
        quotas = self._quotas.copy()  # what admission adds to each successor adds up
        for at, old in enumerate(map(self.blueprint_of, tasks)):
            if evictions[at].pin or evictions[at].successor is None:
                continue
            new, is_gone = self.saved.successors.of(old), not self._is_stuck(tasks[at], lost)
            if pin := _refusal(quotas, old, new, is_gone):
                evictions[at] = evictions[at]._replace(pin=pin)
            else:
                quotas.release(old.usage, is_gone)
                quotas.charge(new.usage, 1)
        return evictions

    def held_back(
        self, started: Sequence[Running], stranded: Sequence[Running]
    ) -> dict[Running, tuple[Running, Pin]]:
        down, up, found = set(stranded), set(started), {}
        for pods in self._ordinals.values() if down else ():
            first = min((n for n, running in pods.items() if running in down), default=math.inf)
            for ordinal, running in pods.items():
                if ordinal > first and running in up and (lower := pods[int(first)]):
                    found[running] = lower, _behind(int(first))
        return found

    def _eviction_of(
        self, blueprint: Blueprint, is_preempted: bool, is_stuck: bool, phase: str | None
    ) -> EvictionRule:
        """`phase` is that of a pod that isn't ready."""
        task, facts = blueprint.task, facts_of(blueprint.task)
        hangs = is_stuck and self.event == "drained" and not (facts.stays or facts.is_hold)
        if not (comes_back(task) or (facts.is_terminating and _is_stateful(task))):
            stays = (facts.stays and self.event != "deleted") or is_stuck
            return EvictionRule(None, leaves=facts.is_hold or not stays, hangs=hangs)
        made = self.saved.successors.of(blueprint)
        eviction = EvictionRule(
            with_state(made.task, False) if facts.is_terminating else made.task,
            pin=_refusal(self._quotas, blueprint, made, not is_stuck),
            preempts=made.preempts,
            is_healthy=phase is None,
            pays_back=bool(task.owner),
            doubts=(*made.doubts, *self._doubts_about_claims(made))
            if made.storage
            else made.doubts,
            hangs=hangs,
            may_be_harmed=self.may_harm(made),
        )
        if is_stuck:
            return self._on_an_unreachable_node(blueprint, eviction)
        if self.event == "drained" and not is_preempted and seeks_its_own_kind(task):
            # Its successor is drawn to it while it terminates. If that finds no room, the scheduler
            # doesn't try again when it has gone, but only after five minutes.
            eviction = eviction._replace(terminating_copy=with_state(task, True))
        if self._budgets is None or facts.is_terminating or phase == "Pending":
            return eviction
        budgets, needs = self._budgets.cover(task, phase is None)
        return eviction._replace(budgets=budgets, needs=needs)

    @cached_property
    def _users(self) -> Counter[ClaimKey]:
        """Of each claim for one node."""
        stored = (item for item in self.saved.blueprints.values() if item.storage)
        staying = (item.storage for item in stored if not facts_of(item.task).is_terminating)
        return Counter(key for storage in staying if storage for key in storage.for_one_node)

    def _doubts_about_claims(self, made: Blueprint) -> Iterator[str]:
        if (storage := made.storage) is None:
            return
        if any(self._users[key] > 1 for key in storage.for_one_node):
            yield SHARED_CLAIM
        yield from doubts_about_claims(self.saved.catalog, storage.namespace, storage.new_claims, 1)

    def _on_an_unreachable_node(self, blueprint: Blueprint, eviction: EvictionRule) -> EvictionRule:
        task = blueprint.task
        if (
            self.event == "failed"
            and blueprint.outlasts_its_node
            and not facts_of(task).is_terminating
        ):
            return eviction._replace(leaves=False, pin=_NEVER_EVICTED)
        job = self.saved.catalog.jobs.get((task.namespace or "", task.owner or ""))
        pin = _WAITS_TO_FAIL if job and job.waits_for_failure else eviction.pin
        if blueprint.storage and blueprint.storage.for_one_node:
            pin = pin or _STAYS_ATTACHED
        return eviction._replace(
            stuck_copy=with_state(task, True),
            pin=_WAITS_FOR_ITS_NODE if _is_stateful(task) else pin,
        )

    def _as_an_ordinal(
        self, running: Running, eviction: EvictionRule, lost: Collection[str]
    ) -> EvictionRule:
        task = task_of(running.task)
        owner, ordinal = (task.namespace or "", task.owner or ""), ordinal_in(running.name or "")
        if ordinal is None or eviction.successor is None:
            return eviction
        catalog = self.saved.catalog
        wanted = catalog.first_ordinals.get(owner, 0) + catalog.replicas.get(owner, ordinal + 1)
        if facts_of(task).is_terminating and ordinal >= wanted:  # it is being scaled away
            return EvictionRule(
                None, leaves=not self._is_stuck(running, lost), hangs=eviction.hangs
            )
        if eviction.pin is not None:
            return eviction
        for lower, found in self._ordinals.get(owner, {}).items():
            is_down = found is None or self._is_stuck(found, lost)
            if lower < ordinal and is_down:
                return eviction._replace(pin=_behind(lower))
        return eviction
