"""Plays a change out many times, each in another order and with another scheduler."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.task import Task
from resalg._errors import LimitExceeded
from resalg._simulation.change import Change
from resalg._simulation.scheduler import Manner
from resalg._simulation.stage import Setting, Stage

MAX_TASKS = 1_000_000  # that a release or a peak may start
RUNS, LEAST_RUNS = 64, 32
MANY_TASKS = 250  # past this, a change gets the least number of runs
CAREFUL_RUNS = 8
PROVED_FIRST = 5000  # tasks; a larger change that is proved short is played only once
# From "the emptiest agent" to "any that accepts it".
MANNERS = [Manner("spread", care) for care in (1.0, 0.0, 0.8, 0.4)]
_CAREFUL = Manner("best_fit", 1.0)


class Run(NamedTuple):
    number: int  # its seed, which is all that it takes to play it again
    missing: dict[int, int]  # by the index of each member that stalled; 0 if it only crawls
    preempted: int
    displaced: int  # of those
    doubts: Collection[str]

    @property
    def is_good(self) -> bool:
        return not (self.missing or self.displaced)

    @property
    def badness(self) -> tuple[int, ...]:
        return sum(self.missing.values()), self.displaced, len(self.missing), self.preempted


def manner_of(number: int) -> Manner:
    """The runs with negative numbers pack tightly, which no scheduler can be trusted to do."""
    return _CAREFUL if number < 0 else MANNERS[number % len(MANNERS)]


@contextmanager
def staged(setting: Setting, number: int) -> Iterator[Stage]:
    with setting.cluster.trial():
        yield Stage(setting, number, manner_of(number))


def played(change: Change, setting: Setting, number: int) -> Run:
    missing: dict[int, int] = {}
    with staged(setting, number) as stage:
        for index, standing in change.play(stage):
            short = change.members[index].workload.replicas - standing.placed
            if short or standing.crawl:
                missing.setdefault(index, short)
        return Run(number, missing, len(stage.preempted), len(stage.displaced()), stage.doubts)


def run_count(change: Change) -> int:
    tasks = sum(member.workload.replicas for member in change.members)
    return RUNS if tasks <= MANY_TASKS else LEAST_RUNS


def always_ends_well(change: Change, setting: Setting) -> bool:
    return all(played(change, setting, n).is_good for n in range(run_count(change)))


def can_end_well_with_care(change: Change, setting: Setting) -> bool:
    return any(played(change, setting, -1 - n).is_good for n in range(CAREFUL_RUNS))


def may_start_more_than(most: int, cluster: Cluster, counts: Mapping[Task, int]) -> bool:
    """By resources alone. Tasks that have no room cost nothing, however many they are."""
    if sum(counts.values()) <= most:
        return False
    room = cluster.total_capacities([task.request for task in counts]).tolist()
    return sum(map(min, counts.values(), room)) > most


def check_peak(cluster: Cluster, added: Mapping[Task, int]) -> None:
    if may_start_more_than(MAX_TASKS, cluster, added):
        raise LimitExceeded(f"a peak may add {MAX_TASKS:,} pods")
