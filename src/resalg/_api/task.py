"""Task: a Request, plus who it is and where it may run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple, NoReturn, cast

from resalg import _scheduler
from resalg._api.rules import Rule, bound, checked_rules
from resalg._api.selectors import AttributeValue, Where, plain_term, selector_of
from resalg._core import Request
from resalg._errors import InvalidResource, shown, wrong_type
from resalg._helpers import reprs
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.requirements import Selector
from resalg._helpers.taints import normal_tolerations
from resalg._ledger import Running, TaskBase, checked_labels, optional_text
from resalg._pickling import reduced, register


class Facts(NamedTuple):
    """What only a reader can say of a task."""

    volumes: tuple[Selector, ...] = ()  # the agents that can reach each
    namespace_labels: Mapping[str, str] = ReadOnly({})
    is_terminating: bool = False
    is_hold: bool = False  # it only keeps room for a waiting task of the same name
    stays: bool = False  # it belongs to its agent, and is never started elsewhere
    has_local_data: bool = False
    preempts: bool = True  # if it finds no room
    unmodelled: tuple[str, ...] = ()  # what could change an answer about it


NO_FACTS = Facts()
_NONE = ()


def _share(name: str, given: float) -> float:
    """Rounded down to a millionth, so that n shares of 1/n fit on a device."""
    if isinstance(given, bool) or not isinstance(given, (Real, Decimal)):
        raise wrong_type(f"a share of {shown(name)}", "a number", given)
    # By its text, since the double nearest to 0.3 is a little less.
    is_a_part = not (isinstance(given, Decimal) and given.is_nan()) and 1e-7 < given < 1
    millionths = math.floor(Fraction(str(given)) * 10**6) if is_a_part else 0
    if given and not millionths:
        raise InvalidResource(
            f"a share of {shown(name)} is from 0.000001 to 0.999999, not {shown(given)}: "
            "ask for whole devices in the Request"
        )
    return millionths / 10**6


def _shares(shares: Mapping[str, float], request: Request) -> ReadOnly[float] | None:
    if not isinstance(shares, Mapping):
        raise wrong_type("shares", "a mapping of name to a part of one device", shares)
    parts = {name: part for name, given in shares.items() if (part := _share(name, given))}
    for name in parts.keys() & request._names():
        raise InvalidResource(f"a task that shares {shown(name)} can't ask for more")
    return ReadOnly(dict(sorted(parts.items()))) if parts else None


class Task(TaskBase):
    """A Request, plus who it is and where it may run. It is prepared once, and replicas share it.

    `where` selects agents by attribute: text such as "pool=gpu, zone in (a,b), !spot, gen>4", a
    mapping, or a list of these for any of them. `tolerate` lists taints as "key", "key=value",
    "key:Effect", "key=value:Effect" or "*". `rules` are Apart, Near, Spread, AtMost and HostPort.
    `shares` asks for part of one device, such as {"gpus": 0.5}. `within` names a level of the
    agents' cells, such as "numa": the members that those cells list then all come from one.
    """

    __module__ = "resalg"
    __slots__ = ()

    def __new__(
        cls,
        request: Request,
        *,
        name: str | None = None,
        labels: Mapping[str, AttributeValue] | None = None,
        namespace: str | None = None,
        owner: str | None = None,
        priority: int = 0,
        where: Where | None = None,
        tolerate: Iterable[str] = (),
        rules: Iterable[Rule] = (),
        shares: Mapping[str, float] | None = None,
        within: str | None = None,
    ) -> Task:
        return cls._of(
            request,
            NO_FACTS,
            name,
            labels,
            namespace,
            owner,
            priority,
            where,
            tolerate,
            rules,
            shares,
            within,
        )

    @classmethod
    def _of(
        cls,
        request: Request,
        facts: Facts,
        name: str | None = None,
        labels: Mapping[str, AttributeValue] | None = None,
        namespace: str | None = None,
        owner: str | None = None,
        priority: int = 0,
        where: Where | Selector | None = None,
        tolerate: Iterable[str] = (),
        rules: Iterable[Rule] = (),
        shares: Mapping[str, float] | None = None,
        within: str | None = None,
    ) -> Task:
        if not isinstance(request, Request):
            raise wrong_type("request", "a Request", request)
        # Most tasks use few options, so each of those is looked at only if it was given.
        own_labels, namespace = checked_labels(labels), optional_text(namespace, "namespace")
        listed = () if rules is _NONE else checked_rules(rules)
        self = TaskBase.__new__(cls)
        self._prepare(
            request,
            name,
            own_labels,
            namespace,
            owner,
            priority,
            None if where is None else selector_of(where),
            () if tolerate is _NONE else normal_tolerations(tolerate),
            listed,
            bound(listed, own_labels, namespace) if listed else (),
            None if shares is None else _shares(shares, request),
            within,
            facts,
        )
        return self

    @property
    def where(self) -> tuple[Any, ...] | None:
        """The selectors, any of which an agent must match; or None."""
        return None if self._selector is None else tuple(map(plain_term, self._selector))

    @property
    def shares(self) -> Mapping[str, float] | None:
        """How much of one device it takes, by name; or None."""
        return self._shares

    @property
    def tolerate(self) -> tuple[str, ...]:
        """The tolerations, in order."""
        return self._tolerations

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a Task can't be changed")

    __delattr__ = __setattr__

    def _options(self) -> dict[str, Any]:
        options = {
            "name": self.name,
            "labels": dict(self.labels) or None,
            "namespace": self.namespace,
            "owner": self.owner,
            "priority": self.priority or None,
            "where": self.where,
            "tolerate": self._tolerations or None,
            "rules": self.rules or None,
            "shares": self._shares and dict(self._shares),
            "within": self.within,
        }
        return {key: value for key, value in options.items() if value is not None}

    def _plain_facts(self) -> dict[str, Any]:
        facts = {k: v for k, v in self._facts._asdict().items() if v != getattr(NO_FACTS, k)}
        if "volumes" in facts:
            facts["volumes"] = [[plain_term(term) for term in each] for each in facts["volumes"]]
        return facts

    def __repr__(self) -> str:
        if facts := self._plain_facts():
            return reprs.call("Task._restore", self.request, self._options(), facts)
        return reprs.call("Task", self.request, **self._options())

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Task", self.request, self._options(), self._plain_facts())

    @classmethod
    def _restore(cls, request: Request, options: Any, facts: Any = None) -> Task:
        stored = Facts(**(facts or {}))
        stored = stored._replace(
            volumes=tuple(map(selector_of, stored.volumes)),
            namespace_labels=ReadOnly(checked_labels(stored.namespace_labels)),
        )
        return cls._of(request, stored, **options)


register("Task", Task._restore)

# What readers and planning ask of a task.


def task_of(item: Task | Request) -> Task:
    return item if isinstance(item, Task) else Task(item)


def name_of(running: Running) -> str:
    if not running.name and isinstance(task := running.task, Task) and task.owner:
        return f"task {running.id} of {label_of(task)}"
    return running.name or f"task {running.id}"


def label_of(task: Task) -> str:
    """What to call all the tasks like this one."""
    name = task.owner or task.name or "a task"
    return f"{task.namespace}/{name}" if task.namespace and task.owner else name


def priority_of(running: Running) -> int:
    return task.priority if isinstance(task := running.task, Task) else 0


def has_liftable_rule(task: Task) -> bool:
    """Whether starting another task could end one of its refusals."""
    return any(rule.reason.may_lift for rule in rules_of(task))


def is_plain(task: Task) -> bool:
    """Whether it asks only for amounts of names."""
    return task.request == Request(task.request.quantities()) and not (task.shares or task.within)


def tolerating(task: Task, more: Sequence[str]) -> Task:
    return changed(task, tolerate=(*task.tolerate, *more)) if more else task


def facts_of(task: Task) -> Facts:
    return task._facts


def selector_in(task: Task) -> Selector | None:
    return task._selector


def rules_of(task: Task) -> tuple[_scheduler.BoundRule, ...]:
    """Its rules as the scheduler enforces them. Each says what a proof may assume of it."""
    return task._bound_rules


def under(task: Task, rules: Iterable[_scheduler.BoundRule]) -> Task:
    """A stand-in with only some of `rules_of(task)`. It is for questions, and for nothing else."""
    return cast(Task, task._under(tuple(rules)))


def changed(
    task: Task, request: Request | None = None, facts: Facts | None = None, **options: Any
) -> Task:
    """The same task, but for what is given."""
    if request is None and facts is not None and not options:  # nothing needs checking again
        twin = TaskBase.__new__(type(task))
        twin._prepare(
            *(task.request, task.name, dict(task.labels), task.namespace, task.owner),
            *(task.priority, task._selector, task._tolerations, task.rules),
            *(task._bound_rules, task._shares, task.within, facts),
        )
        return twin
    options = task._options() | {"where": task._selector} | options
    return task._of(task.request if request is None else request, facts or task._facts, **options)
