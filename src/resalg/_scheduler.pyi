from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from types import TracebackType
from typing import Any, Final, Literal, TypeVar, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self, disjoint_base

from resalg._api.cluster import Among, Cells, Held, Policy
from resalg._api.conversion import Conversion
from resalg._api.records import Placement
from resalg._api.task import Task
from resalg._arrays.books import Books
from resalg._arrays.rows import Rows
from resalg._core import Limits, Quantities, Request, Resource, Resources
from resalg._helpers.omissions import Omission
from resalg._helpers.requirements import Selector, Term
from resalg._ledger import Running

_Result = TypeVar("_Result")

def is_monotone(request: Request) -> bool: ...
def set_tree_thresholds(least_agents: int, scans: int) -> tuple[int, int]: ...

@final
class TaskSelector:
    labels: Final[Term | None]
    namespaces: Final[tuple[str | None, ...]]
    namespace_labels: Final[Term | None]

    def __new__(
        cls,
        labels: Term | None,
        namespaces: tuple[str | None, ...],
        namespace_labels: Term | None = None,
    ) -> TaskSelector: ...
    def selects(self, task: Task) -> bool: ...

@final
class Reason:
    name: Final[str]
    refusal: Final[str]
    state: Final[str]
    may_lift: Final[bool]
    wants_a_peer: Final[bool]
    sets_the_scope: Final[bool]
    evens_out: Final[bool]

    def __new__(cls, name: str, rank: int, refusal: str, *, state: str | None = None) -> Reason: ...

NO_ROOM: Reason
TAINTED: Reason

class Bound(IntEnum):
    NO_BOUND = 0
    BOUND_ALONE = 1
    BOUND = 2

@disjoint_base
class BoundRule:
    imposed: Final[BoundRule | None]
    reason: Final[Reason]
    key: Final[str | None]
    ignores_order: Final[bool]

    def counts(self, task: Task) -> bool: ...
    def bound(self, family: Iterable[Task], others: Iterable[Task]) -> Bound: ...

@final
class ApartRule(BoundRule):
    def __new__(cls, key: str | None, sought: TaskSelector) -> ApartRule: ...

@final
class AtMostRule(BoundRule):
    def __new__(cls, key: str | None, sought: TaskSelector, most: int) -> AtMostRule: ...

@final
class HostPortRule(BoundRule):
    def __new__(cls, port: int, protocol: str, ip: str | None) -> HostPortRule: ...

@final
class NearRule(BoundRule):
    def __new__(
        cls, keys: tuple[str | None, ...], all_sought: tuple[TaskSelector, ...]
    ) -> NearRule: ...

@final
class SpreadRule(BoundRule):
    def __new__(
        cls,
        key: str | None,
        sought: TaskSelector,
        all_keys: tuple[str | None, ...],
        max_skew: int,
        min_domains: int,
        ignores_where: bool,
        skips_tainted: bool,
    ) -> SpreadRule: ...

@final
class RandomPolicy:
    def __new__(
        cls, seed: int, usual: object, probability: float, samples: bool
    ) -> RandomPolicy: ...

@disjoint_base
class PackBase:
    def _prepare(self, counts: Mapping[Task | Request, int]) -> None: ...

@final
class Trial:
    """What `Cluster.trial` returns."""

    def __enter__(self) -> Trial: ...
    def commit(self) -> None:
        """End the trial, and keep its changes. A trial around it can still undo them."""

    def __exit__(
        self,
        _type: type[BaseException] | None,
        _error: BaseException | None,
        _traceback: TracebackType | None,
        /,
    ) -> None: ...

@final
class Selection:
    def __new__(cls, selector: Selector) -> Selection: ...

@disjoint_base
class ClusterBase:
    _engine: Engine

    def start(
        self,
        task: Task | Request,
        name: str | None = None,
        on: str | None = None,
        among: Among | None = None,
        policy: Policy = "first_fit",
        *,
        account: str | None = None,
    ) -> Running | None:
        """Start a task where the policy chooses, or return None if it fits nowhere.

        It also gives None if that would take its account past a limit. With `on` it starts on that
        agent, or InsufficientResources says why not.
        """

    def stop(self, running: Running | int | Placement | Iterable[Running | int | None]) -> None:
        """Stop a task, given its handle or its id; or all or none of a Placement or an iterable.

        Raises KeyError if one isn't running here. A copy or a restored pickle issues its original's
        later ids again, so a handle is safer.
        """

@disjoint_base
class AccountsBase:
    def __new__(cls, engine: Engine, *_rest: object) -> Self: ...
    def set(
        self,
        path: str,
        *,
        weight: float | None = None,
        guarantee: str | Mapping[str, float | str] | Resources | None = None,
        limit: str | Mapping[str, float | str] | Resources | None = None,
        waiting: Task | Request | bool | None = None,
    ) -> None:
        """Change what is given of an account, which is created with its ancestors if it is new.

        `guarantee` and `limit` are like "cpus:100; mem:1Ti", and "" takes one away. `waiting` is
        the task that it would start next, True if that isn't known, or False.
        """

    def remove(self, path: str) -> None:
        """Remove an account and its descendants. Raises if tasks run under it."""

    def fairest(self) -> str | None:
        """The path of the waiting account that should be served next, or None."""

    def order(self) -> tuple[str, ...]:
        """The paths of all the waiting accounts, fairest first."""

    def used(self, path: str) -> Quantities:
        """What its own tasks and its descendants' hold, apart from ports."""

    def share(self, path: str) -> float:
        """Its largest part of the cluster's total of any name, divided by its weight."""

    def headroom(self, path: str) -> Limits:
        """How much more it may use, within its own limit and its ancestors'."""

    def __contains__(self, path: object, /) -> bool: ...
    def _sheet(self) -> tuple[Quantities, list[tuple[Any, ...]]]: ...

def exclude(
    cluster: ClusterBase, agent_id: str, reason: str, attributes: Mapping[str, object]
) -> None: ...
def set_conventions(
    cluster: ClusterBase,
    per_task: Request | None,
    sum_name: str | None,
    parts: Iterable[str],
    omissions: Iterable[Omission] = (),
) -> None: ...
def load_agent(
    cluster: ClusterBase,
    agent_id: str,
    total: Resources,
    claimed: Resources,
    attributes: Mapping[str, object],
    taints: Iterable[str],
    tasks: Iterable[tuple[str | None, Task, Resources]],
) -> None: ...
def end_all(cluster: ClusterBase, handles: list[Running], remains: list[Task | None]) -> None: ...
def start_each(
    cluster: ClusterBase,
    tasks: list[Task | Request],
    policy: object,
    among: object,
    refused: set[Any] | None,
) -> list[Running | None]: ...
def place_group(
    cluster: ClusterBase,
    tasks: Iterable[Task | Request],
    *,
    counts: list[int] | None = None,
    on: list[str] | None = None,
    among: NDArray[np.bool_] | None = None,
    policy: Policy = "first_fit",
    atomic: bool = False,
) -> list[tuple[int, str]]: ...
def values_among(cluster: ClusterBase, name: str, among: NDArray[np.bool_]) -> list[str]: ...
def order_among(cluster: ClusterBase, tasks: Iterable[Task]) -> tuple[list[bool], bool]: ...
def holds_giving_way(cluster: ClusterBase, tasks: Iterable[Task]) -> list[Running]: ...
def eligible_agents(cluster: ClusterBase, task: Task | Request) -> NDArray[np.bool_]: ...
def anonymous_use(cluster: ClusterBase, agent_id: str) -> Resources: ...
def shares_as_use(engine: Engine, task: Task | Request) -> Quantities: ...

@final
class Engine:
    summed_names: Final[tuple[str | None, tuple[str, ...]]]
    per_task: Final[Request | None]

    def __new__(cls, per_task: Request | None = None) -> Engine: ...
    def tests(self, task: Task | Request) -> list[tuple[Reason, str | None, NDArray[np.bool_]]]: ...
    def feasible(
        self, task: Task | Request
    ) -> tuple[
        NDArray[np.bool_], list[tuple[Reason, str | None, int, NDArray[np.bool_] | None]]
    ]: ...
    def completed(self, task: Task | Request) -> Request: ...
    def check_attribute(self, name: str) -> None: ...
    def attribute(self, name: str) -> list[str | None]: ...
    @staticmethod
    def from_arrays(
        total: Rows, used: Rows | None, ids: list[Any] | None, attributes: dict[str, list[Any]]
    ) -> Engine: ...
    def to_arrays(self) -> tuple[Books, NDArray[np.int64], tuple[list[Resources], ...]]: ...
    @staticmethod
    def from_state(state: dict[str, Any]) -> Engine: ...
    def state(self) -> dict[str, Any]: ...
    def __contains__(self, agent_id: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def agent(
        self, agent_id: str
    ) -> tuple[Resources, Resources, Resources, dict[str, str], tuple[str, ...]]: ...
    def add(
        self,
        agent_id: str,
        total: Held,
        used: Held | None,
        attributes: Mapping[str, object] | None,
        taints: Iterable[str] | None,
        cells: Cells | None,
    ) -> None: ...
    def update(
        self,
        agent_id: str,
        total: Held | None,
        attributes: Mapping[str, object] | None,
        taints: Iterable[str] | None,
        cells: Cells | None,
    ) -> Resources: ...
    def remove(self, agent_id: str) -> tuple[Running, ...]: ...
    def trial(self) -> Trial: ...
    def is_in_own_trial(self) -> bool: ...
    def claim(self, agent_id: str, wanted: Request | Resources | Resource) -> Resources: ...
    def release(self, agent_id: str, resources: Resources | Resource) -> None: ...
    def apply(self, agent_id: str, conversions: tuple[Conversion, ...]) -> None: ...
    def adopt(
        self,
        task: Task | Request,
        on: str,
        taken: Held | None,
        name: str | None,
        path: str | None,
        devices: Mapping[str, int | str] | None,
    ) -> Running: ...
    def stop_all(self, handles: Iterable[Running | int]) -> None: ...
    def running(self, agent_id: str | None, account: str | None) -> tuple[Running, ...]: ...
    def make_room(
        self,
        tasks: Iterable[Task | Request],
        candidates: list[list[Running | int]],
        same: str | Sequence[str] | None,
        among: ArrayLike | Selection | None,
        account: str | None,
    ) -> tuple[Running, ...] | None: ...
    def place(
        self,
        tasks: Iterable[Task | Request],
        policy: object,
        among: ArrayLike | Selection | None,
        atomic: bool,
        same: str | Sequence[str] | None,
        account: str | None,
        finish: Callable[..., _Result],
    ) -> _Result: ...
    def victims(
        self, task: Task, among: ArrayLike | Selection | None, account: str | None
    ) -> tuple[str, tuple[Running, ...]] | None: ...
    def has_limits(self) -> bool: ...
    def shares(self, name: str) -> NDArray[np.float64]: ...
    def exclusions(self) -> dict[str, tuple[str, dict[str, str]]]: ...
    def ids(self) -> tuple[str, ...]: ...
    def attribute_names(self) -> frozenset[str]: ...
    def sum(self, book: Literal["total", "used", "free"]) -> Quantities: ...
    def available(self, role: str) -> Quantities: ...
    def to_columns(self) -> dict[str, NDArray[Any]]: ...
    def column(self, name: str) -> NDArray[np.float64]: ...
    def select(self, selector: Selector) -> NDArray[np.bool_]: ...
    def fits(
        self, task: Task | Request, among: ArrayLike | Selection | None
    ) -> NDArray[np.bool_]: ...
    def capacity(
        self, task: Task | Request, overhead: Request | None, among: ArrayLike | Selection | None
    ) -> NDArray[np.int64]: ...
    def total_capacities(
        self,
        tasks: Iterable[Task | Request],
        overhead: Request | None,
        among: ArrayLike | Selection | None,
        threads: int,
    ) -> NDArray[np.int64]: ...
    def explain(
        self, task: Task | Request, overhead: Request | None, among: ArrayLike | Selection | None
    ) -> tuple[int, int, dict[str, int], Quantities, int | None, dict[str, int]]: ...
    def copy(self) -> Engine: ...
    def where(self, pairs: Iterable[tuple[str, object]]) -> Engine: ...
    def without(self, ids: Iterable[str]) -> Engine: ...
    def groups(self, name: str) -> dict[str | None, Engine]: ...

@final
class Dispatcher:
    def __new__(cls, engine: Engine, policy: Policy) -> Self: ...
    def on(self, engine: Engine) -> Dispatcher:
        """The same policy on a copy of the engine."""
