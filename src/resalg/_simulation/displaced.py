"""What becomes of each task when agents are lost. The system that runs the cluster says."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.task import Task, facts_of, label_of, name_of, task_of
from resalg._core import Request
from resalg._ledger import Running

Event = Literal["drained", "failed", "deleted"]
_LEAVES_A_VOLUME = "it leaves its persistent volume behind"


class Budget(NamedTuple):
    name: str
    spare: int  # how many more of its healthy tasks may be down at once; below 0 if it is broken


class Pin(NamedTuple):
    """Why no added machine would help a task."""

    reason: str
    remedy: str
    cause: str = ""  # the reason without its numbers, if it has any


class EvictionRule(NamedTuple):
    successor: Task | Request | None  # what should start in its place
    leaves: bool = True
    stuck_copy: Task | None = None  # what is left of it, where it ran
    terminating_copy: Task | None = None  # likewise, but only for a while, which is what matters
    pin: Pin | None = None  # why its successor is never made
    preempts: bool = False
    budgets: tuple[Budget, ...] = ()
    needs: float = 1  # what each of those must have to spare, for it to be evicted
    is_healthy: bool = True  # its going spends from them
    pays_back: bool = True  # its successor does; but one that has to be made by hand comes too late
    doubts: tuple[str, ...] = ()  # what isn't modelled, and could turn a yes into a no
    hangs: bool = False  # its eviction never ends
    may_be_harmed: bool = False  # else `harmed` needn't be asked

    @property
    def is_refused_at_first(self) -> bool:
        return any(budget.spare < self.needs for budget in self.budgets)


@dataclass(slots=True, eq=False)
class DisplacedTask:
    """An evictee: a task that must leave its agent, with the rule for what then becomes of it."""

    running: Running | None  # None if it only arrives
    eviction: EvictionRule

    @property
    def task(self) -> Task:
        """Its successor, as a Task."""
        return task_of(successor_of(self))

    @property
    def priority(self) -> int:
        return task.priority if isinstance(task := self.eviction.successor, Task) else 0


# For a DisplacedTask that has one.
successor_of: Callable[[DisplacedTask], Task | Request] = attrgetter("eviction.successor")


class Controllers:
    """For one kind of event, on a cluster as it was when they were made.

    Here tasks just leave, and start elsewhere. A system with controllers of its own overrides that.
    """

    leave_together = True  # all tasks have left before any starts again
    start_by_priority = True  # else in any order, and a priority counts only in preemption
    # What frees a task whose spread still counts a lost domain.
    spread_remedy = "skip_tainted in its Spread, or deleting the lost agents"

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def eviction(self, running: Running, lost: Collection[str]) -> EvictionRule:
        """Of a task on a lost agent, or of one elsewhere that is preempted."""
        if not isinstance(task := running.task, Task):
            return EvictionRule(task)
        if not comes_back(task):
            return EvictionRule(None)
        facts = facts_of(task)
        return EvictionRule(task, doubts=facts.unmodelled, may_be_harmed=facts.has_local_data)

    def evictions(self, tasks: Sequence[Running], lost: Collection[str]) -> list[EvictionRule]:
        """Of all the tasks on the lost agents, where one's successor may rule out another's."""
        return [self.eviction(running, lost) for running in tasks]

    def held_back(
        self, started: Sequence[Running], stranded: Sequence[Running]
    ) -> dict[Running, tuple[Running, Pin]]:
        """Those whose successors are never made, each with the stranded one that it waits for."""
        return {}

    def rivals(self) -> Sequence[EvictionRule]:
        """The tasks that wait already, and that the scheduler would try."""
        return ()

    def harmed(self, lost: Collection[str], moving: Sequence[Running]) -> dict[Running, str]:
        """Those that lose something however much room there is, each with what."""
        keeping = (item for item in _with_local_data(moving) if item.taken.persistent_volumes())
        return {item: _LEAVES_A_VOLUME for item in keeping if item.agent in lost}

    def doubts(self, lost: Collection[str]) -> list[str]:
        """About any loss of these agents in which a task moves."""
        return []

    def serving(self, tasks: Iterable[Running]) -> Counter[str]:
        """For each owner, how many of these it has that would be started again."""
        counts = Counter[str]()
        for task, count in Counter(item.task for item in tasks).items():
            if task_of(task).owner and comes_back(task):
                counts[label_of(task_of(task))] += count
        return counts

    def cautions(
        self, lost: Sequence[str], moving: Sequence[Running], blocked: Sequence[Running]
    ) -> dict[str, list[str]]:
        """By cause, the names of what a user may want to look at. A list may be empty."""
        return {"local data": list(map(name_of, _with_local_data(moving)))}

    def data_on(self, agent: str) -> str | None:
        """What would be lost with the agent itself, whatever runs there."""
        return "a persistent volume" if self.cluster[agent].total.persistent_volumes() else None

    def reason_to_keep(self, agent: str, tasks: Sequence[Running]) -> str | None:
        """Why an agent with these tasks is not to be removed, room and harm aside."""
        return None


def comes_back(task: Task | Request) -> bool:
    if not isinstance(task, Task):
        return True
    facts = facts_of(task)
    return not (facts.stays or facts.is_terminating or facts.is_hold)


def _with_local_data(moving: Sequence[Running]) -> list[Running]:
    tasks = {item.task for item in moving}
    local = {task for task in tasks if isinstance(task, Task) and facts_of(task).has_local_data}
    return [item for item in moving if item.task in local] if local else []
