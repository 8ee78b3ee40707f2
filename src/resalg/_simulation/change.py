"""What planning needs of a release, in order to play it out and to prove things about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from resalg._api.cluster import Cluster
from resalg._api.records import Workload
from resalg._api.task import Task
from resalg._ledger import Running
from resalg._simulation.stage import Replicas, RolloutRun


class Waiting(NamedTuple):
    """A task that the snapshot has waiting for an agent."""

    task: Task
    owner: str
    obstacle: str | None  # why it can't start on any cluster
    message: str | None  # what its scheduler last said


class RolloutStatus(NamedTuple):
    """Where one workload has got to, once nothing moves."""

    placed: int  # of its replicas: those that run as they should at the end
    stuck: Sequence[Replicas] = ()  # its tasks that wait for the scheduler
    refusal: str | None = None  # what stops the next, if that is no matter of room or rules
    old: Sequence[Running] = ()  # its tasks that have yet to be replaced
    crawl: str | None = None  # why it may take far longer than anyone waits


class RequiredState(NamedTuple):
    """A state that every good run passes through."""

    leaving: Sequence[Running]  # they may have stopped by then
    starting: Counter[Task]  # they must all have started, and still run
    passing: Collection[Task]  # others that may run on the way there
    highest_victim: float  # the highest priority that anything could preempt on the way
    is_refused: Callable[[Sequence[Running]], bool]  # even if these others had stopped too
    is_exact: bool  # any way of starting them, with nothing stopped, is a good run


class ReleaseMember(Protocol):
    """One workload of a release."""

    @property
    def workload(self) -> Workload: ...

    @property
    def replaces(self) -> int:
        """How many of its tasks run now."""

    @property
    def unmodelled(self) -> Sequence[str]: ...


class Change(Protocol):
    @property
    def members(self) -> Sequence[ReleaseMember]: ...

    @property
    def rivals(self) -> Collection[Task]:
        """The tasks that may start meanwhile, and are no part of it."""

    @property
    def growth(self) -> Mapping[Task, int]:
        """How many copies of those are added while it is played."""

    @property
    def doubts(self) -> Sequence[str]:
        """What isn't modelled, and could turn a yes into a no."""

    @property
    def unseen(self) -> Sequence[str]:
        """The kinds of object that would matter, and of which none was saved."""

    def play(self, stage: RolloutRun) -> Iterator[tuple[int, RolloutStatus]]:
        """Each member's index and status, given while the cluster is still in that state."""

    def goals(self) -> Iterator[RequiredState]: ...

    def remedies(self, stalled: Sequence[int]) -> Iterator[tuple[Mapping[int, str], Change]]:
        """Edits that may let these members through, mildest first: in words, and as a change."""


class Purchasable(Change, Protocol):
    """What sizing needs besides."""

    @property
    def is_a_plain_arrival(self) -> bool:
        """Whether it rolls out wherever all its tasks can start together."""

    def to_buy_for(self) -> tuple[list[Workload], Counter[Task]]:
        """The workloads whose tasks are all new, and the other tasks that are made."""

    def on(self, cluster: Cluster) -> Change:
        """The same, for a copy of the cluster that may have more agents."""

    def doubts_about_starts(self, cluster: Cluster, starts: Collection[Running]) -> list[str]:
        """About where its tasks have been started, while they still run."""
