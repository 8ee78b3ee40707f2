"""A selector once it has been read: requirements on attributes or labels."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_INTEGER = re.compile(r"[+-]?0*\d{1,19}", re.ASCII)


def integer_in(text: str | None) -> int | None:
    """As Kubernetes reads one: digits with an optional sign, within 64 bits."""
    if text is None or len(text) > 100 or not _INTEGER.fullmatch(text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None


class Requirement(NamedTuple):
    key: str | None  # None for the agent's id
    operator: str  # in, notin, exists, absent, < or >
    values: frozenset[str] = frozenset()

    def accepts(self, value: str | None) -> bool:
        if self.operator in ("in", "notin"):
            return (value in self.values) == (self.operator == "in")
        if self.operator in ("exists", "absent"):
            return (value is None) == (self.operator == "absent")
        number, bound = integer_in(value), integer_in(min(self.values, default=None))
        if number is None or bound is None:
            return False
        return number < bound if self.operator == "<" else number > bound

    def __str__(self) -> str:
        key, values = self.key or "(id)", ",".join(sorted(self.values))
        if self.operator in ("exists", "absent"):
            return "!" * (self.operator == "absent") + key
        if self.operator in ("in", "notin") and len(self.values) != 1:
            return f"{key} {self.operator} ({values})"
        return key + {"in": "=", "notin": "!="}.get(self.operator, self.operator) + values


Term = tuple[Requirement, ...]  # all of them must hold


Selector = tuple[Term, ...]  # any of them must


def term_holds(term: Term, attributes: Mapping[str, str]) -> bool:
    for item in term:  # noqa: SIM110  (a generator would double the time)
        if not item.accepts(attributes.get(item.key or "")):
            return False
    return True


def term_of(requirements: Iterable[Requirement]) -> Term:
    """In one order, so that equal selectors are equal tuples."""
    unique = set(requirements)
    if len(unique) == 1:
        return tuple(unique)
    return tuple(sorted(unique, key=lambda r: (r.key or "", r.operator, sorted(r.values))))


def keys_in(selector: Selector) -> list[str]:
    """The attributes that it looks at."""
    return sorted({item.key for term in selector for item in term if item.key})
