"""Pack: the policy that leaves the least unusable for an expected mix of tasks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import ResourceError, wrong_type
from resalg._helpers import reprs
from resalg._ledger import whole_number
from resalg._pickling import reduced, register
from resalg._scheduler import PackBase


class Pack(PackBase):
    """A policy that chooses the agent and device which leave the least unusable.

    `expected` is a sample of the tasks to come, or a mapping of each to how often it comes. Only
    their amounts, shares, selectors and tolerations count. Make one, and use it for every decision.
    """

    __module__ = "resalg"
    __slots__ = ("_counts",)
    _counts: dict[Task | Request, int]

    def __new__(cls, expected: Iterable[Task | Request] | Mapping[Task | Request, int]) -> Pack:
        if not isinstance(expected, Iterable):
            raise wrong_type("expected", "a collection of Task or Request", expected)
        self = super().__new__(cls)
        counts = expected if isinstance(expected, Mapping) else Counter(expected)
        self._counts = {
            task: whole_number(count, "a task's count", 1, 2**53) for task, count in counts.items()
        }
        if not self._counts:
            raise ResourceError("Pack needs at least one expected task")
        self._prepare(self._counts)
        return self

    def __eq__(self, other: object) -> bool:
        return self._counts == other._counts if isinstance(other, Pack) else NotImplemented

    def __hash__(self) -> int:
        return hash(frozenset(self._counts.items()))

    def __repr__(self) -> str:
        return reprs.call("Pack", self._counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Pack", [*self._counts.items()])


register("Pack", lambda counts: Pack(dict(counts)))
