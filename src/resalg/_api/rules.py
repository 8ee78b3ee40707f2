"""The rules that a Task may have about other tasks. _scheduler/rules/ enforces them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, fields
from itertools import islice
from typing import Any

from resalg import _scheduler
from resalg._api.selectors import OneSelector, checked_size, one_term, plain_term
from resalg._errors import InvalidResource, LimitExceeded, shown, wrong_type
from resalg._helpers import reprs
from resalg._ledger import optional_text, whole_number
from resalg._pickling import reduced, register
from resalg._scheduler import TaskSelector

_PROTOCOLS = ("TCP", "UDP", "SCTP")
MAX_RULES = 256
MAX_COUNT = 2**31 - 1


Labels = Mapping[str, str]


def _normal_of(of: Any) -> Any:
    """None; a selector as `plain_term` gives it; or a reader's, as a marked tuple."""
    if isinstance(of, TaskSelector):
        terms = of.labels, of.namespace_labels
        return "namespaces", of.namespaces, *(None if t is None else plain_term(t) for t in terms)
    if of is None or _names_namespaces(of):
        return of
    return plain_term(checked_size((one_term(of, "`of`"),))[0])


def _names_namespaces(of: Any) -> bool:
    return isinstance(of, tuple) and of[:1] == ("namespaces",)


class Rule:
    __slots__ = ()

    def _bound(self, labels: Labels, namespace: str | None) -> _scheduler.BoundRule:
        """The rule as the scheduler enforces it, for a task with these labels."""
        raise NotImplementedError

    @classmethod
    def _all_bound(
        cls, rules: Sequence[Any], labels: Labels, namespace: str | None
    ) -> list[_scheduler.BoundRule]:
        """All of a task's rules of this class. Override this where they depend on each other."""
        return [rule._bound(labels, namespace) for rule in rules]

    def _settle(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _options(self: Any) -> tuple[list[object], dict[str, object]]:
        values = [(item, getattr(self, item.name)) for item in fields(self)]
        arguments = [value for item, value in values if item.default is MISSING]
        options = {i.name: value for i, value in values if i.default not in (MISSING, value)}
        return arguments, options

    def __repr__(self) -> str:
        arguments, options = self._options()
        return reprs.call(type(self).__name__, *arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Rule", type(self).__name__, *self._options())


class RuleByDomain(Rule):
    __slots__ = ()
    key: str | None
    of: OneSelector | None

    def __post_init__(self) -> None:
        self._settle(key=optional_text(self.key, "a rule's key"), of=_normal_of(self.of))

    def _sought(self, labels: Labels, namespace: str | None) -> TaskSelector:
        """For a task with these labels."""
        of: Any = self.of
        if _names_namespaces(of):
            own, others = (None if term is None else one_term(term, "`of`") for term in of[2:])
            return TaskSelector(own, tuple(of[1]), others)
        if of is None and not labels:
            raise InvalidResource(f"{self!r} needs `of`, since the task has no labels")
        return TaskSelector(one_term(labels if of is None else of, "`of`"), (namespace,))


@dataclass(frozen=True, slots=True, repr=False)
class Apart(RuleByDomain):
    """No matching task runs in the same domain, and none may join it later.

    A domain is the agents with one value of the attribute `key`, or with None one agent. `of`
    selects tasks of the same namespace by label; by default, those with all of this task's labels.
    """

    key: str | None
    of: OneSelector | None = None

    def _bound(self, labels: Labels, namespace: str | None) -> _scheduler.BoundRule:
        return _scheduler.ApartRule(self.key, self._sought(labels, namespace))


@dataclass(frozen=True, slots=True, repr=False)
class Near(RuleByDomain):
    """A matching task runs in the same domain. `key` and `of` are as for Apart.

    Only a task that matches all of a task's Near rules counts. If there is none anywhere, and the
    task matches them itself, any agent with the attribute will do.
    """

    key: str | None
    of: OneSelector | None = None

    @classmethod
    def _all_bound(
        cls, rules: Sequence[Near], labels: Labels, namespace: str | None
    ) -> list[_scheduler.BoundRule]:
        keys = tuple(dict.fromkeys(rule.key for rule in rules))
        return [_scheduler.NearRule(keys, tuple(rule._sought(labels, namespace) for rule in rules))]


@dataclass(frozen=True, slots=True, repr=False)
class Spread(RuleByDomain):
    """No domain gets more than `max_skew` matching tasks ahead of the emptiest.

    `key` and `of` are as for Apart. Agents take part if they match the task's `where`, unless
    `ignore_where`; full and tainted ones do too, unless `skip_tainted`. With fewer domains than
    `min_domains`, the emptiest counts as empty.
    """

    key: str | None
    max_skew: int = 1
    of: OneSelector | None = None
    _: KW_ONLY
    min_domains: int = 1
    ignore_where: bool = False
    skip_tainted: bool = False

    def __post_init__(self) -> None:
        RuleByDomain.__post_init__(self)
        self._settle(
            max_skew=whole_number(self.max_skew, "max_skew", 1, MAX_COUNT),
            min_domains=whole_number(self.min_domains, "min_domains", 1, MAX_COUNT),
            ignore_where=bool(self.ignore_where),
            skip_tainted=bool(self.skip_tainted),
        )

    @classmethod
    def _all_bound(
        cls, rules: Sequence[Spread], labels: Labels, namespace: str | None
    ) -> list[_scheduler.BoundRule]:
        all_keys = tuple(rule.key for rule in rules)
        found: list[_scheduler.BoundRule] = []
        for rule in rules:
            sought = rule._sought(labels, namespace)
            options = rule.max_skew, rule.min_domains, rule.ignore_where, rule.skip_tainted
            found.append(_scheduler.SpreadRule(rule.key, sought, all_keys, *options))
        return found


@dataclass(frozen=True, slots=True, repr=False)
class AtMost(RuleByDomain):
    """The task joins no domain that has `count` matching tasks. `key` and `of` are as for Apart."""

    key: str | None
    count: int
    of: OneSelector | None = None

    def __post_init__(self) -> None:
        RuleByDomain.__post_init__(self)
        self._settle(count=whole_number(self.count, "count", 1, MAX_COUNT))

    def _bound(self, labels: Labels, namespace: str | None) -> _scheduler.BoundRule:
        return _scheduler.AtMostRule(self.key, self._sought(labels, namespace), self.count)


@dataclass(frozen=True, slots=True, repr=False)
class HostPort(Rule):
    """A port that no other task on the agent has as a HostPort. It is no part of `ports`.

    Without `ip`, it is taken on all of the agent's addresses.
    """

    port: int
    protocol: str = "TCP"
    ip: str | None = None

    def __post_init__(self) -> None:
        protocol, ip = optional_text(self.protocol, "protocol"), optional_text(self.ip, "ip")
        if (protocol or "").upper() not in _PROTOCOLS:
            raise InvalidResource(f"a protocol is TCP, UDP or SCTP, not {shown(protocol)}")
        self._settle(
            port=whole_number(self.port, "a host port", 1, 65535),
            protocol=(protocol or "").upper(),
            ip=None if ip in ("", "0.0.0.0") else ip,
        )

    def _bound(self, labels: Labels, namespace: str | None) -> _scheduler.BoundRule:
        return _scheduler.HostPortRule(self.port, self.protocol, self.ip)


_CLASSES: tuple[type[Rule], ...] = (HostPort, Apart, AtMost, Near, Spread)
_RULES = {cls.__name__: cls for cls in _CLASSES}
for _cls in _CLASSES:
    _cls.__module__ = "resalg"
register("Rule", lambda name, arguments, options: _RULES[name](*arguments, **options))


def checked_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    if not isinstance(rules, (Rule, Iterable)):
        raise wrong_type("rules", "a collection of rules", rules)
    listed = (rules,) if isinstance(rules, Rule) else tuple(islice(rules, MAX_RULES + 1))
    if len(listed) > MAX_RULES:
        raise LimitExceeded(f"a task may have {MAX_RULES} rules")
    for rule in listed:
        if not isinstance(rule, _CLASSES):
            raise wrong_type("each rule", f"one of {', '.join(_RULES)}", rule)
    return listed


def bound(
    rules: Sequence[Rule], labels: Labels, namespace: str | None
) -> tuple[_scheduler.BoundRule, ...]:
    """A task's rules as the scheduler enforces them, each once."""
    found: list[_scheduler.BoundRule] = []
    for cls in _CLASSES:
        if alike := [rule for rule in rules if isinstance(rule, cls)]:
            found += cls._all_bound(alike, labels, namespace)
    return tuple(dict.fromkeys(found))
