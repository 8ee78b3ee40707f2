"""What is in files of manifests: workloads, the objects that they refer to, and the rest."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import PurePath
from typing import Any, NamedTuple

from msgspec import Raw

from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._kubernetes import catalog, workloads
from resalg._kubernetes.catalog import Catalog, Claim, claim_of
from resalg._kubernetes.documents import documents_in, implied_kind, objects_in
from resalg._kubernetes.known import Json, doubt_about, doubts_in
from resalg._kubernetes.objects import (
    NO_METADATA,
    AnyObject,
    ClaimTemplate,
    FullMetadata,
    is_built_in,
    json_in,
    parsed,
)
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.workloads import MAX_ORDINALS, Described, Manifest
from resalg._readers.documents import Document
from resalg._readers.notes import REPEATED_KEY, Notes
from resalg._readers.sources import Source, expanded, load, name_of

BUILD_IT = "a kustomization isn't applied, so pipe `kustomize build` in with -f -"
_LISTED_TWICE = "a workload is listed twice, so the last one counts"
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_WORKLOAD_GROUPS = ("", "apps", "batch", "extensions")
_BEFORE = frozenset({"pre-install", "pre-upgrade"})
_AFTER = frozenset({"post-install", "post-upgrade"})


class Other(NamedTuple):
    """An object that is no workload, as a quota may count it."""

    kind: str
    group: str
    namespace: str
    name: str
    claim: Claim | None = None
    service: Json | None = None


class Manifests:
    def __init__(self, saved: Saved, namespace: str) -> None:
        """`namespace` is for the objects that have none."""
        self.saved, self.namespace, self.notes = saved, namespace, Notes()
        # The saved objects, each replaced by the one of its name in the files. The early catalog
        # takes only the hooks that run before the release.
        self.catalog, self.early_catalog = saved.catalog.copy(), saved.catalog.copy()
        self.workloads: list[Described] = []
        self.others: list[Other] = []
        self.doubts: list[tuple[str, str]] = []  # about what was skipped, each with its object
        self._unread: list[tuple[Manifest, Catalog]] = []

    def read(self, sources: Sequence[Source]) -> None:
        files = expanded(sources)
        kustomizations = _kustomizations_in([*sources, *files])
        for name in kustomizations:
            self._note_kustomization(name)
        try:
            for source in files:
                if name_of(source) not in kustomizations:
                    self._read_file(source)
            self._describe()
        except INPUT_FAULTS as error:
            if kustomizations:  # a patch is no whole object
                error.args = (f"{error}; {BUILD_IT}",)
            raise

    def _note_kustomization(self, name: str) -> None:
        self.notes.add(BUILD_IT, name)
        self.doubts.append((BUILD_IT, name))

    def _read_file(self, source: Source) -> None:
        name = name_of(source)
        try:
            content = load(source)
            content.check_is_no_mistake()
            for document in documents_in(content, self.notes, is_handwritten=True):
                self._read_document(document, name)
                if content.is_json():
                    _note_repeated_keys(document.data, self.notes)
        except INPUT_FAULTS as error:
            raise located(error, name) from None

    def _read_document(self, document: Document, file: str) -> None:
        source = f"{file}: {document.place}".rstrip(": ")
        try:
            for path, raw in objects_in(document):
                self._read_object(raw, implied_kind(document), source, path)
        except INPUT_FAULTS as error:
            raise located(error, document.place.rstrip(": ")) if document.place else error from None

    def _read_object(self, raw: Raw, implied: str, source: str, path: str) -> None:
        found = parsed(AnyObject, raw, path)
        kind, group = found.kind or implied, found.group
        metadata = found.metadata or NO_METADATA
        events = events_of(metadata)
        if events and events.isdisjoint(_BEFORE | _AFTER):  # for a test, a delete or a rollback
            return
        if kind in workloads.KINDS and group in _WORKLOAD_GROUPS:
            is_early = "before" in phases_of(kind, metadata)
            known = self.early_catalog if is_early else self.catalog
            self._unread.append((Manifest(kind, raw, source, path), known))
        elif group == "kustomize.config.k8s.io":
            self._note_kustomization(source)
        elif not kind and b'"containers"' in bytes(raw):
            raise ParseError(f"{path}.kind is missing")
        else:
            self._read_other(kind, group, metadata, raw, path)

    def _read_other(
        self, kind: str, group: str, metadata: FullMetadata, raw: Raw, path: str
    ) -> None:
        namespace, name = str(metadata.namespace or self.namespace), str(metadata.name)
        label, other = f"{namespace}/{kind}/{name}", Other(kind, group, namespace, name)
        if doubt := doubt_about(kind, group, raw, path, self.saved.ignored_kinds):
            self.doubts.append((doubt, label))
        elif kind == "Service" and not group:
            other = other._replace(service=json_in(raw, path))
        elif kind in catalog.KINDS and is_built_in(group):
            events = events_of(metadata)
            for known in [self.catalog, self.early_catalog] if events & _BEFORE else [self.catalog]:
                known.read(kind, raw, path, self.namespace)
                known.hooks.update([(kind, name)] * bool(events))
            if kind == "PersistentVolumeClaim":
                other = other._replace(claim=claim_of(parsed(ClaimTemplate, raw, path)))
                is_new = (namespace, name) not in self.saved.catalog.claims
                unknown = doubts_in(json_in(raw, path), kind) if is_new else ()
                self.doubts += [(doubt, label) for doubt in unknown]
        self.others.append(other)

    def _describe(self) -> None:
        by_label: dict[object, Described] = {}
        for manifest, known in self._unread:
            found = manifest.described(known, self.saved.owners, self.notes, self.namespace)
            is_generated = found.name.endswith("-")  # each is another object
            key = found if is_generated else (found.label, events_of(found.metadata))
            if key in by_label:
                self.notes.add(_LISTED_TWICE, shown(found.label))
            by_label[key] = found
        self.workloads = list(by_label.values())
        self._expect_claims()

    def _expect_claims(self) -> None:
        """A pod may name a claim that one of the StatefulSets has yet to make."""
        for item in self.workloads:
            count = min(item.spec.replicas or 1, MAX_ORDINALS) * bool(item.own_claims(None))
            for ordinal in range(item.first_ordinal, item.first_ordinal + count):
                for name, claim in item.own_claims(ordinal):
                    self.catalog.coming_claims[item.namespace, name or ""] = claim
        if self.catalog.coming_claims:
            for item in self.workloads:
                item.amend()


def _kustomizations_in(sources: Sequence[Source]) -> list[str]:
    paths = [name_of(source) for source in sources if isinstance(source, (str, os.PathLike))]
    paths += [bare for path in paths if os.path.isfile(bare := os.path.join(path, "Kustomization"))]
    return list(dict.fromkeys(path for path in paths if PurePath(path).name in _KUSTOMIZATIONS))


def _note_repeated_keys(data: bytes, notes: Notes) -> None:
    def note(pairs: list[tuple[str, Any]]) -> None:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                notes.add(REPEATED_KEY, shown(key))

    with suppress(ValueError, RecursionError):  # it has been read, so these are in unread parts
        json.loads(data, object_pairs_hook=note)


def events_of(metadata: FullMetadata) -> frozenset[str]:
    """When Helm runs an object that is marked as a hook."""
    hook = metadata.annotations and metadata.annotations.hook
    listed = str(hook).split(",") if hook else ()
    return frozenset(event.strip().lower() for event in listed)


def phases_of(kind: str, metadata: FullMetadata) -> frozenset[str]:
    """Of "before", "with" and "after". A hook that never ends is taken as part of the release."""
    events = events_of(metadata)
    if not events or kind not in ("Job", "Pod"):
        return frozenset(["with"])
    return frozenset(compress(("before", "after"), (events & _BEFORE, events & _AFTER)))
