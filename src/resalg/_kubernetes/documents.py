"""Tells Kubernetes's documents from others, and finds the objects in them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Raw

from resalg._errors import ParseError
from resalg._kubernetes.snake_case import in_camel_case
from resalg._readers import documents
from resalg._readers.documents import Document
from resalg._readers.notes import Notes
from resalg._readers.sources import Content

_LOGS = re.compile(rb"^==== START logs for .*?(?:^==== END logs for [^\n]*|\Z)", re.M | re.S)
_KEYS = re.compile(rb'\b(?:metadata|apiVersion|allocatable|containers)"?\s*:|(?:Node|Pod)List')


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
        if is_kubernetes(document) and (renamed := in_camel_case(document.data)):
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
