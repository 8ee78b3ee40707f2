"""Tells Kubernetes's documents from others, and finds the objects in them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from resalg._errors import LimitExceeded, ParseError
from resalg._kubernetes.objects import json_in
from resalg._readers import documents
from resalg._readers.documents import Document
from resalg._readers.notes import Notes
from resalg._readers.sources import Content

_LOGS = re.compile(rb"^==== START logs for .*?(?:^==== END logs for [^\n]*|\Z)", re.M | re.S)
_KEYS = re.compile(rb'\b(?:metadata|apiVersion|allocatable|containers)"?\s*:|(?:Node|Pod)List')
_SNAKE_CASE = re.compile(rb'"(?:api_version|node_name|owner_references|init_containers)"\s*:')
# The keys inside these are the user's own, so they are never renamed.
_MAPS = {"labels", "annotations", "matchLabels", "nodeSelector", "requests", "limits", "data"}
_MAPS |= {"allocatable", "capacity", "overhead", "allocatedResources", "podFixed"}


def may_have_objects(content: Content) -> bool:
    return _KEYS.search(content.as_utf8()) is not None


def documents_in(content: Content, notes: Notes, is_handwritten: bool = False) -> list[Document]:
    """The documents of any format, with those of Kubernetes as its API would have sent them."""
    if content.is_json():
        data = content.as_utf8()
        if b'"NodeList"' in data[:200] and b"\n==== START logs for " in data:  # cluster-info dump
            data = _LOGS.sub(b"", data)
        content = Content(content.name, data)
    found = []
    for document in documents.documents_in(content, notes, is_handwritten):
        if is_kubernetes(document) and (renamed := _in_camel_case(document.data)):
            found += documents.documents_of(document.place, renamed)
        else:
            found.append(document)
    return found


def is_kubernetes(document: Document) -> bool:
    outline = document.outline
    return outline.items is not None or bool(outline.kind) or outline.metadata is not None


def objects_in(document: Document) -> Iterator[tuple[str, Raw]]:
    """Each object, with its JSON path."""
    outline, kind = document.outline, document.outline.kind or ""
    if kind == "Status":
        raise ParseError(f"this is an error from Kubernetes: {str(outline.message)[:200]!r}")
    is_named = isinstance(outline.metadata, dict) and "name" in outline.metadata  # no list is
    if outline.items is None and (is_named or not kind.endswith("List")):
        return iter([("$", Raw(document.data))])
    return ((f"$.items[{i}]", raw) for i, raw in enumerate(outline.items or ()))


def implied_kind(document: Document) -> str:
    """The kind of the items that don't state their own."""
    return (document.outline.kind or "").removesuffix("List")


@lru_cache(1024)
def _camel(key: str) -> str:
    first, *rest = key.strip("_").split("_")
    return first + "".join("IP" if word == "ip" else word.title() for word in rest)


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    pairs = ((_camel(key), item) for key, item in value.items() if item is not None)
    return {key: item if key in _MAPS else _renamed(item) for key, item in pairs}


def _in_camel_case(data: bytes) -> bytes | None:
    """Gives the output of the Python client's `to_dict` the API's keys. None if it has them."""
    # "nodeName" saves the slow search, but may also be a label's key or a variable's name.
    if (b'"nodeName"' in data and b'"api_version"' not in data) or not _SNAKE_CASE.search(data):
        return None
    document = json_in(data)
    try:
        renamed = _renamed(document)
    except RecursionError:
        raise LimitExceeded("the JSON is nested too deeply") from None
    return None if renamed == document else msgspec.json.encode(renamed)
