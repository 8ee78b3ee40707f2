"""What the controllers do about each pod when its node is drained, fails or is deleted."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress

from resalg._api.cluster import Cluster, engine_of
from resalg._api.task import Task, changed, facts_of, name_of, rules_of, task_of
from resalg._helpers.requirements import Requirement
from resalg._helpers.taints import CORDON, untolerated
from resalg._helpers.wording import a_few
from resalg._kubernetes.budgets import Budgets
from resalg._kubernetes.names import FAILURE_TAINTS, STANDARD_LABELS
from resalg._kubernetes.object_quotas import doubts_about_claims
from resalg._kubernetes.owners import Owner
from resalg._kubernetes.pods import Blueprint, ordinal_in, with_state
from resalg._kubernetes.quotas import Quotas
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.storage import SHARED_CLAIM, ClaimKey
from resalg._ledger import Running
from resalg._simulation.displaced import Controllers, Event, EvictionRule, Pin, comes_back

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
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_UNHEALTHY_SHARE, _MOST_THAT_NEVER_SLOW = 0.55, 2  # of a zone's nodes, for the node controller
_SLOWS = "evictions slow or stop, with most of a zone down"
_COMES_BACK = "it tolerates the node's taints, so it may come back there"
_NO_BUDGETS = (
    "the snapshot can't show that there are no disruption budgets: save pdb and namespaces too"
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


def _seeks_its_own_kind(task: Task) -> bool:
    return any(rule.reason.wants_a_peer and rule.counts(task) for rule in rules_of(task))


class Evictions(Controllers):
    start_by_priority = False
    spread_remedy = "nodeTaintsPolicy: Honor in its spread, or deleting the lost nodes"

    def __init__(self, cluster: Cluster, saved: Saved, event: Event) -> None:
        self.cluster, self.saved, self.event = cluster, saved, event
        self._by_task: dict[Task, Blueprint] = {}
        labels = (engine_of(cluster).attribute(key) for key in STANDARD_LABELS["zone"])
        self.zones = {
            node: new or old or "" for node, new, old in zip(cluster.ids, *labels, strict=True)
        }
        self.zone_sizes = Counter(self.zones.values())
        self._tolerating: dict[tuple[str, ...], bool] = {}
        self.leave_together = event == "deleted"
        self._quotas = saved.quotas(saved.catalog)
        # Each with whether its pod is a StatefulSet's.
        self._evictions: dict[object, tuple[EvictionRule, bool]] = {}
        running, self._budgets = cluster.running(), None
        if event == "drained" and saved.catalog.budgets:
            self._budgets = self._budgets_over(running)
        # For each StatefulSet that goes in order, its pods by ordinal: None if one isn't ready.
        self._ordinals: dict[Owner, dict[int, Running | None]] = defaultdict(dict)
        self._note_ordinals(cluster, running)

    def _budgets_over(self, running: Sequence[Running]) -> Budgets:
        pods = Counter(item.task for item in running).items()
        bound = Counter({t: n for t, n in pods if isinstance(t, Task) and not facts_of(t).is_hold})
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

    def blueprint_of(self, running: Running) -> Blueprint:
        """A task that was started after the snapshot was read is like any saved pod of its Task."""
        saved, task = self.saved.blueprints.get(running.name or ""), running.task
        if saved is not None and (saved.task is task or saved.task == task):
            return saved
        if not self._by_task:
            known = [*self.saved.blueprints.values(), *(p.blueprint for p in self.saved.pending)]
            known += self.saved.successors.made.values()
            self._by_task = {blueprint.task: blueprint for blueprint in dict.fromkeys(known)}
        task = task_of(task)
        return self._by_task.get(task) or self._by_task.setdefault(task, Blueprint(task))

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
            is_stuck = self._is_stuck(running, lost)
            eviction = self._eviction_of(blueprint, is_preempted, is_stuck, phase)
            known = self._evictions[key] = eviction, _is_stateful(blueprint.task)
        eviction, is_stateful = known
        if is_preempted and facts_of(blueprint.task).stays:
            here = ((Requirement(None, "in", frozenset([running.agent])),),)
            return EvictionRule(changed(blueprint.task, where=here))
        return self._as_an_ordinal(running, eviction, lost) if is_stateful else eviction

    def _is_stuck(self, running: Running, lost: Collection[str]) -> bool:
        """Whether the pod has no kubelet to end it."""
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
            doubts=(*made.doubts, *self._doubts_about_claims(made)),
            hangs=hangs,
            may_be_harmed=self.may_harm(made),
        )
        if is_stuck:
            return self._on_an_unreachable_node(blueprint, eviction)
        if self.event == "drained" and not is_preempted and _seeks_its_own_kind(task):
            # Its successor is drawn to it while it terminates. If that finds no room, the scheduler
            # doesn't try again when it has gone, but only after five minutes.
            eviction = eviction._replace(terminating_copy=with_state(task, True))
        if self._budgets is None or facts.is_terminating or phase == "Pending":
            return eviction
        budgets, needs = self._budgets.cover(task, phase is None)
        return eviction._replace(budgets=budgets, needs=needs)

    @cached_property
    def _users(self) -> Counter[ClaimKey]:
        """How many pods have each claim that serves one node at a time."""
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
        is_terminating = facts_of(task).is_terminating
        if self.event == "failed" and blueprint.outlasts_its_node and not is_terminating:
            return eviction._replace(leaves=False, pin=_NEVER_EVICTED)
        job = self.saved.catalog.jobs.get((task.namespace or "", task.owner or ""))
        pin = _WAITS_TO_FAIL if job and job.waits_for_failure else eviction.pin
        if blueprint.storage and blueprint.storage.for_one_node:
            pin = pin or _STAYS_ATTACHED
        if _is_stateful(task):
            pin = _WAITS_FOR_ITS_NODE
        return eviction._replace(stuck_copy=with_state(task, True), pin=pin)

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
            is_stuck = self._is_stuck(running, lost)
            return EvictionRule(None, leaves=not is_stuck, hangs=eviction.hangs)
        if eviction.pin is not None:
            return eviction
        for lower, found in self._ordinals.get(owner, {}).items():
            is_down = found is None or self._is_stuck(found, lost)
            if lower < ordinal and is_down:
                return eviction._replace(pin=_behind(lower))
        return eviction

    # What a real drain or failure may lose or stop at, room aside.

    def cautions(
        self, lost: Sequence[str], moving: Sequence[Running], blocked: Sequence[Running]
    ) -> dict[str, list[str]]:
        def names(test: Callable[[Task], bool]) -> list[str]:
            found = set(filter(test, tasks))
            return [name_of(item) for item in moving if item.task in found] if found else []

        tasks = [task for task in {item.task for item in moving} if isinstance(task, Task)]
        budgets = (b.name for item in blocked for b in self.eviction(item, lost).budgets)
        found = super().cautions(lost, moving, blocked)
        found["disruption budget"] = list(dict.fromkeys(budgets))
        found["blocked"] = [name_of(item) for item in blocked]
        if self.event == "drained":
            found["marked not to be evicted"] = [name_of(item) for item in self._marked(moving)]
            found["may wait five minutes, drawn to its own old pods"] = names(_seeks_its_own_kind)
        if self.event == "deleted":
            found["a local volume is lost with it"] = [n for n in lost if n in self._local_volumes]
        if self.event == "failed":
            found[_SLOWS] = self._mostly_down(lost)
        return found

    def doubts(self, lost: Collection[str]) -> list[str]:
        if self.event == "failed" and (zones := self._mostly_down(lost)):
            return [f"when pods are evicted from {a_few(zones)}, which is mostly down"]
        return [_NO_BUDGETS] * (self.event == "drained" and self.saved.may_lack_budgets)

    def may_harm(self, new: Blueprint) -> bool:
        """Whether `harmed` could list the pod that `new` replaces."""
        is_of_a_job = (new.task.owner or "").startswith("Job/")
        return bool(new.harm) or is_of_a_job or self._may_come_back(new.task)

    def harmed(self, lost: Collection[str], moving: Sequence[Running]) -> dict[Running, str]:
        found, evictions = {}, Counter[tuple[str, str]]()
        for item in moving:
            if facts_of((old := self.blueprint_of(item)).task).stays:
                continue
            new = self.saved.successors.of(old)
            if new.harm:
                found[item] = new.harm
            elif self._may_come_back(new.task) and item.agent in lost:
                found[item] = _COMES_BACK
            elif (owner := new.task.owner or "").startswith("Job/"):
                evictions[job := (new.task.namespace or "", owner)] += 1  # each is a failed try
                if job not in self.saved.catalog.jobs:
                    found[item] = "its Job wasn't saved, and may have no retry left"
                elif evictions[job] > self.saved.catalog.jobs[job].retries:
                    found[item] = "its Job has no retry left, and would fail"
        return found

    def data_on(self, agent: str) -> str | None:
        return self._local_volumes.get(agent) or self._unplaced_volume

    @cached_property
    def _local_volumes(self) -> dict[str, str]:
        """By node, one of the bound volumes that are on it, in words."""
        found: dict[str, str] = {}
        for name, volume in self.saved.catalog.volumes.items():
            if volume.is_local and volume.is_claimed and volume.selectors:
                flags = engine_of(self.cluster).select(volume.selectors[0])
                for node in compress(self.cluster.ids, flags):
                    found[node] = f"the local volume {name}"
        return found

    @cached_property
    def _unplaced_volume(self) -> str | None:
        """A bound volume that could be on any node, for all that the snapshot says."""
        catalog = self.saved.catalog
        for name, volume in catalog.volumes.items():
            if volume.is_local and volume.is_claimed and not volume.selectors:
                return f"the hostPath volume {name}, which names no node, may be on it and"
        for claim in catalog.claims.values():
            if claim.volume_name and claim.volume_name not in catalog.volumes:
                return f"the volume {claim.volume_name}, which wasn't saved, may be on it and"
        return None

    def reason_to_keep(self, agent: str, tasks: Sequence[Running]) -> str | None:
        moving = [item for item in tasks if self.eviction(item, [agent]).successor is not None]
        if agent in self.saved.marked_nodes:
            return "it is marked not to be removed"
        if not self.cluster[agent].attributes.keys().isdisjoint(_CONTROL_PLANE):
            return "it is of the control plane"
        if any(facts_of(task_of(item.task)).is_hold for item in tasks):
            return "a pending pod is nominated to it"
        return "a pod is marked not to be evicted" if any(self._marked(moving)) else None

    def _marked(self, moving: Sequence[Running]) -> Iterator[Running]:
        return (item for item in moving if self.blueprint_of(item).is_marked)

    def _may_come_back(self, task: Task) -> bool:
        if (tolerations := task.tolerate) not in self._tolerating:
            taints = [CORDON] if self.event == "drained" else FAILURE_TAINTS
            self._tolerating[tolerations] = not untolerated(tolerations, taints)
        return self._tolerating[tolerations] and self.event != "deleted"

    def _mostly_down(self, lost: Collection[str]) -> list[str]:
        down = Counter(map(self.zones.get, {*lost, *self.saved.unready_nodes}))
        return [
            f"zone {zone}" if zone else "the nodes with no zone"
            for zone in sorted({self.zones[node] for node in lost})
            if _MOST_THAT_NEVER_SLOW < down[zone] < self.zone_sizes[zone]
            and down[zone] >= _UNHEALTHY_SHARE * self.zone_sizes[zone]
        ]
