"""The workloads in files of manifests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Raw

from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._kubernetes import catalog, workloads
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.documents import documents_in, implied_kind, objects_in
from resalg._kubernetes.objects import HEADER
from resalg._kubernetes.workloads import Described, Manifest
from resalg._readers.documents import Document
from resalg._readers.notes import Notes
from resalg._readers.sources import Source, decoded, expanded, load, name_of


def read_manifests(sources: Sequence[Source], saved: Catalog, notes: Notes) -> Iterator[Described]:
    """The other objects in the files are added to a copy of `saved`, for workloads to refer to."""
    known, manifests, seen = saved.copy(), [], set()
    for source in expanded(sources):
        name = name_of(source)
        try:
            content = load(source)
            content.check_is_no_mistake()
            for document in documents_in(content, notes, is_handwritten=True):
                manifests += _manifests_in(document, name, known, notes)
        except INPUT_FAULTS as error:
            raise located(error, name) from None
    for manifest in manifests:
        found = manifest.described(known, notes)
        identity = f"{found.task.namespace}/{manifest.kind}/{found.name}"
        if identity in seen and not found.name.endswith("-"):  # as a generateName does
            notes.add("a workload is listed twice, and is counted twice", shown(identity))
        seen.add(identity)
        yield found


def _manifests_in(document: Document, file: str, known: Catalog, notes: Notes) -> list[Manifest]:
    found = []
    try:
        for path, raw in objects_in(document):
            kind = decoded(HEADER, raw, path).kind or implied_kind(document)
            if kind in workloads.KINDS:
                found.append(Manifest(kind, raw, f"{file}: {document.place}".rstrip(": "), path))
            elif kind in catalog.KINDS:
                known.read(kind, raw, path)
            elif _has_containers(raw):
                if not kind:
                    raise ParseError(f"{path}.kind is missing")
                notes.add("a workload of an unknown kind was skipped", shown(kind))
    except INPUT_FAULTS as error:
        raise located(error, document.place.rstrip(": ")) if document.place else error from None
    return found


def _has_containers(raw: Raw) -> bool:
    text = bytes(raw)
    return b'"containers":' in text and b'"openAPIV3Schema"' not in text
