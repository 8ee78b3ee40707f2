"""Task: a Request, plus who it is and where it may run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from resalg._api.peers import KeepingApart, Peer, Settled, Sought, UsingPort
from resalg._api.rules import (
    Apart,
    AtMost,
    HostPort,
    Near,
    Rule,
    RuleByDomain,
    Spread,
    optional_text,
    whole_number,
)
from resalg._api.selectors import AttributeValue, Selector, Where, plain_term, selector_of
from resalg._core import Quantities, Request
from resalg._engine import TaskBase, attribute_text
from resalg._errors import InvalidResource, LimitExceeded, shown, wrong_type
from resalg._helpers import reprs
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.taints import normal_tolerations
from resalg._pickling import reduced, register

MAX_RULES = 256
_NO_LABELS: ReadOnly[str] = ReadOnly({})


class Facts(NamedTuple):
    """What only a reader can say of a task."""

    volumes: tuple[Selector, ...] = ()  # the agents that can reach each
    namespace_labels: Mapping[str, str] = _NO_LABELS
    is_terminating: bool = False
    is_hold: bool = False  # it only keeps room for a waiting task of the same name
    stays: bool = False  # it belongs to its agent, and is never started elsewhere
    has_local_data: bool = False
    unmodelled: tuple[str, ...] = ()  # what could change an answer about it


NO_FACTS = Facts()


def _labels(labels: Mapping[str, AttributeValue] | None) -> ReadOnly[str]:
    if labels is not None and not isinstance(labels, Mapping):
        raise wrong_type("labels", "a mapping", labels)
    if not labels:
        return _NO_LABELS
    pairs = (
        (optional_text(k, "a label's key") or "", attribute_text(v)) for k, v in labels.items()
    )
    return ReadOnly(dict(sorted(pairs)))


def _rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    if not isinstance(rules, (Rule, Iterable)):
        raise wrong_type("rules", "a collection of rules", rules)
    listed = (rules,) if isinstance(rules, Rule) else tuple(islice(rules, MAX_RULES + 1))
    if len(listed) > MAX_RULES:
        raise LimitExceeded(f"a task may have {MAX_RULES} rules")
    for rule in listed:
        if not isinstance(rule, Rule):
            raise wrong_type("each rule", "Apart, Near, Spread, AtMost or HostPort", rule)
    return listed


def _shares(shares: Mapping[str, float], request: Request) -> Quantities | None:
    if not isinstance(shares, Mapping):
        raise wrong_type("shares", "a mapping of name to a part of one device", shares)
    amounts = Quantities(shares)
    for name, share in shares.items():
        if share and not 0 < amounts.get(name, 0) < 1:
            raise InvalidResource(
                f"a share of {shown(name)} is from 0.001 to 0.999, not {shown(share)}: "
                "ask for whole devices in the Request"
            )
        if share and name in request._names():
            raise InvalidResource(f"a task that shares {shown(name)} can't ask for more")
    return amounts or None


class Task(TaskBase):
    """A Request, plus who it is and where it may run. It is prepared once, and replicas share it.

    `where` selects agents by attribute: text such as "pool=gpu, zone in (a,b), !spot, gen>4", a
    mapping, or a list of these for any of them. `tolerate` lists taints as "key", "key=value",
    "key:Effect", "key=value:Effect" or "*". `rules` are Apart, Near, Spread, AtMost and HostPort.
    `shares` asks for part of one device, such as {"gpus": 0.5}.
    """

    __module__ = "resalg"
    __slots__ = (
        *(
            "labels",
            "namespace",
            "owner",
            "rules",
            "_facts",
            "_selector",
            "_tolerations",
            "_shares",
        ),
        *("_peer", "_ceilings", "_nears", "_spreads"),
    )
    labels: Mapping[str, str]
    namespace: str | None
    owner: str | None
    rules: tuple[Rule, ...]
    _facts: Facts
    _selector: Selector | None
    _tolerations: tuple[str, ...]
    _shares: Quantities | None
    # The rules as the scheduler reads them:
    _peer: Peer
    _ceilings: tuple[
        tuple[str, str | None, Sought | UsingPort, int], ...
    ]  # reason, key, group, most
    _nears: tuple[tuple[str | None, ...], Settled | None]  # keys, group
    _spreads: tuple[tuple[Spread, Settled, bool], ...]  # rule, group, whether this task matches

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
    ) -> Task:
        who = name, labels, namespace, owner, priority
        return cls._of(request, NO_FACTS, *who, where, tolerate, rules, shares)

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
    ) -> Task:
        if not isinstance(request, Request):
            raise wrong_type("request", "a Request", request)
        self = super().__new__(cls)
        name = optional_text(name, "name") or request.name
        priority = whole_number(priority, "priority", -(2**62), 2**62)
        fields = {
            "labels": _labels(labels),
            "namespace": optional_text(namespace, "namespace"),
            "owner": optional_text(owner, "owner"),
            "rules": _rules(rules),
            "_facts": facts,
            "_selector": None if where is None else selector_of(where),
            "_tolerations": normal_tolerations(tolerate),
            "_shares": None if shares is None else _shares(shares, request),
        }
        self._set(**fields)
        self._sort_rules()
        self._prepare(request, name, priority, (request, name, priority, *fields.values()))
        return self

    def _set(self, **fields: object) -> None:
        for key, value in fields.items():
            object.__setattr__(self, key, value)

    def _sort_rules(self) -> None:
        def of_type(cls: type[Any]) -> list[tuple[Any, Sought]]:
            return [(rule, sought) for rule, sought in by_domain if isinstance(rule, cls)]

        facts = self._facts
        by_domain = [
            (rule, rule._sought(self.labels, self.namespace))
            for rule in self.rules
            if isinstance(rule, RuleByDomain)
        ]
        ports = [UsingPort(r.port, r.protocol, r.ip) for r in self.rules if isinstance(r, HostPort)]
        aparts = tuple(dict.fromkeys(KeepingApart(r.key, sought) for r, sought in of_type(Apart)))
        flags = facts.is_terminating, facts.is_hold
        peer = Peer(self.namespace, self.labels, facts.namespace_labels, *flags, aparts, (*ports,))
        nears = of_type(Near)
        self._set(
            _peer=peer,
            _ceilings=(
                *(("host port", None, port, 1) for port in ports),
                *(("anti-affinity", *apart, 1) for apart in aparts),
                *(("at most", rule.key, sought, rule.count) for rule, sought in of_type(AtMost)),
            ),
            _nears=(
                tuple(dict.fromkeys(rule.key for rule, _ in nears)),
                Settled(tuple(sought for _, sought in nears), True) if nears else None,
            ),
            # An empty selector counts no task in a spread, although every task matches it.
            _spreads=tuple(
                (rule, Settled((s._replace(labels=s.labels or None),), False), s.has(peer))
                for rule, s in of_type(Spread)
            ),
        )

    @property
    def where(self) -> tuple[Any, ...] | None:
        """The selectors, any of which an agent must match; or None."""
        return None if self._selector is None else tuple(map(plain_term, self._selector))

    @property
    def shares(self) -> Quantities | None:
        """How much of one device it takes, by name; or None."""
        return self._shares

    @property
    def tolerate(self) -> tuple[str, ...]:
        """The tolerations, in order."""
        return self._tolerations

    def _replace(
        self, request: Request | None = None, facts: Facts | None = None, **changes: Any
    ) -> Task:
        options: dict[str, Any] = self._options() | {"where": self._selector} | changes
        return self._of(
            self.request if request is None else request, facts or self._facts, **options
        )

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
            namespace_labels=_labels(stored.namespace_labels),
        )
        return cls._of(request, stored, **options)


register("Task", Task._restore)
