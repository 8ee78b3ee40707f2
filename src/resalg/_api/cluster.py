"""Cluster: a thin layer over the compiled engine."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resalg._api import migrations as _migrations  # noqa: F401  (it registers them)
from resalg._api.accounts import Accounts
from resalg._api.array import ResourceArray, array_of, rows_of
from resalg._api.conversion import Conversion
from resalg._api.frames import task_columns, texts_in
from resalg._api.pack import Pack
from resalg._api.records import Agent, Explanation, Placement
from resalg._api.selectors import AttributeValue, Where, selector_of
from resalg._api.task import Task
from resalg._core import Quantities, Request, Resource, Resources, core_count
from resalg._errors import ResourceError, shown, wrong_type
from resalg._formats import cells as cell_reader
from resalg._formats import tables
from resalg._helpers.read_only import ReadOnly
from resalg._ledger import Running
from resalg._pickling import reduced, register
from resalg._scheduler import ClusterBase, Engine, Selection, Trial

Policy = Literal["first_fit", "best_fit", "spread"] | Mapping[str, float] | ArrayLike | Pack


Flags = NDArray[np.bool_]  # one for each agent
Among = Where | ArrayLike
Handle = Running | int
Cells = Mapping[str, Sequence[Resources | str]]
Held = Resources | Resource | str | Mapping[str, Any]  # what `Resources` makes a value of


def read_among(among: Among | None) -> ArrayLike | Selection | None:
    first = among[0] if isinstance(among, (list, tuple)) and among else among
    if among is None or not isinstance(first, (str, Mapping)):
        return cast("ArrayLike | None", among)
    if type(among) is str and len(among) < 1000:
        return _selection_for(among)
    return Selection(selector_of(cast(Where, among)))


@lru_cache(maxsize=1024)
def _selection_for(text: str) -> Selection:
    """Reading a selector takes longer than a decision."""
    return Selection(selector_of(text))


def _handles_in(given: object) -> list[Any]:
    """A Placement's `running` has None for what wasn't placed."""
    if type(given) is Running:
        return [given]
    if isinstance(given, Placement):
        if given.ids.count(None) < given.running.count(None):
            # Going by amounts alone, a second stop would free somebody else's claim.
            raise ResourceError(
                "this Placement has bare Requests, which were claimed and have no handles: "
                "`release` them, or place Tasks, or give an account"
            )
        given = given.running
    if isinstance(given, (str, bytes, Mapping)) or not isinstance(given, Iterable):
        return [given]
    return [handle for handle in given if handle is not None]


def _mapping(value: Mapping[str, Any] | None, what: str) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise wrong_type(what, "a mapping", value)
    return {} if value is None else value


class Cluster(ClusterBase):
    """A live ledger of agents, which also answers questions about all of them at once.

    `totals`, `used`, `attributes`, `taints` and `cells` are mappings keyed by agent id. An agent's
    cells are its parts by level, like {"numa": ["cpus:[0-7]", "cpus:[8-15]"]}. The wants of
    `per_task` are added to every request that doesn't name them. Threads may share a Cluster: each
    call is atomic, and one that raises changes nothing. Where a call takes `among`, that limits
    where tasks may go: it is a selector such as "zone=a", or a bool for each agent.
    """

    __module__ = "resalg"
    __slots__ = ("__weakref__", "_accounts")
    _accounts: Accounts

    def __init__(
        self,
        totals: Mapping[str, Held],
        *,
        used: Mapping[str, Held] | None = None,
        attributes: Mapping[str, Mapping[str, AttributeValue]] | None = None,
        per_task: Request | None = None,
        taints: Mapping[str, Iterable[str]] | None = None,
        cells: Mapping[str, Cells] | None = None,
    ) -> None:
        if not isinstance(totals, Mapping):
            raise wrong_type("totals", "a mapping of agent id to Resources", totals)
        uses, texts = _mapping(used, "used"), _mapping(attributes, "attributes")
        marks, parts = _mapping(taints, "taints"), _mapping(cells, "cells")
        for agent_id in (*uses, *texts, *marks, *parts):
            if agent_id not in totals:
                raise KeyError(agent_id)
        engine = Engine(per_task)
        for key, total in totals.items():
            engine.add(key, total, uses.get(key), texts.get(key), marks.get(key), parts.get(key))
        self._engine = engine

    def _read_among(self, among: Among) -> ArrayLike | Selection | None:
        """For the compiled `start`."""
        return read_among(among)

    @classmethod
    def _around(cls, engine: Engine) -> Cluster:
        cluster = cls.__new__(cls)
        cluster._engine = engine
        return cluster

    @classmethod
    def from_columns(
        cls, columns: Any, *, ids: ArrayLike | None = None, attributes: Any = None
    ) -> Cluster:
        """A cluster whose totals are columns, as for `ResourceArray.from_columns`. No cell of
        those may be missing.

        `ids` is an array, by default "0", "1", ..., and `attributes` maps names to arrays.
        They may instead name columns of the table: one for `ids`, a list for `attributes`.
        """
        given, sizes = tables.columns_in(columns, "columns"), dict[str, int]()
        texts = texts_in(given, ids, attributes, sizes)
        total = cell_reader.rows_in_columns(given, sizes, needs_every_cell=True)
        return cls._around(Engine.from_arrays(total, None, *texts))

    @classmethod
    def from_arrays(
        cls,
        total: ResourceArray,
        used: ResourceArray | None = None,
        *,
        ids: ArrayLike | None = None,
        attributes: Any = None,
    ) -> Cluster:
        """A cluster with an agent for each row. `used` is claimed, as by `claim`.

        `ids` is an array, by default "0", "1", ..., and `attributes` maps names to arrays.
        """
        totals, uses = rows_of(total, "total"), None if used is None else rows_of(used, "used")
        sizes = {"total": totals.size} | ({} if uses is None else {"used": uses.size})
        texts = texts_in({}, ids, attributes, sizes)
        tables.common_size(sizes)
        return cls._around(Engine.from_arrays(totals, uses, *texts))

    def to_arrays(self) -> tuple[ResourceArray, ResourceArray, ResourceArray]:
        """Each agent's total, use and free resources."""
        books, places, changed = self._engine.to_arrays()
        total, used, free = map(array_of, books.with_others(changed, places))
        return total, used, free

    # Agents

    def __len__(self) -> int:
        return len(self._engine)

    def __contains__(self, id: object) -> bool:
        return id in self._engine

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __getitem__(self, id: str) -> Agent:
        total, used, free, attributes, taints = self._engine.agent(id)
        return Agent(id, total, used, free, ReadOnly(attributes), taints)

    @property
    def ids(self) -> tuple[str, ...]:
        """The agents in order of arrival. Every per-agent array follows this order."""
        return self._engine.ids()

    @property
    def excluded(self) -> Mapping[str, str]:
        """The agents that a snapshot left out, and why."""
        return ReadOnly({key: why for key, (why, _) in self._engine.exclusions().items()})

    @property
    def per_task(self) -> Request | None:
        """What every task needs besides its own request."""
        return self._engine.per_task

    @property
    def accounts(self) -> Accounts:
        """The accounts that tasks are started for, with their shares, guarantees and limits."""
        try:
            return self._accounts
        except AttributeError:
            self._accounts = Accounts(self._engine, self)
            return self._accounts

    # Sums

    def total(self) -> Quantities:
        """All the non-revocable resources."""
        return self._engine.sum("total")

    def used(self) -> Quantities:
        """The non-revocable resources in use."""
        return self._engine.sum("used")

    def free(self) -> Quantities:
        """The non-revocable resources not in use, whoever they are reserved for."""
        return self._engine.sum("free")

    def available(self, role: str = "*") -> Quantities:
        """What a request of plain amounts for `role` could draw on."""
        return self._engine.available(role)

    def column(self, name: str) -> NDArray[np.float64]:
        """Each agent's free, non-revocable amount of a name, whoever it is reserved for."""
        return self._engine.column(name)

    def shares(self, name: str) -> NDArray[np.float64]:
        """How much of each device is in use, as an array [agent, device].

        A member of ranges below 4,096 is at its own number, and other members are in sorted order.
        Of a count, a device in use whole has no index, and shows as 1 in an agent's last places.
        """
        return self._engine.shares(name)

    def to_columns(self, of: Literal["agents", "tasks"] = "agents") -> dict[str, NDArray[Any]]:
        """Arrays for a DataFrame, with a row for each agent or for each running task.

        Agents have `id`, each attribute, and NAME_total, NAME_used and NAME_free. An attribute
        whose name is taken by another column gets the prefix `attribute_`. Tasks have `id`, `name`,
        `agent`, `namespace`, `owner`, `priority` and NAME_taken; and where any has one, `account`
        and NAME_share, which is a part of a device.
        """
        if of not in ("agents", "tasks"):
            raise ResourceError(f"`of` is agents or tasks, not {shown(of)}")
        return self._engine.to_columns() if of == "agents" else task_columns(self.running())

    # Questions

    def fits(self, request: Request | Task, *, among: Among | None = None) -> NDArray[np.bool_]:
        """Whether the request or task fits, for each agent."""
        return self._engine.fits(request, read_among(among))

    def capacity(
        self,
        request: Request | Task,
        *,
        overhead: Request | None = None,
        among: Among | None = None,
    ) -> NDArray[np.int64]:
        """How many copies fit on each agent, after it has given up `overhead` once."""
        return self._engine.capacity(request, overhead, read_among(among))

    def total_capacities(
        self,
        requests: Iterable[Request | Task],
        *,
        overhead: Request | None = None,
        threads: int | None = None,
        among: Among | None = None,
    ) -> NDArray[np.int64]:
        """How many copies of each request fit in the whole cluster. Uses every core by default."""
        threads = core_count() if threads is None else operator.index(threads)
        if threads < 1:
            raise ResourceError("threads must be at least 1")
        return self._engine.total_capacities(
            requests, overhead, read_among(among), min(threads, 1024)
        )

    def explain(
        self,
        request: Request | Task,
        *,
        overhead: Request | None = None,
        among: Among | None = None,
    ) -> Explanation:
        """How many copies fit, what stops the next one, and what fragmentation costs."""
        copies, agents, limited, stranded, pooled, refused = self._engine.explain(
            request, overhead, read_among(among)
        )
        return Explanation(copies, agents, ReadOnly(limited), stranded, pooled, ReadOnly(refused))

    # Selections

    def select(self, where: Where) -> NDArray[np.bool_]:
        """Whether each agent's attributes match a selector. Pass the result as `among`."""
        return self._engine.select(selector_of(where))

    def where(
        self, mapping: Mapping[str, AttributeValue] | None = None, /, **attributes: AttributeValue
    ) -> Cluster:
        """An independent cluster of the agents that have all these attributes, compared as text.

        What is placed there isn't booked here: for that, use `select` and `among`.
        """
        pairs = [*_mapping(mapping, "mapping").items(), *attributes.items()]
        return self._around(self._engine.where(pairs)) if pairs else self.copy()

    def without(self, ids: Iterable[str]) -> Cluster:
        """An independent cluster of all the other agents."""
        return self._around(self._engine.without([ids] if isinstance(ids, str) else ids))

    def group_by(self, attribute: str) -> dict[str | None, Cluster]:
        """An independent cluster for each value of an attribute; None for the agents without it."""
        groups = self._engine.groups(attribute)
        return {value: self._around(engine) for value, engine in groups.items()}

    def copy(self) -> Cluster:
        """An independent cluster with the same agents."""
        return self._around(self._engine.copy())

    __copy__ = copy

    # Changes

    def claim(self, id: str, wanted: Request | Resources | Resource) -> Resources:
        """Put a request, or exactly some resources, to use on an agent, and return the pieces."""
        return self._engine.claim(id, wanted)

    def release(self, id: str, resources: Resources | Resource) -> None:
        """Give back what was claimed. Raises InsufficientResources if it wasn't; `stop` a task."""
        self._engine.release(id, resources)

    def apply(self, id: str, *conversions: Conversion) -> None:
        """Change an agent's total by conversions. They may consume nothing in use."""
        for conversion in conversions:
            if not isinstance(conversion, Conversion):
                raise wrong_type("what is applied", "a Conversion", conversion)
        self._engine.apply(id, conversions)

    def add(
        self,
        id: str,
        total: Held,
        *,
        used: Held | None = None,
        attributes: Mapping[str, AttributeValue] | None = None,
        taints: Iterable[str] | None = None,
        cells: Cells | None = None,
    ) -> None:
        """Add an agent at the end. Raises if the id is known."""
        self._engine.add(id, total, used, attributes, taints, cells)

    def update(
        self,
        id: str,
        *,
        total: Held | None = None,
        attributes: Mapping[str, AttributeValue] | None = None,
        taints: Iterable[str] | None = None,
        cells: Cells | None = None,
    ) -> Resources:
        """Replace what is given of an agent, and return its use beyond its total.

        It keeps its position, its tasks and its claims.
        """
        return self._engine.update(id, total, attributes, taints, cells)

    def remove(self, id: str) -> tuple[Running, ...]:
        """Remove an agent, with whatever is in use on it. Its tasks stop, and are returned."""
        return self._engine.remove(id)

    def trial(self) -> Trial:
        """For `with`: every change inside is undone at the end, unless you call its `commit`.

        Other threads wait until then. Other coroutines can't, so their calls raise RuntimeError:
        don't await inside a trial.
        """
        return self._engine.trial()

    # Tasks

    def adopt(
        self,
        task: Task | Request,
        on: str,
        taken: Held | None = None,
        *,
        name: str | None = None,
        account: str | None = None,
        devices: Mapping[str, int | str] | None = None,
    ) -> Running:
        """Record a task that already runs, whatever the room, the rules and the limits.

        It holds `taken` if that is given, and else what `start` would give it. `devices` has
        each share's device, as in `Running.devices`.
        """
        return self._engine.adopt(task, on, taken, name, account, devices)

    def _stop_all(self, given: object) -> None:
        self._engine.stop_all(_handles_in(given))

    def running(
        self, agent: str | None = None, *, account: str | None = None
    ) -> tuple[Running, ...]:
        """The tasks in the order that they started: all, an agent's, or those of an account."""
        return self._engine.running(agent, account)

    def place(
        self,
        requests: Iterable[Request | Task],
        *,
        policy: Policy = "first_fit",
        among: Among | None = None,
        atomic: bool = False,
        same: str | Sequence[str] | None = None,
        account: str | None = None,
    ) -> Placement:
        """Start each Task, and claim for each bare Request, in order, on an agent where it fits.

        "first_fit" takes the earliest agent, "best_fit" the one left fullest and "spread" the one
        left emptiest. All are deterministic, but the last two's scores may improve in a release.
        A policy may also be weights by name, a score for each agent (the highest wins) or a Pack.
        `atomic` places all or none, and `same` keeps them within one value of an attribute; a list
        of attributes, widest first, also keeps them to as few of each later one as it can. With
        an `account`, a bare Request is started as a task too.
        """
        return self._engine.place(
            requests, policy, read_among(among), atomic, same, account, Placement
        )

    def victims(
        self, task: Task, *, among: Among | None = None, account: str | None = None
    ) -> tuple[str, tuple[Running, ...]] | None:
        """An agent, and the tasks of lower priority to stop there so that `task` fits; or None.

        None of them could be spared, and no agent would do with victims of lower priority.
        It stops nothing. Limits count only if it is given the task's `account`.
        """
        return self._engine.victims(task, read_among(among), account)

    def make_room(
        self,
        tasks: Iterable[Task | Request] | Task | Request,
        candidates: Iterable[Handle | Iterable[Handle | None] | Placement | None],
        *,
        same: str | Sequence[str] | None = None,
        among: Among | None = None,
        account: str | None = None,
    ) -> tuple[Running, ...] | None:
        """The tasks to stop so that an atomic `place` of `tasks` succeeds, or None.

        `candidates` are handles in your order of preference, and an inner sequence is a gang that
        goes whole. It draws on the shortest prefix that serves, and returns none that can be
        spared. It stops nothing. With an `account`, the tasks must fit within its limits too.
        """
        if isinstance(candidates, (str, bytes)) or not isinstance(candidates, Iterable):
            raise wrong_type("candidates", "a sequence of handles", candidates)
        gangs = [_handles_in(each) for each in candidates if each is not None]
        listed = [tasks] if isinstance(tasks, (Task, Request)) else tasks
        return self._engine.make_room(listed, gangs, same, read_among(among), account)

    def __repr__(self) -> str:
        return f"<Cluster of {len(self):,} agents>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Cluster", self._engine.state())


def engine_of(cluster: Cluster) -> Engine:
    """For the questions that planning, the readers and the commands ask, and users don't."""
    return cluster._engine


def _restored(state: dict[str, Any]) -> Cluster:
    return Cluster._around(Engine.from_state(state))


register("Cluster", _restored)
register("Accounts", lambda of: (of if isinstance(of, Cluster) else _restored(of)).accounts)
