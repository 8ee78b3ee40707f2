"""From what a user asks machines for, to the tasks that must be placed and where they start."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.questions import running_beside, steady_amounts
from resalg._api.reasons import why_not
from resalg._api.records import Workload
from resalg._api.task import Task, facts_of, label_of, task_of
from resalg._core import Request
from resalg._helpers.wording import a_few, counted
from resalg._scheduler import place_group
from resalg._simulation.change import Purchasable
from resalg._snapshots.snapshot import Snapshot, platform_of, root_room_of

_UNPLAYED = "how the new pods take the place of the old, which only the manifests say"


class Demand(NamedTuple):
    """With neither tasks nor a release, it is for the tasks that are pending."""

    tasks: Mapping[Task | Request, int] | None
    workloads: Sequence[Workload] = ()
    release: Purchasable | None = None
    peak: bool = False


def _owner_of(task: Task, name: str | None) -> tuple[str | None, str | None]:
    """A task without one goes by its name."""
    return task.namespace, task.owner or name


def _owners_in(workloads: Sequence[Workload]) -> set[tuple[str | None, str | None]]:
    return {_owner_of(item.task, f"{item.task.namespace}/{item.name}") for item in workloads}


class TasksToPlace:
    """`base` is a copy of the cluster, without the tasks that the workloads replace."""

    def __init__(self, snapshot: Snapshot, demand: Demand) -> None:
        self.base, self._platform = snapshot.cluster.copy(), platform_of(snapshot)
        self._release, self.doubts = demand.release, list(self._platform.doubts)
        self.unplaced: list[tuple[Task | Request, int, str]] = []
        workloads, counts = list(demand.workloads), self._counts(snapshot, demand)
        self.besides_the_release = counts.copy()
        for item in workloads:
            self.besides_the_release[item.task] += item.replicas - item.refused
        if replaced := self._stop(workloads):
            self.doubts.append(f"{_UNPLAYED}: {a_few(replaced)}")
        if demand.release is not None:
            released, more = demand.release.to_buy_for()
            self._stop(released)
            workloads, counts = workloads + released, counts + more
            self.doubts += demand.release.doubts
        owners = _owners_in(workloads)
        waiting = (task for task in snapshot.pending if task not in counts)
        self.rivals = [task for task in waiting if _owner_of(task, task.name) not in owners]
        daemons = {(t.namespace, t.owner): t for t in self._platform.daemons(snapshot.cluster)}
        for item in workloads:
            counts[item.task] += item.replicas - item.refused
            if item.refused:
                self.unplaced.append((item.task, item.refused, item.refusal or ""))
            elif facts_of(item.task).stays:
                daemons[item.task.namespace, item.task.owner] = item.task
        self.daemons = list(daemons.values())
        self._hold_to_the_root(counts, snapshot)
        self.tasks = Counter({t: n for t, n in counts.items() if n and not facts_of(t).stays})
        for task, count in counts.items():
            if facts_of(task).stays:
                self._start_on_its_agents(task, count)

    def _counts(self, snapshot: Snapshot, demand: Demand) -> Counter[Task]:
        counts, added = Counter[Task](), Counter[Task]()
        for given, count in (demand.tasks or {}).items():
            counts[task_of(given)] += count
        if demand.release is None and demand.peak:
            added = self._platform.peak(snapshot.cluster)
        if demand.release is None and demand.tasks is None:
            counts.update(snapshot.pending)
            added |= self._platform.held_back(snapshot.cluster)  # a peak counts these too
        return counts + added

    def _stop(self, workloads: Sequence[Workload]) -> list[str]:
        """The tasks that they have already. Gives the owners of those."""
        owners, stopped = _owners_in(workloads), dict[str, None]()
        for running in self.base.running() if owners else ():
            if isinstance(task := running.task, Task) and _owner_of(task, running.name) in owners:
                self.base.stop(running)
                stopped[label_of(task)] = None
        return list(stopped)

    def _hold_to_the_root(self, counts: Counter[Task], snapshot: Snapshot) -> None:
        """No machine helps what the root account's limit refuses."""
        room = root_room_of(snapshot)
        freed = snapshot.cluster.used() - self.base.used() if room else {}
        room = {name: left + round(freed.get(name, 0) * 1000) for name, left in room.items()}
        for task in sorted(counts, key=lambda task: -task.priority) if room else ():
            amounts = {n: each for n, each in steady_amounts(self.base, task).items() if n in room}
            for name, amount in amounts.items():
                if amount and (over := counts[task] - max(room[name], 0) // amount) > 0:
                    why = f"the root account's limit on {name} refuses it"
                    self.unplaced.append((task, over, why))
                    counts[task] -= over
            for name, amount in amounts.items():
                room[name] -= amount * counts[task]

    def _start_on_its_agents(self, task: Task, count: int) -> None:
        """A daemon's are for the agents that are there, so no machine helps them."""
        if left := count - len(place_group(self.base, [task], counts=[count])):
            noun = self._platform.agent_noun
            why = f"it belongs to a {noun} that is there, and {why_not(self.base, task, noun).text}"
            self.unplaced.append((task, left, why))

    def doubts_on(self, fleet: Cluster) -> Iterator[str]:
        """Where no rollout is played. `fleet` has the machines, and none of the tasks yet."""
        fitting = {task for task in set(self.rivals) if fleet.fits(task).any()}
        if count := sum(task in fitting for task in self.rivals):
            waiting = counted(count, f"pending {self._platform.task_noun}")
            yield f"that {waiting} would compete for the room"
        if self._release is not None:
            counts = list(self.tasks.values())
            starts = place_group(fleet, list(self.tasks), counts=counts, policy="spread")
            yield from self._release.doubts_about_starts(fleet, running_beside(fleet, starts))
