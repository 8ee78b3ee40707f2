"""YAML to JSON as kubectl does it: libyaml parses, and the scalars and merges are Go's.

Values are built from libyaml's events, since PyYAML's own builder recurses in C without a limit.
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
import yaml

from resalg._errors import LimitExceeded, ParseError, shown
from resalg._readers.notes import REPEATED_KEY, Notes

MAX_DEPTH = 64
MAX_ALIASES = 10_000
MAX_EXPANSION = 16 << 20  # bytes that aliases may add

_TOO_DEEP = f"YAML may be nested {MAX_DEPTH} deep"
# `yes`, `n` and the like stay text, and each flag accepts them. Some writers leave a name `n` bare.
_WORDS = {
    spelling: value
    for value, words in ((True, "true"), (False, "false"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|[1-9][0-9]*|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}


def plain_scalar(text: str) -> object:
    """What unquoted text stands for. Dates, `1:30` and `=` are text, and `010` is eight."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 400:
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if re.match(r"[-+]?0[0-7]", digits) else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


class _Node(NamedTuple):
    value: Any
    size: int  # about its bytes as JSON
    height: int


class _JsonWriter:
    def __init__(self, text: bytes, notes: Notes, advance: Callable[[int], None]) -> None:
        self.events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self.notes, self.aliases, self.added = notes, 0, 0
        self.anchored: dict[str, _Node] = {}
        self.advance, self.position = advance, 0

    def documents(self) -> Iterator[object]:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                self.anchored = {}
                self.report(event)
                yield self.node(next(self.events), 0).value

    def report(self, event: Any) -> None:
        self.advance(event.start_mark.index - self.position)
        self.position = event.start_mark.index

    def node(self, event: Any, depth: int, is_the_bulk: bool = False) -> _Node:
        """The bulk of a saved list is its `items`."""
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        self.anchored.pop(event.anchor, None)  # an alias inside must not find an older anchor
        if isinstance(event, yaml.ScalarEvent):
            is_typed = event.tag in _TYPED_TAGS or not (event.tag or event.style)
            value = plain_scalar(event.value) if is_typed else event.value
            node = _Node(value, 8 + len(event.value), 0)
        elif depth >= MAX_DEPTH:
            raise LimitExceeded(_TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self.sequence(depth + 1, is_the_bulk and not event.anchor)
        else:
            node = self.mapping(depth + 1)
        if event.anchor:
            self.anchored[event.anchor] = node
        return node

    def alias(self, event: Any, depth: int) -> _Node:
        if (node := self.anchored.get(event.anchor)) is None:
            cause = f"the alias {shown(event.anchor)} has no finished anchor before it"
            raise ParseError(f"{_line_of(event)}: {cause}")
        self.aliases, self.added = self.aliases + 1, self.added + node.size
        if self.aliases > MAX_ALIASES or self.added > MAX_EXPANSION:
            raise LimitExceeded(f"YAML may have {MAX_ALIASES:,} aliases, which may add 16 MiB")
        if depth + node.height > MAX_DEPTH:
            raise LimitExceeded(_TOO_DEEP)
        return node

    def sequence(self, depth: int, is_the_bulk: bool) -> _Node:
        items, size, height = [], 8, 0
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            item = self.node(event, depth)
            if is_the_bulk:
                self.report(event)
                items.append(msgspec.Raw(_as_json(item.value)))  # a fraction of the memory
            else:
                items.append(item.value)
            size, height = size + item.size, max(height, item.height)
        return _Node(items, size, height + 1)

    def mapping(self, depth: int) -> _Node:
        pairs: dict[str, object] = {}
        written, size, height = set(), 8, 0
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, depth)
            item = self.node(next(self.events), depth, depth == 1 and key.value == "items")
            size, height = size + key.size + item.size, max(height, item.height)
            if key.height:
                raise _invalid(event, "a key must be text")
            if key.value == "<<" and not getattr(event, "style", None):
                pairs |= _merged(item.value, event)  # it overrides the keys above it, too
                continue
            text = key.value if isinstance(key.value, str) else _as_json(key.value).decode()
            if text in written:
                self.notes.add(REPEATED_KEY, f"{shown(text)} on {_line_of(event)}")
            written.add(text)
            pairs[text] = item.value
        return _Node(pairs, size, height + 1)


def _merged(value: object, event: Any) -> dict[str, object]:
    """In a list of mappings, the first wins."""
    pairs: dict[str, object] = {}
    for mapping in reversed(value if isinstance(value, list) else [value]):
        if not isinstance(mapping, dict):
            raise _invalid(event, "<< takes a mapping, or a list of them")
        pairs |= mapping
    return pairs


class _Invalid(ParseError):
    pass


def _line_of(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"


def _invalid(event: Any, cause: str) -> _Invalid:
    return _Invalid(f"{_line_of(event)}: invalid YAML: {cause}")


_as_json = msgspec.json.encode


def json_documents(
    text: bytes, notes: Notes, advance: Callable[[int], None] = lambda _: None
) -> list[bytes]:
    """Each document of some UTF-8, with an empty one as null. `advance` hears of progress."""
    try:
        return [_as_json(document) for document in _JsonWriter(text, notes, advance).documents()]
    except _Invalid as error:
        message = str(error)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead of the events
            raise LimitExceeded(_TOO_DEEP) from None
        line = min(error.problem_mark.line, text.count(b"\n") + text.count(b"\r"))  # type: ignore[union-attr]
        cause = " ".join(filter(None, (error.problem, error.context)))
        message = f"line {line + 1}: invalid YAML: {cause}"
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position)
        message = f"line {line + 1}: invalid YAML: {error.reason}"
    raise ParseError(message + "; if it is a template, render it first" * (b"{{" in text))
