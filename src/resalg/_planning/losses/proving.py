"""When no run of a loss ended well: whether any placement exists, once the tasks have left."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from resalg._api.task import Task, priority_of, task_of
from resalg._core import Quantities
from resalg._ledger import Running
from resalg._planning.losses.loss import LossTrial, RunResult
from resalg._planning.proofs import (
    ExhaustiveSearch,
    demand_of,
    exceeds_the_room,
    is_short,
    without_those_going,
)
from resalg._scheduler import holds_giving_way, place_group
from resalg._simulation.displaced import DisplacedTask, successor_of

# A proof stops every task that could be preempted, unless that costs far more than the runs did.
_FEW_VICTIMS, _VICTIMS_AN_EVICTEE = 2000, 64
_FULL_SEARCHES = 100  # more losses than this share the work of so many searches

Packing = list[tuple[DisplacedTask, str]]


class Prover:
    def __init__(self, trial: LossTrial, results: Sequence[RunResult]) -> None:
        self.trial, self.loss, self.among = trial, trial.loss, trial.pins.survivors
        self.cluster, self.context = self.loss.cluster, self.loss.context
        excused = {evictee.task for result in results for evictee in result.excused}
        free = [evictee for evictee in self.loss.evictees if not evictee.eviction.pin]
        self.evictees = [each for each in free if each.task not in excused] if excused else free
        self.counts = Counter[Task]()
        for task, count in Counter(map(successor_of, self.evictees)).items():
            self.counts[task_of(task)] += count
        # These may start too, and so lift a rule.
        self.passing = (excused | {each.task for each in self.context.rivals}) - self.counts.keys()
        self.failed = max(results, key=lambda result: result.badness).failed

    @contextmanager
    def _at_its_roomiest(
        self, victims: Collection[Running] = ()
    ) -> Iterator[tuple[dict[Task, int], bool]]:
        """A trial without the tasks that could go. Gives those that must start, and whether any of
        this makes a difference."""
        with self.trial.all_left():
            terminating = [t for t in self.context.terminating if t.agent not in self.loss.lost]
            holds = holds_giving_way(self.cluster, self.counts)
            going = *terminating, *holds, *victims
            yield without_those_going(self.cluster, self.counts, going, self.passing)

    def exceeds_the_room(self, more: Quantities) -> bool:
        """Preemption is left out: its victims must start again too, so it makes no room."""
        with self._at_its_roomiest():
            demand = demand_of(self.cluster, self.counts) + Counter(dict(more._pairs()))
            return exceeds_the_room(self.cluster, demand, self.among)

    def is_plainly_short(self) -> bool:
        """By the proofs that are quick at any size."""
        own = list(filter(self._is_own, self.failed))
        if any(map(self.trial.pins.is_tied, own)):
            return True
        with self._at_its_roomiest() as (starting, _):
            suspects = self._suspects(starting)
            if self.loss.may_preempt:  # which helps none that is pinned
                pinned = {each.task for each in self.trial.pins.among_the_stranded(own)}
                suspects = [task for task in suspects if task in pinned]
            return is_short(self.cluster, starting, suspects, self.among)

    def _is_own(self, evictee: DisplacedTask) -> bool:
        """Not a task that was preempted."""
        return evictee.running is None or evictee.running.agent in self.loss.lost

    def _suspects(self, starting: dict[Task, int]) -> list[Task]:
        failed = list(dict.fromkeys(each.task for each in self.failed if each.task in starting))
        return failed + [task for task in starting if task not in self.counts]

    def _victims(self) -> list[Running] | None:
        """All that could be preempted, or None if those are too many."""
        preempting = filter(self.context.may_preempt, (*self.evictees, *self.context.rivals))
        if (highest := max((each.priority for each in preempting), default=None)) is None:
            return []
        lower = (item for item in self.context.running if priority_of(item) < highest)
        victims = [item for item in lower if item.agent not in self.loss.lost]
        is_few = len(victims) <= _FEW_VICTIMS + _VICTIMS_AN_EVICTEE * len(self.evictees)
        return victims if is_few else None

    def greedy_packing(self) -> Packing | None:
        cluster, among, tasks = self.cluster, self.among, list(map(successor_of, self.evictees))
        with self.trial.all_left():
            starts = place_group(cluster, tasks, among=among, policy="spread", atomic=True)
        packing = [(self.evictees[index], agent) for index, agent in starts]
        return packing if len(starts) == len(tasks) else None

    def packing(self) -> Packing | bool | None:
        """A way to start them all; or False, a proof that there is none; or None."""
        if (packing := self.greedy_packing()) is not None:
            return packing
        share = min(_FULL_SEARCHES / self.context.options.loss_count, 1.0)
        with self.trial.all_left():
            search = ExhaustiveSearch(self.cluster, self.counts, self.among, share)
            found = search.run()
        if found:
            waiting = defaultdict(list)
            for evictee in reversed(self.evictees):
                waiting[evictee.task].append(evictee)
            return [(waiting[task].pop(), agent) for task, agent in search.starts]
        if (victims := self._victims()) is None:
            return None
        with self._at_its_roomiest(victims) as (starting, is_roomier):
            if is_roomier:
                if is_short(self.cluster, starting, self._suspects(starting), self.among):
                    return False
                found = ExhaustiveSearch(self.cluster, starting, self.among, share).run()
        return False if found is False else None
