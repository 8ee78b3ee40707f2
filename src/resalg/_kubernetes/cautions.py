"""What a real drain or failure may lose or stop at, room aside."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress

from resalg._api.cluster import Cluster, engine_of
from resalg._api.task import Task, facts_of, name_of, rules_of, task_of
from resalg._helpers.taints import CORDON, untolerated
from resalg._helpers.wording import a_few
from resalg._kubernetes.names import FAILURE_TAINTS, STANDARD_LABELS
from resalg._kubernetes.pods import Blueprint
from resalg._kubernetes.saved import Saved
from resalg._ledger import Running
from resalg._simulation.loss import Controllers, Event

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_UNHEALTHY_SHARE, _MOST_THAT_NEVER_SLOW = 0.55, 2  # of a zone's nodes, for the node controller
_SLOWS = "evictions slow or stop, with most of a zone down"
_COMES_BACK = "it tolerates the node's taints, so it may come back there"
_NO_BUDGETS = (
    "the snapshot can't show that there are no disruption budgets: save pdb and namespaces too"
)


def seeks_its_own_kind(task: Task) -> bool:
    return any(rule.reason.wants_a_peer and rule.counts(task) for rule in rules_of(task))


class Cautions(Controllers):
    """The half of `Evictions` that is about more than room."""

    def __init__(self, cluster: Cluster, saved: Saved, event: Event) -> None:
        self.cluster, self.saved, self.event = cluster, saved, event
        self._by_task: dict[Task, Blueprint] = {}
        labels = (engine_of(cluster).attribute(key) for key in STANDARD_LABELS["zone"])
        self.zones = {
            node: new or old or "" for node, new, old in zip(cluster.ids, *labels, strict=True)
        }
        self.zone_sizes = Counter(self.zones.values())
        self._tolerating: dict[tuple[str, ...], bool] = {}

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

    def cautions(
        self, lost: Sequence[str], moving: Sequence[Running], blocked: Sequence[Running]
    ) -> dict[str, list[str]]:
        def names(test: Callable[[Task], bool]) -> list[str]:
            found = set(filter(test, tasks))
            return [name_of(item) for item in moving if item.task in found] if found else []

        tasks = [task for task in {item.task for item in moving} if isinstance(task, Task)]
        budgets = (b.name for item in blocked for b in self.eviction(item, lost).budgets)
        found = {
            **super().cautions(lost, moving, blocked),
            "disruption budget": list(dict.fromkeys(budgets)),
            "blocked": [name_of(item) for item in blocked],
        }
        if self.event == "drained":
            found["marked not to be evicted"] = [name_of(item) for item in self._marked(moving)]
            found["may wait five minutes, drawn to its own old pods"] = names(seeks_its_own_kind)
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
        """Whether the pod that `new` replaces could be among the `harmed`."""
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
                nodes = compress(
                    self.cluster.ids, engine_of(self.cluster).select(volume.selectors[0])
                )
                found |= dict.fromkeys(nodes, f"the local volume {name}")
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
