"""What a real drain or failure may stop at, room aside."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from resalg._api.cluster import Cluster
from resalg._api.internals import Running, attribute_values, facts_of, name_of, rules_of, task_of
from resalg._api.task import Task
from resalg._helpers.taints import CORDON, untolerated
from resalg._kubernetes.names import FAILURE_TAINTS, STANDARD_LABELS
from resalg._kubernetes.pods import Blueprint
from resalg._kubernetes.saved import Saved
from resalg._simulation.loss import Event, Fate, about_local_data

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_UNHEALTHY_SHARE, _MOST_THAT_NEVER_SLOW = 0.55, 2  # of a zone's nodes, for the node controller


def seeks_its_own_kind(task: Task) -> bool:
    return any(rule.reason.wants_a_peer and rule.counts(task) for rule in rules_of(task))


class Cautions:
    def __init__(
        self,
        cluster: Cluster,
        saved: Saved,
        event: Event,
        blueprint_of: Callable[[Running], Blueprint],
        fate_of: Callable[[Running, Collection[str]], Fate],
    ) -> None:
        self.cluster, self.saved, self.event = cluster, saved, event
        self.blueprint_of, self.fate_of = blueprint_of, fate_of
        labels = (attribute_values(cluster, key) for key in STANDARD_LABELS["zone"])
        self.zones = {
            node: new or old or "" for node, new, old in zip(cluster.ids, *labels, strict=True)
        }
        self.zone_sizes = Counter(self.zones.values())
        self._tolerating: dict[Task, bool] = {}

    def about(
        self, lost: Sequence[str], moving: Sequence[Running], blocked: Sequence[Running]
    ) -> dict[str, list[str]]:
        def names(test: Callable[[Task], bool]) -> list[str]:
            found = set(filter(test, tasks))
            return [name_of(item) for item in moving if item.task in found] if found else []

        tasks = [task for task in {item.task for item in moving} if isinstance(task, Task)]
        budgets = (b.name for item in blocked for b in self.fate_of(item, lost).budgets)
        found = {
            "no controller": names(lambda task: not task.owner),
            **about_local_data(moving),
            "disruption budget": list(dict.fromkeys(budgets)),
            "blocked": [name_of(item) for item in blocked],
            "its Job may not retry": names(self._jobs_that_may_fail(tasks, moving).__contains__),
        }
        if self.event == "drained":
            found["marked not to be evicted"] = [name_of(item) for item in self._marked(moving)]
            found["may wait five minutes, drawn to its own old pods"] = names(seeks_its_own_kind)
        if self.event != "deleted":
            found["may come back to the same node"] = names(self._tolerates_the_loss)
        if self.event == "failed":
            found["evictions slow or stop, with most of a zone down"] = self._mostly_down(lost)
        return found

    def reason_to_keep(self, agent: str, tasks: Sequence[Running]) -> str | None:
        moving = [item for item in tasks if self.fate_of(item, [agent]).successor is not None]
        if agent in self.saved.marked_nodes:
            return "it is marked not to be removed"
        if not self.cluster[agent].attributes.keys().isdisjoint(_CONTROL_PLANE):
            return "it is of the control plane"
        if any(facts_of(task_of(item.task)).is_hold for item in tasks):
            return "a pending pod is nominated to it"
        return "a pod is marked not to be evicted" if any(self._marked(moving)) else None

    def _marked(self, moving: Sequence[Running]) -> Iterator[Running]:
        return (item for item in moving if self.blueprint_of(item).is_marked)

    def _tolerates_the_loss(self, task: Task) -> bool:
        if task not in self._tolerating:
            taints = [CORDON] if self.event == "drained" else FAILURE_TAINTS
            self._tolerating[task] = not untolerated(task.tolerate, taints)
        return self._tolerating[task]

    def _jobs_that_may_fail(self, tasks: list[Task], moving: Sequence[Running]) -> set[Task]:
        """An eviction counts as a failed try. A Job that wasn't saved may have none left."""
        jobs = {
            task: (task.namespace or "", task.owner or "")
            for task in tasks
            if (task.owner or "").startswith("Job/")
        }
        evictions = Counter(jobs[task_of(item.task)] for item in moving if item.task in jobs)
        saved = self.saved.catalog.jobs
        return {
            task
            for task, job in jobs.items()
            if job not in saved or saved[job].retries < evictions[job]
        }

    def _mostly_down(self, lost: Sequence[str]) -> list[str]:
        down = Counter(map(self.zones.get, {*lost, *self.saved.unready_nodes}))
        return [
            f"zone {zone}" if zone else "the nodes with no zone"
            for zone in sorted({self.zones[node] for node in lost})
            if _MOST_THAT_NEVER_SLOW < down[zone] < self.zone_sizes[zone]
            and down[zone] >= _UNHEALTHY_SHARE * self.zone_sizes[zone]
        ]
