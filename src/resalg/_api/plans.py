"""What the what-ifs return. They are here so that a pickle opens without loading planning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from resalg._api.records import Record, Workload
from resalg._api.task import Task
from resalg._core import Request
from resalg._helpers.read_only import ReadOnly
from resalg._ledger import Running
from resalg._pickling import register

Verdict = Literal["fits", "tight", "short", "unknown"]


@dataclass(frozen=True, slots=True)
class Scenario(Record):
    """What happens to the tasks of the agents in `lost`, over so many `runs` in different orders.

    `verdict` is "fits" if all ended well, or with no runs if a bound shows that any would; "tight"
    if some did or a careful packing would; "short" if none can; and "unknown" otherwise.

    `moved` has each task as it ran and its new agent, in an order in which they can start once the
    `preempted` have gone too. `stranded` has each other task and why. `pinned` has those of them
    that no added machine would help, and what would. These are from the worst run; but a "tight"
    of tasks that aren't pods has the packing that fits. The `blocked` can't be evicted.

    The verdict is about room, so act on `ok`. `harmed` has each task that loses something whatever
    the room, and what; none of them is in `moved`. `down` has (service, left, had) for each that is
    left with under half of its tasks. From `removable`, `kept` says why each other agent stays.
    `unmodelled` are the doubts, and `cautions` has by cause the names of what is worth a look.
    `causes` has each reason in `stranded` without its names and numbers, to group them by.
    """

    lost: tuple[str, ...]
    verdict: Verdict
    moved: tuple[tuple[Running, str], ...]
    stranded: tuple[tuple[Running, str], ...]
    cautions: Mapping[str, tuple[str, ...]]
    unmodelled: tuple[str, ...]
    runs: int = 0
    good_runs: int = 0
    preempted: tuple[Running, ...] = ()
    blocked: tuple[Running, ...] = ()
    pinned: tuple[tuple[Running, str], ...] = ()
    harmed: tuple[tuple[Running, str], ...] = ()
    kept: Mapping[str, str] = field(default_factory=lambda: ReadOnly({}))
    down: tuple[tuple[str, int, int], ...] = ()
    allows_harm: bool = False
    causes: Mapping[str, str] = field(default_factory=lambda: ReadOnly({}), compare=False)

    @property
    def ok(self) -> bool:
        """Whether it fits, with no doubt, nothing blocked and no harm that wasn't allowed."""
        is_harmful = bool(self.harmed) and not self.allows_harm
        return self.verdict == "fits" and not (self.blocked or self.unmodelled or is_harmful)


@dataclass(frozen=True, slots=True)
class Purchase(Record):
    """How many machines of each type to `buy`. No plan for the same tasks is below `lower_bound`.

    `single_type` is the (type, count, cost) of the best plan with one type, if there is one.
    `unplaced` has (task, count, reason) for what the plan doesn't hold. `unsurvivable` has the
    values of the attribute to survive whose loss still doesn't fit. `pinned` has by value the
    owners that no machine would help then, and `lacking_room` the values that strand others too.
    `ruled_out` says why of each type that can't even run the tasks that every machine runs.

    For pods it buys until they start in every run; `at_risk` has (task, reason) where that failed.
    `packed_cost` is for a careful packing instead, with no room kept for a failure. `unmodelled`
    are the doubts. Unless it `is_priced`, each cost is a number of machines. `causes` has reasons
    in `unplaced` without their names and numbers, to group them by.
    """

    buy: Mapping[str, int]
    cost: float
    lower_bound: float
    single_type: tuple[str, int, float] | None
    unplaced: tuple[tuple[Task | Request, int, str], ...]
    unsurvivable: tuple[str, ...]
    unmodelled: tuple[str, ...]
    ruled_out: Mapping[str, str] = field(default_factory=lambda: ReadOnly({}))
    pinned: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: ReadOnly({}))
    at_risk: tuple[tuple[Task, str], ...] = ()
    packed_cost: float | None = None
    lacking_room: tuple[str, ...] = ()
    is_priced: bool = True
    causes: Mapping[str, str] = field(default_factory=lambda: ReadOnly({}), compare=False)

    @property
    def ok(self) -> bool:
        """Whether the plan holds all that was asked for, with no doubt."""
        return not (self.unplaced or self.unsurvivable or self.at_risk or self.unmodelled)


@dataclass(frozen=True, slots=True)
class Outcome(Record):
    """How one workload of a release fares. `placed` and `reason` are from the worst run.

    `replaces` counts its running pods that go. `remedy` is an edit to it with which, and with the
    other workloads' remedies, every run ended well.
    """

    workload: Workload
    placed: int
    replaces: int
    reason: str | None
    stalled_runs: int
    remedy: str | None
    unmodelled: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Rollout(Record):
    """How a release fares in so many `runs`, each in another order.

    `verdict` is "fits" if all ended well, "tight" if some did or a careful packing would, "short"
    if none can, and "unknown" otherwise, or if there are `doubts`. As in every result, those are
    in `unmodelled` too. `unseen` are kinds that weren't saved. `preempted` gave way in the worst
    run, and `stranded` has those of them that don't start again unharmed, and why.
    """

    verdict: Verdict
    runs: int
    good_runs: int
    workloads: tuple[Outcome, ...]
    preempted: tuple[Running, ...]
    doubts: tuple[str, ...]
    unmodelled: tuple[str, ...]
    unseen: tuple[str, ...]
    stranded: tuple[tuple[Running, str], ...] = ()

    @property
    def fits(self) -> bool:
        """Whether the verdict is "fits"."""
        return self.verdict == "fits"


@dataclass(frozen=True, slots=True)
class Backlog(Record):
    """The waiting `pods` of one owner, of which `placed` would fit now.

    `reason` is what stops the next, and `obstacles` is everything that refuses it some agent.
    `message` is what the scheduler itself last said. With anything `unmodelled`, it is unknown
    whether the `placed` would start.
    """

    owner: str
    namespace: str | None
    pods: int
    placed: int
    reason: str | None
    obstacles: tuple[str, ...]
    message: str | None
    unmodelled: tuple[str, ...]


for _record in (Scenario, Purchase, Outcome, Rollout, Backlog):
    _record.__module__ = "resalg.planning"
    register(_record.__name__, _record)
