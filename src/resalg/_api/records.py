"""The records that a Cluster returns."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.task import Task
from resalg._core import Quantities, Resources
from resalg._helpers.read_only import ReadOnly
from resalg._ledger import Running
from resalg._pickling import reduced, register


class Record:
    __slots__ = ()

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return reduced(type(self).__name__, *(getattr(self, item.name) for item in fields(self)))


@dataclass(frozen=True, slots=True)
class Agent(Record):
    """One agent as it was when it was looked up. `free` is `total` less `used`."""

    id: str
    total: Resources
    used: Resources
    free: Resources
    attributes: Mapping[str, str]
    taints: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Explanation(Record):
    """How many copies of a request fit, and what stops the next one.

    `agents` hold at least one copy. `limited_by` counts, for each name, the agents where it falls
    short once they are full. `stranded` is what the request could still draw on by then. `pooled`
    is the count if the cluster were one machine; it is None unless all wants are plain amounts.
    `refused_by` counts the other agents, each under the first rule that refuses it, or under
    `within` if it has room but in no one cell.
    """

    copies: int
    agents: int
    limited_by: Mapping[str, int]
    stranded: Quantities
    pooled: int | None
    refused_by: Mapping[str, int] = field(default_factory=lambda: ReadOnly({}))


@dataclass(frozen=True, slots=True)
class Placement(Record):
    """Where `Cluster.place` put each request. `ids` has None for one that fitted nowhere."""

    ids: tuple[str | None, ...]
    _positions: bytes  # little-endian int64
    _takens: tuple[Resources, ...]
    _running: tuple[Running | None, ...] = ()  # empty if there are no handles

    @property
    def running(self) -> tuple[Running | None, ...]:
        """Each handle; None for what fitted nowhere, and for a bare Request with no account."""
        return self._running or (None,) * len(self.ids)

    @property
    def positions(self) -> NDArray[np.int64]:
        """Each request's agent as a position in the cluster's `ids` at the time, or -1."""
        return np.frombuffer(self._positions, "<i8")

    @property
    def placed(self) -> NDArray[np.bool_]:
        """Whether each request was placed."""
        return self.positions >= 0

    def taken(self, index: int) -> Resources:
        """What one request was given, with real ports and roles; empty if it wasn't placed."""
        return self._takens[operator.index(index)]


@dataclass(frozen=True, slots=True)
class Workload(Record):
    """One workload of a manifest: so many replicas of a task.

    `refused` of them could never start, whatever the room, and `refusal` says why: a quota, say.
    """

    name: str
    task: Task
    replicas: int
    refused: int = 0
    refusal: str | None = None

    @property
    def unmodelled(self) -> tuple[str, ...]:
        """Whatever could change an answer about it, and isn't modelled."""
        return self.task._facts.unmodelled


# A field is only ever added at the end, with a default, so an older pickle needs no migration.
for _record in (Agent, Explanation, Placement, Workload):
    register(_record.__name__, _record)
