"""Reads and writes selectors over agents' attributes and tasks' labels."""

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from resalg._errors import LimitExceeded, ParseError, ResourceError, shown, wrong_type
from resalg._helpers.requirements import Requirement, Selector, Term, integer_in, term_of
from resalg._ledger import attribute_text

MAX_REQUIREMENTS = 1000
MAX_TEXT = 1 << 20

AttributeValue = str | int | float
OneSelector = str | Mapping[str, AttributeValue | Collection[AttributeValue]]
Where = OneSelector | Sequence[OneSelector]

_WORD = r"[^\s,()=!<>]+"
_REQUIREMENT = re.compile(
    rf"""\s*(?:
        !\s*(?P<absent>{_WORD})
      | (?P<key>{_WORD})(?:
            \s+(?P<membership>in|notin)\s*\((?P<values>[^()]*)\)
          | \s*(?P<comparison>==?|!=|<|>)(?P<value>[^,()=<>]*)
          | )
    )\s*(?:,|\Z)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "in", "==": "in", "!=": "notin", "<": "<", ">": ">"}
_ALL_OPERATORS = (*_OPERATORS.values(), "exists", "absent")


def _parsed(text: str) -> Iterable[Requirement]:
    if len(text) > MAX_TEXT:
        raise LimitExceeded("a selector's text may be 1 MiB")
    at, text = 0, text.rstrip()
    while at < len(text):
        if not (match := _REQUIREMENT.match(text, at)):
            raise ParseError(
                f"the selector {shown(text)} can't be read from character {at + 1}: write "
                "key=value, key!=value, key in (a,b), key notin (a,b), key, !key, key>N or key<N"
            )
        at = match.end()
        if match["membership"]:
            values = frozenset(value.strip() for value in match["values"].split(","))
            yield Requirement(match["key"], match["membership"], values)
        elif match["comparison"]:
            operator, value = _OPERATORS[match["comparison"]], match["value"].strip()
            if operator in ("<", ">") and integer_in(value) is None:
                raise ParseError(f"{operator} in the selector {shown(text)} needs a whole number")
            yield Requirement(match["key"], operator, frozenset([value]))
        elif match["key"]:
            yield Requirement(match["key"], "exists")
        else:
            yield Requirement(match["absent"], "absent")


def _one_of(key: object, value: object) -> Requirement:
    if not isinstance(key, str):
        raise wrong_type("an attribute's name", "a str", key)
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        return Requirement(attribute_text(key), "in", frozenset([attribute_text(value)]))
    return Requirement(attribute_text(key), "in", frozenset(map(attribute_text, value)))


def _from_triple(triple: Any) -> Requirement:
    if type(triple) is Requirement:
        return triple
    if not (isinstance(triple, tuple) and len(triple) == 3 and triple[1] in _ALL_OPERATORS):
        raise wrong_type("a selector", "text or a mapping", ())
    key = None if triple[0] is None else attribute_text(triple[0])
    return Requirement(key, triple[1], frozenset(map(attribute_text, triple[2])))


def plain_term(term: Term) -> str | tuple[Any, ...]:
    """What `one_term` turns back into the term: text where that can say it."""
    text = ", ".join(map(str, term))
    with contextlib.suppress(ResourceError):
        if term_of(_parsed(text)) == term:
            return text
    return tuple((key, operator, tuple(sorted(values))) for key, operator, values in term)


def one_term(selector: object, what: str) -> Term:
    if isinstance(selector, str):
        return term_of(_parsed(attribute_text(selector)))
    if isinstance(selector, (dict, Mapping)):  # the first is much quicker to test for
        return term_of(map(_one_of, selector.keys(), selector.values()))
    if isinstance(selector, tuple):  # as readers and pickles give it
        return term_of(map(_from_triple, selector))
    raise wrong_type(what, "a selector: text or a mapping", selector)


def checked_size(selector: Selector) -> Selector:
    if sum(map(len, selector)) + selector.count(()) > MAX_REQUIREMENTS:
        raise LimitExceeded(f"a selector may have {MAX_REQUIREMENTS:,} requirements")
    return selector


def selector_of(where: Where | Selector, what: str = "where") -> Selector:
    if not isinstance(where, (list, tuple)):
        return checked_size((one_term(where, what),))
    return checked_size(tuple(one_term(item, what) for item in where))
