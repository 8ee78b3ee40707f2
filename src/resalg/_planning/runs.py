"""Plays a change out many times, each in another order and with another scheduler."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from resalg._api.cluster import Cluster
from resalg._api.task import Task
from resalg._errors import LimitExceeded
from resalg._simulation.change import Change
from resalg._simulation.scheduler import SchedulerStyle
from resalg._simulation.stage import RolloutRun, RolloutSetup

MAX_TASKS = 1_000_000  # that a release or a peak may start
RUNS, LEAST_RUNS = 64, 32  # 64 find an order that fails one time in twenty, 96% of the time
MANY_TASKS = 250  # past this, a change gets the least number of runs
CAREFUL_RUNS = 8  # they pack alike, and differ only in order
PROVED_FIRST = 5000  # tasks; a larger change that is proved short is played only once
# From "the emptiest agent" to "any that accepts it".
STYLES = [SchedulerStyle("spread", probability) for probability in (1.0, 0.0, 0.8, 0.4)]
_CAREFUL = SchedulerStyle("best_fit", 1.0)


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


def style_of(number: int) -> SchedulerStyle:
    """The runs with negative numbers pack tightly, which no scheduler can be trusted to do."""
    return _CAREFUL if number < 0 else STYLES[number % len(STYLES)]


@contextmanager
def staged(setup: RolloutSetup, number: int) -> Iterator[RolloutRun]:
    with setup.cluster.trial():
        yield RolloutRun(setup, number, style_of(number))


def played(change: Change, setup: RolloutSetup, number: int) -> Run:
    missing: dict[int, int] = {}
    with staged(setup, number) as stage:
        for index, status in change.play(stage):
            short = change.members[index].workload.replicas - status.placed
            if short or status.crawl:
                missing.setdefault(index, short)
        return Run(number, missing, len(stage.preempted), len(stage.displaced()), stage.doubts)


def run_count(change: Change) -> int:
    tasks = sum(member.workload.replicas for member in change.members)
    return RUNS if tasks <= MANY_TASKS else LEAST_RUNS


def always_ends_well(change: Change, setup: RolloutSetup) -> bool:
    return all(played(change, setup, n).is_good for n in range(run_count(change)))


def can_end_well_packed(change: Change, setup: RolloutSetup) -> bool:
    return any(played(change, setup, -1 - n).is_good for n in range(CAREFUL_RUNS))


def may_start_more_than(most: int, cluster: Cluster, counts: Mapping[Task, int]) -> bool:
    """By resources alone. Tasks that have no room cost nothing, however many they are."""
    if sum(counts.values()) <= most:
        return False
    room = cluster.total_capacities([task.request for task in counts]).tolist()
    return sum(map(min, counts.values(), room)) > most


def check_peak(cluster: Cluster, added: Mapping[Task, int]) -> None:
    if may_start_more_than(MAX_TASKS, cluster, added):
        raise LimitExceeded(f"a peak may add {MAX_TASKS:,} pods")
